import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Ip } from "../base/address.ts";
import { codeOf, OperatorError } from "../base/errors.ts";
import type { Link } from "../base/network.ts";
import * as wire from "../proto/gateway.ts";
import type { NetlinkRequest } from "../proto/netlink.ts";
import { decodeLink, linksRequest } from "../proto/rtnetlink.ts";
import { removeLinkRequest } from "../proto/rtnetlink-link.ts";
import { deviceRequest } from "../proto/wireguard.ts";
import { GET_DEVICE } from "../proto/wireguard-text.ts";
import { tolerating } from "./errors.ts";
import { createNetlinkClient } from "./netlink-client.ts";
import { fromKernel, NETLINK_GENERIC, NETLINK_ROUTE } from "./netlink-socket.ts";
import { environment } from "./nft.ts";
import { wireGuardFamily } from "./wireguard.ts";
import { askSocket, socketOf } from "./wireguard-socket.ts";

export type MarkedLink = Link & { readonly isOurs: boolean };

const PROGRAM_MS = 5000;

/** It goes into the background once the link is there, and ends when the link is deleted. */
function startWireGuardGo(name: string): Promise<void> {
  return new Promise((resolve, reject) => {
    const fix = "Load the wireguard module on this node. Or install wireguard-go, and give buoy /dev/net/tun.";
    const fail = (why: string): void =>
      reject(new OperatorError(`the kernel has no WireGuard, and wireguard-go ${why}`, { fix }));
    spawn("wireguard-go", [name], { env: environment(), stdio: "ignore", timeout: PROGRAM_MS })
      .on("error", (error) => fail(`cannot be run (${codeOf(error)})`))
      .on("exit", (status) => (status === 0 ? resolve() : fail(`cannot make ${name}`)));
  });
}

/** Links that buoy makes for itself, with their rules. Only `list` ever sees another's. */
export class GatewayLinks {
  readonly #route = createNetlinkClient(NETLINK_ROUTE);
  readonly #generic = createNetlinkClient(NETLINK_GENERIC);

  list(): MarkedLink[] {
    return this.#route.query(linksRequest(), { action: "list the links" }, (bodies) =>
      Array.from(bodies, (body) => ({ ...fromKernel(decodeLink(body)), isOurs: wire.isOwnLink(body) })),
    );
  }

  rules(): { readonly listenPort: number; remove(): void }[] {
    return this.#route
      .query(wire.RULES, { action: "list the routing rules" }, (bodies) => Array.from(bodies, wire.ownRule))
      .flatMap((rule) => rule ?? [])
      .map(({ listenPort, removal }) => ({
        listenPort,
        remove: () => tolerating(["ENOENT"], () => this.#command(removal, "remove a tunnel's routing rule")),
      }));
  }

  async create(name: string): Promise<Link> {
    try {
      this.#command(wire.createLinkRequest(name), `make the link ${name}`);
    } catch (error) {
      // The kernel looks for the name first, so by now it is known to be free.
      if (!/^(EOPNOTSUPP|ENOTSUP)$/.test(codeOf(error) ?? "")) throw error;
      await startWireGuardGo(name);
      const made = this.list().find((each) => each.name === name);
      if (made) this.#command(wire.markLinkRequest(made.index), `mark ${name}`);
    }
    const link = this.list().find((each) => each.name === name && each.isOurs);
    if (!link) throw new OperatorError(`${name} went as soon as it was made`, { fix: "Stop whatever removes it." });
    return link;
  }

  async configure({ kind, name, index }: Link, device: wire.Device, vip: Ip): Promise<void> {
    const action = `configure ${name}`;
    if (kind !== "wireguard") await askSocket(socketOf(name), wire.configureText(device), action);
    else this.#generic.command(wire.configureRequest(wireGuardFamily(this.#generic), index, device), { action });
    this.#command(wire.raiseLinkRequest(index), `bring ${name} up on UDP port ${device.listenPort}`);
    for (const request of wire.routingRequests(vip, index, wire.markOf(device.listenPort)))
      this.#command(request, `route replies into ${name}`);
  }

  /** Sends the peer a keepalive, after a handshake if one is due. */
  async nudge({ kind, name, index }: Link, publicKey: string): Promise<void> {
    const action = `send a keepalive on ${name}`;
    if (kind !== "wireguard") await askSocket(socketOf(name), wire.nudgeText(publicKey), action);
    else this.#generic.command(wire.nudgeRequest(wireGuardFamily(this.#generic), index, publicKey), { action });
  }

  /** Seconds since 1970, or 0 for never. */
  async handshake({ kind, name, index }: Link): Promise<number> {
    const action = `read the state of ${name}`;
    let seconds = 0;
    if (kind === "wireguard") {
      const request = deviceRequest(wireGuardFamily(this.#generic), index);
      return Math.max(0, ...this.#generic.query(request, { action }, (all) => Array.from(all, wire.takeHandshake)));
    }
    await askSocket(socketOf(name), GET_DEVICE, action, (reply) => {
      seconds = wire.handshakeIn(reply);
    });
    return seconds;
  }

  /** Its address and route go with it. */
  async remove({ kind, name, index, isOurs }: MarkedLink): Promise<void> {
    if (!isOurs) return;
    tolerating(["ENODEV"], () => this.#command(removeLinkRequest(index), `remove ${name}`));
    // On its way out, wireguard-go would remove the socket of its successor.
    for (let tries = 0; kind !== "wireguard" && tries < 50 && existsSync(socketOf(name)); tries++) await sleep(20);
  }

  #command(request: NetlinkRequest, action: string): void {
    this.#route.command(request, { action, needs: "NET_ADMIN" });
  }
}
