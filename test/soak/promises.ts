// What must be so between two rounds, once every fault is mended.
import type { ServicesStatus } from "../../src/services/status.ts";
import type { Host } from "../lab/lib/index.ts";
import { readinessOf, type Service } from "../lab/lib/services/index.ts";
import { Broken, within } from "./broken.ts";
import { UNSERVED } from "./tenants.ts";
import { FENCE_SECONDS, HOST_PORT, VIPS, type World } from "./world.ts";

/** After the API comes back, kube-proxy may wait half a minute before it tries again. */
const PATIENCE_MS = 90_000;
const PROMPTLY_MS = 15_000;

const difference = (found: readonly string[], wanted: readonly string[]): string | undefined => {
  const [extra, missing] = [
    found.filter((each) => !wanted.includes(each)),
    wanted.filter((each) => !found.includes(each)),
  ];
  return extra.length + missing.length > 0 ? `has [${extra}] too many, and lacks [${missing}]` : undefined;
};

export async function boundOn(host: Host): Promise<string[]> {
  return (await host.addresses()).flatMap(({ address, deprecated }) => (deprecated ? address : []));
}

/** The kernel is up to 1.1 s late, and more on busy cores. */
export function checkFence(victim: Host): Promise<void> {
  return within(FENCE_SECONDS * 1000 + 5000, "fence", async () => {
    const left = await boundOn(victim);
    return left.length > 0 ? `${victim.name} still has ${left}` : undefined;
  });
}

interface NftObject {
  readonly rule?: { readonly table: string };
  readonly set?: { readonly table: string; readonly name: string; readonly elem?: readonly unknown[] };
}

/** What buoy's tables hold. */
export async function rulesOn(host: Host): Promise<{ rules: number; elements: number; guarded: string[] }> {
  const { nftables }: { nftables: NftObject[] } = JSON.parse(
    await host.run(["nft", "--json", "list", "ruleset", "inet"]),
  );
  const ours = nftables.filter(({ rule, set }) => (rule ?? set)?.table.startsWith("buoy"));
  return {
    rules: ours.filter(({ rule }) => rule).length,
    elements: ours.flatMap(({ set }) => set?.elem ?? []).length,
    guarded: ours.flatMap(({ set }) => (set?.name.startsWith("addresses") ? (set.elem ?? []).map(String) : [])),
  };
}

async function checkHost(world: World, host: Host): Promise<void> {
  const bound = world.tenants.addresses("bind");
  await within(PROMPTLY_MS, "flat", async () => {
    const held = world.clients.heldBy(host.name).filter((address) => VIPS.includes(address) || bound.includes(address));
    const [link, table] = [difference(await boundOn(host), held), difference((await rulesOn(host)).guarded, bound)];
    return (link && `the link of ${host.name} ${link}`) ?? (table && `the table of ${host.name} ${table}`);
  });

  const addresses = (await host.addresses()).filter(({ link }) => link === "eth0");
  const lasting = addresses.find(({ deprecated, validSeconds }) => deprecated && validSeconds > FENCE_SECONDS);
  if (lasting) throw new Broken("fence", `${lasting.address} is on ${host.name} for ${lasting.validSeconds} s`);
  const { gateway } = world.site.lab;
  const routes = await host.run(`ip route get ${gateway.ipv4}; ip route get ${gateway.ipv6}`);
  const chosen = [addresses[0]?.address, ...Array.from(routes.matchAll(/ src (\S+)/g), ([, source]) => source)];
  if (`${chosen}` !== `${[host.ipv4, host.ipv4, host.ipv6]}`)
    throw new Broken("notTheNode", `the first address and the sources of ${host.name} are ${chosen}`);

  const changes = await world.changesOn(host);
  if (changes.length > 0) throw new Broken("onlyOurs", `${host.name} has ${changes.join(", and ")}`);
}

