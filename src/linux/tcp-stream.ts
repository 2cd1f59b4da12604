// An outgoing TCP connection for a routing protocol. Node's has no MD5 and no TTL, and allocates for every read.
import { constants } from "node:os";
import { familyOf, hostPort, type Ip } from "../base/address.ts";
import { codeOf } from "../base/errors.ts";
import { IPPROTO_TCP } from "../proto/ip.ts";
import { failure } from "./errors.ts";
import { type Binding, bindTo, markAsControl, openInetSocket, setOption, socketAddress } from "./inet.ts";
import { errno, libc } from "./libc.ts";
import { startWatcher, type Watcher } from "./poll.ts";
import { SOL_SOCKET } from "./socket.ts";

export interface Dial extends Binding {
  readonly source: Ip;
  readonly peer: Ip;
  readonly port: number;
  readonly ttl: number;
  readonly password: string | undefined;
}

export interface StreamHandlers {
  onConnect(): void;
  /** `chunk` is valid only during the call. */
  onData(chunk: Buffer): void;
  /** What had to wait has been written. */
  onDrain(): void;
  /** With an errno's name, or undefined if the peer closed the connection. The stream is closed by then. */
  onEnd(code: string | undefined): void;
  onError(error: unknown): void;
}

export const MAX_PASSWORD_BYTES = 80;

const TCP = { noDelay: 1, md5: 14 } as const;
const MSG_NOSIGNAL = 0x4000;
const SO_ERROR = 4;
const SHUT_WR = 1;
const SIOCOUTQ = 0x5411;
const { EAGAIN, EINPROGRESS } = constants.errno;

let scratch: Buffer | undefined;

/** `struct tcp_md5sig`. */
function md5Key(peer: Ip, password: string): Buffer {
  const bytes = Buffer.alloc(136 + MAX_PASSWORD_BYTES);
  bytes.set(socketAddress(peer, 0, 0));
  bytes.writeUInt16LE(bytes.write(password, 136), 130);
  return bytes;
}

export class TcpStream {
  readonly #fd: number;
  readonly #watcher: Watcher;
  readonly #handlers: StreamHandlers;
  #queue: Buffer[] = [];
  #written = 0;
  /** The kernel tells an error once, and a read after that sees only the end. */
  #writeError: number | undefined;
  #phase: "connecting" | "open" | "ending" | "closed" = "connecting";
  #onClosed: (() => void) | undefined;

  /** Throws what the kernel refuses at once. */
  constructor(dial: Dial, handlers: StreamHandlers) {
    const { source, peer, port, scope, password } = dial;
    const family = familyOf(peer);
    this.#handlers = handlers;
    this.#fd = openInetSocket({ family, type: "stream", device: dial.device }, (fd) => {
      markAsControl(fd, family, dial.ttl);
      setOption(fd, IPPROTO_TCP, TCP.noDelay, 1, "turn Nagle's algorithm off");
      if (password !== undefined) setOption(fd, IPPROTO_TCP, TCP.md5, md5Key(peer, password), "set a TCP MD5 key");
      bindTo(fd, source, 0, scope);
      const address = socketAddress(peer, port, scope);
      if (libc.connect(fd, address, address.length) < 0 && errno() !== EINPROGRESS)
        throw failure({ action: `connect to ${hostPort(peer, port)}` }, errno());
    });
    this.#watcher = startWatcher(this.#fd, () => this.#onReady(), handlers.onError);
    this.#watcher.wantRoom(true);
  }

  /** The kernel has taken everything so far, so a write is unlikely to wait. */
  get isDrained(): boolean {
    return this.#phase === "open" && this.#queue.length === 0;
  }

  /** The bytes that the peer has acknowledged, and those that it has not. */
  progress(): { readonly taken: number; readonly waiting: number } {
    const unacknowledged = Int32Array.of(0);
    if (this.#phase !== "closed") libc.ioctl(this.#fd, SIOCOUTQ, unacknowledged);
    const [inKernel = 0] = unacknowledged;
    return {
      taken: this.#written - inKernel,
      waiting: this.#queue.reduce((sum, { length }) => sum + length, inKernel),
    };
  }

  /** Calls no handler: a failure shows at the next read, after whatever the peer said last. */
  write(bytes: Buffer): void {
    if (this.#phase !== "open") return;
    this.#queue.push(bytes);
    this.#flush();
  }

  /**
   * Calls no more handlers, writes what waits, and gives the peer that long to close. Closing at once could reset the
   * connection, and with it our last words.
   */
  end(withinMs: number): Promise<void> {
    if (this.#phase !== "open") return Promise.resolve(this.close());
    this.#phase = "ending";
    this.#flush();
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.close(), withinMs);
      this.#onClosed = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  close(): void {
    this.#phase = "closed";
    this.#queue = [];
    this.#watcher.close();
    this.#onClosed?.();
  }

  /** Delivers one buffer of what has arrived, so that a flood cannot starve the timers. */
  read(): void {
    if (this.#phase === "closed") return;
    scratch ??= Buffer.allocUnsafeSlow(65_536);
    const length = libc.recv(this.#fd, scratch, scratch.length, 0);
    if (length > 0 && this.#phase === "open") this.#handlers.onData(scratch.subarray(0, length));
    else if (length === 0) this.#fail(this.#writeError);
    else if (length < 0 && errno() !== EAGAIN) this.#fail(errno());
  }

  #fail(code: number | undefined): void {
    const isHeard = this.#phase !== "ending";
    this.close();
    if (isHeard) this.#handlers.onEnd(code === undefined ? code : codeOf(failure({ action: "connect" }, code)));
  }

  /** An ICMP error can wake us while the kernel still means to try again. Only SO_ERROR tells of that one. */
  #finishConnecting(): void {
    const value = Buffer.alloc(4);
    libc.getsockopt(this.#fd, SOL_SOCKET, SO_ERROR, value, Uint32Array.of(value.length));
    if (value.readInt32LE(0) !== 0) {
      this.#fail(value.readInt32LE(0));
      return;
    }
    this.#phase = "open";
    this.#watcher.wantRoom(false);
    this.#handlers.onConnect();
  }

  #onReady(): void {
    if (this.#phase === "connecting") this.#finishConnecting();
    this.read();
    if (this.#queue.length === 0) return;
    this.#flush();
    if (this.isDrained) this.#handlers.onDrain();
  }

  #flush(): void {
    for (let [bytes] = this.#queue; bytes !== undefined; [bytes] = this.#queue) {
      const length = libc.send(this.#fd, bytes, bytes.length, MSG_NOSIGNAL);
      if (length < 0 && errno() !== EAGAIN) this.#writeError ??= errno();
      if (length < 0) break;
      this.#written += length;
      if (length < bytes.length) this.#queue[0] = bytes.subarray(length);
      else this.#queue.shift();
    }
    this.#watcher.wantRoom(this.#queue.length > 0);
    if (this.#phase === "ending" && this.#queue.length === 0) libc.shutdown(this.#fd, SHUT_WR);
  }
}
