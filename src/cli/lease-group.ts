import { OperatorError } from "../base/errors.ts";
import { readNotes, statusFromLease, withNotes } from "../elect/annotations.ts";
import { ApiError, KubeClient } from "../kube/client.ts";
import { CredentialSource } from "../kube/credentials.ts";
import { LeaseApi, type LeaseObject } from "../kube/lease.ts";
import { Drains } from "../plan/ownership/drains.ts";
import type { LeaseNotes } from "../plan/ownership/types.ts";
import type { Group } from "./groups.ts";

const TIMEOUT_MS = 5000;
/** The holder's renewals race with our write. */
const WRITE_TRIES = 8;

/** Reads the status that the holder keeps on the Lease, and leaves orders there. */
export function leaseGroup(kubeconfig: string | undefined, leaseName = "plndr-cp-lock"): Group {
  const [name = "", namespace = "kube-system"] = leaseName.split("/").reverse();
  const client = new KubeClient({ credentials: new CredentialSource({ kubeconfig, env: process.env }), log: () => {} });
  const api = new LeaseApi(client, namespace, name);

  async function read(): Promise<LeaseObject> {
    const lease = await api.read(TIMEOUT_MS);
    if (lease && statusFromLease(lease, Date.now()).length > 0) return lease;
    const holder = lease?.holder ? `, and ${lease.holder} holds it now` : "";
    throw new OperatorError(`no buoy has held the Lease ${namespace}/${name}${holder}`, {
      fix: "Name the Lease with --lease-name NAMESPACE/NAME, or run this on a node without --kubeconfig.",
    });
  }

  async function amend(change: (notes: LeaseNotes) => LeaseNotes): Promise<void> {
    for (let tries = 1; ; tries++) {
      const lease = await read();
      try {
        await api.write(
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

  return {
    status: async () => statusFromLease(await read(), Date.now()),
    move: (claim, to) => amend((notes) => ({ ...notes, move: { claim, to } })),
    cancelMove: () => amend((notes) => ({ ...notes, move: undefined })),
    drain: (node, drained) =>
      amend((notes) => {
        const drains = new Drains();
        drains.merge(notes.drains);
        drains.order({ node, drained, stamp: Date.now() });
        return { ...notes, drains: drains.records };
      }),
  };
}
