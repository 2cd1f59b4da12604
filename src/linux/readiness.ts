import { Agent, request } from "node:https";
import { describe } from "./reach.ts";

/** A server that turns an anonymous request away is serving. */
const SERVING = [200, 401, 403, 429];

/** Asks API servers for /readyz, over connections that it keeps. It sends no secret, so it verifies no certificate. */
export class Readiness {
  readonly #agent = new Agent({ keepAlive: true, rejectUnauthorized: false });

  /** Resolves to undefined for a ready server, else to what is wrong. */
  ask(host: string, port: number, timeoutMs: number): Promise<string | undefined> {
    return new Promise((resolve) => {
      const asking = request({ host, port, path: "/readyz", agent: this.#agent });
      const finish = (fault: string | undefined): void => {
        clearTimeout(timer);
        resolve(fault);
      };
      const timer = setTimeout(() => {
        finish("no answer");
        asking.destroy();
      }, timeoutMs);
      asking.on("response", (response) => {
        const { statusCode = 0 } = response;
        response.on("error", (error) => finish(describe(error)));
        response.on("end", () => finish(SERVING.includes(statusCode) ? undefined : `/readyz answers ${statusCode}`));
        response.resume();
      });
      asking.on("error", (error) => finish(describe(error))).end();
    });
  }

  close(): void {
    this.#agent.destroy();
  }
}
