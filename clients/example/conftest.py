import os
import sys
from pathlib import Path

import pytest
from threadkeep import find_binary


@pytest.fixture
def env(tmp_path):
    """An environment with a scratch home, this Python, the client and the binary under test."""
    return {
        "HOME": str(tmp_path),
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.defpath]),
        "PYTHONPATH": str(Path(__file__).parents[1] / "python/src"),
        "PYTHONUTF8": "1",
        "THREADKEEP_BIN": find_binary(),
    }
