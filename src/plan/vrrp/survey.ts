// Whether an instance can work on this host, and what an earlier daemon left of it.
import { UsageError } from "../../base/errors.ts";
import type { Address } from "../../base/network.ts";
import { BUOY_ADDRESS_PROTOCOL } from "../../proto/rtnetlink.ts";
import { virtualMac } from "../../proto/vrrp.ts";
import { findLeftovers } from "../leftover.ts";
import type { Network } from "../link.ts";
import { addressesOf, type Instance } from "./config.ts";
import { hasNeighbours } from "./site.ts";

export interface Remains {
  /** To be removed, since every instance starts as a backup. */
  readonly leftovers: readonly Address[];
}

export interface Scene extends Network {
  readonly instances: readonly Instance[];
  /** Those that we run already, whose addresses are no leftovers. */
  readonly current: readonly Instance[];
  /** Names a keepalived or kube-vip process. */
  readonly running: string | undefined;
  readonly awaitsLinks: boolean;
}

/** Throws a UsageError if it cannot, or if one of its addresses is here and may be someone else's. */
export function surveyInstance(instance: Instance, scene: Scene): Remains {
  const { links, routes, current, running } = scene;
  const { virtualLink, family, id } = instance;
  const named = (name: string): Network["links"][number] => {
    const link = links.find((each) => each.name === name);
    if (link) return link;
    const names = links.slice(0, 12).map((each) => each.name);
    throw new UsageError(`this host has no link named ${name}`, { fix: `Its links include: ${names.join(", ")}.` });
  };
  const isAwaited = (name: string): boolean => scene.awaitsLinks && !links.some((each) => each.name === name);
  if (isAwaited(instance.link)) return { leftovers: [] };
  const base = named(instance.link);
  for (const { kind, name } of instance.trackers) if (kind === "link" && !isAwaited(name)) named(name);
  if (virtualLink && !hasNeighbours(base))
    throw new UsageError(`${base.name} is not Ethernet, and so can have no virtual MAC`, { fix: "Do without one." });
  const macvlan = links.find(({ name }) => name === virtualLink?.name);
  const isOurs = current.some((each) => each.virtualLink?.name === macvlan?.name);
  if (macvlan && !isOurs && (running || macvlan.kind !== "macvlan" || macvlan.mac !== virtualMac(family, id)))
    throw new UsageError(`a link named ${macvlan.name} exists, and buoy leaves it alone`, {
      fix: "Stop what made it, or choose another name.",
    });

  const vips = scene.instances.flatMap(addressesOf).map(({ ip }) => ip);
  const held = new Set(current.flatMap(addressesOf).map(({ ip }) => ip));
  const leftovers = addressesOf(instance).flatMap(({ ip, prefix, link: name = instance.link }) => {
    if (isAwaited(name)) return [];
    const link = named(name);
    if (routes.some(({ gateway }) => gateway === ip) && !held.has(ip))
      throw new UsageError(`${ip} is this host's gateway`, {
        fix: "Choose a VIP that nothing else on the network uses.",
      });
    const copies = scene.addresses.filter((each) => each.ip === ip && !held.has(ip));
    const isKnown = (each: Address): boolean =>
      each.link === macvlan?.index || (each.link === link.index && each.protocol === BUOY_ADDRESS_PROTOCOL);
    // Of the other virtual addresses, only that they are not the host's own matters here.
    const addresses = scene.addresses.filter((each) =>
      each.ip === ip ? copies.includes(each) && !isKnown(each) : !vips.includes(each.ip),
    );
    const doubtful = findLeftovers([ip], { ...scene, addresses, link, prefixes: [prefix], running: () => running });
    return [...copies.filter(isKnown), ...doubtful.map(({ address }) => address)];
  });
  return { leftovers };
}
