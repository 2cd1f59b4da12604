import type { Ip } from "../base/address.ts";
import { OperatorError } from "../base/errors.ts";
import { parseRange } from "../base/range.ts";
import { readNotes } from "../elect/annotations.ts";
import type { KubeClient } from "../kube/client.ts";
import type { LeaseObject } from "../kube/lease.ts";
import { within } from "../kube/waiting.ts";
import type { Standing } from "../plan/services/orders.ts";
import { PROBLEMS } from "../plan/services/problems.ts";
import { ORDERED, type Problem, type Tenure } from "../plan/services/types.ts";
import { placingsEdit } from "./edit.ts";
import { isBuoys, type Summary } from "./lease-records.ts";
import { Mirror } from "./mirror.ts";
import { recordedRouting, terrainOf } from "./routed.ts";
import { recordedStanding } from "./standing.ts";
import { type ServicesStatus, servicesStatus } from "./status.ts";
import { type Write, Writer } from "./writer.ts";

const READ_MS = 20_000;
const WRITE_MS = 30_000;

/** The Services as a command sees them through the API, with no daemon at hand. */
export class RemoteServices {
  readonly #mirror: Mirror;
  readonly #writer: Writer;
  readonly #apis: ReadonlySet<Ip>;
  #onChange = (): void => {};

  constructor(client: KubeClient, { scope, pools: told }: Summary) {
    const pools = told.flatMap(({ source, name, ranges }) =>
      source === "flag" ? { name, ranges: ranges.flatMap((each) => parseRange(each) ?? []) } : [],
    );
    this.#apis = client.certified;
    const onChange = (): void => this.#onChange();
    this.#mirror = new Mirror(client, { scope, pools, needsEndpoints: true, onChange });
    this.#writer = new Writer(client, onChange);
  }

  async open(): Promise<void> {
    const mirror = this.#mirror;
    mirror.start();
    await this.#until(() => mirror.isComplete || mirror.services.isRefused, READ_MS);
    if (mirror.services.isListed) return;
    const { problem } = mirror;
    await mirror.stop();
    throw failure(problem, "the Services were not listed in time");
  }

  standing(lease: LeaseObject, { living, vips }: Summary): Standing {
    const drained = readNotes(lease).drains.flatMap(({ node, drained }) => (drained ? node : []));
    return recordedStanding(this.#mirror.snapshot(), living, drained, vips);
  }

  status(lease: LeaseObject, summary: Summary, wallMs: number): ServicesStatus {
    const isLapsed = !lease.holder || wallMs > Date.parse(lease.renewTime ?? "") + lease.durationSeconds * 1000;
    const isCeded = !isLapsed && !isBuoys(lease);
    const noPlacer = {
      id: "no-placer",
      message: "by this machine's clock no placer renews the Lease, so what follows is as last recorded",
      fix: "Run buoy status on a node.",
    };
    const [snapshot, standing] = [this.#mirror.snapshot(), this.standing(lease, summary)];
    const faults = Object.entries(summary.reaches).flatMap(([node, { fault }]) =>
      fault ? { ...fault, message: `on ${node}, ${fault.message}` } : [],
    );
    // Only the daemons remember what a pool held before it turned bad.
    const routesAnyAddress = summary.scope.routesAnyAddress || snapshot.pools.all.some(({ problem }) => problem);
    const terrain = terrainOf(snapshot, { ...summary.scope, routesAnyAddress }, standing.field.isDrained);
    return servicesStatus({
      routing: recordedRouting({ ...terrain, apis: this.#apis }, summary),
      placer: isLapsed || isCeded ? null : lease.holder,
      snapshot,
      standing,
      drains: readNotes(lease).drains,
      pools: summary.pools,
      warnings: isLapsed ? [noPlacer] : [...summary.warnings, ...faults],
      obstacle: isCeded ? PROBLEMS.ceded(lease.holder) : undefined,
    });
  }

  /** Writes the orders into the Services, where their takers find them. */
  async order(orders: ReadonlyMap<Ip, Tenure>): Promise<void> {
    const newsOf = (address: Ip): (Tenure & { cause: string }) | undefined => {
      const tenure = orders.get(address);
      return tenure && { ...tenure, cause: ORDERED };
    };
    const isDone = (): boolean => {
      const writes = this.#mirror.snapshot().services.flatMap((service): Write[] => {
        const placings = service.isOurs ? placingsEdit(service, [...service.placings.keys()], newsOf) : undefined;
        return placings ? [{ service, edit: { placings }, isAllowed: () => true }] : [];
      });
      this.#writer.want(writes);
      return writes.length === 0;
    };
    await this.#until(() => isDone() || this.#writer.problem !== undefined, WRITE_MS);
    if (!isDone()) throw failure(this.#writer.problem, "the Services were not written in time");
  }

  async #until(condition: () => boolean, ms: number): Promise<void> {
    const met = new Promise<void>((resolve) => {
      this.#onChange = () => condition() && resolve();
      this.#onChange();
    });
    await within(met, ms);
    this.#onChange = () => {};
  }
}

function failure(problem: Problem | undefined, otherwise: string): OperatorError {
  return new OperatorError(problem?.message ?? otherwise, {
    fix: problem?.fix ?? "Check the API server, and try again.",
  });
}
