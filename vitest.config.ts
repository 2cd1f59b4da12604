import { defineConfig } from "vitest/config";

const LINK = "test/lab/link-*.test.ts";
const lab = { globalSetup: "test/lab/lib/global-setup.ts", testTimeout: 120_000, hookTimeout: 120_000 };

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: "unit",
          include: ["src/**/*.test.ts", "test/*.test.ts", "test/{doctor,formats,sim}/*.test.ts"],
          testTimeout: 30_000,
          // Loading all of doctor anew for each file would take longer than its tests.
          isolate: false,
          unstubEnvs: true,
        },
      },
      // These mostly wait for Leases and timers, so files can share the cores.
      {
        test: {
          ...lab,
          name: "lab",
          include: ["test/lab/*.test.ts"],
          exclude: [LINK],
          maxWorkers: 3,
          sequence: { groupOrder: 1 },
        },
      },
      // These run their own tests side by side, at the default 200 ms of patience, and need the cores to themselves.
      { test: { ...lab, name: "lab-link", include: [LINK], maxWorkers: 1, sequence: { groupOrder: 2 } } },
      { test: { ...lab, name: "full", include: ["test/lab/full/*.test.ts"], testTimeout: 30 * 60_000 } },
    ],
  },
});
