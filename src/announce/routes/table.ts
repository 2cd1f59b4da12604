import { familyOf, hostPrefix, type Ip } from "../../base/address.ts";
import { codeOf, messageOf, OperatorError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import type { TableSettings } from "../../config/settings.ts";
import { openRouteTable, type RouteTable } from "../../linux/route-table.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import { ownAddresses } from "../../plan/link.ts";
import type { Problem } from "../../plan/services/types.ts";

export interface TableOptions {
  readonly settings: TableSettings;
  /** Undefined means that of the default route. */
  readonly link: string | undefined;
  readonly netlink: Rtnetlink;
  readonly log: Log;
}

/** Keeps a host route for each wanted address in a table from which another daemon exports them. */
export class Table {
  /** The first refusal of the last pass. */
  problem: Problem | undefined;
  /** The wanted addresses that have their route. */
  present: ReadonlySet<Ip> = new Set();
  readonly #options: TableOptions;
  readonly #routes: RouteTable;
  #wanted: ReadonlySet<Ip> = new Set();

  constructor(options: TableOptions) {
    this.#options = options;
    this.#routes = openRouteTable(options.settings);
  }

  /** `isStale` is asked about each route that has our protocol, and that this process neither wants nor made. */
  want(wanted: ReadonlySet<Ip>, isStale?: (address: Ip) => boolean): void {
    const isSame = wanted.size === this.#wanted.size && [...wanted].every((each) => this.#wanted.has(each));
    this.#wanted = wanted;
    if (!isSame || isStale) this.review(isStale);
  }

  /** Routes go with their link, and nothing tells of that. */
  review(isStale?: (address: Ip) => boolean): void {
    const { settings, log } = this.#options;
    const present = new Set<Ip>();
    this.problem = undefined;
    for (const route of this.#attempt(() => this.#routes.list()) ?? []) {
      const { ip, prefix } = route;
      const isMade = prefix === hostPrefix(ip) && this.present.has(ip);
      if (prefix === hostPrefix(ip) && this.#wanted.has(ip)) present.add(ip);
      else if (isMade || isStale?.(ip)) {
        this.#attempt(() => this.#routes.remove(route));
        if (!isMade) log("info", `removed the stale route to ${ip}/${prefix} from table ${settings.id}`);
      }
    }
    const missing = [...this.#wanted].filter((address) => !present.has(address));
    const links = missing.length > 0 ? this.#links() : undefined;
    for (const address of missing) {
      this.#attempt(() => {
        this.#routes.add(address, settings.type, links?.[familyOf(address)] ?? this.#lackOfLink());
        present.add(address);
      });
    }
    this.present = present;
  }

  close(): void {
    this.want(new Set());
    this.#routes.close();
  }

  #links(): Record<4 | 6, number | undefined> {
    const { netlink, link: name, settings } = this.#options;
    const links = netlink.links().filter(({ up }) => up);
    const loopback = links.find((link) => link.loopback)?.index;
    const named = links.find((link) => link.name === name)?.index;
    const routes = netlink.defaultRoutes();
    const numbered = ownAddresses(netlink.addresses(), []).find(({ link }) => link !== loopback)?.link;
    const usual = (family: 4 | 6): number | undefined =>
      (routes.find((route) => route.family === family) ?? routes[0])?.link ?? numbered ?? loopback;
    if (settings.type !== "unicast") return { 4: loopback, 6: loopback };
    // The kernel turns an IPv6 route through lo into a refusal, which a routing daemon may not export.
    return name === undefined ? { 4: usual(4), 6: usual(6) } : { 4: named, 6: named === loopback ? usual(6) : named };
  }

  #lackOfLink(): never {
    throw new OperatorError(`the link ${this.#options.link ?? "lo"} for buoy's routes is down or gone`, {
      fix: "Bring it up, or name another with --interface.",
    });
  }

  #attempt<T>(call: () => T): T | undefined {
    try {
      return call();
    } catch (error) {
      if (!(error instanceof OperatorError) && codeOf(error) === undefined) throw error;
      const show = `ip route show table ${this.#options.settings.id}`;
      const fix = codeOf(error) === "EEXIST" ? `Remove the other program's route. See: ${show}` : `See: ${show}`;
      this.problem ??= {
        id: "route-refused",
        message: messageOf(error),
        fix: error instanceof OperatorError ? error.fix : fix,
      };
      return undefined;
    }
  }
}
