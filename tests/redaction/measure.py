"""Measures redaction through the real binary. Start it with `run`."""

import argparse
import json
import random
import re
import shutil
import string
import subprocess
import tempfile
import zlib
from pathlib import Path

from other_scanners import Gitleaks, kingfisher_examples

MASK = re.compile(r"\[REDACTED:([\w-]+)\]")
CODE_SUFFIXES = {".rs", ".py", ".js", ".ts", ".go", ".sh", ".md", ".toml", ".yml", ".yaml", ".json"}
# A larger file is generated, and an agent would not read it whole.
LARGEST_FILE = 100_000
PLANTED_LINES = ["ghp_{}", "DB_PASSWORD={}", "api_key = '{}'", "postgres://app:{}@db/shop", "Authorization: Bearer {}"]


class Sidecar:
    def __init__(self, binary, home):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.home, self.process = home, subprocess.Popen([binary, "serve"], env={"HOME": str(home)}, **pipes)
        self.call("initialize", clientInfo={"name": "measure"})

    def call(self, method, **params):
        reply = self.reply_to(method, **params)
        assert "result" in reply, reply
        return reply["result"]

    def reply_to(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        return next(message for message in map(json.loads, self.process.stdout) if "id" in message)

    def bodies(self, session, redact):
        bundle = self.call("session/export", sessionId=session, inline=True, redact=redact)["content"]
        lines = map(json.loads, bundle.rstrip("\n").split("\n"))
        return [line["record"]["body"] for line in lines if "record" in line]

    def masked(self, texts):
        for start in range(0, len(texts), 100):
            session = self.call("session/create")["session"]["sessionId"]
            entries = [{"kind": "message", "role": "user", "content": text} for text in texts[start : start + 100]]
            self.call("session/append", sessionId=session, entries=entries)
            yield from (body["content"] for body in self.bodies(session, True) if body and "content" in body)

    def imported_texts(self, folder):
        """Yields each string in the folder's sessions, with what redaction makes of it."""
        reply = self.reply_to("session/import", path=str(folder))
        # A file that cannot be read fails the call, and the others are imported all the same.
        report = reply.get("result") or reply["error"]["data"]
        for session in sorted({session["sessionId"] for session in report["sessions"]}):
            plain, masked = (strings(self.bodies(session, redact)) for redact in (False, True))
            yield from zip(plain, masked, strict=True)


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from strings(member)


def masked_values(text, masked):
    """Yields (value, rule, the text before it) for each mask."""
    pieces = MASK.split(masked)
    at = len(pieces[0])
    for rule, after in zip(pieces[1::2], pieces[2::2], strict=True):
        end = text.find(after, at + 1) if after else len(text)
        yield text[at:end], rule, text[max(0, at - 50) : at]
        at = end + len(after)


def is_held_out(name):
    """Rules are fitted to one half of the examples and files. Figures are for the other half."""
    return zlib.crc32(name.encode()) % 2 == 1


def code_in(folder, held_out):
    for path in sorted(folder.rglob("*")):
        is_code = path.suffix in CODE_SUFFIXES and path.is_file() and path.stat().st_size <= LARGEST_FILE
        if is_code and not path.name.startswith(".") and is_held_out(str(path.relative_to(folder))) == held_out:
            yield path.read_text(errors="replace").replace("\0", "")


def measure_examples(sidecar, args):
    examples = [example for example in kingfisher_examples(args.rules) if is_held_out(example[0]) != args.tuning]
    masked = sidecar.masked([text for _, text, _ in examples])
    missed = [example for example, text in zip(examples, masked, strict=True) if example[2] in text]
    gitleaks = Gitleaks(args.rules)
    found = sum(any(it in secret or secret in it for it in gitleaks.secrets_in(text)) for _, text, secret in examples)
    print(f"Kingfisher's examples: {len(missed)} of {len(examples)} missed; by gitleaks, {len(examples) - found}")
    if args.list:
        for rule, text, _ in missed:
            print(f"  missed {rule} {text[:200]!r}")


def measure_texts(name, pairs, args):
    gitleaks, size, values, theirs, left = Gitleaks(args.rules), 0, {}, set(), {}
    for text, masked in pairs:
        size += len(text.encode())
        if masked != text:
            values.update((value, (rule, before)) for value, rule, before in masked_values(text, masked))
        for secret in gitleaks.secrets_in(text):
            theirs.add(secret)
            if (at := masked.find(secret)) >= 0:
                left[secret] = masked[max(0, at - 50) : at]
    print(f"{name}: {size / 1e6:.1f} MB, {len(values)} values masked; {len(left)} of gitleaks's {len(theirs)} left")
    if args.list:
        for value, (rule, before) in values.items():
            print(f"  masked {rule} {before!r} {value[:60]!r}")
        for value, before in left.items():
            print(f"  left {before!r} {value[:60]!r}")


def measure_planted(sidecar, folder):
    """Puts a secret after the first line break inside each line of each transcript, whatever field that is in."""
    generator, planted = random.Random(1), set()
    copy = shutil.copytree(folder, sidecar.home / "planted")

    def plant(line_break):
        secret = "".join(generator.choices(string.ascii_letters + string.digits, k=36))
        planted.add(secret)
        return f"{line_break[0]}{generator.choice(PLANTED_LINES).format(secret)}\\n"

    for path in sorted(copy.rglob("*.json*")):
        if path.suffix in {".json", ".jsonl"}:
            lines = path.read_text(errors="replace").split("\n")
            path.write_text("\n".join(re.sub(r"(?<!\\)\\n", plant, line, count=1) for line in lines))
    stored, left = set(), set()
    for text, masked in sidecar.imported_texts(copy):
        stored |= planted.intersection(re.findall(r"[A-Za-z0-9]{36}", text))
        left |= planted.intersection(re.findall(r"[A-Za-z0-9]{36}", masked))
    print(f"{folder}: {len(left)} of {len(stored)} planted secrets missed")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("binary", type=Path)
    parser.add_argument("rules", type=Path)
    parser.add_argument("--code", type=Path, action="append", default=[], help="a folder of source code")
    parser.add_argument("--sessions", type=Path, action="append", default=[], help="a folder of transcripts")
    parser.add_argument("--list", action="store_true", help="print each value, for labelling; these may be secrets")
    parser.add_argument("--tuning", action="store_true", help="use the half that rules may be fitted to")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:

        def fresh():
            return Sidecar(args.binary.resolve(), Path(tempfile.mkdtemp(dir=scratch)))

        measure_examples(fresh(), args)
        for folder in args.code:
            texts = list(code_in(folder, held_out=not args.tuning))
            measure_texts(folder, zip(texts, fresh().masked(texts), strict=True), args)
        for folder in args.sessions:
            measure_texts(folder, fresh().imported_texts(folder.resolve()), args)
            measure_planted(fresh(), folder)


if __name__ == "__main__":
    main()
