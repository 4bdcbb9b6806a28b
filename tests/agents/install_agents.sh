#!/bin/sh
# Install the five agents at the versions that docs/formats.md names, and a Node new enough for them, under DIR.
#   export AGENT_PATH=$(install_agents.sh DIR)
# Prints the AGENT_PATH that run_agent.sh and check_resume.py expect. Needs micromamba; Linux x64.
# pi 1 and opencode 2 go to DIR/newest/bin. With that first in AGENT_PATH, they run in place of pi 0.73 and opencode 1.
set -eu
mkdir -p "$1/bin"
dir=$(cd "$1" && pwd)
[ -x "$dir/node/bin/node" ] || micromamba create -qy -p "$dir/node" -c conda-forge 'nodejs>=22.13' >&2

agent() { # command, package@version, executable below node_modules
    [ -x "$dir/bin/$1" ] && return
    PATH="$dir/node/bin:$PATH" npm install --silent --ignore-scripts --prefix "$dir/$1" "$2" >&2
    ln -sf "$dir/$1/node_modules/$3" "$dir/bin/$1"
}
agent claude @anthropic-ai/claude-code@2.1.358 @anthropic-ai/claude-code-linux-x64/claude
agent codex @openai/codex@0.177.3 .bin/codex
agent pi @mariozechner/pi-coding-agent@0.73.1 .bin/pi
agent gemini @google/gemini-cli@0.72.0 .bin/gemini
agent opencode opencode-ai@1.19.5 opencode-linux-x64/bin/opencode
(
    dir=$dir/newest && mkdir -p "$dir/bin" && ln -sfn ../node "$dir/node"
    agent pi @earendil-works/pi-coding-agent@1.10.0 .bin/pi
    agent opencode @opencode/cli@2.2.5 @opencode/cli-linux-x64/bin/opencode
)
echo "$dir/bin:$dir/node/bin"
