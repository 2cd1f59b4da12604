import type { Ip } from "../../base/address.ts";
import type { Time } from "../ownership/types.ts";
import { SILENT, type Track } from "./track.ts";
import type { Choice, MeshConfig, MeshState, Site } from "./types.ts";

/** Only the chosen server can be tried through the VIP, so one that lacked it gets another turn after this long. */
const RETRY_MS = 3000;

/** Rendezvous hashing: hosts spread over the servers, and so do those that leave a dead one. */
export function rankServers(servers: readonly Ip[], host: string): Ip[] {
  return servers.toSorted((a, b) => hash(`${host} ${a}`) - hash(`${host} ${b}`));
}

/** FNV-1a, with MurmurHash3's last step, since the texts differ only at their ends. */
export function hash(text: string): number {
  let value = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) value = Math.imul(value ^ text.charCodeAt(at), 0x01000193);
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35);
  return (value ^ (value >>> 16)) >>> 0;
}

export function verdictOn({ tracks }: MeshState, server: Ip): Track["verdict"] {
  return tracks.get(server)?.verdict ?? "down";
}

/** Another server is behind the same peer, so the VIP's answers may be either's. */
export function isBehindHub({ peers }: Site, server: Ip): boolean {
  return [...peers].some(([other, peer]) => other !== server && peer === peers.get(server));
}

/** The other well servers, best first: those that have the VIP as far as is known, and that answered their last try. */
export function alternatives({ ranked }: MeshConfig, state: MeshState, now: Time): Ip[] {
  const overdue = (server: Ip): number => Number(now - (state.tracks.get(server)?.waitingSince ?? now) > 150);
  const leftAt = (server: Ip): number => Math.max(state.leftAt.get(server) ?? -Number.MAX_VALUE, now - 20 * RETRY_MS);
  return ranked
    .filter((server) => server !== state.choice?.server && verdictOn(state, server) === "well")
    .sort((a, b) => overdue(a) - overdue(b) || leftAt(a) - leftAt(b));
}

/** Where the VIP should lead. Gives the present choice itself to change nothing. */
export function choose(config: MeshConfig, state: MeshState, now: Time): Choice | undefined {
  const { site, choice, vip, tracks, leftAt } = state;
  if (!site) return choice;
  const { self, peers } = site;
  if (self && verdictOn(state, self) === "well")
    return choice?.server === self ? choice : { server: self, cause: { code: "own" } };
  if (!choice) return firstChoice(config, state, site);

  const left = choice.server;
  // When all fail together, each still looks well to the others for a moment, and all would drop the VIP.
  const survivors = (failing: Track | undefined): Ip[] => {
    const since = failing ? (failing.waitingSince ?? now) : Number.NEGATIVE_INFINITY;
    return alternatives(config, state, now).filter((server) => (tracks.get(server)?.passedAt ?? since) > since);
  };
  if (verdictOn(state, left) === "down") {
    // A connection through the VIP is the same check, and may be a fresher one.
    const passedSince = vip?.verdict === "well" && vip.passedAt > (tracks.get(left)?.waitingSince ?? 0);
    if (!config.byUrl && left !== self && passedSince && !isBehindHub(site, left)) return choice;
    const fault = tracks.get(left)?.fault ?? "no peer lists it, or it is a server no longer";
    const [server] = survivors(tracks.get(left));
    return server ? { server, cause: { code: "unwell", left, fault } } : choice;
  }
  if (left === self || vip?.verdict !== "down") return choice;
  // Among servers behind one hub, it is the hub that chooses.
  const server = survivors(vip).find(
    (each) => peers.get(each) !== peers.get(left) && now - (leftAt.get(each) ?? -Number.MAX_VALUE) >= RETRY_MS,
  );
  return server ? { server, cause: { code: "no-vip", left, fault: vip.fault ?? SILENT } } : choice;
}

function firstChoice({ servers, ranked }: MeshConfig, state: MeshState, { self, found }: Site): Choice | undefined {
  // What an earlier buoy chose comes first, so that a restart breaks no connection.
  for (const server of [self, found, ...ranked]) {
    if (server === undefined || verdictOn(state, server) === "down") continue;
    if (verdictOn(state, server) === "unknown") return undefined;
    return { server, cause: { code: server === found ? "found" : "first-choice" } };
  }
  // An installer waits for the first API server through the VIP, so the VIP cannot wait for that server.
  const first = servers.find((server) => state.tracks.has(server));
  if (found && self !== servers[0]) return { server: found, cause: { code: "found" } };
  return first && { server: first, cause: { code: "bootstrap" } };
}

/** Marks one daemon's notes in the ledger: this for an entry that it made, and the next for one that it borrowed. */
export function ledgerMetric(link: string, group: string): number {
  return 2 + 2 * (hash(`${link} ${group}`) >>> 3);
}
