// Every BFD session, joined to its sockets and to one timer. This runs in a thread of its own.
import { randomInt } from "node:crypto";
import type { Ip } from "../../base/address.ts";
import { codeOf, messageOf } from "../../base/errors.ts";
import { type Alarm, openAlarm } from "../../linux/alarm.ts";
import { listenUdp, openUdpSender, type Sender } from "../../linux/datagrams.ts";
import type { Reader } from "../../linux/poll.ts";
import { isEchoHopeless } from "../../proto/bfd/echo.ts";
import { BFD_PORT, decodeBfd, encodeBfd } from "../../proto/bfd/packet.ts";
import { type BfdEvent, type BfdSession, bfdWakeAt, isFor, startBfd, stepBfd } from "../../proto/bfd/session.ts";
import { EchoLine } from "./bfd-echo.ts";
import { type BfdObstacle, type BfdPath, type BfdReport, keyOf, sharedNow } from "./bfd-messages.ts";

interface Running {
  readonly key: string;
  /** Sessions with one address of ours and one port share a socket. */
  readonly socket: string;
  path: BfdPath;
  session: BfdSession;
  /** Undefined while the sockets cannot be opened. */
  sender: Sender | undefined;
  echo?: EchoLine;
  obstacle: BfdObstacle | undefined;
  reported: string;
}

/** The loss of the last packet would make a planned stop look like a failure. */
const FAREWELLS = 3;

export class BfdSessions {
  readonly #report: (report: BfdReport) => void;
  readonly #onError: (error: unknown) => void;
  readonly #running = new Map<string, Running>();
  readonly #listeners = new Map<string, Reader>();
  readonly #alarm: Alarm;
  #alarmAt = Number.POSITIVE_INFINITY;
  #isSuspended = false;

  constructor(report: (report: BfdReport) => void, onError: (error: unknown) => void) {
    this.#report = report;
    this.#onError = onError;
    this.#alarm = openAlarm(() => this.#tick(), onError);
  }

  want(paths: readonly BfdPath[]): void {
    const wanted = new Map(paths.map((path) => [keyOf(path), path]));
    for (const running of this.#running.values()) if (!wanted.has(running.key)) this.#end(running, undefined);
    for (const [key, path] of wanted) {
      const known = this.#running.get(key);
      if (known) {
        known.path = path;
        // The main thread may have forgotten the session and asked for it again meanwhile.
        known.reported = "";
        this.#step(known, { kind: "profile", profile: path.profile });
        continue;
      }
      const socket = [path.source, path.device, path.scope, path.isMultihop].join(" ");
      const session = startBfd(path.profile, randomInt(1, 2 ** 32), path.mayResume ? sharedNow() : undefined);
      this.#running.set(key, { key, socket, path, session, sender: undefined, obstacle: undefined, reported: "" });
    }
    this.mend();
  }

  /** Tries again to open the sockets that are missing. */
  mend(): void {
    for (const running of this.#running.values()) {
      this.#mendEcho(running);
      if (running.sender) continue;
      const { socket, path } = running;
      const port = path.isMultihop ? BFD_PORT.multihop : BFD_PORT.singleHop;
      const onPacket = (bytes: Buffer, from: Ip, ttl: number): void => this.#hear(socket, bytes, from, ttl);
      try {
        if (!this.#listeners.has(socket))
          this.#listeners.set(socket, listenUdp(path.source, port, path, { onPacket, onError: this.#onError }));
        running.sender = openUdpSender(path.source, path.peer, port, path);
        running.obstacle = undefined;
      } catch (error) {
        const code = codeOf(error);
        if (code === undefined) throw error;
        running.obstacle = { kind: "socket", code, message: messageOf(error) };
      }
      this.#step(running, { kind: "tick" });
    }
  }

  /** While suspended, every session is down and deaf. */
  suspend(isSuspended: boolean): void {
    if (isSuspended === this.#isSuspended) return;
    this.#isSuspended = isSuspended;
    if (isSuspended) for (const running of this.#running.values()) this.#step(running, { kind: "fail" });
  }

  close(parked: ReadonlyMap<string, number>): void {
    for (const running of this.#running.values()) this.#end(running, parked.get(running.key));
    this.#alarm.close();
  }

  #mendEcho(running: Running): void {
    const { echoLink, source, peer } = running.path;
    if (running.echo?.link === echoLink && !running.echo?.isBroken) return;
    running.echo?.close();
    running.echo = undefined;
    try {
      if (echoLink !== undefined) running.echo = new EchoLine(echoLink, source, peer);
    } catch (error) {
      // The link has gone, which the control packets show.
      if (codeOf(error) === undefined) throw error;
    }
  }

  #end(running: Running, seconds: number | undefined): void {
    const event: BfdEvent = seconds === undefined ? { kind: "disable" } : { kind: "park", seconds };
    const { send } = stepBfd(running.session, event, sharedNow(), 0);
    for (let sent = 0; send && sent < FAREWELLS; sent++) running.sender?.send(encodeBfd(send));
    running.sender?.close();
    running.echo?.close();
    this.#running.delete(running.key);
    if ([...this.#running.values()].some(({ socket }) => socket === running.socket)) return;
    this.#listeners.get(running.socket)?.close();
    this.#listeners.delete(running.socket);
  }

  #hear(socket: string, bytes: Buffer, from: Ip, ttl: number): void {
    const running = [...this.#running.values()].find((each) => each.socket === socket && each.path.peer === from);
    if (!running?.sender || this.#isSuspended) return;
    const { isMultihop, profile } = running.path;
    // RFC 5881 §5: only a neighbour can get a packet to us with 255 left.
    const least = isMultihop ? (profile.minimumTtl ?? 1) : 255;
    const result = decodeBfd(bytes);
    if (result.ok && ttl >= least) {
      if (!isFor(running.session, result.packet)) return;
      running.obstacle = undefined;
      this.#step(running, { kind: "packet", packet: result.packet });
    } else if (running.session.state !== "up" && !running.obstacle) {
      if (result.ok) running.obstacle = { kind: "ttl", ttl, least };
      else if (result.drop === "authenticated") running.obstacle = { kind: "authenticated" };
      this.#step(running, { kind: "tick" });
    }
  }

  #tick(): void {
    this.#alarmAt = Number.POSITIVE_INFINITY;
    // What came while we were paused counts.
    for (const listener of this.#listeners.values()) listener.drain();
    for (const running of this.#running.values()) this.#step(running, { kind: "tick" });
  }

  #step(running: Running, event: BfdEvent): void {
    const [now, { heardAt }] = [sharedNow(), running.session];
    const { session, send, failure } = stepBfd(running.session, event, now, Math.random());
    running.session = session;
    if (send) running.sender?.send(encodeBfd(send));
    const { echo } = running;
    if (echo?.step(session, now) === false) {
      this.#step(running, { kind: "echo-lost" });
      return;
    }
    const wakeAt = Math.min(bfdWakeAt(session), echo?.state.dueAt ?? Number.POSITIVE_INFINITY);
    if (wakeAt < this.#alarmAt) {
      this.#alarmAt = wakeAt;
      this.#alarm.set(wakeAt - now);
    }
    const { key, obstacle } = running;
    const isPeerDisabled = session.remote?.state === "admin-down";
    const isEchoLost = echo !== undefined && isEchoHopeless(echo.state);
    const summary = `${session.state} ${isPeerDisabled} ${isEchoLost} ${obstacle?.kind}`;
    if (summary !== running.reported)
      this.#report({ key, state: session.state, isPeerDisabled, isEchoLost, failure, heardAt, obstacle });
    running.reported = summary;
  }
}
