import { familyOf, type Ip } from "../base/address.ts";
import { tolerating } from "../linux/errors.ts";
import { openPacketSocket, type PacketSocket } from "../linux/packet-socket.ts";
import type { Event } from "../plan/services/speaker/types.ts";

import { decodeServiceFrame, encodeServiceFrame, type ServiceFrame } from "../proto/beacon.ts";
import { decodeEthernet, ETHERTYPE_ARP, ETHERTYPE_IPV6, encodeEthernet } from "../proto/ethernet.ts";
import { BUOY_ETHERTYPE, decodeFrame, SERVICES_GROUP } from "../proto/frame.ts";
import { announceFrame, answerFrame, readNeighbourFrame } from "../proto/neighbour.ts";
import type { Seal } from "../proto/seal.ts";
import { Acquaintances, STRANGERS } from "./acquaintances.ts";
import type { HostLink, ServiceHost } from "./service-host.ts";
import { Tally } from "./tally.ts";

const PROTOCOLS = {
  buoy: { etherType: BUOY_ETHERTYPE, accept: "service-frames", multicast: SERVICES_GROUP },
  arp: { etherType: ETHERTYPE_ARP, accept: "all" },
  ndp: { etherType: ETHERTYPE_IPV6, accept: "neighbour-discovery" },
} as const;
type Protocol = keyof typeof PROTOCOLS;

export interface ServiceWireOptions {
  readonly host: ServiceHost;
  readonly seal: Seal | undefined;
  /** The cluster whose frames concern us. */
  group(): string | undefined;
  /** Whether to answer for an address on that link now. */
  answers(address: Ip, link: string): boolean;
  /** Whether others' announcements of it matter. */
  holds(address: Ip): boolean;
  onEvent(event: Event): void;
  onError(error: unknown): void;
}

/** Frames for the Services' addresses, in and out. A link gets its sockets when they are first needed. */
export class ServiceWire {
  readonly tally = new Tally();
  readonly #options: ServiceWireOptions;
  readonly #known = new Acquaintances();
  readonly #sockets = new Map<
    string,
    { readonly link: HostLink; readonly protocol: Protocol; readonly socket: PacketSocket }
  >();
  #onSent: ((address: Ip, kind: "answers" | "announcements") => void) | undefined;

  constructor(options: ServiceWireOptions) {
    this.#options = options;
  }

  watch(onSent: (address: Ip, kind: "answers" | "announcements") => void): void {
    this.#onSent = onSent;
  }

  /** Follows links that have gone, or been made again under the same name. */
  review(): void {
    const { links, facts } = this.#options.host;
    for (const [key, { link, protocol, socket }] of [...this.#sockets]) {
      const isWanted = protocol !== "buoy" || link.name === facts.meeting?.name;
      if (isWanted && links.get(link.name)?.index === link.index) continue;
      socket.close();
      this.#sockets.delete(key);
      if (isWanted) this.#socket(link.name, protocol);
    }
    if (facts.meeting) this.#socket(facts.meeting.name, "buoy");
  }

  listenFor(address: Ip, link: string): void {
    this.#socket(link, familyOf(address) === 4 ? "arp" : "ndp");
  }

  toMembers(frame: ServiceFrame): void {
    const { host, seal } = this.#options;
    const { meeting } = host.facts;
    if (!meeting) return;
    const bytes = encodeServiceFrame(frame);
    const payload = seal ? seal.sign(bytes, meeting.mac, performance.now()) : bytes;
    this.#send(
      meeting.name,
      "buoy",
      encodeEthernet({ to: SERVICES_GROUP, from: meeting.mac, type: BUOY_ETHERTYPE, payload }),
    );
  }

  /** Sends an ARP or NDP frame about that address. */
  about(address: Ip, name: string | undefined, build: (link: HostLink) => Buffer): void {
    const link = this.#options.host.links.get(name ?? "");
    if (link) this.#send(link.name, familyOf(address) === 4 ? "arp" : "ndp", build(link));
  }

  announce(address: Ip, link: string, form: Parameters<typeof announceFrame>[2]): void {
    this.about(address, link, ({ mac }) => announceFrame(mac, address, form));
    this.#onSent?.(address, "announcements");
  }

  drain(): void {
    for (const { socket } of [...this.#sockets.values()]) socket.drain();
  }

  close(): void {
    for (const { socket } of this.#sockets.values()) socket.close();
    this.#sockets.clear();
  }

  #socket(name: string, protocol: Protocol): PacketSocket | undefined {
    const key = `${protocol} ${name}`;
    const link = this.#options.host.links.get(name);
    if (link && !this.#sockets.has(key)) {
      const onFrame = (frame: Buffer): void =>
        protocol === "buoy" ? this.#member(frame) : this.#neighbour(frame, name, protocol);
      const allowance = protocol === "buoy" ? STRANGERS.few : STRANGERS.many;
      const flood = { allowance, known: this.#known, onShed: (frames: number) => this.tally.shed(frames) };
      // The link may be gone already, and the news of that on its way.
      const socket = tolerating(["ENODEV"], () =>
        openPacketSocket({ ...PROTOCOLS[protocol], link: link.index, flood, onFrame, onError: this.#options.onError }),
      );
      if (socket) this.#sockets.set(key, { link, protocol, socket });
    }
    return this.#sockets.get(key)?.socket;
  }

  #send(link: string, protocol: Protocol, frame: Buffer): void {
    if (this.#socket(link, protocol)?.send(frame)) this.tally.sent[protocol]++;
  }

  #neighbour(bytes: Buffer, name: string, protocol: Protocol): void {
    const { host, answers, holds, onEvent } = this.#options;
    const packet = this.tally.accept(readNeighbourFrame(bytes));
    const link = host.links.get(name);
    if (!packet || !link || host.isHostMac(packet.mac)) return;
    if (host.gateways.includes(packet.address)) this.#known.heardGateway(packet.address, bytes);
    if (packet.kind === "other") {
      const answer = answerFrame(bytes, link.mac, (address) => {
        const isOurs = answers(address, name);
        if (isOurs) this.#onSent?.(address, "answers");
        return isOurs;
      });
      if (answer) this.#send(name, protocol, answer);
    } else if (packet.kind === "answer" || holds(packet.address)) {
      onEvent({ kind: packet.kind, address: packet.address, mac: packet.mac });
    }
  }

  #member(bytes: Buffer): void {
    const { seal, group, onEvent } = this.#options;
    const { tally } = this;
    const ethernet = tally.accept(decodeEthernet(bytes));
    const fields = ethernet && tally.accept(decodeFrame(ethernet.payload));
    const frame = fields && tally.accept(decodeServiceFrame(fields));
    // Another cluster may share the link, and not our key.
    if (!frame || frame.group !== group()) return;
    const opened = tally.open(seal, ethernet, fields.length, true);
    if (opened === "ok") this.#known.heardMember(bytes);
    if (opened === "ok") onEvent({ kind: "frame", frame, mac: ethernet.from });
    else if (opened === "new") onEvent({ kind: "introduce" });
  }
}
