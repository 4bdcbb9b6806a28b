import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { BINARY, scratch } from "./support.js";

const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));

test("the tarball, installed elsewhere, runs the README's example and has types", () => {
  const project = scratch();
  const run = (program: string, args: string[], options = {}) =>
    execFileSync(program, args, { cwd: project, encoding: "utf8", ...options }).trim();
  const readme = readFileSync(join(PACKAGE, "README.md"), "utf8");
  const block = (language: string) =>
    readme.split(`\`\`\`${language}\n`)[1]?.split("\n```")[0] ?? assert.fail(language);

  const tarball = run("npm", ["pack", "--silent", "--pack-destination", project], { cwd: PACKAGE });
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  run("npm", ["install", "--no-audit", "--no-fund", "--prefer-offline", `./${tarball}`]);

  writeFileSync(join(project, "example.js"), block("js"));
  const env = { HOME: scratch(), THREADKEEP_BIN: BINARY };
  assert.equal(run(process.execPath, ["example.js"], { env }), block("text"));

  writeFileSync(
    join(project, "typed.ts"),
    `import type { Threadkeep } from "threadkeep";
     export const count = async (client: Threadkeep): Promise<number> =>
       (await client.call("session/get", { sessionId: "a" })).session.promptCount;`,
  );
  const tsc = join(PACKAGE, "node_modules", ".bin", "tsc");
  assert.equal(run(tsc, ["--strict", "--noEmit", "--module", "nodenext", "typed.ts"]), "");
});
