"""One turn of the real Claude Agent SDK, for tests/agents/run_agent.sh to run. Prints the session's id."""

import argparse
import asyncio
import os
import signal
from dataclasses import replace

from claude_agent_sdk import ClaudeAgentOptions, MirrorErrorMessage, query

MODEL = "claude-sonnet-4-5"


async def run(prompt, options, kill=None):
    async for message in query(prompt=prompt, options=options):
        assert not isinstance(message, MirrorErrorMessage), message
        if kill:
            os.kill(kill, signal.SIGKILL)
            kill = None
    print(message.session_id)


async def main(args):
    options = ClaudeAgentOptions(resume=args.resume, allowed_tools=["Bash"])
    configured = replace(options, model=MODEL, permission_mode="acceptEdits")
    if not args.db:
        return await run(args.prompt, configured)

    from threadkeep import AsyncClient
    from threadkeep.claude_agent_sdk import ThreadkeepStore

    async with AsyncClient("test", db=args.db) as keep:
        store = ThreadkeepStore(keep)
        if args.unchecked:
            options = replace(configured, session_store=store)
        else:
            options = await store.open(options, {"provider": "anthropic", "model": MODEL, "approval": "auto"})
        await run(args.prompt, options, kill=keep.pid if args.kill else None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--resume")
    parser.add_argument("--db", help="without it, this is the control, which does not even import Threadkeep")
    parser.add_argument("--kill", action="store_true", help="kill the sidecar at the agent's first message")
    parser.add_argument("--unchecked", action="store_true", help="give the SDK the store without calling `open`")
    asyncio.run(main(parser.parse_args()))
