import type { Ip } from "../../base/address.ts";
import type { Range } from "../../base/range.ts";
import type { Place, Stated } from "./setting.ts";

/** One host's WireGuard link. */
export interface Tunnel {
  /** Undefined where the file's name does not give it. */
  readonly link: string | undefined;
  readonly at: Place;
  readonly addresses: readonly Stated<{ readonly ip: Ip; readonly prefix: number }>[];
  /** Undefined where they cannot be seen. */
  readonly peers: readonly TunnelPeer[] | undefined;
  /** The file's name without `.conf`, which is the link's if the file is installed under it. */
  readonly stem?: string;
  /** A digest that is the same for two files of one host. */
  readonly identity?: string;
}

export interface TunnelPeer {
  readonly at: Place;
  readonly allowed: readonly Stated<Range>[];
  readonly endpointHost: string | undefined;
}

/** The program that usually makes a link of that name. */
export function makerOf(link: string | undefined): "WireGuard" | "Tailscale" | "NetBird" | undefined {
  if (link === undefined) return undefined;
  if (/^(wg|wireguard)(\d|[-_.]|$)|[-_]wg\d*$/.test(link)) return "WireGuard";
  return /^tailscale\d+$/.test(link) ? "Tailscale" : /^wt\d+$/.test(link) ? "NetBird" : undefined;
}
