// One peer's view of its BFD session, in words.
import { isDeepStrictEqual } from "node:util";
import { BFD_PORT, type BfdState } from "../../proto/bfd/packet.ts";
import type { BfdFailure } from "../../proto/bfd/session.ts";
import type { Trouble } from "../../proto/bgp/types.ts";
import type { Bfd } from "./bfd.ts";
import {
  type BfdObstacle,
  type BfdPath,
  type BfdReport,
  MOST_MISSED_PULSES,
  PULSE_EVERY_MS,
  sharedNow,
} from "./bfd-messages.ts";
import type { Journal } from "./journal.ts";

/** The handshake goes at one packet a second, and some routers begin it only when BGP is up. */
const UP_WITHIN_MS = 5000;

const FAILURES: Readonly<Record<BfdFailure, Trouble>> = {
  silence: {
    id: "bfd-silence",
    message: "BFD heard nothing from the peer for the detection time",
    fix: "Check the router, and the path to it. If both are well, lengthen BFD's intervals.",
  },
  told: {
    id: "bfd-down",
    message: "the peer declared BFD down",
    fix: "Check the path to the router, and whether this node was paused or short of CPU. If so, lengthen BFD's intervals.",
  },
  echo: {
    id: "bfd-echo",
    message: "BFD's echo packets no longer come back from the peer",
    fix: "Check that the router still forwards, and the path to it. If both are well, lengthen echoInterval.",
  },
  stalled: {
    id: "bfd-stalled",
    message: `buoy's main thread was stuck for ${(MOST_MISSED_PULSES * PULSE_EVERY_MS) / 1000} s, so it took BFD down`,
    fix: "Check this node's memory and disk, and whether buoy's log is being read. Otherwise report this.",
  },
};

const NO_ECHO: Trouble = {
  id: "bfd-no-echo",
  message: "BFD's echo does not work with this peer, so only the control packets show a failure",
  fix: "Echo needs an IPv4 neighbour on Ethernet that forwards a packet back to its sender. Or turn echoMode off.",
};

function describe(obstacle: BfdObstacle, port: number): Trouble {
  if (obstacle.kind === "authenticated") {
    return {
      id: "bfd-authentication",
      message: "the peer's BFD packets are authenticated, which buoy does not support",
      fix: "Turn BFD authentication off for this neighbour on the router.",
    };
  }
  if (obstacle.kind === "ttl") {
    return {
      id: "bfd-ttl",
      message: `the peer's BFD packets are dropped: their TTL is ${obstacle.ttl}, and the least allowed is ${obstacle.least}`,
      fix: "If routers lie between, set multihop at both ends, and a minimum TTL that allows for them.",
    };
  }
  if (obstacle.code !== "EADDRINUSE")
    return { id: "bfd-socket", message: `BFD is off: ${obstacle.message}`, fix: "Check the source address and link." };
  return {
    id: "bfd-port-taken",
    message: `BFD is off, since another program has UDP port ${port}`,
    fix: `Find it with \`ss -ulpn sport = :${port}\`: it may be FRR's bfdd or BIRD. Stop its BFD, or do without buoy's. buoy keeps trying.`,
  };
}

export class BfdWatch {
  readonly #bfd: Bfd;
  readonly #journal: Journal;
  readonly #onChange: (failure: Trouble | undefined) => void;
  #path: BfdPath | undefined;
  #report: BfdReport | undefined;
  #expectedAt = 0;
  #bgpUpAt = 0;

  constructor(bfd: Bfd, journal: Journal, onChange: (failure: Trouble | undefined) => void) {
    this.#bfd = bfd;
    this.#journal = journal;
    this.#onChange = onChange;
  }

  get state(): BfdState {
    return this.#report?.state ?? "down";
  }

  want(path: BfdPath | undefined): void {
    if (isDeepStrictEqual(path, this.#path)) return;
    this.#path = path;
    this.#report = this.#bfd.want(this.#listener, path);
    this.#expectedAt = sharedNow();
  }

  noteBgpUp(): void {
    this.#bgpUpAt = sharedNow();
    this.#expectedAt = this.#bgpUpAt;
  }

  park(seconds: number): void {
    if (this.#path) this.#bfd.park(this.#path, seconds);
  }

  warnings(isBgpUp: boolean): Trouble[] {
    if (!this.#path) return [];
    const lacksEcho = this.#path.profile.echoMs && (this.#path.echoLink === undefined || this.#report?.isEchoLost);
    if (this.state === "up") return lacksEcho ? [NO_ECHO] : [];
    const { isMultihop, source } = this.#path;
    const port = isMultihop ? BFD_PORT.multihop : BFD_PORT.singleHop;
    if (this.#report?.obstacle) return [describe(this.#report.obstacle, port)];
    if (!isBgpUp || sharedNow() - this.#expectedAt < UP_WITHIN_MS) return [];
    const why = this.#report?.isPeerDisabled ? "the peer has disabled BFD" : "BFD does not come up";
    return [
      {
        id: "bfd-not-up",
        message: `${why}, so a failure is noticed only after BGP's hold time`,
        fix: `Enable ${isMultihop ? "multihop" : "single-hop"} BFD for ${source} on the router, and let UDP port ${port} through. BIRD takes iBGP for multihop unless it is \`direct\`.`,
      },
    ];
  }

  readonly #listener = (report: BfdReport): void => {
    const wasUp = this.state === "up";
    this.#report = report;
    const failure = report.failure && FAILURES[report.failure];
    if (wasUp !== (report.state === "up")) {
      const why = failure?.message ?? "the peer has disabled it";
      this.#journal.say("info", `has BFD ${wasUp ? `down: ${why}` : "up"}`, { bfd: wasUp ? "down" : "up" });
      this.#expectedAt = sharedNow();
    }
    // A router may start its BFD afresh when BGP is reset. We may hear of that only when BGP is up again, which is the
    // later sign of life.
    this.#onChange(report.heardAt > this.#bgpUpAt ? failure : undefined);
  };
}
