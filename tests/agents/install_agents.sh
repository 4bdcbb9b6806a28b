#!/bin/sh
# Install the five agents at the versions that docs/formats.md names, and a Node new enough for them, under DIR.
#   export AGENT_PATH=$(install_agents.sh DIR)
# Prints the AGENT_PATH that run_agent.sh and check_resume.py expect. Needs micromamba; Linux x64.
# pi 1 and opencode 2 go to DIR/newest/bin. With that first in AGENT_PATH, they run in place of pi 0.73 and opencode 1.
#   install_agents.sh --latest DIR [COMMAND...]
# Installs the latest release of every agent, or of those named (claude, codex, pi, gemini, opencode), afresh.
set -eu
latest=false
[ "${1:-}" != --latest ] || { latest=true && shift; }
mkdir -p "${1:?name a folder}/bin"
dir=$(cd "$1" && pwd)
shift
[ -x "$dir/node/bin/node" ] || micromamba create -qy -p "$dir/node" -c conda-forge 'nodejs>=22.13' >&2

agent() { # command, version
    case $1@$2 in # The executable is below node_modules. pi and opencode have changed their packages.
    claude@*) package=@anthropic-ai/claude-code executable=@anthropic-ai/claude-code-linux-x64/claude ;;
    codex@*) package=@openai/codex executable=.bin/codex ;;
    pi@0.*) package=@mariozechner/pi-coding-agent executable=.bin/pi ;;
    pi@*) package=@earendil-works/pi-coding-agent executable=.bin/pi ;;
    gemini@*) package=@google/gemini-cli executable=.bin/gemini ;;
    opencode@1.*) package=opencode-ai executable=opencode-linux-x64/bin/opencode ;;
    opencode@*) package=@opencode/cli executable=@opencode/cli-linux-x64/bin/opencode ;;
    *) echo "$1 is not an agent's command" >&2 && exit 2 ;;
    esac
    if $latest; then rm -rf "${dir:?}/$1" "$dir/bin/$1"; fi
    [ -x "$dir/bin/$1" ] && return
    # Without --prefer-online, npm may take the meaning of "latest" from its cache.
    PATH="$dir/node/bin:$PATH" npm install --loglevel=error --prefer-online --no-audit --no-fund --ignore-scripts \
        --prefix "$dir/$1" "$package@$2" >&2
    [ -x "$dir/$1/node_modules/$executable" ] || { echo "$package@$2 has no $executable" >&2 && exit 1; }
    ln -sf "$dir/$1/node_modules/$executable" "$dir/bin/$1"
}

if $latest; then
    [ $# -gt 0 ] || set -- claude codex pi gemini opencode
    for command; do agent "$command" latest; done
else
    agent claude 2.1.358
    agent codex 0.177.3
    agent pi 0.73.1
    agent gemini 0.72.0
    agent opencode 1.19.5
    (
        dir=$dir/newest && mkdir -p "$dir/bin" && ln -sfn ../node "$dir/node"
        agent pi 1.10.0
        agent opencode 2.2.5
    )
fi
echo "$dir/bin:$dir/node/bin"
