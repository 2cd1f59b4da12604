import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { needProgram, SEARCH } from "../lib/install/programs.ts";
import { PROJECT } from "../lib/project.ts";

test.each([
  ["actionlint", [".github/workflows/release.yml"]],
  ["ansible-lint", ["--offline", "--strict", "--profile=production", "ansible/site.yml", "ansible/roles/buoy"]],
] as const)("%s finds nothing", async (name, args) => {
  const env = { ...process.env, PATH: SEARCH, LC_ALL: "C.UTF-8" };
  const { status, stdout, stderr } = spawnSync(await needProgram(name), args, { cwd: PROJECT, env, encoding: "utf8" });
  expect(status, stdout + stderr).toBe(0);
});
