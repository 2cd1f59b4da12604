import { mac } from "../base/address.ts";
import { messageOf, OperatorError } from "../base/errors.ts";
import { Namespace } from "./namespace.ts";
import { missingPrograms, NAMESPACE_PROGRAMS } from "./programs.ts";
import { Switch } from "./switch.ts";

const BRIDGE = "lan";
const FIRST_HOST = 11;

/** Hosts on one bridge, out of reach of the machine's own network. */
export class Network {
  readonly #switch: Switch;
  readonly #hosts: Namespace[] = [];

  private constructor(namespace: Namespace) {
    this.#switch = new Switch(namespace);
  }

  static async create(): Promise<Network> {
    if (process.platform !== "linux") {
      throw new OperatorError("the demo needs Linux's network namespaces", {
        fix: "Run it on Linux, or in a Linux VM.",
      });
    }
    const missing = missingPrograms(NAMESPACE_PROGRAMS);
    if (missing) throw new OperatorError(`the demo needs ${missing}`, { fix: "Install it, and run the demo again." });
    return new Network(await firstNamespace());
  }

  async addHosts(names: readonly string[]): Promise<Namespace[]> {
    try {
      await this.#switch.addBridge(BRIDGE);
      for (const name of names) await this.#addHost(name);
    } catch (cause) {
      throw new OperatorError(`cannot build the demo's network: ${messageOf(cause)}`, {
        fix: "Load the kernel's modules with `sudo modprobe -a bridge veth`, and check that IPv6 is not disabled.",
        cause,
      });
    }
    return [...this.#hosts];
  }

  /** Silences the host before its processes die, so that nothing says goodbye. Returns the instant. */
  async cutPower(host: Namespace): Promise<number> {
    const { at } = await this.#switch.ip.send(`link set ${portOf(host)} down`);
    await host.killAll();
    return at;
  }

  async close(): Promise<void> {
    await Promise.all([this.#switch.namespace, ...this.#hosts].map((namespace) => namespace.close()));
  }

  async #addHost(name: string): Promise<void> {
    const number = FIRST_HOST + this.#hosts.length;
    const host = await Namespace.create({ name, inside: this.#switch.namespace });
    this.#hosts.push(host);
    const nic = { name: "eth0", mac: mac(`02:00:00:00:00:${number}`), addresses: [`198.18.0.${number}/24`] };
    await this.#switch.addPort(BRIDGE, portOf(host), host, nic);
    await this.#switch.bringUp(portOf(host), host, nic);
  }
}

function portOf(host: Namespace): string {
  return `to-${host.name}`;
}

/** Root in a container may be refused a plain namespace, and yet be allowed a user namespace. */
async function firstNamespace(): Promise<Namespace> {
  const name = "switch";
  try {
    return await Namespace.create({ name }).catch(() => Namespace.create({ name, rootless: true }));
  } catch (cause) {
    throw new OperatorError(`the demo may not make network namespaces here: ${messageOf(cause)}`, {
      fix:
        process.getuid?.() === 0
          ? "Run it outside this container, or in a privileged one."
          : "Run it with sudo, or allow unprivileged user namespaces (sysctl user.max_user_namespaces, kernel.unprivileged_userns_clone, kernel.apparmor_restrict_unprivileged_userns).",
      cause,
    });
  }
}
