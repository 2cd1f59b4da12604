import { once } from "node:events";
import { createServer as createPlainServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer, type Server, type ServerOptions } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import { onTestFinished } from "vitest";
import { hostPort } from "../../base/address.ts";
import { codeOf } from "../../base/errors.ts";
import { CA, SERVING } from "./pki.ts";

export interface Call {
  readonly method: string;
  readonly url: string;
  readonly query: Record<string, string>;
  readonly body: string;
  readonly authorization: string | undefined;
  /** The common name of the client's certificate. */
  readonly user: string | undefined;
  readonly response: ServerResponse;
  reply(status: number, body?: unknown): void;
}

/** A scripted server that records what reaches it. It stops when the test ends. */
export class MockApi {
  handle: (call: Call) => void = (call) => call.reply(200, { from: this.host });
  readonly calls: Call[] = [];
  readonly sockets = new Set<Socket>();
  readonly host: string;
  connections = 0;
  /** Accepts connections and never reads them, as the kernel does for a stopped process. */
  frozen = false;
  port = 0;
  readonly #server: Server;
  readonly #scheme: string;

  constructor(host: string, tls: ServerOptions | "plain" = {}) {
    this.host = host;
    this.#scheme = tls === "plain" ? "http" : "https";
    const defaults = { ...SERVING, ca: CA.cert, requestCert: true, rejectUnauthorized: false };
    this.#server = tls === "plain" ? (createPlainServer() as Server) : createServer({ ...defaults, ...tls });
    this.#server.keepAliveTimeout = 0;
    this.#server.on("request", (request, response) => this.#receive(request, response));
    const [accept] = this.#server.listeners("connection") as ((socket: Socket) => void)[];
    this.#server.removeAllListeners("connection").on("connection", (socket: Socket) => {
      this.connections++;
      this.sockets.add(socket);
      socket.on("close", () => this.sockets.delete(socket)).on("error", () => {});
      if (!this.frozen) accept?.call(this.#server, socket);
    });
    onTestFinished(() => this.stop());
  }

  get url(): string {
    return `${this.#scheme}://${hostPort(this.host, this.port)}`;
  }

  get urls(): string[] {
    return this.calls.map((call) => call.url);
  }

  async start(port = this.port): Promise<this> {
    await once(this.#server.listen(port, this.host), "listening");
    this.port = (this.#server.address() as AddressInfo).port;
    return this;
  }

  async stop(): Promise<void> {
    for (const socket of this.sockets) socket.destroy();
    await new Promise((resolve) => this.#server.close(resolve));
  }

  #receive(request: IncomingMessage, response: ServerResponse): void {
    let body = "";
    request.on("data", (chunk) => {
      body += chunk;
    });
    request.on("end", () => {
      const { method = "", url = "", headers } = request;
      const call: Call = {
        method,
        url,
        query: Object.fromEntries(new URLSearchParams(url.split("?")[1])),
        body,
        authorization: headers.authorization,
        user: (request.socket as TLSSocket).getPeerCertificate?.().subject?.CN?.toString(),
        response,
        reply: (status, answer = {}) => {
          response.writeHead(status).end(typeof answer === "string" ? answer : JSON.stringify(answer));
        },
      };
      this.calls.push(call);
      this.handle(call);
    });
  }
}

const HOSTS = { local: "127.0.0.1", own: "127.0.0.2", named: "127.0.0.3", peer: "127.0.0.4", vip: "127.0.0.9" };
export type Rack = Record<keyof typeof HOSTS, MockApi> & { readonly port: number };

/** Servers that share a port. The client will also try it on ::1, so that is proved free and left closed. */
export async function startRack(tls: Partial<Record<keyof typeof HOSTS, ServerOptions>> = {}): Promise<Rack> {
  for (let attempt = 1; ; attempt++) {
    const mocks: Record<string, MockApi> = {};
    let port = 0;
    try {
      for (const [name, host] of Object.entries(HOSTS)) {
        mocks[name] = await new MockApi(host, tls[name as keyof typeof HOSTS]).start(port);
        port = mocks[name].port;
      }
      await new MockApi("::1").start(port).then(
        (mock) => mock.stop(),
        (error) => (codeOf(error) === "EADDRINUSE" ? Promise.reject(error) : undefined),
      );
      return { ...mocks, port } as Rack;
    } catch (error) {
      if (codeOf(error) !== "EADDRINUSE" || attempt === 5) throw error;
    }
  }
}
