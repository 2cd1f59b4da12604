import fc from "fast-check";
import { expect, test } from "vitest";
import { formatRange } from "../base/range.ts";
import { type Start, start } from "./testing.ts";
import { pools } from "./values/pools.ts";

const POOL = "192.0.2.64/28";
const run = (flags: Start["flags"]) => start("run", { flags });
const manager = (env: Start["env"]) => start("manager", { env: { svc_enable: "true", ...env } });

function shown(text: string): string {
  const parsed = pools.parse(text);
  if (!parsed.ok) return "refused";
  return parsed.value.map(({ name, ranges }) => `${name}=${ranges.map(formatRange).join()}`).join(" ");
}

test.each([
  ["192.0.2.70/28", "default=192.0.2.64/28"],
  ["192.0.2.1 - 192.0.2.5, 2001:DB8::/64\n192.0.2.9", "default=192.0.2.1-192.0.2.5,2001:db8::/64,192.0.2.9"],
  [
    "192.0.2.1,a-b = 192.0.2.2,192.0.2.3,c=192.0.2.4,a-b=192.0.2.5",
    "default=192.0.2.1 a-b=192.0.2.2,192.0.2.3,192.0.2.5 c=192.0.2.4",
  ],
])("--pool %j is %s", (text, meaning) => {
  expect(shown(text)).toBe(meaning);
});

// biome-ignore format: short cases read best side by side
test.each([
  ",", "a=", "=192.0.2.1", "A=192.0.2.1", "192.0.2.1-9", "192.0.2.9-192.0.2.1", "192.0.2.1-2001:db8::1", "192.0.2.0/33",
  "0.0.0.0/0", "128.0.0.0/1", "127.0.0.0/8", "224.0.0.0/24", "fe80::/64", "example.com",
])("--pool %j is refused", (text) => {
  expect(shown(text)).toBe("refused");
});

test("a list of pools is bounded, and what is accepted reads back the same", () => {
  expect(shown("192.0.2.1,".repeat(1025))).toBe("refused");
  const unit = fc.constantFrom("192.0.2.1", "192.0.2.9", "fd00::", "/28", "-", "=", ",", " ", "a", "\0");
  const property = fc.property(fc.string({ unit, maxLength: 6 }), (text) => shown(shown(text)) === shown(text));
  fc.assert(property, { seed: 5, numRuns: 500 });
});

test("a pool is all that run needs", () => {
  const { settings, errors, warnings } = run({ pool: POOL });
  expect([...errors, ...warnings]).toEqual([]);
  expect(settings).toMatchObject({ vips: [], election: { kind: "kubernetes" } });
  expect(settings?.services).toEqual({
    role: "both",
    binds: false,
    egress: { sparesInternal: false, cleansKubeVip: false },
    dhcp: { limit: 250, takesAnyMac: false },
    pools: [{ name: "default", ranges: [{ family: 4, first: 0xc000_0240n, last: 0xc000_024fn }] }],
    scope: {
      className: "kube-buoy/buoy",
      takesClassless: true,
      configMap: { namespace: "kube-system", name: "kubevip" },
      metallbNamespace: "metallb-system",
      honoursExclusion: true,
      way: "link",
      routesAnyAddress: false,
      egress: false,
    },
    lease: { name: "plndr-svcs-lock" },
    announceRate: 0,
    limits: { services: 10_000, addresses: 10_000, members: 100 },
    writesStatus: true,
    writesVipHost: false,
  });
});

test("pools come from repeated flags, a variable or the file", () => {
  const expected = run({ pool: [POOL, "b=2001:db8::/64"] }).settings?.services?.pools;
  expect(expected?.map(({ name }) => name)).toEqual(["default", "b"]);
  expect(start("run", { env: { BUOY_POOL: `${POOL},b=2001:db8::/64` } }).settings?.services?.pools).toEqual(expected);
  const files = { "b.yaml": `pool:\n- ${POOL}\n- b=2001:db8::/64` };
  expect(start("run", { flags: { config: "b.yaml" }, files }).settings?.services?.pools).toEqual(expected);
});

