// A WireGuard network on the lab's link. wireguard-go stands in for the kernel's module, which a host may lack.
import { generateKeyPairSync, randomBytes } from "node:crypto";
import type { AddressStatus } from "../../src/elect/status.ts";
import { type Buoy, type Host, until } from "./lib/index.ts";

export const VIP = "10.77.0.200";
export const VIP_6 = "fd77::200";
export const PORT = 6443;

const LISTEN_PORT = 51820;

export interface Layout {
  /** Each spoke's only peer is this host, which forwards between them. */
  readonly hub?: Host;
  /** Further allowed IPs under every peer. */
  readonly everywhere?: readonly string[];
  /** Addresses without a subnet, so that no route covers the VIP. */
  readonly hostRoutes?: boolean;
}

/** The hosts are 10.77.0.1 and fd77::1, 10.77.0.2 and fd77::2, and so on. */
export class Tunnels {
  readonly presharedKey = randomBytes(32).toString("base64");
  readonly #hosts: readonly Host[];
  readonly #layout: Layout;
  readonly #keys = new Map<Host, { readonly privateKey: string; readonly publicKey: string }>();

  private constructor(hosts: readonly Host[], layout: Layout) {
    this.#hosts = hosts;
    this.#layout = layout;
    const raw = (text = ""): string => Buffer.from(text, "base64url").toString("base64");
    for (const host of hosts) {
      const { d, x } = generateKeyPairSync("x25519").privateKey.export({ format: "jwk" });
      this.#keys.set(host, { privateKey: raw(d), publicKey: raw(x) });
    }
  }

  static async create(hosts: readonly Host[], layout: Layout = {}): Promise<Tunnels> {
    const tunnels = new Tunnels(hosts, layout);
    await Promise.all(hosts.map((host) => tunnels.up(host)));
    await layout.hub?.run("echo 1 >/proc/sys/net/ipv4/ip_forward");
    for (const host of hosts) await tunnels.greet(host);
    return tunnels;
  }

  address(host: Host, family: 4 | 6 = 4): string {
    return `${family === 4 ? "10.77.0." : "fd77::"}${this.#hosts.indexOf(host) + 1}`;
  }

  keysOf(host: Host): { readonly privateKey: string; readonly publicKey: string } {
    const keys = this.#keys.get(host);
    if (!keys) throw new Error(`${host.name} is not on the mesh`);
    return keys;
  }

  /** The same on every peer. */
  command(servers: readonly Host[], vip: string = VIP): string[] {
    const addresses = servers.map((host) => this.address(host)).join();
    return ["run", "--vip", vip, "--interface", "wg0", "--port", `${PORT}`, "--servers", addresses];
  }

  /** What `wg-quick up` does. */
  async up(host: Host): Promise<void> {
    const { hub, everywhere = [], hostRoutes } = this.#layout;
    const peers = this.#peersOf(host).flatMap((peer) => {
      const own = peer === hub ? ["10.77.0.0/24"] : [`${this.address(peer)}/32`, `${this.address(peer, 6)}/128`];
      return [
        "[Peer]",
        `PublicKey = ${this.keysOf(peer).publicKey}`,
        `PresharedKey = ${this.presharedKey}`,
        `Endpoint = ${peer.ipv4}:${LISTEN_PORT}`,
        `AllowedIPs = ${[...own, ...everywhere].join()}`,
      ];
    });
    const own = ["[Interface]", `PrivateKey = ${this.keysOf(host).privateKey}`, `ListenPort = ${LISTEN_PORT}`];
    const routes = this.#peersOf(host)
      .flatMap((peer) => [this.address(peer), this.address(peer, 6)])
      .map((address) => `ip route add ${address} dev wg0`);
    const script = [
      "cat >/run/wg0.conf",
      "wireguard-go wg0 >/dev/null 2>&1",
      "wg setconf wg0 /run/wg0.conf",
      `ip address add ${this.address(host)}/${hostRoutes ? 32 : 24} dev wg0`,
      `ip address add ${this.address(host, 6)}/${hostRoutes ? 128 : 64} dev wg0 nodad`,
      "ip link set wg0 mtu 1420 up",
      ...(hostRoutes ? routes : []),
    ];
    await host.run(script.join("\n"), { input: [...own, ...peers, ""].join("\n") });
  }

  /** The real `wg-quick`, with the keys and peers that `up` gave the host. Without the module, it runs wireguard-go. */
  async quick(host: Host, verb: "up" | "down"): Promise<void> {
    const addresses = `Address = ${this.address(host)}/24, ${this.address(host, 6)}/64`;
    const script = [
      "umask 077; mkdir -p /run/quick",
      `sed '1a ${addresses}' /run/wg0.conf >/run/quick/wg0.conf`,
      `wg-quick ${verb} /run/quick/wg0.conf >/run/quick/log 2>&1 || { cat /run/quick/log; false; }`,
    ];
    await host.run(script.join("\n"));
    if (verb === "down") await this.#closed(host);
  }

  async down(host: Host): Promise<void> {
    await host.run("ip link del wg0");
    await this.#closed(host);
  }

  async #closed(host: Host): Promise<void> {
    await until(async () => (await host.attempt("test -e /run/wireguard/wg0.sock")).status !== 0);
  }

  /** Two peers that start a handshake at the same instant may both wait 5 s, so each pair's is made from one side. */
  async greet(host: Host): Promise<void> {
    const peers = this.#peersOf(host).filter(({ powered }) => powered);
    const knocks = peers.map((peer) => `echo >/dev/udp/${this.address(peer)}/9`).join("; ");
    const greeted = async (): Promise<boolean> => {
      const times = await host.run(["bash", "-c", `${knocks}; wg show wg0 latest-handshakes`]);
      return peers.every((peer) => !`${times}\n`.includes(`${this.keysOf(peer).publicKey}\t0\n`));
    };
    await until(greeted, { what: `${host.name} to shake hands with its peers` });
  }

  /** Each peer's allowed IPs on `host`, by the peer's name. */
  async allowed(host: Host): Promise<Record<string, string[]>> {
    const lines = (await host.run(["wg", "show", "wg0", "allowed-ips"])).trim().split("\n");
    const nameOf = (key = ""): string => this.#hosts.find((peer) => this.keysOf(peer).publicKey === key)?.name ?? key;
    return Object.fromEntries(lines.map((line) => line.split(/\s+/)).map(([key, ...ips]) => [nameOf(key), ips.sort()]));
  }

  /** The peer under which `host` lists the VIP. */
  async listed(host: Host, entry = `${VIP}/32`): Promise<Host | undefined> {
    const allowed = await this.allowed(host);
    return this.#hosts.find(({ name }) => allowed[name]?.includes(entry));
  }

  #peersOf(host: Host): Host[] {
    const { hub } = this.#layout;
    return hub && host !== hub ? [hub] : this.#hosts.filter((peer) => peer !== host);
  }
}

export async function statusOf(buoy: Buoy): Promise<AddressStatus> {
  const [status] = (await buoy.status<{ addresses: AddressStatus[] }>()).addresses;
  if (!status) throw new Error(`${buoy.label} serves no address`);
  return status;
}

/** Waits until the daemon has logged each of these servers as well. */
export async function seesWell(buoy: Buoy, servers: readonly string[]): Promise<void> {
  const isWell = (server: string): unknown => buoy.log().findLast((line) => line.server === server)?.well;
  await until(() => servers.every(isWell), { what: `${buoy.label} to find ${servers.join(", ")} well` });
}
