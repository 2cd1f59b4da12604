import { randomBytes } from "node:crypto";
import type { Ip } from "../../base/address.ts";
import { codeOf } from "../../base/errors.ts";
import { openPacketSocket, type PacketSocket } from "../../linux/packet-socket.ts";
import { decodeBfdFrame, ETHERTYPE_IPV4, echoReturned, encodeEcho, NO_ECHO, stepEcho } from "../../proto/bfd/echo.ts";
import { BFD_PORT } from "../../proto/bfd/packet.ts";
import type { BfdSession } from "../../proto/bfd/session.ts";

/** One session's echo. The kernel would neither send a packet for our own address to the peer, nor take it back. */
export class EchoLine {
  state = NO_ECHO;
  /** The link may have gone, and a new line is needed. */
  isBroken = false;
  readonly link: number;
  readonly #socket: PacketSocket;
  readonly #token = randomBytes(24);
  /** Addressed as the peer's control packets are, in reverse. */
  #frame: Buffer | undefined;

  constructor(link: number, own: Ip, peer: Ip) {
    const onFrame = (bytes: Buffer): void => {
      const frame = decodeBfdFrame(bytes);
      if (!frame.ok || frame.packet.destination !== own) return;
      const { port, source, ttl, from, to, data } = frame.packet;
      if (port === BFD_PORT.echo && data.subarray(0, this.#token.length).equals(this.#token))
        this.state = echoReturned(this.state);
      else if (port === BFD_PORT.singleHop && source === peer && ttl === 255)
        this.#frame = encodeEcho({ from: to, to: from }, own, this.#token);
    };
    const onError = (): void => {
      this.isBroken = true;
    };
    this.link = link;
    this.#socket = openPacketSocket({ link, etherType: ETHERTYPE_IPV4, accept: "bfd", onFrame, onError });
  }

  /** False if the path has failed. */
  step(session: BfdSession, now: number): boolean {
    if (now >= this.state.dueAt) this.#socket.drain();
    const { echo, action } = stepEcho(this.state, session, now, Math.random());
    this.state = echo;
    try {
      if (action === "send" && this.#frame) this.#socket.send(this.#frame);
    } catch (error) {
      if (codeOf(error) === undefined) throw error;
      this.isBroken = true;
    }
    return action !== "fail";
  }

  close(): void {
    this.#socket.close();
  }
}
