// One attempt at a session: the state machine joined to a socket, a timer and the routes.
import { type Dial, TcpStream } from "../../linux/tcp-stream.ts";
import { encodeMessage, MessageReader } from "../../proto/bgp/message.ts";
import { type NextHops, Outbox } from "../../proto/bgp/outbox.ts";
import {
  type Agreement,
  type Session,
  type SessionEvent,
  type Step,
  startSession,
  stepSession,
  type Terms,
  wakeAt,
} from "../../proto/bgp/session.ts";
import type { View } from "../../proto/bgp/table.ts";
import { TROUBLE } from "../../proto/bgp/troubles.ts";
import type { PeerStatus, Trouble } from "../../proto/bgp/types.ts";
import type { Prefix } from "../../proto/bgp/update.ts";
import type { Notification } from "../../proto/bgp/wire.ts";
import { connectTrouble } from "./locate.ts";

export interface ConnectionOptions {
  readonly dial: Dial;
  readonly terms: Terms;
  /** What the peer may have kept from the session before. */
  readonly leftovers: readonly Prefix[];
  wanted(): { readonly view: View; readonly nextHops: NextHops };
  onEstablished(agreement: Agreement): void;
  /** Its state or its counts have changed. */
  onChange(): void;
  /** Not called after `close`. */
  onEnd(trouble: Trouble): void;
  onError(error: unknown): void;
}

/** Room for three SYNs. After that the kernel's own retries are further apart than ours. */
const CONNECT_WITHIN_MS = 4000;
const LINGER_MS = 150;

export class Connection {
  /** UPDATEs sent. */
  updates = 0;
  readonly #options: ConnectionOptions;
  readonly #stream: TcpStream;
  readonly #reader = new MessageReader();
  #terms: Terms;
  #session: Session | undefined;
  #outbox: Outbox | undefined;
  #pending: Generator<Buffer, void> | undefined;
  #isStale = false;
  #isOver = false;
  #timer: NodeJS.Timeout;
  #timerAt = Number.POSITIVE_INFINITY;

  /** Throws what the kernel refuses at once. */
  constructor(options: ConnectionOptions) {
    this.#options = options;
    this.#terms = options.terms;
    this.#stream = new TcpStream(options.dial, {
      onConnect: () => this.#apply(startSession(this.#terms, performance.now())),
      onData: (chunk) => {
        for (const message of this.#reader.read(chunk)) this.#step(message);
        this.#pump();
      },
      onDrain: () => this.#pump(),
      onEnd: (code) => this.#end(this.#explain(code)),
      onError: options.onError,
    });
    // After a pause of ours, the socket gets its turn before the immediate runs.
    const giveUp = (): void => (this.#session ? undefined : this.#end(this.#explain("ETIMEDOUT")));
    this.#timer = setTimeout(() => setImmediate(giveUp), CONNECT_WITHIN_MS);
  }

  get state(): PeerStatus["state"] {
    const phase = this.#session?.phase ?? "connect";
    return this.#isOver || phase === "ended" ? "idle" : phase;
  }

  /** Undefined until the session has been established. */
  get outbox(): Outbox | undefined {
    return this.#outbox;
  }

  /** How far it got. */
  get reached(): "nothing" | "connected" | "up" {
    return this.#outbox ? "up" : this.#session ? "connected" : "nothing";
  }

  get isFlushed(): boolean {
    return this.state !== "established" || (!this.#isStale && !this.#pending && this.#stream.isDrained);
  }

  /** What is wanted may have changed. */
  update(): void {
    this.#isStale = true;
    this.#pump();
  }

  setKeepalive(seconds: number | undefined): void {
    this.#terms = { ...this.#terms, keepaliveSeconds: seconds };
    this.#step({ kind: "keepalive-time", seconds });
  }

  /** Without a NOTIFICATION, a peer that agreed to graceful restart keeps our routes. */
  close(notification?: Notification): Promise<void> {
    if (this.#isOver) return Promise.resolve();
    this.#isOver = true;
    clearTimeout(this.#timer);
    if (notification) this.#stream.write(encodeMessage({ kind: "notification", notification }));
    return this.#stream.end(LINGER_MS);
  }

  #end(trouble: Trouble): void {
    if (this.#isOver) return;
    void this.close();
    this.#options.onEnd(trouble);
  }

  #explain(code: string | undefined): Trouble {
    const { dial } = this.#options;
    if (this.#outbox) return TROUBLE.lost(code === undefined ? "the peer closed it" : (LOSSES[code] ?? code));
    if (code === undefined || code === "ECONNRESET" || code === "EPIPE") return TROUBLE.turnedAway(dial.source);
    const isTooFar = dial.ttl === 1;
    if (code === "ETIMEDOUT") return TROUBLE.noAnswer({ ...dial, hasPassword: dial.password !== undefined, isTooFar });
    return connectTrouble(code, dial.port, isTooFar) ?? TROUBLE.socket(`the connection failed (${code})`);
  }

  #step(event: SessionEvent): void {
    if (this.#session && !this.#isOver) this.#apply(stepSession(this.#session, event, performance.now()));
  }

  #apply({ session, send, refresh, trouble }: Step): void {
    const before = this.#session?.phase;
    this.#session = session;
    if (send) this.#stream.write(encodeMessage(send));
    if (trouble) {
      this.#end(trouble);
      return;
    }
    if (session.phase === "established" && session.agreement && !this.#outbox) {
      this.#outbox = new Outbox(session.agreement, this.#options.leftovers);
      this.#isStale = true;
      this.#options.onEstablished(session.agreement);
    }
    if (refresh) this.#outbox?.refresh(refresh);
    if (refresh) this.#isStale = true;
    this.#arm(wakeAt(session));
    if (session.phase !== before) this.#options.onChange();
  }

  /** Most messages only put the time off, and a timer that rings early does no harm. */
  #arm(at: number): void {
    if (at >= this.#timerAt) return;
    clearTimeout(this.#timer);
    this.#timerAt = at;
    this.#timer = setTimeout(() => this.#tick(), Math.max(0, Math.ceil(at - performance.now())));
  }

  #tick(): void {
    this.#timerAt = Number.POSITIVE_INFINITY;
    try {
      // What came while we were busy counts.
      this.#stream.read();
      this.#step({ kind: "tick", ...this.#stream.progress(), jitter: Math.random() });
    } catch (error) {
      this.#options.onError(error);
    }
  }

  #pump(): void {
    if (!this.#outbox || !this.#stream.isDrained) return;
    if (this.#isStale) {
      const { view, nextHops } = this.#options.wanted();
      this.#pending = this.#outbox.updates(view, nextHops);
      this.#isStale = false;
    }
    const before = this.updates;
    while (this.#pending && this.#stream.isDrained) {
      const next = this.#pending.next();
      if (next.done) this.#pending = undefined;
      else {
        this.#stream.write(next.value);
        this.updates++;
      }
    }
    if (this.updates !== before) this.#options.onChange();
  }
}

const LOSSES: Readonly<Record<string, string>> = {
  ECONNRESET: "the peer reset it",
  ETIMEDOUT: "the peer acknowledged nothing",
  EHOSTUNREACH: "the peer could no longer be reached",
  ECONNABORTED: "a program on this node destroyed it",
};
