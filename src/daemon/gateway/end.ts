import { lookup } from "node:dns/promises";
import { hostPort, parseIp } from "../../base/address.ts";
import { OperatorError } from "../../base/errors.ts";
import type { Link } from "../../base/network.ts";
import type { Tunnel } from "../../config/kube-vip/tunnels.ts";
import { within } from "../../kube/waiting.ts";
import type { GatewayLinks } from "../../linux/gateway.ts";
import { runNft } from "../../linux/nft.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import { type Opening, tunnelScript } from "../../plan/services/gateway.ts";
import type { Problem } from "../../plan/services/types.ts";
import { removeTunnels } from "./remnants.ts";

const KEEPALIVE_MS = 5000;
const LOOKUP_MS = 2000;
/** A firewall's reload may flush the table, and no event tells. */
const REWRITE_MS = 30_000;
/** WireGuard repeats a handshake after 5 s, makes a new one every 120 s, and uses none for longer than 180 s. */
const HANDSHAKE_MS = { first: 12_000, last: 180_000 };

export interface Kernel {
  readonly links: GatewayLinks;
  readonly netlink: Rtnetlink;
}

/** This node's end of one tunnel. */
export class TunnelEnd {
  readonly tunnel: Tunnel;
  readonly #kernel: Kernel;
  #up: { readonly link: Link; readonly since: number; fenced: number; nudgedAt: number } | undefined;
  #written: { readonly script: string; readonly at: number } | undefined;
  #handshakeAt = 0;
  /** Some of it may be in the kernel. */
  #hasBegun = false;

  constructor(tunnel: Tunnel, kernel: Kernel) {
    this.tunnel = tunnel;
    this.#kernel = kernel;
  }

  get isUp(): boolean {
    return this.#up !== undefined;
  }

  /** Why this node cannot have the tunnel. */
  obstacle(): Problem | undefined {
    const { name } = this.tunnel;
    if (!this.#kernel.links.list().some((each) => each.name === name && !each.isOurs)) return undefined;
    const fix = `Name the tunnel otherwise in the Secret. If kube-vip left the link, run: ip link delete ${name}`;
    return { id: "tunnel-name-taken", message: `this node has a link named ${name} that buoy did not make`, fix };
  }

  get warning(): Problem | undefined {
    const { name, host, port } = this.tunnel;
    const isYoung = !this.#up || performance.now() - this.#up.since < HANDSHAKE_MS.first;
    if (isYoung || Date.now() - this.#handshakeAt < HANDSHAKE_MS.last) return undefined;
    return {
      id: `tunnel-silent-${name}`,
      message: `the gateway ${hostPort(host, port)} does not answer the handshakes of ${name}`,
      fix: "Check the keys on both sides, that UDP passes, and that the nodes' clocks agree.",
    };
  }

  /** `until` is when the Lease must be taken as lost. */
  async hold(opening: Opening, until: () => number): Promise<void> {
    const { links, netlink } = this.#kernel;
    if (!this.#up || !netlink.link(this.#up.link.index)?.up) await this.#raise(opening);
    else await this.#guard(this.#up.link, opening);
    const [up, now] = [this.#up, performance.now()];
    if (!up || now >= until()) return;
    if (up.fenced !== until()) netlink.putFenced(up.link.index, this.tunnel.vip, Math.ceil((until() - now) / 1000));
    up.fenced = until();
    if (now - up.nudgedAt < KEEPALIVE_MS) return;
    up.nudgedAt = now;
    await links.nudge(up.link, this.tunnel.peerPublicKey);
    this.#handshakeAt = (await links.handshake(up.link)) * 1000;
  }

  async drop(): Promise<void> {
    this.#up = undefined;
    if (this.#hasBegun) await removeTunnels(this.#kernel.links, this.tunnel);
    this.#hasBegun = false;
  }

  async #raise(opening: Opening): Promise<void> {
    const { links } = this.#kernel;
    const { name, host, vip } = this.tunnel;
    this.#up = undefined;
    this.#written = undefined;
    this.#hasBegun = true;
    await removeTunnels(links, this.tunnel);
    const found =
      parseIp(host) ??
      (
        await within(
          lookup(host).catch(() => undefined),
          LOOKUP_MS,
        )
      )?.address;
    const endpoint = parseIp(found ?? "");
    if (!endpoint)
      throw new OperatorError(`the gateway of ${name} has no address in DNS`, { fix: "Check its peerEndpoint." });
    const obstacle = this.obstacle();
    if (obstacle) throw new OperatorError(obstacle.message, obstacle);
    const link = await links.create(name);
    await this.#guard(link, opening);
    await links.configure(link, { ...this.tunnel, endpoint }, vip);
    this.#up = { link, since: performance.now(), fenced: 0, nudgedAt: Number.NEGATIVE_INFINITY };
  }

  async #guard(link: Link, opening: Opening): Promise<void> {
    // IPVS takes its packets at the input hook, and marks no connection as translated.
    const isForwarded = opening.isForwarded && !this.#kernel.netlink.links().some(({ name }) => name === "kube-ipvs0");
    const script = tunnelScript(this.tunnel, link.index, { ...opening, isForwarded });
    if (script === this.#written?.script && performance.now() - this.#written.at < REWRITE_MS) return;
    const failure = await runNft(script);
    if (failure) {
      const fix = "Install nft, and load the modules nf_tables, nft_ct and nft_fib_inet.";
      throw new OperatorError(`cannot guard ${this.tunnel.name}: ${failure}`, { fix });
    }
    this.#written = { script, at: performance.now() };
  }
}
