import fc from "fast-check";
import { expect, test } from "vitest";
import { ip } from "../../base/address.ts";
import { parsePrefixed, parseRange, subnet } from "../../base/range.ts";
import { QUICK } from "../../proto/wire.testing.ts";
import { type Clues, discover } from "./discover.ts";
import { poolAstray, prefixesOf, residents } from "./pool.ts";
import { Table } from "./table.ts";

const VIP = ip("10.77.0.200");
const tableOf = (peers: Record<string, string>) =>
  new Table(
    Object.entries(peers).map(([publicKey, all]) => ({ publicKey, allowed: all.split(" ").map(parsePrefixed) })),
  );
const texts = (entries) => entries.map((each) => `${each.ip}/${each.prefix}`).join(" ");
const ips = (text: string) => text.split(" ").filter(Boolean).map(ip);

test("a range's prefixes cover it exactly, and no two could be one", () => {
  expect(texts(prefixesOf(parseRange("10.77.0.80-10.77.0.90")))).toBe("10.77.0.80/29 10.77.0.88/31 10.77.0.90/32");
  expect(texts(prefixesOf(parseRange("::/0")))).toBe("::/0");
  const end = fc.bigInt(0n, 2n ** 32n - 1n);
  fc.assert(
    fc.property(end, end, (one, other) => {
      const [first, last] = one < other ? [one, other] : [other, one];
      const prefixes = prefixesOf({ family: 4, first, last });
      const blocks = prefixes.map((each) => subnet(each.ip, each.prefix));
      expect([...blocks.map((each) => each.first), last + 1n]).toEqual([
        first,
        ...blocks.map((each) => each.last + 1n),
      ]);
      const parents = prefixes.map((each) => subnet(each.ip, Math.max(0, each.prefix - 1)));
      expect(new Set(parents.map((each) => `${each.first} ${each.last}`)).size).toBe(prefixes.length);
    }),
    { ...QUICK, numRuns: 60 },
  );
});

test.each([
  [{ b: "10.77.0.2/32" }, "10.77.0.80/29 10.77.0.88/31 10.77.0.90/32", ""],
  [{ a: "10.77.0.0/24" }, "", ""],
  [{ a: "10.77.0.0/24", hub: "10.9.0.0/24 10.77.0.90/32" }, "10.77.0.90/32", ""],
  [{ a: "10.77.0.0/24", b: "10.77.0.2/32 10.77.0.81/32 10.77.0.88/31" }, "10.77.0.88/31 10.77.0.81/32", ""],
  [{ laptop: "10.77.0.90/32 fd77::90/128 10.77.0.200/32 10.9.0.0/24" }, "10.77.0.80/29 10.77.0.88/31", "10.77.0.90/32"],
  [{ a: "10.77.0.0/24", b: "10.77.0.2/32 10.77.0.82/32" }, "", ""],
])("a pool beside %j needs %j", (peers, astray, kept) => {
  const pools = [parseRange("10.77.0.80-10.77.0.90")];
  const scene = {
    table: tableOf(peers),
    pools,
    vips: [VIP],
    steered: new Set(ips("10.77.0.82")),
    carriers: new Set(["hub"]),
  };
  expect([texts(poolAstray(scene, "a")), texts(residents(scene))]).toEqual([astray, kept]);
});

test("an address that a daemon with credentials steers is left to it, even where that has made no entry", () => {
  const [pools, steered] = [[parseRange("10.77.0.88-10.77.0.90")], new Set(ips("10.77.0.88 10.77.0.90"))];
  const scene = { table: tableOf({ a: "10.77.0.1/32" }), pools, vips: [VIP], steered, carriers: new Set("a") };
  expect(texts(poolAstray(scene, "a"))).toBe("10.77.0.88/31");
});

test.each<[string, string[] | undefined, string, string, string]>([
  ["with no API, every peer is tried", undefined, "", "", "10.77.0.2 10.77.0.3"],
  ["a peer that accepted is a server", undefined, "10.77.0.3", "10.77.0.3", "10.77.0.2"],
  ["the API beats what accepted", ["203.0.113.2 fd77::2 10.77.0.2"], "10.77.0.3", "10.77.0.2", ""],
  ["a lone server tries nobody", [], "10.77.0.3", "", ""],
  ["this host's Node may have another name", ["10.77.0.1"], "", "", ""],
  ["a Node outside the tunnel is looked for", ["10.77.0.2", "203.0.113.3"], "", "10.77.0.2", "10.77.0.3"],
  ["the VIP and a Service are no server", ["10.77.0.200 10.77.0.80"], "10.77.0.80", "", "10.77.0.2 10.77.0.3"],
])("%s", (_, nodes, accepted, others, suspects) => {
  const clues: Clues = {
    table: tableOf({ b: "fd77::2/128 10.77.0.2/32 10.77.0.80/32", c: "10.77.0.200/32 10.77.0.3/32 10.52.0.0/24" }),
    vips: [VIP],
    own: ips("fd77::1 10.77.0.1"),
    nodes: nodes?.map(ips),
    steered: new Set(ips("10.77.0.80")),
    accepted: new Set(ips(accepted)),
    entersTunnel: () => true,
  };
  expect(discover(clues)).toEqual({ servers: ips(`10.77.0.1 ${others}`), suspects: ips(suspects) });
});
