import type { Context } from "./context.ts";
import { Holder } from "./holder.ts";
import type { Lease } from "./lease.ts";
import type { Standby } from "./standby.ts";
import type { LeaseNotes } from "./types.ts";

/** Makes the Lease request that is due, with the notes that this node wants on it. */
export function runLease(context: Context, role: Standby | Holder, handedTo: string | undefined): void {
  const { lease } = context;
  if (!lease) return;
  if (role instanceof Holder) {
    lease.run({ wish: role.leaseWish, notes: () => holderNotes(context, lease, role) });
  } else {
    const complains = role.unhearing && noteIsDue(context, lease);
    const heir = role.following && role.lead?.hello ? role.lead.claim.node : handedTo;
    lease.run({
      wish: role.leaseWish,
      heir,
      notes: () => standbyNotes(context, lease, complains),
      pressing: complains,
    });
  }
}

/** The holder drops a note that has been mended or is no longer repeated, and a move meant for another claim. */
function holderNotes({ clock, config, drains, roster }: Context, lease: Lease, holder: Holder): LeaseNotes {
  const { unheard, move } = lease.record?.notes ?? {};
  const mended = roster.any(
    ({ hello }) => hello.follows !== undefined && [hello.node, config.node].includes(unheard?.node ?? ""),
  );
  const stale = clock.since(lease.notedAt) > 3 * lease.options.durationSeconds * 1000;
  return {
    unheard: mended || stale ? undefined : unheard,
    move: move?.claim === holder.claim.number ? move : undefined,
    drains: drains.records,
  };
}

function standbyNotes({ clock, config, drains, fit }: Context, lease: Lease, complains: boolean): LeaseNotes {
  const stamp = `${config.boot}.${Math.floor(clock.now)}`;
  const { unheard, move } = lease.record?.notes ?? {};
  return { unheard: complains ? { node: config.node, fit, stamp } : unheard, move, drains: drains.records };
}

/** One note serves all who cannot hear the holder. A fit node's goes first, since the holder may give way to it. */
function noteIsDue({ clock, config, fit }: Context, lease: Lease): boolean {
  const note = lease.record?.notes.unheard;
  if (note === undefined || note.node === lease.holder) return true;
  if (note.fit !== fit && (fit || note.node === config.node)) return true;
  return clock.since(lease.notedAt) > (fit ? 1 : 2) * lease.options.durationSeconds * 1000;
}
