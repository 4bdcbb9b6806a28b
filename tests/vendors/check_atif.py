"""Holds the real binary's ATIF exports against Harbor's validator. Further arguments are more paths to import."""

import json
import sys
import tempfile
from pathlib import Path

from check_shapes import COMPOSED, load_sessions, started_sidecar
from harbor.utils.trajectory_validator import TrajectoryValidator


def faults_of(file: Path) -> list[str]:
    validator = TrajectoryValidator()
    validator.validate(file)
    return list(validator.get_errors())


def main(more: list[str]) -> None:
    faults: list[str] = []
    with started_sidecar() as sidecar, tempfile.TemporaryDirectory() as folder:
        sessions, file = load_sessions(sidecar), Path(folder, "trajectory.json")
        for path in more:
            report = sidecar.call("session/import", path=str(Path(path).resolve()))
            sessions |= {session["sessionId"]: path for session in report["sessions"]}
        for session, origin in sessions.items():
            # Masking is slow without optimisation, and the composed session has all that it can touch.
            for redact in (False, True) if session == COMPOSED else (False,):
                params = {"sessionId": session, "format": "atif", "redact": redact}
                sidecar.call("session/export", **params, path=str(file), overwrite=True)
                faults += [f"{origin}: {fault}" for fault in faults_of(file)]

        file.write_text(json.dumps({**json.loads(file.read_text()), "bogus": 1}))
        if not faults_of(file):
            faults.append("the validator did not notice an unknown key")
    for fault in faults:
        print(f"FAIL atif: {fault}")
    if faults:
        sys.exit(1)
    print(f"atif: the exports of {len(sessions)} sessions are valid, and a damaged one is not")


if __name__ == "__main__":
    main(sys.argv[1:])
