import fc from "fast-check";
import { expect, test } from "vitest";
import { UsageError } from "../base/errors.ts";
import { start } from "../config/testing.ts";
import { translateCloudProvider } from "./cloud-provider.ts";

function settingsOf(line, env = {}) {
  const { args } = translateCloudProvider(line.split(" ").filter(Boolean), env);
  const flags = Object.fromEntries(args.map((argument) => /^--([^=]+)=(.*)/.exec(argument).slice(1)));
  const { settings, errors, warnings } = start("run", { flags, env });
  expect([...errors, ...warnings]).toEqual([]);
  return settings;
}

test("the provider's own Deployment allocates, for Services without a class, under its Lease", () => {
  expect(settingsOf("--leader-elect-resource-name=kube-vip-cloud-controller")).toMatchObject({
    vips: [],
    listen: [],
    services: {
      role: "allocate",
      lease: { namespace: "kube-system", name: "kube-vip-cloud-controller" },
      scope: {
        takesClassless: true,
        className: "kube-buoy/buoy",
        configMap: { namespace: "kube-system", name: "kubevip" },
      },
    },
  });
});

test.each([
  [{ KUBEVIP_CONFIG_MAP: "pools", KUBEVIP_NAMESPACE: " lb " }, { configMap: { namespace: "lb", name: "pools" } }],
  [{ KUBEVIP_CONFIG_MAP: "", KUBEVIP_NAMESPACE: "" }, { configMap: { namespace: "kube-system", name: "kubevip" } }],
  [{ KUBEVIP_ENABLE_LOADBALANCERCLASS: "True" }, { takesClassless: false, className: "kube-vip.io/kube-vip-class" }],
  [{ KUBEVIP_ENABLE_LOADBALANCERCLASS: "1", KUBEVIP_CUSTOM_LOADBALANCERCLASS_NAME: "a/b" }, { className: "a/b" }],
  [{ KUBEVIP_CUSTOM_LOADBALANCERCLASS_NAME: "a/b" }, { takesClassless: true, className: "kube-buoy/buoy" }],
  [{ KUBEVIP_CONFIG_MAP: "pools", BUOY_POOL_CONFIG_MAP: "x/y" }, { configMap: { namespace: "x", name: "y" } }],
])("%o", (env, scope) => {
  expect(settingsOf("", env).services.scope).toMatchObject(scope);
});

test.each([
  [
    "--leader-elect-resource-name x --leader-elect-resource-namespace=y",
    { services: { lease: { namespace: "y", name: "x" } } },
  ],
  ["--OutSideCluster", { election: { kubeconfig: "/home/ops/.kube/config" } }],
  ["--OutSideCluster=false", { election: { kubeconfig: undefined } }],
  ["--OutSideCluster --kubeconfig /k", { election: { kubeconfig: "/k" } }],
  [
    "--leader-elect-lease-duration=2m17s --leader-elect-renew-deadline 107s --leader-elect-retry-period=1500ms",
    { fenceSeconds: 107, election: { retrySeconds: 2 } },
  ],
  ["-v=4", { log: { level: "debug" } }],
  ["-v 5 --log-level=warn", { log: { level: "warn" } }],
  ["--v 2 --leader-elect", { log: { level: "info" } }],
])("%s", (line, settings) => {
  expect(settingsOf(line, { HOME: "/home/ops" })).toMatchObject(settings);
});

test("what buoy has no use for draws a warning, and what it does not know is left to buoy run", () => {
  const line = "--secure-port 0 --profiling --leader-elect=false --pool 192.0.2.0/28 --nonsense";
  const { args, warnings } = translateCloudProvider(line.split(" "), {});
  expect(warnings.map((warning) => warning.split(":")[0])).toEqual([
    "flag --secure-port",
    "flag --profiling",
    "flag --leader-elect",
  ]);
  expect(args.slice(-4)).toEqual([
    expect.stringMatching(/^--services-lease-name=/),
    "--pool",
    "192.0.2.0/28",
    "--nonsense",
  ]);
});

test.each([
  [[], { KUBEVIP_ENABLE_LOADBALANCERCLASS: "maybe" }, /^variable KUBEVIP_ENABLE_LOADBALANCERCLASS: "maybe" is neither/],
  [[], { KUBEVIP_NAMESPACE: "Kube_System" }, /^variable KUBEVIP_NAMESPACE: .* not a valid name/],
  [["--leader-elect-lease-duration=15"], {}, /^flag --leader-elect-lease-duration: "15" is not a duration/],
  [["--leader-elect-lease-duration=2h"], {}, /^flag --leader-elect-lease-duration: .* out of range/],
  [["--kubeconfig", "--leader-elect"], {}, /^flag --kubeconfig: it has no value/],
])("%j with %o is refused under the provider's own name", (args, env, message) => {
  expect(() => translateCloudProvider(args, env)).toThrow(message);
});

test("any line is translated into the allocate role, or refused as wrong usage", () => {
  const known = ["--leader-elect-resource-name", "--leader-elect-retry-period", "--OutSideCluster", "--master", "-v"];
  const word = fc.oneof(fc.constantFrom(...known), fc.string());
  const argument = fc.oneof(
    word,
    fc.tuple(word, word).map((pair) => pair.join("=")),
  );
  const env = fc.dictionary(fc.constantFrom("KUBEVIP_NAMESPACE", "KUBEVIP_CONFIG_MAP"), fc.string());
  const roleOf = (args, variables) => {
    try {
      return translateCloudProvider(args, variables).args[1];
    } catch (error) {
      if (error instanceof UsageError) return "refused";
      throw error;
    }
  };
  const isSound = (args, variables) => ["--service-role=allocate", "refused"].includes(roleOf(args, variables));
  fc.assert(fc.property(fc.array(argument), env, isSound), { seed: 1 });
});
