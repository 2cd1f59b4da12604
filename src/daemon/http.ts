import { createServer, type Server } from "node:http";
import { hostPort } from "../base/address.ts";
import { codeOf, messageOf } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import type { Settings } from "../config/settings.ts";
import type { AddressStatus } from "../elect/status.ts";

const LIMITS = { connections: 64, requestMs: 5000 };
const NOT_OURS = ["lease-needed", "no-route"];

export interface HttpOptions {
  readonly log: Log;
  status(): readonly AddressStatus[];
  metrics(): Promise<string>;
}

/** Serves /metrics, /healthz and /readyz. A port in use costs only these, never the address. */
export function serveHttp({ host, port }: Settings["listen"][number], options: HttpOptions): Server {
  const server = createServer(
    { requestTimeout: LIMITS.requestMs, headersTimeout: LIMITS.requestMs },
    async (request, response) => {
      const readOnly = request.method === "GET" || request.method === "HEAD";
      const [status, body] = readOnly ? await route(request.url?.split("?")[0], options) : [405, "only GET\n"];
      response.writeHead(status, {
        "content-type": "text/plain; version=0.0.4; charset=utf-8",
        "x-content-type-options": "nosniff",
      });
      response.end(body);
    },
  );
  server.maxConnections = LIMITS.connections;
  server.setTimeout(LIMITS.requestMs);
  server.on("error", (error) => {
    options.log(
      "warn",
      `cannot serve metrics on ${hostPort(host ?? "", port)} (${codeOf(error) ?? messageOf(error)})`,
      {
        fix: "Give --listen a free port, or set it to off.",
      },
    );
  });
  return server.listen({ host, port });
}

async function route(path: string | undefined, { status, metrics }: HttpOptions): Promise<readonly [number, string]> {
  if (path === "/metrics") return [200, await metrics()];
  if (path === "/healthz") return [200, "ok\n"];
  if (path !== "/readyz") return [404, "try /metrics, /healthz or /readyz\n"];
  // An outage of the API or of a router must not make every node unready at once.
  const unready = status().find(
    ({ local, reason }) =>
      local?.state === "listening" ||
      reason === "stopped" ||
      (local?.state === "blocked" && !NOT_OURS.includes(reason)),
  );
  return unready ? [503, `${unready.why}\n`] : [200, "ok\n"];
}
