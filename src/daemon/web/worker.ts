// The web page's thread. It asks the daemon for the status once a second at most, and only while somebody looks.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { setPriority } from "node:os";
import { parentPort, workerData } from "node:worker_threads";
import { within } from "../../kube/waiting.ts";
import type { Answer } from "../control.ts";
import type { Identity } from "./page/view.ts";
import { createPageServer, isLoopback } from "./server.ts";
import { type Viewer, viewerOf } from "./views.ts";

export interface Setup {
  readonly where: { readonly host: string | undefined; readonly port: number };
  readonly identity: Identity;
}

const FRESH_MS = 900;
const PATIENCE_MS = 4000;
const NICENESS = 10;

const { where, identity } = workerData as Setup;
const daemon = parentPort;
if (!daemon) throw new Error("this is a part of buoy run --web");

try {
  // On Linux this concerns the calling thread alone.
  setPriority(NICENESS);
} catch {
  // The daemon was started with a lower priority still.
}

let latest: Promise<Viewer> | undefined;
const look = async (): Promise<Viewer> => {
  daemon.postMessage("look");
  const [pieces] = (await once(daemon, "message")) as [Uint8Array[]];
  setTimeout(() => {
    latest = undefined;
  }, FRESH_MS);
  return viewerOf(JSON.parse(Buffer.concat(pieces).toString()) as Answer, identity);
};

const server = createPageServer({
  name: where.host,
  read: (file) => readFileSync(new URL(file, import.meta.url)),
  async view(query) {
    latest ??= look();
    return (await within(latest, PATIENCE_MS))?.(query);
  },
});
server.listen(where, () =>
  daemon.postMessage(isLoopback((server.address() as AddressInfo).address) ? "private" : "public"),
);
