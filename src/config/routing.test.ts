import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readAnnotatedPeers } from "./kube-vip/annotated-peers.ts";
import { start } from "./testing.ts";
import { asNumber, bfd, parseCommunity, peers } from "./values/bgp.ts";

const VIP = "203.0.113.10";
const SEEDED = { seed: 179, numRuns: 300 };
const run = (flags, rest = {}) => start("run", { flags: { vip: VIP, "bgp-as": "65000", ...flags }, ...rest });
const manager = (env, rest = {}) =>
  start("manager", { env: { address: VIP, cp_enable: "true", bgp_enable: "true", ...env }, ...rest });
const peersOf = ({ settings, errors }) => settings?.routing.peers ?? errors;

describe("buoy's own settings", () => {
  test("a peer switches BGP on, for the VIP and the Services", () => {
    const { settings, warnings } = run({ "bgp-peer": "192.0.2.1 as=64512", pool: "203.0.113.64/27" });
    expect(warnings).toEqual([]);
    expect([settings?.routing.way, settings?.services?.scope.way]).toEqual(["bgp", "bgp"]);
    expect(settings?.routing.peers).toMatchObject([
      { name: "192.0.2.1", at: { ip: "192.0.2.1" }, port: 179, as: 64512, localAs: 65000, holdSeconds: 30 },
    ]);
  });

  test("--service-announce bgp leaves the VIP on the link", () => {
    const { settings, warnings } = run({ "bgp-peer": "192.0.2.1 as=1", services: "true", "service-announce": "bgp" });
    expect([settings?.routing.way, settings?.services?.scope.way, warnings]).toEqual(["link", "bgp", []]);
    expect(settings?.routing.peers).toHaveLength(1);
  });

  test("a peer's options beat the common ones", () => {
    const common = { "bgp-bfd": "3x50ms", "bgp-graceful-restart": "120s", "bgp-password-file": "/a" };
    const own = "as=1.10 local-as=7 port=1790 multihop source=2001:db8::5 next-hop=192.0.2.5 families=own";
    const off = "bfd=off graceful-restart=off hold-time=0 password-file=/b";
    expect(peersOf(run({ ...common, "bgp-peer": ["eth1 as=external", `2001:DB8::1 ${own} ${off}`] }))).toMatchObject([
      {
        at: { link: "eth1" },
        as: "external",
        bfd: { multiplier: 3, receiveMs: 50 },
        restartSeconds: 120,
        passwordFile: "/a",
      },
      {
        name: "2001:db8::1 port 1790",
        ...{ as: 65546, localAs: 7, multihop: true, sourceAddress: "2001:db8::5", nextHops: { 4: "192.0.2.5" } },
        ...{ families: "own", bfd: undefined, restartSeconds: undefined, holdSeconds: 0, passwordFile: "/b" },
      },
    ]);
  });

  test("a file as Windows saves it gives the flags' result", () => {
    const file =
      "\ufeffbgp-peer:\r\n  - 192.0.2.1   AS = 64512 # tor\r\n  - fe80::1%eth0 as=Internal multihop=True\r\n";
    expect(peersOf(run({ config: "f" }, { files: { f: file } }))).toEqual(
      peersOf(run({ "bgp-peer": "192.0.2.1 as=64512,fe80::1%eth0 as=internal multihop" })),
    );
  });

  test.each([
    [{ "bgp-peer": "192.0.2.1" }, /peer 1 has no AS/],
    [{ "bgp-peer": "192.0.2.1 as=1,192.0.2.2 as=0" }, /peer 2 has a bad as/],
    [{ "bgp-peer": "192.0.2.1 as=23456" }, /stands in for a four-byte/],
    [{ "bgp-peer": "192.0.2.1 as=1 multihp" }, /Did you mean multihop/],
    [{ "bgp-peer": "192.0.2.1 as=1 as=2" }, /has as twice/],
    [{ "bgp-peer": "fe80::1 as=1" }, /fe80::1%eth0/],
    [{ "bgp-peer": "192.0.2.1 as=1,192.0.2.1 as=2" }, /given twice/],
    [{ "bgp-peer": "192.0.2.1 as=1 source=2001:db8::5" }, /peer's family/],
    [{ "bgp-peer": "192.0.2.1 as=1", "bgp-router-id": VIP }, /has the VIP/],
    [{ "bgp-peer": "192.0.2.1 as=1", "bgp-as": "" }, /no AS number/],
    [{ "bgp-peer": "192.0.2.1 as=1", "bgp-hold-time": "2" }, /out of range/],
    [{ announce: "bgp" }, /no peer/],
    [{ announce: "table", "route-protocol": "2" }, /take for its own/],
    [{ announce: "table", "route-table": "255" }, /local addresses/],
  ])("%j is refused", (flags, message) => {
    expect(run(flags).errors).toEqual([expect.stringMatching(message)]);
  });

  test.each(["192.0.2.1:64512:hunter2", "192.0.2.1 as=1 password=hunter2", "192.0.2.1 as=1 hunter2"])(
    "the refusal of %s does not repeat the password",
    (peer) => {
      const { errors } = run({ "bgp-peer": peer });
      expect(errors).toHaveLength(1);
      expect(errors[0]).not.toContain("hunter2");
    },
  );

  test("a setting of a mode that is off draws a warning", () => {
    expect(run({ "route-table": "7" }).warnings).toEqual([
      expect.stringMatching(/--bgp-as.*without --announce bgp/),
      expect.stringMatching(/--route-table.*without --announce table/),
    ]);
  });
});

describe("values", () => {
  const u16 = fc.integer({ min: 0, max: 65535 });
  const u32 = fc.integer({ min: 0, max: 2 ** 32 - 1 });

  test("communities and AS numbers read back", () => {
    fc.assert(
      fc.property(fc.tuple(u16, u16), fc.tuple(u32, u32, u32), (small, large) => {
        expect(parseCommunity(small.join(":"))).toEqual(small);
        expect([parseCommunity(large.join(":")), parseCommunity(`large:${large.join(":")}`)]).toEqual([large, large]);
        expect(asNumber.parse(small.join(".")).value).toBe(asNumber.parse(`${small[0] * 65536 + small[1]}`).value);
      }),
      SEEDED,
    );
    const wrong = ["65536:1", "large:1:2", "1", "1:2:4294967296", "-1:2", "constructor"];
    expect(wrong.map(parseCommunity)).toEqual(wrong.map(() => undefined));
  });

  test("no text makes a parser throw, or accept a peer without a place and an AS", () => {
    const word = fc.constantFrom(
      "192.0.2.1",
      "eth0",
      "fe80::1",
      "%",
      "as",
      "=",
      " ",
      ",",
      "1",
      "bfd",
      "3x",
      "__proto__",
    );
    fc.assert(
      fc.property(
        fc.oneof(
          fc.string(),
          fc.array(word, { maxLength: 12 }).map((each) => each.join("")),
        ),
        (text) => {
          const parsed = peers.parse(text);
          expect(parsed.ok ? parsed.value.every(({ at, as }) => (at.ip || at.link) && as) : parsed.fix !== "").toBe(
            true,
          );
          expect(bfd.parse(text)).toHaveProperty("ok");
        },
      ),
      SEEDED,
    );
  });
});

describe("kube-vip's settings", () => {
  test("bgp_peers and the single peer add up, with the common settings", () => {
    const outcome = manager({
      ...{ vip_arp: "false", bgp_as: "4200000001", bgp_routerid: "192.0.2.11", bgp_sourceip: "192.0.2.11" },
      ...{ bgp_hold_time: "9", bgp_keepalive_interval: "3", bgp_peeraddress: "192.0.2.3", bgp_peerpass: "a:b" },
      bgp_peers: "192.0.2.1:64512:s3cret:true:1790::true;200;100;5,unnumbered:eth1",
    });
    const common = { localAs: 4200000001, routerId: "192.0.2.11", holdSeconds: 9, keepaliveSeconds: 3 };
    expect(outcome.warnings).toEqual([]);
    expect(peersOf(outcome)).toMatchObject([
      { ...common, at: { ip: "192.0.2.3" }, as: 65000, password: "a:b", families: "own", sourceAddress: "192.0.2.11" },
      {
        ...common,
        port: 1790,
        password: "s3cret",
        multihop: true,
        bfd: { receiveMs: 200, transmitMs: 100, multiplier: 5 },
      },
      { ...common, at: { link: "eth1" }, as: "any", families: "both", sourceAddress: undefined },
    ]);
  });

  test.each([
    [{ bgp_peers: "[2001:db8::1]:1::::mpbgp_nexthop=fixed;mpbgp_ipv4=192.0.2.10" }, { 4: "192.0.2.10" }],
    [{ bgp_peers: "192.0.2.1:1", mpbgp_nexthop: "fixed", mpbgp_ipv6: "2001:db8::a" }, { 6: "2001:db8::a" }],
    [{ bgp_peers: "[2001:db8::1]:1::false/mpbgp_nexthop=auto_sourceif" }, {}],
  ])("%j carries both families", (env, nextHops) => {
    const [peer] = peersOf(manager(env));
    expect([peer.families, peer.nextHops]).toEqual(["both", nextHops]);
  });

  test("its flags and its file say the same as its variables", () => {
    const expected = peersOf(manager({ bgp_peers: "192.0.2.1:64512:pw:true", bgp_routerid: "10.0.0.1" }));
    const flags = {
      peerAddress: "192.0.2.1",
      peerAS: "64512",
      peerPass: "pw",
      multihop: "true",
      bgpRouterID: "10.0.0.1",
    };
    const file =
      "bgpConfig:\n  routerID: 10.0.0.1\n  peers:\n  - {address: 192.0.2.1, AS: 64512, password: pw, multiHop: true}";
    expect(expected).toMatchObject([{ password: "pw" }]);
    expect(peersOf(manager({}, { flags }))).toEqual(expected);
    expect(peersOf(manager({}, { flags: { "config-file": "k.yaml" }, files: { "k.yaml": file } }))).toEqual(expected);
  });

  test("half-filled BGP settings do no harm while BGP is off", () => {
    const env = { bgp_enable: "false", bgp_as: "x", bgp_peers: "?", control_plane_health_check_address: "ftp:" };
    expect(manager(env)).toEqual(manager({ bgp_enable: "" }));
  });

  test("table mode, and the health check", () => {
    const { settings } = manager({
      ...{ bgp_enable: "", vip_routingtable: "true", vip_routingtableid: "1000", vip_routingtabletype: "2" },
      ...{ vip_routingprotocol: "0", control_plane_health_check_address: "https://localhost:6443/livez" },
      ...{ control_plane_health_check_period_seconds: "5", control_plane_health_check_failure_threshold: "2" },
    });
    expect(settings).toMatchObject({
      check: { kind: "url", url: "https://localhost:6443/livez" },
      routing: {
        way: "table",
        table: { id: 1000, type: "local", protocol: 1, isAllOurs: false },
        pace: { everyMs: 5000, failures: 2 },
      },
    });
  });

  test.each([
    [{}, /no peer.*bgp_peers/],
    [{ bgp_peers: "192.0.2.1" }, /bgp_peers: peer 1 has no AS/],
    [{ bgp_peers: `192.0.2.1:1:${"x".repeat(81)}` }, /too long for TCP MD5/],
    [{ bgp_peers: "192.0.2.1:1", vip_routingtable: "true" }, /on as well/],
    [{ bgp_peers: "192.0.2.1:1", zebra_enable: "true" }, /zebra is not supported/],
  ])("%j is refused", (env, message) => {
    expect(manager(env).errors).toEqual([expect.stringMatching(message)]);
  });

  test("a Node's annotations describe peers, in both spellings", () => {
    const { prefix, like } = manager({ annotation: "metal.example" }).settings.routing.annotated;
    const notes = {
      "metal.example/bgp-peers-0-node-asn": "65001",
      "metal.example/peer-asn": " 65530",
      "metal.example/src-ip": "10.0.0.5",
      "metal.example/bgp-peers-0-peer-ip": "169.254.255.1",
      "metal.example/bgp-peers-1-peer-ip": "169.254.255.2",
      "metal.example/peer-multi-hop": "true",
      "metal.example/bgp-pass": btoa("pw"),
      "other.example/peer-ip": "10.9.9.9",
    };
    const common = {
      localAs: 65001,
      as: 65530,
      routerId: "10.0.0.5",
      sourceAddress: "10.0.0.5",
      password: "pw",
      multihop: true,
    };
    expect(readAnnotatedPeers(notes, prefix, like).value).toMatchObject([
      { ...common, at: { ip: "169.254.255.1" } },
      { ...common, at: { ip: "169.254.255.2" } },
    ]);
    expect(readAnnotatedPeers({}, prefix, like).message).toBe("lacks the annotation metal.example/node-asn");
    fc.assert(
      fc.property(fc.constantFrom(...Object.keys(notes)), fc.string(), (key, value) => {
        const parsed = readAnnotatedPeers({ ...notes, [key]: value }, prefix, like);
        expect(parsed.ok || parsed.message.includes("metal.example/")).toBe(true);
      }),
      SEEDED,
    );
  });
});
