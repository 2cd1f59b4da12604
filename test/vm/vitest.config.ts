import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/vm/*.test.ts"],
    globalSetup: "test/lab/lib/global-setup.ts",
    testTimeout: 15 * 60_000,
    fileParallelism: false,
  },
});
