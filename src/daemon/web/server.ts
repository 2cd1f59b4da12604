import { createServer, type IncomingMessage, type Server } from "node:http";
import { isIP } from "node:net";
import { printable } from "../../base/text.ts";
import type { Query, View } from "./page/view.ts";

export const LIMITS = { connections: 64, headerBytes: 16_384, idleMs: 5000, burst: 100, perSecond: 50, search: 200 };

const FILES: Readonly<Record<string, readonly [file: string, type: string]>> = {
  "/": ["page.html", "text/html"],
  "/page.js": ["page.js", "text/javascript"],
  "/page.css": ["page.css", "text/css"],
  "/page.svg": ["page.svg", "image/svg+xml"],
};

const HEADERS = {
  // Trusted Types with no policy: the browser refuses to parse any string as markup.
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
  allow: "GET, HEAD",
};

export interface PageOptions {
  /** The host that `--web` names. */
  readonly name: string | undefined;
  read(file: string): Buffer;
  /** Undefined if the daemon does not answer. */
  view(query: Query): Promise<View | undefined>;
}

type Reply = readonly [status: number, body: string | Buffer, type?: string];

export function isLoopback(address: string): boolean {
  return address === "::1" || /^(::ffff:)?127\./.test(address);
}

/**
 * A site that points its own name at 127.0.0.1 could read the page through a visitor's browser. It cannot make that
 * browser send an address or `localhost` as the host. Any port will do, for the sake of tunnels.
 */
function isRebound({ headers, socket }: IncomingMessage, name: string | undefined): boolean {
  if (!isLoopback(socket.localAddress ?? "::1")) return false;
  const [, bracketed, bare] = /^(?:\[(.*)\]|([^:]*))(?::\d*)?$/.exec(headers.host?.toLowerCase() ?? "") ?? [];
  const host = bracketed ?? bare ?? "";
  return isIP(host) === 0 && host !== "localhost" && host !== name;
}

/** Markup needs no escaping, but characters that turn the text around would still mislead. */
const shown = (_key: string, value: unknown): unknown => (typeof value === "string" ? printable(value) : value);

export function createPageServer({ name, read, view }: PageOptions): Server {
  const files = new Map(Object.entries(FILES).map(([path, [file, type]]) => [path, [200, read(file), type] as const]));
  let allowance = LIMITS.burst;
  let lastAt = performance.now();
  const isWithinRate = (): boolean => {
    const now = performance.now();
    allowance = Math.min(LIMITS.burst, allowance + ((now - lastAt) / 1000) * LIMITS.perSecond);
    lastAt = now;
    return allowance >= 1 && allowance-- > 0;
  };

  async function route(request: IncomingMessage): Promise<Reply> {
    if (isRebound(request, name)) return [421, "On loopback, ask for this page as localhost or by an IP address.\n"];
    if (request.method !== "GET" && request.method !== "HEAD") return [405, "This page can only be read.\n"];
    if (!isWithinRate()) return [429, "The page has too many viewers.\n"];
    const [, path = "", search] = /^([^?]*)(.*)$/s.exec(request.url ?? "") ?? [];
    if (path !== "/view.json") return files.get(path) ?? [404, "The page is at /.\n"];
    const given = new URLSearchParams(search);
    const found = await view({
      search: (given.get("search") ?? "").slice(0, LIMITS.search),
      page: Number(/^\d{1,6}$/.exec(given.get("page") ?? "")?.[0] ?? 0),
    });
    return found ? [200, JSON.stringify(found, shown), "application/json"] : [503, "The daemon does not answer.\n"];
  }

  const server = createServer(
    {
      maxHeaderSize: LIMITS.headerBytes,
      headersTimeout: LIMITS.idleMs,
      requestTimeout: LIMITS.idleMs,
      connectionsCheckingInterval: 1000,
    },
    async (request, response) => {
      const [status, body, type = "text/plain"] = await route(request);
      response.writeHead(status, {
        ...HEADERS,
        "content-type": `${type}; charset=utf-8`,
        "content-length": Buffer.byteLength(body),
        ...(status !== 200 && { connection: "close" }),
      });
      response.end(body);
    },
  );
  server.maxConnections = LIMITS.connections;
  return server.setTimeout(LIMITS.idleMs);
}
