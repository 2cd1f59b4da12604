import { type Fields, fields, list } from "../../base/json.ts";
import { parseRange, prefixOf, type Range, sizeOf } from "../../base/range.ts";
import { type Labels, matches, type Selector } from "../../base/selector.ts";
import { quote } from "../../config/report.ts";
import type { NamedRanges } from "../../config/settings.ts";
import { isForPools } from "../../config/values/pools.ts";
import { disjoint } from "../../plan/services/pools.ts";
import type { Advert, Pool, Pools, Problem } from "../../plan/services/types.ts";
import type { PoolBgpAdvert } from "./bgp.ts";
import { labelsOf, nameOf, numberOf, readSelector, texts } from "./objects.ts";

const PLAIN = { autoAssign: true, skipsEnds: true, descending: false, limits: undefined, adverts: [] } as const;

/** The entries that can be read count, whatever the others are. */
function readRanges(name: string, entries: readonly string[]): { ranges: Range[]; problem: Problem | undefined } {
  const parsed = entries.map((entry) => ({ entry, range: parseRange(entry) }));
  const isSound = ({ range }: { range: Range | undefined }): boolean => range !== undefined && isForPools(range);
  const bad = parsed.find((each) => !isSound(each))?.entry ?? (entries.length === 0 ? "" : undefined);
  const problem = (what: string, fix: string): Problem => ({
    id: "bad-pool",
    message: `the pool ${name} ${what}`,
    fix,
  });
  return {
    ranges: parsed.flatMap((each) => (each.range && isSound(each) ? each.range : [])),
    problem:
      bad === undefined
        ? undefined
        : problem(
            bad === "" ? "is empty" : `holds ${quote(bad)}, which is no range of usable addresses`,
            "Write 192.0.2.64/28, or 192.0.2.64-192.0.2.79.",
          ),
  };
}

/** A subnet's first IPv6 address is its routers' anycast address (RFC 4291 §2.6.1). */
function withoutAnycast(range: Range): Range {
  const isSubnet = range.family === 6 && prefixOf(range) !== undefined && range.first % 2n ** 64n === 0n;
  return isSubnet && sizeOf(range) > 2n ? { ...range, first: range.first + 1n } : range;
}

export function flagPools(given: readonly NamedRanges[]): Pool[] {
  return given.map(({ name, ranges }) => ({
    ...PLAIN,
    name,
    source: "flag",
    ranges: ranges.map(withoutAnycast),
    problem: undefined,
  }));
}

const isTrue = (value: string | undefined): boolean => /^(1|t|true)$/i.test(value?.trim() ?? "");

function withoutEnds(range: Range): Range {
  return range.family === 4 && sizeOf(range) > 2n
    ? { ...range, first: range.first + 1n, last: range.last - 1n }
    : range;
}

/** Two halves of a subnet count as that subnet, as in kube-vip. `ranges` are in order. */
function wholeSubnets(ranges: readonly Range[]): Range[] {
  const whole: Range[] = [];
  for (let range of ranges) {
    for (let before = whole.at(-1); before?.family === range.family; before = whole.at(-1)) {
      const both = { ...range, first: before.first };
      if (before.last + 1n !== range.first || prefixOf(both) === undefined) break;
      whole.pop();
      range = both;
    }
    whole.push(range);
  }
  return whole;
}

/** The data of kube-vip's ConfigMap. */
export function kubeVipPools(data: Labels): Pools {
  const withPrefix = (prefix: string): [string, string][] =>
    Object.entries(data).flatMap(([key, value]) =>
      key.startsWith(prefix) ? [[key.slice(prefix.length), value.trim()]] : [],
    );
  const all = ["cidr-", "range-"].flatMap((prefix) =>
    withPrefix(prefix).map(([scope, value]): Pool => {
      const name = `${prefix}${scope}`;
      if (prefix === "cidr-" && value === "0.0.0.0/32")
        return { ...PLAIN, name, source: "kube-vip", ranges: [], isDhcp: true, problem: undefined };
      const { ranges, problem } = readRanges(
        name,
        value.split(/[,\n]/).filter((entry) => entry.trim()),
      );
      // kube-vip goes by the addresses' order, however they are listed.
      const sorted = disjoint(ranges);
      const skipsCidrEnds = prefix === "cidr-" && isTrue(data["skip-end-ips-in-cidr"]);
      const trimmed = skipsCidrEnds ? wholeSubnets(sorted).map(withoutEnds) : sorted;
      const descending = data["search-order"]?.trim() === "desc";
      return { ...PLAIN, name, source: "kube-vip", ranges: trimmed.map(withoutAnycast), descending, problem };
    }),
  );
  return {
    all,
    sharing: new Map(withPrefix("allow-share-").map(([scope, value]) => [scope, isTrue(value)])),
    links: new Map(withPrefix("interface-").filter(([, link]) => link !== "" && link !== "auto")),
  };
}

export interface MetallbPool extends Pool {
  readonly labels: Labels;
}

const selectors = (value: unknown): Selector[] => list(value).map(readSelector);

export function readMetallbPool(raw: Fields): MetallbPool {
  const spec = fields(raw.spec);
  const name = nameOf(raw);
  const { priority, namespaces, namespaceSelectors, serviceSelectors } = fields(spec.serviceAllocation);
  const { ranges, problem } = readRanges(name, texts(spec.addresses));
  const limits = {
    priority: Math.max(0, numberOf(priority)),
    namespaces: texts(namespaces),
    namespaceSelectors: selectors(namespaceSelectors),
    serviceSelectors: selectors(serviceSelectors),
  };
  return {
    ...PLAIN,
    name,
    source: "metallb",
    labels: labelsOf(raw),
    ranges: ranges.map(withoutAnycast),
    problem,
    autoAssign: spec.autoAssign !== false,
    skipsEnds: spec.avoidBuggyIPs === true,
    limits: spec.serviceAllocation ? limits : undefined,
  };
}

export interface MetallbAdvert extends Advert {
  readonly pools: readonly string[];
  readonly poolSelectors: readonly Selector[];
}

export function readAdvert(raw: Fields): MetallbAdvert {
  const spec = fields(raw.spec);
  return {
    name: nameOf(raw),
    pools: texts(spec.ipAddressPools),
    poolSelectors: selectors(spec.ipAddressPoolSelectors),
    nodeSelectors: selectors(spec.nodeSelectors),
    serviceSelectors: selectors(spec.serviceSelectors),
    links: texts(spec.interfaces),
    preferences: list(spec.preferredNodeSelectors)
      .map(fields)
      .map(({ weight, preference }) => ({ weight: numberOf(weight), selector: readSelector(preference) })),
  };
}

/** By name, each with the advertisements that cover it. */
export function metallbPools(
  pools: Iterable<MetallbPool>,
  adverts: readonly MetallbAdvert[],
  bgpAdverts: readonly PoolBgpAdvert[] = [],
): Pool[] {
  const covers = (
    { pools: names, poolSelectors }: MetallbAdvert | PoolBgpAdvert,
    { name, labels }: MetallbPool,
  ): boolean =>
    names.length + poolSelectors.length === 0 ||
    names.includes(name) ||
    poolSelectors.some((each) => matches(each, labels));
  return [...pools]
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map((pool) => ({
      ...pool,
      adverts: adverts.filter((advert) => covers(advert, pool)),
      bgpAdverts: bgpAdverts.filter((advert) => covers(advert, pool)),
    }));
}
