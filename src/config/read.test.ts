import { expect, test } from "vitest";
import { type Start, start } from "./testing.ts";

const run = ({ flags, ...rest }: Start) => start("run", { flags: { vip: "192.0.2.10", ...flags }, ...rest });

test("an address is all that run needs", () => {
  expect(run({ hostname: "CP1" })).toEqual({
    errors: [],
    warnings: [],
    settings: {
      vips: ["192.0.2.10"],
      routing: expect.objectContaining({ way: "link", peers: [] }),
      allowUnnumbered: false,
      leftoverPrefixes: [],
      nodeName: "cp1",
      election: { kind: "link" },
      check: { kind: "none" },
      preference: 100,
      deadAfterMs: 200,
      announceEveryMs: 3000,
      fenceSeconds: 6,
      arpProxies: [],
      listen: [{ host: "127.0.0.1", port: 2112 }],
      log: { level: "info", format: "auto" },
      dryRun: false,
    },
  });
});

test("a flag beats a variable, which beats the file, and an empty value is no value", () => {
  const { settings } = run({
    flags: { preference: "0", "dry-run": "false", interface: "" },
    env: { BUOY_CONFIG: "b.yaml", BUOY_PREFERENCE: "2", BUOY_PORT: " 2 ", BUOY_DEAD_AFTER: "" },
    files: { "b.yaml": "preference: 3\nport: 3\ndead-after: 1s\ndry-run: true\ninterface: eth3\nvip: 2001:db8::1" },
  });
  expect(settings).toMatchObject({ preference: 0, port: 2, deadAfterMs: 1000, dryRun: false, interface: "eth3" });
  expect(settings?.vips).toEqual(["192.0.2.10"]);
});

test("every problem is reported at once, each with its source", () => {
  const { settings, errors } = run({
    flags: { config: "b.yaml", port: "70000" },
    env: { BUOY_PREFERENCE: "high" },
    files: { "b.yaml": "# comment\ndead-after: 2\nleaseName: x\ninterface: [a, b]\nconfig: c.yaml" },
  });
  expect(settings).toBeUndefined();
  expect(errors).toEqual([
    "b.yaml:3: leaseName: buoy has no such setting. Did you mean lease-name?",
    expect.stringMatching(/^b.yaml:4: interface: it takes a single value/),
    expect.stringMatching(/^b.yaml:5: config: one file cannot name another/),
    'variable BUOY_PREFERENCE: "high" is not a whole number. Give a whole number from 0 to 255.',
    expect.stringMatching(/^b.yaml:2: dead-after: "2" is out of range/),
    expect.stringMatching(/^flag --port: "70000" is out of range/),
  ]);
});

test.each<[Start["flags"], unknown]>([
  [{ port: "80" }, { kind: "tcp", port: 80 }],
  [{ kubeconfig: "k" }, { kind: "api-server", port: 6443 }],
  [
    { election: "kubernetes", port: "8443", check: "tcp" },
    { kind: "tcp", port: 8443 },
  ],
  [{ kubeconfig: "k", check: "none" }, { kind: "none" }],
  [
    { kubeconfig: "k", "check-url": "https://a/b", "check-ca-file": "ca" },
    { kind: "url", url: "https://a/b", caFile: "ca" },
  ],
])("%j checks %j", (flags, check) => {
  expect(run({ flags }).settings?.check).toEqual(check);
});

test.each<[Start["flags"], RegExp]>([
  [{ strict: "true" }, /^flag --strict: it needs the kubernetes election/],
  [{ strict: "true", election: "kubernets" }, /^flag --election: /],
  [{ check: "api-server" }, /^flag --check: .*needs the kubernetes election/],
  [{ check: "tcp" }, /Add --port/],
  [{ check: "tcp", port: "x" }, /^flag --port: /],
  [{ vip: "nonsense!" }, /not an IP address/],
  [{ vip: [], config: "missing.yaml" }, /^flag --config: no such file/],
  [{ kubeconfig: "k", "lease-name": "a/lock", "lease-namespace": "b" }, /it says b, but flag --lease-name says a/],
  [{ interface: "--strict" }, /^flag --interface: it has no value/],
])("%j is one error, with no symptoms after it", (flags, error) => {
  expect(run({ flags }).errors).toEqual([expect.stringMatching(error)]);
});