test.each<[Start["flags"], object]>([
  [{ "service-role": "allocate" }, { role: "allocate", lease: { name: "kube-vip-cloud-controller" } }],
  [
    { "service-mode": "bind", "announce-rate": "15" },
    { binds: true, announceRate: 15 },
  ],
  [{ "pool-config-map": "pools" }, { scope: { configMap: { namespace: "kube-system", name: "pools" } } }],
  [
    { "class-only": "true", "ignore-exclude-label": "true" },
    { scope: { takesClassless: false, honoursExclusion: false } },
  ],
])("run with %j", (flags, services) => {
  expect(run({ services: "true", ...flags }).settings?.services).toMatchObject(services);
});

test.each<[Start["flags"], RegExp]>([
  [{ pool: "192.0.2.1-9" }, /^flag --pool: .* not a range/],
  [{ services: "perhaps" }, /^flag --services: /],
  [{ services: "false" }, /no address is given.*add --services/],
  [{ pool: POOL, election: "link" }, /^flag --election: Services need the kubernetes election/],
])("%j is one error", (flags, error) => {
  expect(run(flags).errors).toEqual([expect.stringMatching(error)]);
});

test.each<[Start["flags"], RegExp]>([
  [{ vip: "192.0.2.9", "service-mode": "bind" }, /^flag --service-mode: it has no effect while Services are off/],
  [{ vip: "192.0.2.9", pool: POOL, services: "false" }, /^flag --pool: it has no effect/],
  [{ pool: POOL, "service-role": "announce" }, /^flag --pool: nothing is allocated/],
])("%j draws a warning", (flags, warning) => {
  expect(run(flags)).toMatchObject({ errors: [], warnings: [expect.stringMatching(warning)] });
});

test("under manager the defaults are kube-vip's", () => {
  expect(manager({ cp_enable: "false", vip_arp: "true", svc_election: "true", lb_enable: "true" })).toMatchObject({
    errors: [],
    warnings: [],
    settings: {
      vips: [],
      services: {
        binds: true,
        writesVipHost: true,
        lease: { name: "plndr-svcs-lock" },
        scope: { className: "kube-vip.io/kube-vip-class", takesClassless: true, honoursExclusion: false },
      },
    },
  });
});

test.each<[Start["env"], object]>([
  [{ vip_servicesinterface: "eth1" }, { link: "eth1" }],
  [{ vip_servicesinterface: "auto" }, { link: undefined }],
  [{ svc_leasename: "infra/lock" }, { lease: { namespace: "infra", name: "lock" } }],
  [{ svc_namespace: "web", lb_class_name: "a/b" }, { scope: { namespace: "web", className: "a/b" } }],
  [{ lb_class_only: "true" }, { scope: { takesClassless: false } }],
  [{ lb_class_legacy_handling: "false" }, { scope: { takesClassless: false } }],
  [{ lb_class_legacy_handling: "false", lb_class_name: "" }, { scope: { takesClassless: true } }],
  [{ disable_service_updates: "true" }, { writesStatus: false, writesVipHost: false }],
  [
    { BUOY_SERVICE_MODE: "answer", BUOY_POOL: POOL },
    { binds: false, pools: [{ name: "default" }] },
  ],
])("manager with %j", (env, services) => {
  expect(manager(env).settings?.services).toMatchObject(services);
});

test("manager serves the VIP and Services together, or the VIP alone without complaint", () => {
  const env = { cp_enable: "true", address: "192.0.2.9", svc_leasename: "lock" };
  expect(manager(env).settings).toMatchObject({ vips: ["192.0.2.9"], services: { role: "both" } });
  expect(manager({ ...env, svc_enable: "false" })).toMatchObject({ warnings: [], settings: { services: undefined } });
});

test("kube-vip's one Lease for the VIP and the Services becomes two, with a warning", () => {
  const { warnings, settings } = manager({ cp_enable: "true", address: "192.0.2.9", svc_leasename: "plndr-cp-lock" });
  expect(settings).toMatchObject({
    election: { leaseName: "plndr-cp-lock" },
    services: { lease: { name: "plndr-cp-lock-services" } },
  });
  expect(warnings).toEqual([expect.stringContaining("so buoy uses plndr-cp-lock-services")]);
});
