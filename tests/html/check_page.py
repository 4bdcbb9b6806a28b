"""Proves in Chromium that a hostile session's page runs no script and loads nothing.

Usage: check_page.py THREADKEEP_BINARY
"""

import base64
import json
import os
import re
import socketserver
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

TIMEOUT_SECONDS = 120
RAN = "document.documentElement.setAttribute('data-ran','yes')"


class Witness(socketserver.TCPServer):
    """A loopback server that counts connections, so that even a preconnect is seen."""

    connections = 0

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def verify_request(self, request: object, client_address: object) -> bool:
        self.connections += 1
        return False


def raw_html(url: str) -> str:
    return (
        f'"></title></code></pre></summary></details><script>{RAN}</script><img src="{url}/img" onerror="{RAN}">'
        f'<svg onload="{RAN}"><image href="{url}/svg"/></svg><iframe src="{url}/frame"></iframe>'
        f'<link rel="stylesheet" href="{url}/css"><style>body{{background:url({url}/background)}}</style>'
    )


def hostile_entries(url: str) -> list[dict[str, object]]:
    html = raw_html(url)
    svg = base64.b64encode(f'<svg xmlns="http://www.w3.org/2000/svg" onload="{RAN}"/>'.encode()).decode()
    texts = [
        html,
        f'<meta http-equiv="refresh" content="0;url={url}/refresh">\n\n<div>\n{html}',
        f"![remote]({url}/markdown) ![ref] ![svg](data:image/svg+xml;base64,{svg})\n\n[ref]: {url}/reference",
        f"[click](javascript:{RAN}) <javascript:{RAN}> [case](JaVa&#x53;cript:{RAN})",
        f"```html\n{html}\n```\n\n```{html}\ncode\n```",
    ]
    blocks: list[dict[str, str]] = [{"type": kind, "text": text} for text in texts for kind in ("text", "thinking")]
    blocks += [
        {"type": "image", "mimeType": "image/png", "uri": f"{url}/block"},
        {"type": "image", "mimeType": "image/svg+xml", "data": svg},
        {"type": "image", "mimeType": html, "data": html, "name": html},
    ]
    return [
        *({"kind": "message", "role": role, "content": blocks} for role in ("user", "assistant", "system")),
        {"kind": "toolCall", "callId": "c", "name": html, "input": {"command": html, html: f"\n{html}"}},
        {"kind": "toolResult", "callId": "c", "content": blocks},
        {"kind": "event", "name": html, "data": html},
        {"kind": "anchor", "anchorType": html, "content": blocks},
    ]


def export(binary: Path, home: Path, url: str) -> str:
    page = home / "export.html"
    calls = {
        "initialize": {"clientInfo": {"name": "check"}},
        "session/create": {"sessionId": "s", "title": raw_html(url), "cwd": raw_html(url)},
        "session/append": {"sessionId": "s", "entries": hostile_entries(url)},
        "session/export": {"sessionId": "s", "format": "html", "path": str(page)},
    }
    script = home / "export.rpc"
    script.write_text("".join(f"--> {method} {json.dumps(params)}\n" for method, params in calls.items()))
    command = [str(binary), "script", str(script)]
    subprocess.run(command, env={"HOME": str(home)}, stdout=subprocess.DEVNULL, timeout=TIMEOUT_SECONDS, check=True)
    return page.read_text(encoding="utf-8")


def load(html: str, home: Path) -> str:
    """Returns the document as Chromium has it after loading."""
    page = home / "page.html"
    page.write_text(html, encoding="utf-8")
    command = [
        os.environ.get("CHROMIUM", "chromium"),
        *"--headless --disable-gpu --disable-quic --no-first-run --disable-sync --no-proxy-server".split(),
        *"--disable-background-networking --disable-component-update --virtual-time-budget=3000".split(),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={tempfile.mkdtemp(dir=home)}",
        "--dump-dom",
        page.as_uri(),
    ]
    environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
    return subprocess.run(
        command, env=environment, capture_output=True, encoding="utf-8", timeout=TIMEOUT_SECONDS, check=True
    ).stdout


def main() -> int:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home, witness = Path(scratch), Witness()
        page = export(Path(sys.argv[1]).resolve(), home, witness.url)
        unguarded, policies = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", page)
        if policies != 1:
            sys.exit("the page has no Content-Security-Policy")
        cases = [
            ("the export", page, False),
            ("the export unfolded and without its policy", unguarded.replace("<details", "<details open"), False),
            ("control: the same text as markup", unguarded.replace("<main>", "<main>" + raw_html(witness.url)), True),
        ]
        failures = 0
        for name, html, is_live in cases:
            before = witness.connections
            document = load(html, home)
            seen = {
                "a script ran": '<html data-ran="yes"' in document,
                "the server was contacted": witness.connections > before,
                "live markup": bool(re.search(r'<(script|svg|iframe|img|link)|<a href="(?!http:|#)', document)),
            }
            passed = "&lt;script&gt;" in document and all(value == is_live for value in seen.values())
            failures += not passed
            print("ok  " if passed else "FAIL", name, seen)
        return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
