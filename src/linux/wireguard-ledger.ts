import type { Ip } from "../base/address.ts";
import { OperatorError } from "../base/errors.ts";
import { decodeNote, LEDGER_TABLE, type Note, noteRequest, notesRequest } from "../proto/rtnetlink-host-route.ts";
import { tolerating } from "./errors.ts";
import { createNetlinkClient } from "./netlink-client.ts";
import { fromKernel, NETLINK_ROUTE } from "./netlink-socket.ts";

/**
 * An allowed IP has no maker's mark, and a pod has no file that outlasts it. So which entries are buoy's is noted in
 * a routing table of the same network namespace.
 */
export interface Ledger {
  /** Every daemon's. */
  notes(): Note[];
  /** Makes these the notes whose metrics are `isOwn`. */
  keep(wanted: readonly Note[], isOwn: (metric: number) => boolean): void;
  close(): void;
}

/** A table that was never written to, and a kernel without IPv6. */
const NO_TABLE = ["ENOENT", "EOPNOTSUPP", "ENOTSUP", "EAFNOSUPPORT"];

const keyOf = ({ address, metric }: Note): string => `${address} ${metric}`;

export function openLedger(): Ledger {
  const client = createNetlinkClient(NETLINK_ROUTE);
  const read = (bodies: Iterable<Buffer>): Note[] =>
    Array.from(bodies, (body) => fromKernel(decodeNote(body))).filter((note) => note !== undefined);
  const notes = (): Note[] =>
    ([4, 6] as const).flatMap(
      (family) =>
        tolerating(NO_TABLE, () =>
          client.query(notesRequest(family), { action: `read routing table ${LEDGER_TABLE}` }, read),
        ) ?? [],
    );

  function write(change: "add" | "remove", note: Note): void {
    const attempt = { action: `${change} ${note.address} in table ${LEDGER_TABLE}`, needs: "NET_ADMIN" } as const;
    tolerating(["EEXIST", "ESRCH"], () => client.command(noteRequest(change, note), attempt));
  }

  return {
    notes,
    keep(wanted: readonly Note[], isOwn: (metric: number) => boolean): void {
      const found = notes().filter(({ metric }) => isOwn(metric));
      const [had, kept] = [new Set(found.map(keyOf)), new Set(wanted.map(keyOf))];
      const added = wanted.filter((note) => !had.has(keyOf(note)));
      for (const note of added) write("add", note);
      for (const note of found) if (!kept.has(keyOf(note))) write("remove", note);
      // A kernel with one table puts every route there, where a note would take the address's packets.
      const written = new Set<Ip>(added.length > 0 ? notes().map(({ address }) => address) : []);
      const strays = added.filter(({ address }) => !written.has(address));
      for (const note of strays) write("remove", note);
      if (strays.length > 0)
        throw new OperatorError(`routing table ${LEDGER_TABLE} does not keep buoy's notes`, {
          fix: "Use a kernel with CONFIG_IP_MULTIPLE_TABLES and CONFIG_IPV6_MULTIPLE_TABLES.",
        });
    },
    close: client.close,
  };
}
