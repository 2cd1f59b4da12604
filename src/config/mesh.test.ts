import { expect, test } from "vitest";
import { type Start, start } from "./testing.ts";

const MESH = { vip: "10.77.0.200", port: "6443", servers: "10.77.0.2,10.77.0.1" };
const run = (flags: Start["flags"]) => start("run", { flags: { ...MESH, ...flags } });

test("the servers keep their order, and are checked on the port", () => {
  expect(run({})).toMatchObject({
    errors: [],
    warnings: [],
    settings: { mesh: { servers: ["10.77.0.2", "10.77.0.1"], port: 6443 }, check: { kind: "tcp", port: 6443 } },
  });
});

test.each<[Start["flags"], RegExp]>([
  [{ port: [] }, /^flag --servers: .*no port.*Add --port/s],
  [{ port: [], check: "tcp" }, /Add --port/],
  [{ port: "x" }, /^flag --port: /],
  [{ servers: "10.77.0.1:6443" }, /not an IP address.*no port or prefix/s],
  [{ servers: "127.0.0.1" }, /a loopback address/],
  [{ servers: "," }, /holds 0 addresses/],
  [{ servers: "10.77.0.1,10.77.0.200" }, /10.77.0.200 is the VIP/],
  [{ election: "link" }, /^flag --election: a mesh has no election/],
  [{ pool: "10.77.0.0/24" }, /^flag --pool: .* holds the server 10.77.0.2/],
  [{ pool: "x" }, /^flag --pool: /],
  [{ check: "none" }, /^flag --check: /],
])("%j is one error", (flags, error) => {
  expect(run(flags).errors).toEqual([expect.stringMatching(error)]);
});

test("a setting of the election draws a warning", () => {
  expect(run({ preference: "5" })).toMatchObject({
    errors: [],
    warnings: [expect.stringMatching(/no effect on a mesh/)],
  });
});

const POOL = "10.77.0.80-10.77.0.90";

test("a pool follows the VIP without credentials, and is allocated from with them", () => {
  expect(run({ pool: POOL })).toMatchObject({
    errors: [],
    warnings: [],
    settings: { mesh: { pools: [{ family: 4 }] }, services: undefined, election: { kind: "link" } },
  });
  for (const flags of [{ kubeconfig: "k" }, { services: "true" }, { election: "kubernetes" }])
    expect(run({ pool: POOL, ...flags })).toMatchObject({
      errors: [],
      warnings: [],
      settings: { mesh: { pools: [], yields: false }, services: { pools: [{}] }, election: { kind: "kubernetes" } },
    });
});

test("the manager takes servers, finds them otherwise, and yields to buoy run either way", () => {
  const env = { address: "10.77.0.200", vip_arp: "false", BUOY_SERVERS: "10.77.0.1", BUOY_POOL: POOL };
  expect(start("manager", { env })).toMatchObject({
    errors: [],
    settings: { mesh: { servers: ["10.77.0.1"], port: 6443, pools: [], yields: true }, services: { pools: [{}] } },
  });
  expect(start("manager", { env: { address: "10.77.0.200" } }).settings).toMatchObject({
    mesh: undefined,
    meshOnTunnel: { servers: undefined, port: 6443, yields: true },
  });
  expect(run({ servers: [] }).settings).toMatchObject({ mesh: undefined, meshOnTunnel: undefined });
});
