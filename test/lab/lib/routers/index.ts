import type { Host } from "../host.ts";
import { Bird } from "./bird.ts";
import { Frr } from "./frr.ts";
import { GoBgp } from "./gobgp.ts";
import type { Router, RouterPlan } from "./router.ts";

export type { LearntRoute, Neighbour, Router, RouterPlan } from "./router.ts";

const KINDS = { bird: Bird, frr: Frr, gobgp: GoBgp };

export type RouterKind = keyof typeof KINDS;
export const ROUTER_KINDS = Object.keys(KINDS) as RouterKind[];

/** Its router ID is the host's IPv4 address. It ends with the lab, or when the host loses power. */
export function startRouter(kind: RouterKind, host: Host, plan: RouterPlan): Promise<Router> {
  return new KINDS[kind](host, plan).start();
}
