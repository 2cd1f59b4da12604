import { Balancer } from "../announce/balance/balancer.ts";
import { familyOf, hostPort, type Ip, ip, isForHosts } from "../base/address.ts";
import { UsageError } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import type { BalanceSettings } from "../config/balance.ts";
import type { Settings } from "../config/settings.ts";
import { serverCheckFor } from "../elect/checks.ts";
import { tryPort } from "../linux/reach.ts";
import { Readiness } from "../linux/readiness.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import { type Target, tableName } from "../plan/balance/rules.ts";
import type { Front } from "../plan/balance/spread.ts";
import type { BalancedStatus } from "../plan/balance/status.ts";
import { askDaemon, findDaemons } from "./control.ts";
import type { Kubernetes } from "./kubernetes.ts";
import { family, type Sample } from "./metrics.ts";
import { Narrator } from "./narrator.ts";

const LOOPBACKS = [ip("127.0.0.1"), ip("::1")];
/** As many as --servers takes. */
const MAX_NODES = 32;

export interface BalanceTools {
  readonly netlink: Rtnetlink;
  readonly kubernetes: Kubernetes | undefined;
  readonly log: Log;
  onError(error: unknown): void;
}

/** The daemon's part for spreading connections. Making it looks at the host and changes nothing. */
export class Balance {
  readonly balancer: Balancer;
  readonly plan: readonly string[];
  readonly #fronts: readonly Front[];
  readonly #log: Log;
  readonly #narrator: Narrator;
  readonly #readiness = new Readiness();
  #toldWell = new Map<string, boolean>();

  constructor({ vips }: Settings, balance: BalanceSettings, { netlink, kubernetes, log, onError }: BalanceTools) {
    const { ports, localPorts, servers, check, checkedPort, checkEveryMs } = balance;
    const fronts = [
      ...vips.filter(isForHosts).flatMap((address) => ports.map((pair) => ({ ...pair, address, isLoopback: false }))),
      ...LOOPBACKS.filter((address) => servers?.some((each) => familyOf(each) === familyOf(address)) ?? true).flatMap(
        (address) => localPorts.map((pair) => ({ ...pair, address, isLoopback: true })),
      ),
    ];
    const [first] = fronts;
    if (!first) throw new UsageError("balance: there is no VIP to balance", { fix: "Add --vip, or --balance-local." });
    const table = tableName({ address: first.address, port: first.front });
    const asked = serverCheckFor(check, checkedPort);
    const ofNodes = (): Ip[] =>
      (kubernetes?.controlPlane ?? []).slice(0, MAX_NODES).flatMap(({ addresses }) => {
        const usable = addresses.filter((address) => isForHosts(address) && !vips.includes(address));
        return [4, 6].flatMap((each) => usable.find((address) => familyOf(address) === each) ?? []);
      });
    this.#fronts = fronts;
    this.#log = log;
    this.#narrator = new Narrator(log);
    this.balancer = new Balancer({
      table,
      fronts,
      netlink,
      log,
      onError,
      everyMs: checkEveryMs,
      servers: () => servers ?? [...new Set(ofNodes())],
      check: ({ address, port }: Target, timeoutMs) => {
        if (port !== checkedPort) return tryPort(address, port, timeoutMs);
        return check.kind === "api-server" ? this.#readiness.ask(address, port, timeoutMs) : asked(address, timeoutMs);
      },
      onChange: () => this.#tell(),
    });
    const how = { tcp: "tcp", "api-server": "/readyz", url: "--check-url" }[check.kind];
    this.plan = [
      ...fronts.map(
        ({ address, front, back }) =>
          `spreads ${hostPort(address, front)} over port ${back} of ${servers?.join(", ") ?? "the control-plane Nodes"}; checks ${back === checkedPort ? how : "tcp"} every ${checkEveryMs} ms`,
      ),
      `its rules are in the nftables table inet ${table}`,
      ...(ports.length > 0 ? vips : []).flatMap((vip) => {
        const sysctl = this.balancer.site.obstacle(vip, servers?.filter((s) => familyOf(s) === familyOf(vip)) ?? []);
        return sysctl ? `${sysctl} is 0: until it is 1, other hosts' connections to ${vip} stay on the holder` : [];
      }),
    ];
  }

  /** Two daemons would take one table, or one port, from under each other. */
  async refuseTwin(): Promise<void> {
    for (const socket of findDaemons()) {
      const answer = await askDaemon(socket, { command: "status" }).catch(() => undefined);
      const twin = answer?.balanced?.find(({ address, port }) =>
        this.#fronts.some((each) => each.isLoopback && each.address === address && each.front === port),
      );
      if (twin)
        throw new UsageError(`another buoy on this host already spreads ${hostPort(twin.address, twin.port)}`, {
          fix: "Stop that one first.",
        });
    }
  }

  async run(signal: AbortSignal): Promise<void> {
    try {
      await this.balancer.run(signal);
    } finally {
      this.#readiness.close();
    }
  }

  status(): BalancedStatus[] {
    return this.balancer.status();
  }

  metrics(): string {
    const all = this.status();
    const { writes, mends, resets } = this.balancer.counts;
    const perFront = (value: (status: BalancedStatus) => number | boolean): Sample[] =>
      all.map((each) => [{ front: hostPort(each.address, each.port) }, value(each)]);
    const perBackend = (key: "well" | "used"): Sample[] =>
      all.flatMap(({ address, port, backends }) =>
        backends
          .filter(({ well }) => well !== null)
          .map((each): Sample => {
            return [{ front: hostPort(address, port), backend: hostPort(each.address, each.port) }, each[key] === true];
          }),
      );
    const spreading = perFront(({ state }) => state === "spreading");
    const warnings = perFront((each) => each.warnings.length);
    return [
      family("buoy_balance_spreading", "Whether this node passes connections on to other servers.", spreading),
      family("buoy_balance_warnings", "Warnings about balancing that buoy status shows.", warnings),
      family("buoy_balance_backend_well", "Whether a server passes this node's check.", perBackend("well")),
      family("buoy_balance_backend_used", "Whether new connections go to a server.", perBackend("used")),
      family("buoy_balance_writes_total", "Times that the rules were written.", [[{}, writes]]),
      family("buoy_balance_mends_total", "Times that the rules were put back after a flush.", [[{}, mends]]),
      family("buoy_balance_resets_total", "Connections reset because their server's host was gone.", [[{}, resets]]),
    ].join("");
  }

  #tell(): void {
    const all = this.status();
    const told = new Map<string, boolean>();
    for (const { address, port, well, fault } of all.flatMap(({ backends }) => backends)) {
      const backend = hostPort(address, port);
      if (well === null || told.has(backend)) continue;
      told.set(backend, well);
      if (well === this.#toldWell.get(backend)) continue;
      const message = `backend ${backend} is ${well ? "well" : `out: ${fault}`}`;
      this.#log(well ? "info" : "warn", message, { event: "backend", backend, well });
    }
    this.#toldWell = told;
    this.#narrator.tellWarnings({ warnings: all.flatMap(({ warnings }) => warnings) });
  }
}
