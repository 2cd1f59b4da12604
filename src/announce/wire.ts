import { familyOf, type Ip, type Mac } from "../base/address.ts";
import { openPacketSocket, type PacketSocket, type PacketSocketOptions } from "../linux/packet-socket.ts";
import type { Explanation } from "../plan/ownership/explain.ts";
import type { Event } from "../plan/ownership/types.ts";
import { type ConnectionList, decodeConnections } from "../proto/connections.ts";
import type { Decoded } from "../proto/decoded.ts";
import { decodeEthernet, ETHERTYPE_ARP, ETHERTYPE_IPV6, encodeEthernet } from "../proto/ethernet.ts";
import { BUOY_ETHERTYPE, BUOY_GROUP, decodeFrame, FrameKind } from "../proto/frame.ts";
import { decodeHello } from "../proto/hello.ts";
import { announceFrame, pingFrame, probeFrame, readNeighbourFrame } from "../proto/neighbour.ts";
import { isSealed, type Seal } from "../proto/seal.ts";
import type { VipLink } from "./vip-link.ts";

const WARN_FOR_MS = 5000;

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
  readonly sent = { buoy: 0, arp: 0, ndp: 0 };
  readonly drops = new Map<string, number>();
  #keyTrouble: { readonly message: string; readonly at: number } | undefined;
  readonly #options: WireOptions;
  #sockets: { buoy?: PacketSocket; arp?: PacketSocket; ndp?: PacketSocket } = {};

  constructor(options: WireOptions) {
    this.#options = options;
  }

  get warning(): Explanation | undefined {
    const trouble = this.#keyTrouble;
    if (!trouble || performance.now() - trouble.at > WARN_FOR_MS) return undefined;
    return { id: "hello-refused", message: trouble.message, fix: "Give every member the same --key-file." };
  }

  open(): void {
    const { link, vips, onError } = this.#options;
    const open = (options: Omit<PacketSocketOptions, "link" | "onError">): PacketSocket =>
      openPacketSocket({ ...options, link: link.index, onError });
    const onFrame = (frame: Buffer): void => this.#neighbour(frame);
    this.close();
    this.#sockets.buoy = open({
      etherType: BUOY_ETHERTYPE,
      multicast: BUOY_GROUP,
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

  #send(protocol: keyof Wire["sent"], frame: Buffer): void {
    if (this.#sockets[protocol]?.send(frame)) this.sent[protocol]++;
  }

  #neighbour(bytes: Buffer): void {
    const packet = this.#accept(readNeighbourFrame(bytes));
    if (packet && packet.kind !== "other" && !this.#options.link.isHostMac(packet.mac))
      this.#options.onEvent({ kind: packet.kind, address: packet.address, mac: packet.mac });
  }

  #member(bytes: Buffer): void {
    const { seal, vips, onEvent, onConnections } = this.#options;
    const ethernet = this.#accept(decodeEthernet(bytes));
    const frame = ethernet && this.#accept(decodeFrame(ethernet.payload));
    if (!ethernet || !frame) return;
    const mac = ethernet.from;
    const hello = frame.kind === FrameKind.hello ? this.#accept(decodeHello(frame)) : undefined;
    // Another VIP's members share the link, and maybe not our key.
    if (hello && !hello.vips.some((vip) => vips.includes(vip))) return;
    const opened = seal?.open(ethernet.payload, frame.length, mac, performance.now()) ?? "ok";
    if (opened !== "ok") {
      this.#drop(opened);
      if (opened === "new") onEvent({ kind: "introduce" });
      if (hello && opened === "unsigned") this.#noteKeyTrouble(mac, "are not signed, and are ignored");
      if (hello && opened === "bad-signature")
        this.#noteKeyTrouble(mac, "are signed with another key, and are ignored");
    } else if (hello) {
      if (!seal && isSealed(ethernet.payload, frame.length))
        this.#noteKeyTrouble(mac, "are signed, so it ignores this node, which has no key");
      onEvent({ kind: "hello", hello, mac });
    } else if (frame.kind === FrameKind.connections) {
      const list = this.#accept(decodeConnections(frame));
      if (list) onConnections(list, mac);
    }
  }

  #noteKeyTrouble(mac: Mac, what: string): void {
    this.#keyTrouble = { message: `hellos from ${mac} ${what}`, at: performance.now() };
  }

  #accept<T>(result: Decoded<T>): T | undefined {
    if (result.ok) return result.packet;
    this.#drop(result.drop);
    return undefined;
  }

  #drop(reason: string): void {
    this.drops.set(reason, (this.drops.get(reason) ?? 0) + 1);
  }
}
