import { OperatorError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import { SCHEMA } from "../config/schema.ts";
import { PLACER_LEASE } from "../config/services.ts";
import { readNotes, statusFromLease, withNotes } from "../elect/annotations.ts";
import { ApiError } from "../kube/api-error.ts";
import { KubeClient } from "../kube/client.ts";
import { CredentialSource } from "../kube/credentials.ts";
import { LeaseApi, type LeaseObject } from "../kube/lease.ts";
import { Drains } from "../plan/ownership/drains.ts";
import type { LeaseNotes } from "../plan/ownership/types.ts";
import { moveOrder, rebalanceOrders, type Standing } from "../plan/services/orders.ts";
import { readSummary, type Summary } from "../services/lease-records.ts";
import { RemoteServices } from "../services/remote.ts";
import type { Group, GroupOptions, Groups } from "./groups.ts";
import type { Move, ServiceGroup } from "./service-groups.ts";

const TIMEOUT_MS = 5000;
/** The holder's renewals race with our write. */
const WRITE_TRIES = 8;

class NoBuoy extends OperatorError {}

/** A Lease on which a buoy keeps its status, and on which orders are left for it. */
class Board {
  readonly #api: LeaseApi;
  readonly #key: string;
  readonly #isBuoys: (lease: LeaseObject) => boolean;

  constructor(client: KubeClient, leaseName: string, isBuoys: (lease: LeaseObject) => boolean) {
    const [name = "", namespace = "kube-system"] = leaseName.split("/").reverse();
    this.#api = new LeaseApi(client, namespace, name);
    this.#key = `${namespace}/${name}`;
    this.#isBuoys = isBuoys;
  }

  async read(): Promise<LeaseObject> {
    const lease = await this.#api.read(TIMEOUT_MS);
    if (lease && this.#isBuoys(lease)) return lease;
    const holder = lease?.holder ? `, and ${lease.holder} holds it now` : "";
    throw new NoBuoy(`no buoy has held the Lease ${this.#key}${holder}`, {
      fix: "Name the Lease with --lease-name or --services-lease-name NAMESPACE/NAME, or run this on a node without --kubeconfig.",
    });
  }

  async amend(change: (notes: LeaseNotes) => LeaseNotes): Promise<void> {
    for (let tries = 1; ; tries++) {
      const lease = await this.read();
      try {
        await this.#api.write(
          lease,
          { ...lease, annotations: withNotes(lease.annotations, change(readNotes(lease))) },
          TIMEOUT_MS,
        );
        return;
      } catch (error) {
        if (!(error instanceof ApiError) || error.status !== 409 || tries === WRITE_TRIES) throw error;
      }
    }
  }

  drain(node: string, drained: boolean): Promise<void> {
    return this.amend((notes) => {
      const drains = new Drains();
      drains.merge(notes.drains);
      drains.order({ node, drained, stamp: Date.now() });
      return { ...notes, drains: drains.records };
    });
  }
}

async function vipGroup(client: KubeClient, leaseName: string): Promise<Group> {
  const board = new Board(client, leaseName, (lease) => statusFromLease(lease, Date.now()).length > 0);
  await board.read();
  return {
    status: async () => statusFromLease(await board.read(), Date.now()),
    move: (claim, to) => board.amend((notes) => ({ ...notes, move: { claim, to } })),
    cancelMove: () => board.amend((notes) => ({ ...notes, move: undefined })),
    drain: (node, drained) => board.drain(node, drained),
  };
}

async function serviceGroup(client: KubeClient, leaseName: string): Promise<ServiceGroup> {
  const board = new Board(client, leaseName, (lease) => readSummary(lease) !== undefined);
  const read = async (): Promise<[LeaseObject, Summary]> => {
    const lease = await board.read();
    return [lease, readSummary(lease) as Summary];
  };
  const remote = new RemoteServices(client, (await read())[1]);
  await remote.open();
  const order = async (decide: (standing: Standing) => ReturnType<typeof moveOrder>): Promise<Move[]> => {
    const orders = decide(remote.standing(...(await read())));
    await remote.order(orders);
    return Array.from(orders, ([address, { holder }]) => ({ address, to: holder }));
  };
  return {
    status: async () => remote.status(...(await read()), Date.now()),
    move: (address, to) => order((standing) => moveOrder(address, to, standing)),
    rebalance: () => order(rebalanceOrders),
    drain: (node, drained) => board.drain(node, drained),
  };
}

/** Keeps what `find` gives, and calls it again only after it has failed. */
function untilFound<T>(find: () => Promise<T>): () => Promise<T> {
  let found: T | undefined;
  return async () => {
    found ??= await find();
    return found;
  };
}

/** Finds the groups whose Leases are named. With none named, either of the two usual ones will do. */
export function apiFinder({ kubeconfig, leaseName, servicesLeaseName }: GroupOptions): () => Promise<Groups> {
  const client = new KubeClient({ credentials: new CredentialSource({ kubeconfig, env: process.env }), log: () => {} });
  const findVip = untilFound(() => vipGroup(client, leaseName ?? SCHEMA["lease-name"].default));
  const findServices = untilFound(() => serviceGroup(client, servicesLeaseName ?? PLACER_LEASE));
  if (leaseName !== undefined || servicesLeaseName !== undefined) {
    return async () => ({
      vips: leaseName === undefined ? [] : [await findVip()],
      services: servicesLeaseName === undefined ? [] : [await findServices()],
    });
  }
  let isFirst = true;
  return async () => {
    const [vip, services] = await Promise.allSettled([findVip(), findServices()]);
    const errors = [vip, services].flatMap((result): unknown[] =>
      result.status === "rejected" ? [result.reason] : [],
    );
    const fault = errors.find((error) => !(error instanceof NoBuoy));
    if (errors.length === 2 || (fault && !(fault instanceof OperatorError))) throw fault ?? errors[0];
    // Credentials that were made for the VIP's Lease alone go on working for it.
    if (fault instanceof OperatorError && isFirst)
      process.stderr.write(
        `buoy: leaving out ${vip.status === "rejected" ? "the VIP" : "any Services"}: ${printable(fault.message)}\n`,
      );
    isFirst = false;
    return {
      vips: vip.status === "fulfilled" ? [vip.value] : [],
      services: services.status === "fulfilled" ? [services.value] : [],
    };
  };
}
