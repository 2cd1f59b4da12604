import fc from "fast-check";
import { expect, test } from "vitest";
import { readTunnels } from "../../config/kube-vip/tunnels.ts";
import { start } from "../../config/testing.ts";
import { handshakeIn, isOwnLink, ownRule, routingRequests, takeHandshake } from "../../proto/gateway.ts";
import { grantTunnels, tunnelScript } from "./gateway.ts";

const KEY = Buffer.alloc(32, "secret").toString("base64");
const FIELDS = {
  vip: "192.0.2.10/24",
  privateKey: KEY,
  peerPublicKey: KEY,
  peerEndpoint: '"[2001:db8::1]:1"',
  listenPort: 2,
};
const yaml = (more = {}, name = "wg0") =>
  `${name}:\n${Object.entries({ ...FIELDS, ...more })
    .map(([key, value]) => `  ${key}: ${value}\n`)
    .join("")}`;
const read = (text: string) => readTunnels({ tunnels: Buffer.from(text).toString("base64") });

test("a Secret is read as people save it", () => {
  expect(read(`\ufeff# tunnels\n${yaml()}`.replaceAll("\n", " \r\n")).value).toEqual([
    {
      ...{ name: "wg0", vip: "192.0.2.10", privateKey: KEY, peerPublicKey: KEY, host: "2001:db8::1", port: 1 },
      ...{ listenPort: 2, allowed: [{ ip: "0.0.0.0", prefix: 0 }] },
    },
  ]);
  expect(read(yaml({ allowedIPs: "[10.0.0.0/8, 10.1.1.1]" })).value[0].allowed).toHaveLength(2);
});

test.each([
  ...[...Object.keys(FIELDS), "allowedIPs"].map((key) => [yaml({ [key]: `${KEY}x` }), `no usable ${key}`]),
  [yaml({}, KEY), "line 1"],
  [yaml({}, "--help"), "line 1"],
  [`${KEY}: 1\n${KEY}: 2`, "at line 2"],
  [yaml() + yaml({ listenPort: 3 }, "wg1"), "wg0 and wg1 share"],
])("a bad Secret is refused by its place, without a key: %#", (text, words) => {
  expect(read(text).message).toContain(words);
  expect(JSON.stringify(read(text))).not.toContain(KEY.slice(0, 12));
});

test("no damage to a Secret throws or shows a key, and no bytes trip a decoder", () => {
  const damage = (at: number, text: string, bytes: Uint8Array) => {
    const result = read(yaml().slice(0, at) + text + yaml().slice(at));
    if (!result.ok) expect(JSON.stringify(result)).not.toContain(KEY.slice(0, 16));
    const body = Buffer.from(bytes);
    expect([isOwnLink(body), ownRule(body), handshakeIn(body), takeHandshake(body)]).toEqual([false, undefined, 0, 0]);
  };
  fc.assert(fc.property(fc.nat(yaml().length), fc.string(), fc.uint8Array({ maxLength: 64 }), damage), { seed: 1 });
});

test("a tunnel's rules are known again by their port", () => {
  const [, ...rules] = routingRequests("192.0.2.10", 7, 65_535 * 65_536 + 98);
  expect(rules.map(({ body }) => ownRule(body)?.listenPort)).toEqual([65_535, 65_535]);
  expect(ownRule(routingRequests("192.0.2.10", 7, 254)[1].body)).toBeUndefined();
});

test("a Service's words never reach a rule", () => {
  const script = tunnelScript({ vip: "192.0.2.10", listenPort: 2 }, 7, {
    ports: [{ protocol: "TCP; flush ruleset", port: 1 }],
  });
  expect(script).not.toContain("flush");
});

test("an address stays with the namespace that has it, and the API's is nobody's", () => {
  const asking = (namespace: string, address: string, ingress = []) => ({
    isOurs: true,
    namespace,
    requested: [address],
    ingress,
  });
  const services = [
    asking("older", "192.0.2.20"),
    asking("owner", "192.0.2.20", ["192.0.2.20"]),
    asking("owner", "192.0.2.20"),
    asking("older", "192.0.2.10"),
    asking("older", "192.0.2.99"),
  ];
  const grants = [...grantTunnels(services, ["192.0.2.10", "192.0.2.20"], ["192.0.2.10"]).values()];
  expect(grants.map(({ addresses, problem }) => problem?.id ?? addresses.join())).toEqual([
    "address-taken",
    "192.0.2.20",
    "192.0.2.20",
    "address-taken",
    "no-tunnel",
  ]);
});

test("the mode is refused beside another", () => {
  const manager = (env = {}) => start("manager", { env: { vip_wireguard: "true", vip_address: "192.0.2.10", ...env } });
  expect(manager({ vip_arp: "false" })).toMatchObject({ settings: { gateway: true }, warnings: [] });
  for (const mode of ["vip_arp", "vip_routingtable"])
    expect(manager({ [mode]: "true" }).errors).toEqual([expect.stringContaining("is true as well")]);
});