/** One node's status, and each Service's condition, must tell what the client sees. */
function checkStatus(world: World, host: Host): Promise<void> {
  const fault = async (): Promise<string | undefined> => {
    const { stdout, stderr } = await host.cli(["status", "--format", "json"]);
    if (stdout === "") return `status on ${host.name} says ${stderr}`;
    const { addresses, services, members }: ServicesStatus = JSON.parse(stdout);
    const told = addresses.map(
      ({ address, holder, confirmed }) => `${address} ${holder}${confirmed ? "" : " unconfirmed"}`,
    );
    const seen = world.clients.addresses.map((address) => `${address} ${world.clients.holderOf(address)}`);
    const wrong = difference(told, seen);
    if (wrong) return `status on ${host.name} ${wrong}`;
    const present = [
      ...members.filter(({ stage }) => stage === "ready"),
      ...(addresses[0]?.members.filter(({ well }) => well) ?? []),
    ];
    if (present.length !== 3 * world.site.nodes.length)
      return `status on ${host.name} has only ${JSON.stringify(present)}`;
    const unready = services.filter(({ ready }) => !ready);
    const why = unready[0]?.why ?? "";
    if (unready.length !== 1 || unready[0]?.reason !== "unknown-pool")
      return `these are not ready: ${JSON.stringify(unready)}`;
    const condition = readinessOf(await world.site.api.get<Service>(UNSERVED));
    if (!condition?.message.toLowerCase().includes(why)) return `the condition is ${JSON.stringify(condition)}`;
    return world.everyDaemon.some((daemon) => daemon.output().includes(why)) ? undefined : `no log says "${why}"`;
  };
  return within(PATIENCE_MS, "noSilence", fault, 2000);
}

async function checkTraffic(world: World): Promise<void> {
  const { site, clients, tenants } = world;
  const nodeOf = (mac: string | undefined): string | undefined => site.nodes.find((host) => host.mac === mac)?.name;
  await within(PROMPTLY_MS, "served", async () => {
    const cache: { dst: string; lladdr?: string }[] = JSON.parse(
      await site.client.run("ip -json neighbour show dev eth0"),
    );
    const stale = cache.find(
      ({ dst, lladdr }) => lladdr && clients.holderOf(dst) && nodeOf(lladdr) !== clients.holderOf(dst),
    );
    return (
      stale && `the client still sends ${stale.dst} to ${nodeOf(stale.lladdr)}, not ${clients.holderOf(stale.dst)}`
    );
  });
  const page = (address: string, port: number): Promise<void> =>
    within(PATIENCE_MS, "served", async () => {
      const server = await site.visitor.fetch(address, port, 2000).then(({ server }) => server, String);
      const isRight = port === HOST_PORT ? server === clients.holderOf(address) : server.startsWith("web-");
      return isRight ? undefined : `port ${port} of ${address} gives ${server}`;
    });
  await Promise.all([...VIPS.map((vip) => page(vip, HOST_PORT)), ...tenants.addresses().map((each) => page(each, 80))]);
  const tries = tenants.addresses().map(async (address) => {
    const open = await site.visitor.fetch(address, HOST_PORT).catch(() => undefined);
    if (open) throw new Broken("served", `${open.server} serves its own port ${HOST_PORT} on ${address}`);
  });
  await Promise.all(tries);
}

async function checkRetired({ site, tenants }: World): Promise<void> {
  const retired = tenants.takeRetired();
  await within(PROMPTLY_MS, "flat", async () => {
    const answered = Object.entries(await site.visitor.answerers(retired)).find(([, nodes]) => nodes.length > 0);
    return answered && `${answered[1]} answers for ${answered[0]}, whose Service is gone`;
  });
  // All namespaces share one table of neighbours, which is small.
  const input = retired.map((address) => `neighbour delete ${address} dev eth0\n`).join("");
  await site.client.attempt(["ip", "-force", "-batch", "-"], { input });
}

/** `teller` is the node whose status is read. */
export async function checkCalm(world: World, teller: Host): Promise<void> {
  await world.tenants.review();
  world.clients.watch([...VIPS, ...world.tenants.addresses()]);
  await world.clients.settled();
  await checkStatus(world, teller);
  await Promise.all([checkRetired(world), ...world.site.nodes.map((host) => checkHost(world, host))]);
  await checkTraffic(world);
}