test.each<[Start["flags"], RegExp]>([
  [{ election: "link", kubeconfig: "k" }, /^flag --kubeconfig: it has no effect under the link election/],
  [{ check: "none", "check-url": "http://a/" }, /^flag --check-url: it has no effect/],
  [{ "check-url": "http://a/", "check-ca-file": "ca" }, /^flag --check-ca-file: it has no effect/],
])("%j starts with a warning", (flags, warning) => {
  expect(run({ flags })).toMatchObject({ errors: [], warnings: [expect.stringMatching(warning)] });
});

test("under the link election the deadline is the fence, and no Lease limits it", () => {
  expect(run({ flags: { "renew-deadline": "2" } }).settings?.fenceSeconds).toBe(2);
  expect(run({ flags: { "renew-deadline": "60" } }).settings?.fenceSeconds).toBe(60);
});

test("of two namespaces, the one from the stronger source wins", () => {
  const namespace = (given: Start) => run({ ...given, env: { ...given.env, BUOY_KUBECONFIG: "k" } }).settings?.election;
  expect(namespace({ flags: { "lease-name": "a/x" }, env: { BUOY_LEASE_NAMESPACE: "b" } })).toMatchObject({
    leaseName: "x",
    leaseNamespace: "a",
  });
  expect(namespace({ flags: { "lease-namespace": "b" }, env: { BUOY_LEASE_NAME: "a/x" } })).toMatchObject({
    leaseNamespace: "b",
  });
});

test.each(["run", "manager"] as const)("%s ignores the variables that Kubernetes makes for Services", (mode) => {
  const env: Record<string, string> = { BUOY_VIP: "192.0.2.10" };
  for (const service of ["BUOY", "BUOY_METRICS", "VIP", "KUBERNETES"]) {
    env[`${service}_PORT`] = env[`${service}_PORT_2112_TCP`] = "tcp://10.96.0.5:2112";
    for (const rest of [
      "SERVICE_HOST",
      "SERVICE_PORT",
      "SERVICE_PORT_HTTP",
      "PORT_2112_TCP_ADDR",
      "PORT_53_UDP_PROTO",
    ]) {
      env[`${service}_${rest}`] = "2112";
    }
  }
  expect(start(mode, { env })).toEqual(start(mode, { env: { BUOY_VIP: "192.0.2.10" } }));
});

test("a misspelt variable draws a warning without its value", () => {
  expect(run({ env: { BUOY_INTREFACE: "eth0", buoy_port: "1", BUOY_TOKEN: "hunter2" } }).warnings).toEqual([
    "variable BUOY_INTREFACE: buoy has no such setting, so it is ignored. Did you mean BUOY_INTERFACE?",
    "variable buoy_port: buoy has no such setting, so it is ignored. Did you mean BUOY_PORT?",
    "variable BUOY_TOKEN: buoy has no such setting, so it is ignored. Remove it.",
  ]);
});

test("run ignores kube-vip's variables, and points to manager when they are all there is", () => {
  const env = { address: "192.0.2.99", port: "1", svc_enable: "true", vip_arprate: "1" };
  expect(run({ env })).toEqual(run({}));
  expect(start("run", { env }).errors).toEqual([expect.stringContaining("read by buoy manager")]);
});

test("a host name that cannot be a node's name matters only when it is needed", () => {
  expect(run({ hostname: "my host" }).errors).toEqual(['host name: "my host" holds a space. Set --node-name.']);
  expect(run({ hostname: "", flags: { "node-name": "a" } }).settings?.nodeName).toBe("a");
});
