import { Worker } from "node:worker_threads";
import { hostPort } from "../../base/address.ts";
import { codeOf, messageOf } from "../../base/errors.ts";
import type { Settings } from "../../config/settings.ts";
import type { Lookout } from "../lookout.ts";
import type { Identity } from "./page/view.ts";
import type { Setup } from "./worker.ts";

const PROGRAM = new URL("web-worker.js", import.meta.url);
const HEAP = { maxYoungGenerationSizeMb: 4, maxOldGenerationSizeMb: 256 };

/**
 * Serves the page from a thread of its own, so that no viewer's request reaches the loop that moves addresses.
 * Whatever goes wrong there costs only the page.
 */
export function servePage(
  where: NonNullable<Settings["web"]>,
  identity: Identity,
  { log, json }: Lookout,
): { close(): Promise<unknown> } {
  const place = hostPort(where.host ?? "", where.port);
  const worker = new Worker(PROGRAM, { workerData: { where, identity } satisfies Setup, resourceLimits: HEAP });
  worker.on("message", (message: "look" | "private" | "public") => {
    if (message === "look")
      json().then(
        (pieces) => worker.postMessage(pieces),
        (error) => log("error", `cannot make the web page's status, which is a bug: ${messageOf(error)}`),
      );
    else if (message === "private") log("info", `the web page is at http://${place}/`);
    else log("warn", `the web page on ${place} shows the status to anyone who can reach it`);
  });
  worker.on("error", (error) =>
    log("warn", `cannot serve the web page on ${place} (${codeOf(error) ?? messageOf(error)})`, {
      fix: "Give --web a free port on one of this host's addresses, and start buoy again.",
    }),
  );
  return { close: () => worker.terminate() };
}
