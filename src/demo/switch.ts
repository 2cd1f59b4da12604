import { setTimeout as sleep } from "node:timers/promises";
import type { Mac } from "../base/address.ts";
import { linkLocalOf } from "../proto/ndp.ts";
import type { Namespace } from "./namespace.ts";
import { Prompt } from "./prompt.ts";

/** A host's end of a cable. */
export interface Nic {
  readonly name: string;
  readonly mac: Mac;
  /** With prefix lengths. */
  readonly addresses: readonly string[];
}

const READY_POLLS = 500;

/** Bridges in a namespace of their own, with nothing that leads out of it. */
export class Switch {
  readonly namespace: Namespace;
  readonly ip: Prompt;
  // Some kernels report carrier a second late when the two ends of a veth pair have the same index.
  #nextIndex = 100;

  constructor(namespace: Namespace) {
    this.namespace = namespace;
    this.ip = new Prompt(namespace, "ip");
  }

  async addBridge(name: string): Promise<void> {
    await this.ip.send(
      `link add ${name} type bridge mcast_snooping 0`,
      `link set ${name} addrgenmode none`,
      `link set ${name} up`,
    );
  }

  /** Lays a cable from a new port of `bridge` to `host`, where `bringUp` has yet to configure it. */
  async addPort(bridge: string, port: string, host: Namespace, nic: Nic): Promise<void> {
    await this.ip.send(
      `link add ${port} index ${this.#nextIndex++} type veth peer name ${nic.name} netns ${host.pid}`,
      `link set ${port} addrgenmode none`,
      `link set ${port} master ${bridge} up`,
    );
  }

  /** Configures the host's end, and returns once frames pass. */
  async bringUp(port: string, host: Namespace, { name, mac, addresses }: Nic): Promise<void> {
    const commands = [
      "link set lo up",
      // The link-local address is added by hand to skip duplicate detection, which stays on for every other address.
      `link set ${name} address ${mac} addrgenmode none`,
      `link set ${name} up`,
      ...[`${linkLocalOf(mac)}/64`, ...addresses].map(
        (address) => `address add ${address} dev ${name}${address.includes(":") ? " nodad" : ""}`,
      ),
      `link set ${name} addrgenmode eui64`,
    ];
    await host.run(["ip", "-batch", "-"], { input: `${commands.join("\n")}\n` });
    for (let poll = 0; poll < READY_POLLS; poll++) {
      const [own] = await Promise.all([host.run(["ip", "address", "show", "dev", name]), this.forwarding(port)]);
      if (own.includes("state UP") && !own.includes("tentative")) return;
      await sleep(10);
    }
    throw new Error(`${host.name}: ${name} did not come up`);
  }

  /** Waits for the bridge to notice a port's carrier, and returns that instant. */
  async forwarding(port: string): Promise<number> {
    for (let poll = 0; poll < READY_POLLS; poll++) {
      const { at, output } = await this.ip.send(`link show ${port}`);
      if (output.includes("state forwarding")) return at;
      await sleep(poll < 20 ? 1 : 10);
    }
    throw new Error(`port ${port} did not come up`);
  }
}
