import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { suites } from "./fixtures/linux/suites.ts";

const RUNNER = fileURLToPath(new URL("fixtures/linux/run.ts", import.meta.url));
const UNSHARE = process.geteuid?.() === 0 ? ["--net"] : ["--net", "--map-root-user"];

// A process cannot leave its network namespace halfway, so each scenario gets a process, and asserts in it.
for (const [suite, scenarios] of Object.entries(suites)) {
  describe(suite, () => {
    for (const name of Object.keys(scenarios)) {
      test(name, async () => {
        const command = [...UNSHARE, process.execPath, "--expose-gc", "--import", "tsx", RUNNER, suite, name];
        const { stdout } = await promisify(execFile)("unshare", command, { timeout: 100_000 });
        expect(stdout).toBe("passed\n");
      });
    }
  });
}
