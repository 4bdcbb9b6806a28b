// The rule for Windows launchers, which no editor on Linux can reach.

import assert from "node:assert/strict";
import { test } from "node:test";
import { checkCommand } from "../src/command-check.js";

const check = (program: string, argument: string) => () =>
  checkCommand(program, { resume: { commands: [["claude", argument]], shell: "" }, env: {} });

test("an argument that cmd.exe would read as syntax is refused for a launcher, and only for that", () => {
  for (const argument of ["a&calc", "%PATH%", 'a"b', "a|b", "a>b", "a\nb"]) {
    assert.throws(check("C:\\npm\\claude.CMD", argument), /its launcher would take a part of/);
    assert.doesNotThrow(check("C:\\bin\\claude.exe", argument));
  }
  assert.doesNotThrow(check("C:\\npm\\claude.cmd", "--model=claude-opus-5[1m]"));
});
