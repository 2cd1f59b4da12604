import { familyOf, type Ip, type Mac } from "../base/address.ts";
import { openPacketSocket, type PacketSocket, type PacketSocketOptions } from "../linux/packet-socket.ts";
import type { Event } from "../plan/ownership/types.ts";
import { type ConnectionList, decodeConnections } from "../proto/connections.ts";
import { decodeEthernet, ETHERTYPE_ARP, ETHERTYPE_IPV6, encodeEthernet } from "../proto/ethernet.ts";
import { BUOY_ETHERTYPE, BUOY_GROUP, decodeFrame, FrameKind } from "../proto/frame.ts";
import { decodeHello } from "../proto/hello.ts";
import { announceFrame, pingFrame, probeFrame, readNeighbourFrame } from "../proto/neighbour.ts";
import type { Seal } from "../proto/seal.ts";
import { Acquaintances, STRANGERS } from "./acquaintances.ts";
import { Tally } from "./tally.ts";
import type { VipLink } from "./vip-link.ts";

export interface WireOptions {
  readonly link: VipLink;
  readonly vips: readonly Ip[];
  readonly seal: Seal | undefined;
  onEvent(event: Event): void;
  onConnections(list: ConnectionList, from: Mac): void;
  onError(error: unknown): void;
}

/** Frames on the link, in and out: our own kinds, ARP and neighbour discovery. */
export class Wire {
  readonly tally = new Tally();
  readonly #options: WireOptions;
  readonly #known = new Acquaintances();
  #sockets: { buoy?: PacketSocket; arp?: PacketSocket; ndp?: PacketSocket } = {};

  constructor(options: WireOptions) {
    this.#options = options;
  }

  open(): void {
    const { link, vips, onError } = this.#options;
    const flood = { allowance: STRANGERS.few, known: this.#known, onShed: (frames: number) => this.tally.shed(frames) };
    const open = (options: Omit<PacketSocketOptions, "link" | "onError">): PacketSocket =>
      openPacketSocket({ ...options, link: link.index, flood, onError });
    const onFrame = (frame: Buffer): void => this.#neighbour(frame);
    this.close();
    this.#sockets.buoy = open({
      etherType: BUOY_ETHERTYPE,
      multicast: BUOY_GROUP,
      accept: "vip-frames",
      onFrame: (frame) => this.#member(frame),
    });
    this.#sockets.arp = open({
      etherType: ETHERTYPE_ARP,
      accept: { arpFor: vips.filter((vip) => familyOf(vip) === 4) },
      onFrame,
    });
    if (vips.some((vip) => familyOf(vip) === 6)) {
      this.#sockets.ndp = open({ etherType: ETHERTYPE_IPV6, accept: "neighbour-advertisements", onFrame });
    }
  }

  toMembers(frame: Buffer): void {
    const { link, seal } = this.#options;
    const payload = seal ? seal.sign(frame, link.mac, performance.now()) : frame;
    this.#send("buoy", encodeEthernet({ to: BUOY_GROUP, from: link.mac, type: BUOY_ETHERTYPE, payload }));
  }

  probe(to: Mac | undefined): void {
    for (const vip of this.#options.vips) this.#about(vip, probeFrame(this.#options.link.sender, vip, to));
  }

  ping(address: Ip, to: Mac | undefined): void {
    this.#about(address, pingFrame(this.#options.link.sender, address, to));
  }

  announce(form: "request" | "reply"): void {
    for (const vip of this.#options.link.usable) this.#about(vip, announceFrame(this.#options.link.mac, vip, form));
  }

  drain(): void {
    for (const socket of Object.values(this.#sockets)) socket.drain();
  }

  close(): void {
    for (const socket of Object.values(this.#sockets)) socket.close();
    this.#sockets = {};
  }

  #about(address: Ip, frame: Buffer): void {
    this.#send(familyOf(address) === 4 ? "arp" : "ndp", frame);
  }

  #send(protocol: keyof Tally["sent"], frame: Buffer): void {
    if (this.#sockets[protocol]?.send(frame)) this.tally.sent[protocol]++;
  }

  #neighbour(bytes: Buffer): void {
    const packet = this.tally.accept(readNeighbourFrame(bytes));
    const { link, onEvent } = this.#options;
    if (!packet || packet.kind === "other" || link.isHostMac(packet.mac)) return;
    if (packet.address === link.facts.gateway) this.#known.heardGateway(packet.address, bytes);
    onEvent({ kind: packet.kind, address: packet.address, mac: packet.mac });
  }

  #member(bytes: Buffer): void {
    const { seal, vips, onEvent, onConnections } = this.#options;
    const ethernet = this.tally.accept(decodeEthernet(bytes));
    const frame = ethernet && this.tally.accept(decodeFrame(ethernet.payload));
    if (!ethernet || !frame) return;
    const mac = ethernet.from;
    const hello = frame.kind === FrameKind.hello ? this.tally.accept(decodeHello(frame)) : undefined;
    // Another VIP's members share the link, and maybe not our key.
    if (hello && !hello.vips.some((vip) => vips.includes(vip))) return;
    const opened = this.tally.open(seal, ethernet, frame.length, hello !== undefined);
    if (hello && opened === "ok") this.#known.heardMember(bytes);
    if (opened !== "ok") {
      if (opened === "new") onEvent({ kind: "introduce" });
    } else if (hello) {
      onEvent({ kind: "hello", hello, mac });
    } else if (frame.kind === FrameKind.connections) {
      const list = this.tally.accept(decodeConnections(frame));
      if (list) onConnections(list, mac);
    }
  }
}
