import fc from "fast-check";
import { expect, test } from "vitest";
import { parseGoSeconds } from "../../config/kube-vip/go.ts";
import { readAliases, readBgpAdvert, readPeers, selects } from "./bgp.ts";

const TOR = { myASN: 65000, peerASN: 64512, peerAddress: "192.0.2.1" };
const NO_SECRET = { message: "it is gone", fix: "Make it." };
const read = (spec, before = []) =>
  readPeers(
    {
      peers: [{ name: "tor", spec }],
      profiles: [{ name: "fast", spec: { receiveInterval: 50, passiveMode: true } }],
      secret: (name) => (name === "key" ? "s3cret" : NO_SECRET),
    },
    before,
  );

test("a BGPPeer has MetalLB's defaults, and each field takes effect", () => {
  expect(read(TOR).peers).toMatchObject([
    { name: "tor", port: 179, holdSeconds: 90, families: "own", bfd: undefined, restartSeconds: undefined },
  ]);
  const spec = {
    ...{ myASN: 1, localASN: 4200000000, dynamicASN: "external", peerAddress: "2001:db8::1", peerPort: 1790 },
    ...{ sourceAddress: "2001:db8::5", routerID: "10.0.0.5", keepaliveTime: "1m0s", connectTime: "2s", vrf: "red" },
    ...{ passwordSecret: { name: "key" }, bfdProfile: "fast", enableGracefulRestart: true, ebgpMultiHop: true },
    dualStackAddressFamily: true,
  };
  expect(read(spec).peers).toEqual([
    {
      ...{
        name: "tor",
        at: { ip: "2001:db8::1" },
        port: 1790,
        localAs: 4200000000,
        as: "external",
        routerId: "10.0.0.5",
      },
      ...{ password: "s3cret", multihop: true, sourceAddress: "2001:db8::5", sourceLink: "red", families: "both" },
      ...{ nextHops: {}, holdSeconds: 180, keepaliveSeconds: 60, retrySeconds: 2, restartSeconds: 120 },
      bfd: { receiveMs: 50, transmitMs: 300, multiplier: 3, passive: true },
    },
  ]);
});

test.each([
  [{ myASN: 0 }, /no myASN/],
  [{ peerASN: undefined }, /no peerASN/],
  [{ peerAddress: "tor.example" }, /peerAddress "tor.example"/],
  [{ peerAddress: "" }, /neither/],
  [{ holdTime: "2s" }, /holdTime "2s"/],
  [{ holdTime: "90" }, /holdTime "90"/],
  [{ myASN: { toString: 1 } }, /myASN "\{...\}"/],
  [{ holdTime: [{ toString: 1 }] }, /holdTime "\{...\}"/],
  [{ bfdProfile: "slow" }, /BFDProfile slow/],
  [{ passwordSecret: { name: "other" } }, /no password: it is gone/],
  [{ password: "hunter2".repeat(12) }, /too long for TCP MD5$/],
])("a peer with %j is reported, and stays as it was", (change, message) => {
  const before = read(TOR).peers;
  const problems = [expect.objectContaining({ message: expect.stringMatching(message) })];
  expect(read({ ...TOR, ...change })).toEqual({ peers: [], problems });
  expect(read({ ...TOR, ...change }, before)).toEqual({ peers: before, problems });
});

test("nodeSelectors are alternatives", () => {
  const peer = { name: "p", spec: { nodeSelectors: [{ matchLabels: { rack: "1" } }, { matchLabels: { rack: "2" } }] } };
  expect(["1", "2", "3"].map((rack) => selects(peer, { rack }))).toEqual([true, true, false]);
});

test("communities are values or names", () => {
  const aliases = readAliases([{ name: "c", spec: { communities: [{ name: "vpn", value: "large:1:2:3" }] } }]);
  const advert = (communities) => readBgpAdvert({ name: "ad", spec: { communities } }, aliases);
  expect(advert(["vpn", "7:8"]).communities).toEqual([
    [1, 2, 3],
    [7, 8],
  ]);
  expect(advert(["7:8", "vnp"]).problem?.message).toMatch(/BGPAdvertisement ad has the community "vnp"/);
});

test("a time may lack the digits on one side of its point, as in Go", () => {
  expect([".5m", "30.s", ".s", "30"].map(parseGoSeconds)).toEqual([30, 30, undefined, undefined]);
});

test("Go's durations read back, and any value in any field gives a peer or a problem", () => {
  const keys = [...Object.keys(TOR), "holdTime", "peerPort", "interface", "passwordSecret", "communities", "localPref"];
  fc.assert(
    fc.property(fc.nat(65535), fc.constantFrom(...keys), fc.jsonValue(), (n, key, value) => {
      expect(parseGoSeconds(`${Math.floor(n / 3600)}h${Math.floor(n / 60) % 60}m${n % 60}s`)).toBe(n);
      const { peers, problems } = read({ ...TOR, [key]: value });
      expect(peers.length + problems.length).toBe(1);
      expect(readBgpAdvert({ name: "ad", spec: { [key]: value } }, new Map()).lengths[4]).toBe(32);
    }),
    { seed: 179, numRuns: 500 },
  );
});
