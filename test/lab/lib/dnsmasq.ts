import { randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { missingPrograms } from "../../../src/demo/programs.ts";
import type { Host } from "./host.ts";
import type { Lab } from "./lab.ts";
import type { Process } from "./process.ts";

export const DOMAIN = "lab.test";
export const RANGE4 = "198.18.0.150,198.18.0.250";
export const RANGE6 = "2001:db8::2:1,2001:db8::2:ffff";

/** DHCP, DHCPv6 and DNS on the lab's gateway. Its leases last two minutes, which is the least that it gives. */
export class Dnsmasq {
  readonly #host: Host;
  readonly #files: string;
  #process: Process | undefined;
  #earlier = "";

  constructor(lab: Lab) {
    const missing = missingPrograms({ dnsmasq: "dnsmasq-base" });
    if (missing) throw new Error(`This test needs ${missing}. Run scripts/test, which installs what is missing.`);
    this.#host = lab.gateway;
    this.#files = join(lab.folder, `dnsmasq-${randomUUID()}`);
  }

  /** Starts it, or starts it again with the leases that it had. `more` are further flags. */
  async start({ ranges = [RANGE4, RANGE6], pings = false, more = [] as readonly string[] } = {}): Promise<this> {
    await this.stop();
    const flags = [
      ...["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--interface=eth0"],
      ...[`--domain=${DOMAIN}`, "--local=/#/", `--dhcp-leasefile=${this.#files}.leases`],
      ...ranges.map((range) => `--dhcp-range=${range},2m`),
    ];
    this.#process = this.#host.spawn(["dnsmasq", ...flags, ...(pings ? [] : ["--no-ping"]), ...more]);
    await this.#process.child.next(/cleared cache/);
    return this;
  }

  async stop(): Promise<void> {
    await this.#process?.stop();
    this.#earlier = this.log();
    this.#process = undefined;
  }

  /** Makes these hosts ask it for names. */
  async serve(...hosts: readonly Host[]): Promise<void> {
    const conf = `nameserver ${this.#host.ipv4}\noptions timeout:1 attempts:1\n`;
    await Promise.all(hosts.map((host) => host.writeFile("/etc/resolv.conf", conf)));
  }

  /** Replaces the leases of a server that is stopped, with lines of `MAC ADDRESS NAME CLIENT-ID`. */
  async remember(...leases: readonly string[]): Promise<void> {
    const ends = Math.floor(Date.now() / 1000) + 120;
    await writeFile(`${this.#files}.leases`, leases.map((lease) => `${ends} ${lease}\n`).join(""));
  }

  /** By address. For IPv6, `mac` is the IAID. */
  async leases(): Promise<Record<string, { ends: number; mac: string; name: string; clientId: string }>> {
    const rows = (await readFile(`${this.#files}.leases`, "utf8")).split("\n").map((line) => line.split(" "));
    return Object.fromEntries(
      rows
        .filter(({ length }) => length === 5)
        .map(([ends, mac, address, name, clientId]) => [address, { ends: Number(ends), mac, name, clientId }]),
    );
  }

  log(): string {
    return `${this.#earlier}\n${this.#process?.output() ?? ""}`;
  }

  /** How often it has logged a message such as `DHCPACK` for that address. */
  count(message: string, address: string): number {
    return this.log().split(`${message}(eth0) ${address} `).length - 1;
  }
}
