// gRPC over node:http2. etcd's JSON gateway would be simpler, but it can be off, and it refuses certificates as users.
import { type ClientHttp2Session, connect, constants, type IncomingHttpHeaders } from "node:http2";
import { createSecureContext, type SecureContext } from "node:tls";
import { codeOf, messageOf } from "../base/errors.ts";
import type { EtcdAccess } from "../config/etcd.ts";
import { readAtMost } from "../linux/read-file.ts";
import { decodeMessage, type Message } from "../proto/protobuf.ts";
import { broken, EtcdError, refusal, STATUS, silent, unusable } from "./errors.ts";

const TIMEOUT_MS = 2000;
/** Later calls go to the next endpoint while this one still waits. */
const SUSPECT_MS = 700;
const MAX_BYTES = 4 << 20;
const FRAME_HEADER_BYTES = 5;

function readPem(setting: string, path: string | undefined): string | undefined {
  if (path === undefined) return undefined;
  const fix = `Set --${setting} to a PEM file whose owner and mode let buoy read it. It is read again for each connection.`;
  let text: string;
  try {
    text = readAtMost(path, MAX_BYTES).toString("utf8");
  } catch (error) {
    throw new EtcdError(`cannot read ${path} (${codeOf(error) ?? messageOf(error)})`, fix);
  }
  const start = text.indexOf("-----BEGIN ");
  if (start < 0 || text.length > MAX_BYTES) throw new EtcdError(`${path} is not a PEM file of at most 4 MiB`, fix);
  return text.slice(start);
}

/** Throws an EtcdError that names the file at fault. */
export function loadTls({ caFile, certFile, keyFile }: EtcdAccess): SecureContext {
  const [ca, cert, key] = [
    readPem("etcd-ca-file", caFile),
    readPem("etcd-cert-file", certFile),
    readPem("etcd-key-file", keyFile),
  ];
  try {
    return createSecureContext({ ca, cert, key });
  } catch (error) {
    const fix = "Give a certificate and its own key, without a passphrase.";
    throw new EtcdError(`cannot use ${certFile} with ${keyFile} (${codeOf(error) ?? "unreadable"})`, fix);
  }
}

/** Calls one endpoint for as long as it answers, and then the next. */
export class EtcdClient {
  readonly requests = { ok: 0, failed: 0 };
  readonly #access: EtcdAccess;
  readonly #sessions = new Map<string, ClientHttp2Session>();
  #current = 0;
  #isClosed = false;

  constructor(access: EtcdAccess) {
    this.#access = access;
  }

  /** One request and its answer. It may be sent to several endpoints, so it must be safe to repeat. */
  async call(method: string, request: Buffer): Promise<Message> {
    const began = performance.now();
    for (let tries = 1; ; tries++) {
      const index = this.#current;
      const suspicion = setTimeout(() => this.#leave(index), SUSPECT_MS);
      try {
        let answer: Message | undefined;
        await this.#exchange(index, method, request, TIMEOUT_MS, (message) => {
          answer ??= message;
        });
        if (!answer) throw unusable(this.#endpoint(index), "sent no answer");
        this.requests.ok++;
        return answer;
      } catch (error) {
        this.requests.failed++;
        const status = error instanceof EtcdError ? error.status : undefined;
        if (status !== undefined && status !== STATUS.unavailable) throw error;
        this.#leave(index);
        if (tries >= this.#access.endpoints.length || performance.now() - began > SUSPECT_MS) throw error;
      } finally {
        clearTimeout(suspicion);
      }
    }
  }

  /** Gives each answer to `onMessage`, until the stream breaks or the calls move to another endpoint. */
  stream(method: string, request: Buffer, onMessage: (message: Message) => void): Promise<void> {
    return this.#exchange(this.#current, method, request, undefined, onMessage);
  }

  close(): void {
    this.#isClosed = true;
    for (const session of this.#sessions.values()) session.destroy();
  }

  #endpoint(index: number): string {
    return this.#access.endpoints[index] ?? "";
  }

  #leave(index: number): void {
    if (index !== this.#current) return;
    this.#current = (index + 1) % this.#access.endpoints.length;
    const endpoint = this.#endpoint(index);
    const session = this.#sessions.get(endpoint);
    this.#sessions.delete(endpoint);
    // Its calls may still be answered.
    setTimeout(() => session?.destroy(), TIMEOUT_MS).unref();
  }

  #session(endpoint: string): ClientHttp2Session {
    const known = this.#sessions.get(endpoint);
    if (known && !known.closed && !known.destroyed) return known;
    if (this.#isClosed) throw silent(endpoint);
    const session = connect(endpoint, endpoint.startsWith("https:") ? { secureContext: loadTls(this.#access) } : {});
    // Each of its streams gets the error too.
    session.on("error", () => {}).unref();
    this.#sessions.set(endpoint, session);
    return session;
  }

  #exchange(
    index: number,
    method: string,
    request: Buffer,
    timeoutMs: number | undefined,
    onMessage: (message: Message) => void,
  ): Promise<void> {
    const endpoint = this.#endpoint(index);
    return new Promise<void>((resolve, reject) => {
      const stream = this.#session(endpoint).request({
        ":method": "POST",
        ":path": `/etcdserverpb.${method}`,
        "content-type": "application/grpc",
        te: "trailers",
        // A member that is cut off from the others then fails at once.
        hasleader: "true",
      });
      const fail = (error: unknown): void => {
        reject(error);
        stream.close(constants.NGHTTP2_CANCEL);
      };
      const timer = timeoutMs === undefined ? undefined : setTimeout(() => fail(silent(endpoint)), timeoutMs);
      const onHeaders = ({ "grpc-status": status, "grpc-message": text = "" }: IncomingHttpHeaders): void => {
        if (status === "0") resolve();
        else if (status !== undefined) fail(refusal(endpoint, Number(status), String(text)));
      };
      let pending = Buffer.alloc(0);
      stream.on("data", (chunk: Buffer) => {
        pending = Buffer.concat([pending, chunk]);
        while (pending.length >= FRAME_HEADER_BYTES) {
          const end = FRAME_HEADER_BYTES + pending.readUInt32BE(1);
          if (pending[0] !== 0 || end > MAX_BYTES) return fail(unusable(endpoint, "sent something other than gRPC"));
          if (pending.length < end) return;
          const message = decodeMessage(pending.subarray(FRAME_HEADER_BYTES, end));
          pending = pending.subarray(end);
          if (!message.ok) return fail(unusable(endpoint, "sent a damaged answer"));
          onMessage(message.packet);
        }
      });
      stream.on("response", onHeaders).on("trailers", onHeaders).on("error", fail);
      stream.on("close", () => {
        clearTimeout(timer);
        reject(unusable(endpoint, "closed the connection"));
      });
      const header = Buffer.alloc(FRAME_HEADER_BYTES);
      header.writeUInt32BE(request.length, 1);
      stream.write(Buffer.concat([header, request]));
      if (timeoutMs !== undefined) stream.end();
    }).catch((error: unknown) => {
      throw broken(endpoint, error);
    });
  }
}
