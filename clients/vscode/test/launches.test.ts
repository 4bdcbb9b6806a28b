// How Windows gets its commands, which no editor on Linux can reach.

import assert from "node:assert/strict";
import { test } from "node:test";
import { launchesOf } from "../src/launches.js";

test("a command that goes through the sidecar keeps it as its program", () => {
  const commands = [
    ["claude", "a&b"],
    ["/bin/threadkeep", "start", "--", "claude", "a&b"],
  ];
  assert.deepEqual(launchesOf("/npm/claude", { resume: { commands, shell: "" }, env: {} }), [
    { program: "/npm/claude", args: ["a&b"] },
    { program: "/bin/threadkeep", args: ["start", "--", "claude", "a&b"] },
  ]);
});
