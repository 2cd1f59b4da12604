import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { type Host, Lab, now, sleep, until, VIP4 } from "../test/lab/lib/index.ts";
import { CONTENDERS } from "./contenders.ts";
import { cpuPercent, residentMiB, withChildren } from "./usage.ts";

export interface Footprint {
  /** From starting the process to the address being on the link, on a first node with no API yet. */
  readonly firstVipMs: readonly number[];
  readonly cpuPercent: { readonly holder: number; readonly standby: number; readonly bare: number };
  readonly residentMiB: { readonly holder: number; readonly bare: number; readonly keepalived: number };
}

const STARTS = 10;
const WARM_UP_MS = 90_000;
const REST_MS = 60_000;

/** Of both its processes, holding an address. */
async function keepalivedMiB(): Promise<number> {
  const lab = await Lab.create();
  try {
    const [host] = await lab.hosts("a");
    const daemon = await CONTENDERS.find(({ id }) => id === "keepalived-100ms")?.start(host, 0, undefined);
    if (!daemon) throw new Error("keepalived is not among the contenders");
    await until(() => host.holds(VIP4));
    return withChildren(daemon.pid).reduce((sum, pid) => sum + residentMiB(pid), 0);
  } finally {
    await lab.close();
  }
}

/** Three control-plane nodes with real API servers, and buoy at its default settings. */
export async function measureFootprint(): Promise<Footprint> {
  const lab = await Lab.create({ gateway: true });
  try {
    const [a, b, c, store] = await lab.hosts("a", "b", "c", "store");
    const cluster = await lab.cluster({ vip: VIP4, servers: [a, b, c], etcd: store });
    const holders = await lab.holders(VIP4);
    const start = (host: Host) => host.buoy(["run", "--vip", VIP4, "--kubeconfig", cluster.adminConf(host)]);
    const held = () => until(() => holders.current().includes("a") && holders.history().at(-1));

    const firstVipMs: number[] = [];
    for (let count = 0; count < STARTS; count++) {
      const began = now();
      const daemon = start(a);
      firstVipMs.push((await held()).at - began);
      await daemon.stop();
      await until(() => holders.current().length === 0);
    }

    await cluster.start();
    await cluster.grantAdmin();
    const holder = start(a);
    await held();
    const standbys = [start(b), start(c)];
    const script = join(lab.folder, "bare-node.mjs");
    await build({
      entryPoints: [fileURLToPath(new URL("bare-node.ts", import.meta.url))],
      outfile: script,
      format: "esm",
    });
    const bare = a.spawn([
      process.execPath,
      script,
      ...["pki/ca.crt", "super-admin.pem"].map((file) => join(cluster.folder(a), file)),
    ]);
    await sleep(WARM_UP_MS);
    const [ofHolder = 0, ofBare = 0, ...ofStandbys] = await cpuPercent(
      [holder, bare, ...standbys].map(({ pid }) => pid),
      REST_MS,
    );
    if ((await cluster.leaseHolder()) !== "a") throw new Error("the daemon that was measured does not hold the Lease");
    return {
      firstVipMs,
      cpuPercent: { holder: ofHolder, standby: Math.max(...ofStandbys), bare: ofBare },
      residentMiB: { holder: residentMiB(holder.pid), bare: residentMiB(bare.pid), keepalived: await keepalivedMiB() },
    };
  } catch (error) {
    console.error(lab.logs());
    throw error;
  } finally {
    await lab.close();
  }
}
