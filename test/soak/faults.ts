import { type Host, VIP4 } from "../lab/lib/index.ts";
import type { Backdrop } from "./plan.ts";
import type { World } from "./world.ts";

type Mend = () => unknown;

export interface Fault {
  /** Which addresses may change their holder. */
  readonly moves: "none" | "vip" | "victim's" | "any";
  /** Those of them that the victim has must then be answered for by another node. */
  readonly evicts?: true;
  /** The victim's kernel must take its addresses away. */
  readonly isFenced?: true;
  /** The client hears nodes that do not hear each other, so it may get two answers. */
  readonly doubles?: true;
  readonly endsDaemons?: true;
  begin(world: World, victim: Host): Promise<Mend>;
}

const NOTHING: Mend = () => {};

export const FAULTS = {
  "power-loss": {
    moves: "victim's",
    evicts: true,
    endsDaemons: true,
    async begin(world, victim) {
      await world.powerOff(victim);
      return () => world.powerOn(victim);
    },
  },
  kill: {
    moves: "victim's",
    evicts: true,
    isFenced: true,
    endsDaemons: true,
    async begin(world, victim) {
      await world.end(victim, "kill");
      return () => world.start(victim);
    },
  },
  freeze: {
    moves: "victim's",
    evicts: true,
    isFenced: true,
    async begin(world, victim) {
      for (const daemon of world.daemons(victim)) daemon.freeze();
      return () => world.daemons(victim).map((daemon) => daemon.thaw());
    },
  },
  sigterm: {
    moves: "victim's",
    evicts: true,
    endsDaemons: true,
    async begin(world, victim) {
      await world.end(victim, "stop");
      return () => world.start(victim);
    },
  },
  restart: {
    moves: "victim's",
    endsDaemons: true,
    async begin(world, victim) {
      await world.end(victim, "kill");
      world.start(victim);
      return NOTHING;
    },
  },
  cut: {
    moves: "victim's",
    evicts: true,
    async begin(_, victim) {
      await victim.cut();
      return () => victim.reconnect();
    },
  },
  /** The victim keeps the gateway, so each side takes everything. */
  split: {
    moves: "any",
    evicts: true,
    async begin(world, victim) {
      const { lab, client, server } = world.site;
      await lab.split([victim, lab.gateway], [...world.others(victim), client, server]);
      return () => lab.heal();
    },
  },
  /** Both sides still reach the gateway, the API and the client. */
  "split-nodes": {
    moves: "any",
    doubles: true,
    async begin(world, victim) {
      await world.site.lab.split([victim], world.others(victim));
      return () => world.site.lab.heal();
    },
  },
  unwell: {
    moves: "vip",
    evicts: true,
    async begin(world, victim) {
      await world.stopServer(victim);
      return () => world.startServer(victim);
    },
  },
  strip: {
    moves: "none",
    async begin(_, victim) {
      // Not `flush`, which goes on until nothing is left, and so fights buoy.
      const ours = (await victim.addresses()).filter(({ deprecated }) => deprecated);
      const input = ours.map(({ address, prefix }) => `address delete ${address}/${prefix} dev eth0\n`).join("");
      await victim.attempt(["ip", "-force", "-batch", "-"], { input });
      return NOTHING;
    },
  },
  "flush-ruleset": {
    moves: "none",
    async begin(world, victim) {
      await world.flushRuleset(victim);
      return () => world.site.restartProxy(victim);
    },
  },
  drain: {
    moves: "victim's",
    evicts: true,
    async begin(world, victim) {
      await world.order(victim, "drain", victim.name);
      return () => world.order(victim, "undrain", victim.name);
    },
  },
  move: {
    moves: "victim's",
    async begin(world, victim) {
      const held = world.clients.heldBy(victim.name);
      // The VIP's two addresses move together.
      const chosen = [...held.filter((address) => address === VIP4), ...held.filter(world.tenants.lasts).slice(0, 2)];
      for (const address of chosen) await world.order(victim, "move", address);
      await world.clients.settled(chosen, victim.name);
      return NOTHING;
    },
  },
} as const satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;

/** None of these may move an address. */
export async function beginBackdrop({ site }: World, kind: Backdrop): Promise<Mend> {
  if (kind === "loss") {
    await site.lab.lose(2);
    return () => site.lab.heal();
  }
  const server = kind === "etcd-stall" ? site.cluster.etcd() : site.cluster.api(site.server);
  if (kind === "api-stop") await server.stop();
  else server.freeze();
  return () => {
    if (server.running) server.thaw();
    return site.startApi();
  };
}
