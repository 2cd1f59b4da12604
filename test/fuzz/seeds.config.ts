// Runs the unit tests with a tap at the top of each function that the catalogue names.
import { defineConfig } from "vitest/config";
import { TARGETS } from "./catalogue.ts";

const taps = new Set(Object.values(TARGETS).flatMap(({ taps }) => Object.keys(taps)));

function tapped(code: string, path: string): string {
  let result = code;
  for (const tap of taps) {
    const [file, name] = tap.split(" ");
    if (!path.endsWith(`/src/${file}`)) continue;
    const head = new RegExp(`function ${name}[(<][^]*? \\{$`, "m");
    if (!head.test(result)) throw new Error(`src/${file} has no function ${name}: correct test/fuzz/catalogue.ts`);
    result = result.replace(head, (text) => `${text} globalThis.tap("${tap}", arguments);`);
  }
  return result;
}

export default defineConfig({
  plugins: [{ name: "taps", enforce: "pre", transform: tapped }],
  test: {
    include: [
      "src/{proto,config,doctor,elect,manifest}/**/*.test.ts",
      "src/kube/{kubeconfig,lease}.test.ts",
      "src/services/{records,upnp,read/*,dynamic/*,extras/*}.test.ts",
      "src/plan/services/gateway.test.ts",
      "src/daemon/annotated-peers.test.ts",
      "test/formats/*.test.ts",
    ],
    setupFiles: "test/fuzz/seeds.setup.ts",
    isolate: false,
    unstubEnvs: true,
    maxWorkers: 1,
    testTimeout: 600_000,
  },
});
