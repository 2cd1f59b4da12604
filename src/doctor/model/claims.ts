import type { Ip } from "../../base/address.ts";
import { byStart, formatRange, type Range, subnet } from "../../base/range.ts";
import { matches } from "../../base/selector.ts";
import { indexBy } from "../grouping.ts";
import type { Advertisement, Announcer, Method, Pool, Program, Vip } from "./addresses.ts";
import { type Gap, type Model, view } from "./model.ts";
import { isStated, type Setting, type Stated } from "./setting.ts";
import { heirOf, serviceMethods, vipMethods } from "./ways.ts";

/** One way in which an address is announced. */
export interface Carrier {
  readonly program: Program;
  readonly method: Stated<Method>;
  /** Undefined for any link; unset for that of the default route. */
  readonly link: Setting<string> | undefined;
}

/** A VIP or one range of a pool, with everything that announces it. */
export type Claim = Stated<Range> & { readonly carriers: readonly Carrier[] } & (
    | { readonly kind: "vip"; readonly vip: Vip; readonly announcer: Announcer }
    | { readonly kind: "pool"; readonly pool: Pool }
  );

export function advertises(advertisement: Advertisement, pool: Pool): boolean {
  const { program, pools, poolSelectors } = advertisement;
  if (program !== pool.program) return false;
  if (pools.length === 0 && poolSelectors.length === 0) return true;
  return (
    pools.some(({ value }) => value === pool.name) || poolSelectors.some((each) => matches(each, pool.labels ?? {}))
  );
}

/** How many advertisements of either sort are tried for each pool, which keeps many copies linear. */
const TRIED = 256;

const advertisementIndex = view((model) => {
  const all = model.all("advertisements");
  const byName = indexBy(all, ({ pools }) => pools.map(({ value }) => value));
  const general = all.filter(({ pools, poolSelectors }) => pools.length === 0 || poolSelectors.length > 0);
  return { byName, general };
});

export function advertisersOf(model: Model, pool: Pool): Advertisement[] {
  const { byName, general } = advertisementIndex(model);
  const named = byName.get(pool.name)?.slice(0, TRIED) ?? [];
  return [...new Set([...named, ...general.slice(0, TRIED)])].filter((each) => advertises(each, pool));
}

/** The first advertisement of each group that `advertisersOf` does not reach. */
export function untriedAdvertisements(model: Model): Gap[] {
  const { byName, general } = advertisementIndex(model);
  const reason = `More than ${TRIED} advertisements may cover one pool, and the rest are not compared with it.`;
  return [general, ...byName.values()].flatMap(({ [TRIED]: each }) => (each ? [{ at: each.at, reason }] : []));
}

/** Each way once, however many copies state it. */
function distinct(carriers: readonly Carrier[]): Carrier[] {
  const keyOf = ({ program, method, link }: Carrier): string =>
    `${program} ${method.value} ${link && [link.value, link.unknown]}`;
  return [...new Map(carriers.toReversed().map((each) => [keyOf(each), each])).values()].reverse();
}

/** kube-vip and buoy announce whatever a Service is given. */
const serviceCarriers = view((model) =>
  distinct(
    model.all("announcers").flatMap((announcer) => {
      const { program, services } = announcer;
      const link = isStated(services?.link) ? services.link : announcer.link;
      return serviceMethods(announcer, model).map((method) => ({ program, method, link }));
    }),
  ),
);

export function carriersOf(pool: Pool, model: Model): readonly Carrier[] {
  const isInherited = pool.program === "MetalLB" && heirOf(model) !== undefined;
  // Advertisements choose between the link and BGP only where buoy is on a link.
  if (isInherited && serviceCarriers(model).some(({ program, method }) => program === "buoy" && method.value !== "arp"))
    return serviceCarriers(model);
  const advertised = advertisersOf(model, pool).flatMap(({ program, method, links }) =>
    (links.length > 0 ? links : [undefined]).map((link) => ({ program: isInherited ? "buoy" : program, method, link })),
  );
  return advertised.length > 0 ? distinct(advertised) : serviceCarriers(model);
}

export const claimsOf = view((model): readonly Claim[] => [
  ...model.all("announcers").flatMap((announcer) => {
    const { program, link } = announcer;
    const carriers = vipMethods(announcer, model).map((method) => ({ program, method, link }));
    return announcer.vips.map(
      (vip): Claim => ({ ...vip, kind: "vip", value: subnet(vip.value), vip, announcer, carriers }),
    );
  }),
  ...model.all("pools").flatMap((pool) => {
    const carriers = carriersOf(pool, model);
    return pool.ranges.map((range): Claim => ({ ...range, kind: "pool", pool, carriers }));
  }),
]);

/** Every VIP, with the first announcer that holds it. */
export const vipsOf = view((model): ReadonlyMap<Ip, { readonly vip: Vip; readonly announcer: Announcer }> => {
  const found = new Map<Ip, { vip: Vip; announcer: Announcer }>();
  for (const announcer of model.all("announcers"))
    for (const vip of announcer.vips) if (!found.has(vip.value)) found.set(vip.value, { vip, announcer });
  return found;
});

/** A claim of this cluster's that another cluster makes too. */
export interface Clash {
  readonly ours: Claim;
  readonly theirs: Claim;
  readonly cluster: string;
}

/** `kube-vip's VIP 192.0.2.9`, or `MetalLB's pool main (192.0.2.16/28)`. */
export function describeClaim(claim: Claim): string {
  const range = formatRange(claim.value);
  return claim.kind === "vip"
    ? `${claim.announcer.program}'s VIP ${range}`
    : `${claim.pool.program}'s pool ${claim.pool.name} (${range})`;
}

/** How many of the ranges that are still open each new one is compared with, which keeps many copies linear. */
const COMPARED = 64;

/** Pairs each item with the first earlier one that it overlaps and that `matters`. */
export function* overlapping<T extends { readonly value: Range }>(
  items: readonly T[],
  matters: (earlier: T, later: T) => boolean,
): Iterable<readonly [earlier: T, later: T]> {
  let open: T[] = [];
  for (const item of items.toSorted((a, b) => byStart(a.value, b.value))) {
    open = open.filter(({ value }) => value.family === item.value.family && value.last >= item.value.first);
    const other = open.find((earlier) => matters(earlier, item));
    if (other) yield [other, item];
    if (open.length < COMPARED) open.push(item);
  }
}
