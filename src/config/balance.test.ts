import fc from "fast-check";
import { expect, test } from "vitest";
import { portEntries } from "./schema-balance.ts";
import { start } from "./testing.ts";

const [vip, servers] = ["192.0.2.9", "192.0.2.1,192.0.2.2"];
const manager = (env) => start("manager", { env: { address: vip, cp_enable: "true", vip_arp: "true", ...env } });

test("--servers names backends when balancing, and a mesh otherwise", () => {
  const { settings, errors } = start("run", { flags: { vip, servers, "balance-port": "443:6443, 9345" } });
  expect(errors).toEqual([]);
  expect(settings).toMatchObject({ mesh: undefined, meshOnTunnel: { port: 6443 }, election: { kind: "link" } });
  expect(settings?.balance?.ports).toEqual([
    { front: 443, back: 6443 },
    { front: 9345, back: 9345 },
  ]);
  expect(start("run", { flags: { vip, servers, port: "6443" } }).settings).toMatchObject({
    mesh: { port: 6443 },
    balance: undefined,
  });
});

test("loopback needs no VIP", () => {
  expect(start("run", { flags: { servers, "balance-local": "7445" } }).settings).toMatchObject({
    vips: [],
    balance: { ports: [], localPorts: [{ front: 7445, back: 6443 }] },
  });
});

test.each([
  [{ vip, balance: "true" }, /--balance: there are no servers/],
  [{ vip, balance: "true", servers: vip }, /is the VIP/],
  [{ vip, servers, "balance-port": "1:2:3" }, /neither a port nor a pair/],
  [{ vip, servers, "balance-port": "443,443:6443" }, /given twice/],
  [{ vip, servers, "balance-local": "6443" }, /where buoy checks/],
  [{ pool: "192.0.2.64/28", balance: "true" }, /no VIP to balance/],
])("%j is one error", (flags, error) => {
  expect(start("run", { flags }).errors).toEqual([expect.stringMatching(error)]);
});

test("kube-vip's settings are read, and are inert without a VIP or lb_enable", () => {
  const env = { lb_enable: "True", lb_port: "443", port: "8443", backend_health_check_interval: "5" };
  expect(manager({ ...env, lb_fwdmethod: "masquerade" })).toMatchObject({
    warnings: [],
    settings: { balance: { ports: [{ front: 443, back: 8443 }], checkEveryMs: 5000, check: { kind: "api-server" } } },
  });
  for (const off of [
    { cp_enable: "false", svc_enable: "true" },
    { lb_enable: "false", lb_port: "x" },
  ])
    expect(manager({ ...env, ...off })).toMatchObject({ errors: [], warnings: [], settings: { balance: undefined } });
});

test("any text gives ports in range, or a refusal", () => {
  const text = fc.array(fc.constantFrom("1", "443", "65536", "0", ":", ",", " ", "-", "x")).map((all) => all.join(""));
  const isSound = (given: string) => {
    const parsed = portEntries.parse(given);
    return !parsed.ok || parsed.value.every(({ front, back = 1 }) => [front, back].every((n) => n > 0 && n < 65536));
  };
  fc.assert(fc.property(text, isSound), { seed: 1, numRuns: 500 });
});
