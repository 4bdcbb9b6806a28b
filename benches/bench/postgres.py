"""A PostgreSQL server with its default settings, in a scratch folder and on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO

# PostgreSQL refuses to run as root.
_NOBODY = 65534
_numbers = count()


@dataclass(frozen=True)
class Server:
    programs: Path
    port: int

    def url(self, database: str) -> str:
        return f"postgres://admin@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """Returns its URL. Earlier writes are on disk by then, so that the next timed work does not pay for them."""
        name = f"bench{next(_numbers)}"
        self.sql(self.url("postgres"), f"CREATE DATABASE {name}")
        self.sql(self.url("postgres"), "CHECKPOINT")
        return self.url(name)

    def sql(self, url: str, statement: str, rows: IO[bytes] | None = None) -> str:
        command = [str(self.programs / "psql"), url, "-qAtX", "-c", statement]
        return subprocess.run(command, stdin=rows, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


@contextmanager
def server() -> Iterator[Server]:
    installer = Path(__file__).parents[2] / "tests/postgres/installed"
    programs = Path(subprocess.check_output([installer], text=True).strip())
    user = _NOBODY if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # /var/tmp is on a disk, and open to that user, which the work folder may not be.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        if user is not None:
            shutil.chown(folder, user)

        def run(program: str, *args: str) -> None:
            command = [str(programs / program), "-D", "data", *args]
            subprocess.run(command, cwd=folder, user=user, stdout=subprocess.DEVNULL, check=True)

        run("initdb", "-U", "admin", "-A", "trust", "-E", "UTF8")
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k ''")
        try:
            yield Server(programs, port)
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
