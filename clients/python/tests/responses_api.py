"""The project's mock model on loopback, as OpenAI's Responses API without streaming."""

import importlib.util
import itertools
import json
from http.server import ThreadingHTTPServer
from pathlib import Path

MOCK_MODEL = Path(__file__).parents[3] / "tests/agents/mock_model.py"


class ResponsesApi(ThreadingHTTPServer):
    def __init__(self, log):
        spec = importlib.util.spec_from_file_location("mock_model", MOCK_MODEL)
        self._mock = mock = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(mock)

        def whole_response(body, reply):
            return mock.responses({**body, "stream": True}, reply)[-1]["response"]

        mock.ROUTES["/responses"] = whole_response
        self._log = mock.Handler.log_path = log
        super().__init__(("127.0.0.1", 0), mock.Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.start_over()

    def start_over(self):
        """Forgets the requests, and counts ids from 1 again, so that two runs can be compared exactly."""
        numbers = itertools.count(1)
        self._mock.new_id = lambda prefix: f"{prefix}{next(numbers)}"
        self._log.write_text("")

    def requests(self):
        return [json.loads(line)["body"] for line in self._log.read_text().splitlines()]
