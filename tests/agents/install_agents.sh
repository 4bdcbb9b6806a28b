#!/bin/sh
# Install the agents at the versions that docs/formats.md names, and a Node new enough for them, under DIR.
#   export AGENT_PATH=$(install_agents.sh DIR)
# Prints the AGENT_PATH that run_agent.sh and check_resume.py expect. Needs micromamba; Linux x64.
# pi 1 and opencode 2 go to DIR/newest/bin. With that first in AGENT_PATH, they run in place of pi 0.73 and opencode 1.
#   install_agents.sh --latest DIR [COMMAND...]
# Installs the latest release of every agent, or of those whose commands are named, afresh.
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
    copilot@*) package=@github/copilot-linux-x64 executable=@github/copilot-linux-x64/copilot ;;
    qwen@*) package=@qwen-code/qwen-code executable=.bin/qwen ;;
    cline@*) package=@cline/cli-linux-x64 executable=@cline/cli-linux-x64/bin/cline ;;
    goose@*) package=@aaif/goose-binary-linux-x64 executable=@aaif/goose-binary-linux-x64/bin/goose ;;
    *) echo "$1 is not an agent's command" >&2 && exit 2 ;;
    esac
    if $latest; then rm -rf "${dir:?}/$1" "$dir/bin/$1"; fi
    [ -x "$dir/bin/$1" ] && return
    # Without --prefer-online, npm may take the meaning of "latest" from its cache.
    PATH="$dir/node/bin:$PATH" npm install --loglevel=error --prefer-online --no-audit --no-fund --ignore-scripts \
        --prefix "$dir/$1" "$package@$2" >&2
    installed=$dir/$1/node_modules/$executable
    [ -f "$installed" ] || { echo "$package@$2 has no $executable" >&2 && exit 1; }
    chmod +x "$installed"
    if [ "$1" = copilot ]; then
        # It unpacks 235 MB at its first start. This lets all scratch homes share them.
        printf '#!/bin/sh\nCOPILOT_PKG_CACHE_HOME="%s" exec "%s" "$@"\n' "$dir/$1/unpacked" "$installed" >"$dir/bin/$1"
        chmod +x "$dir/bin/$1"
    else
        ln -sf "$installed" "$dir/bin/$1"
    fi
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
    agent copilot 1.0.102
    agent qwen 0.24.4
    agent cline 3.0.76
    agent goose 1.52.0
    (
        dir=$dir/newest && mkdir -p "$dir/bin" && ln -sfn ../node "$dir/node"
        agent pi 1.10.0
        agent opencode 2.2.5
    )
fi
echo "$dir/bin:$dir/node/bin"
