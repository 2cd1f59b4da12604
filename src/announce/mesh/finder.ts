import type { Ip } from "../../base/address.ts";
import { openHostRoutes } from "../../linux/host-routes.ts";
import { tryPort } from "../../linux/reach.ts";
import { openLedger } from "../../linux/wireguard-ledger.ts";
import { discover } from "../../plan/mesh/discover.ts";
import { Table } from "../../plan/mesh/table.ts";
import type { Peer } from "../../proto/wireguard.ts";
import type { MeshLink } from "./link.ts";

/** A larger mesh is gone through in turns. */
const SWEEP = { everyMs: 3000, addresses: 32, timeoutMs: 1000 };

export interface FinderOptions {
  readonly vips: readonly Ip[];
  readonly port: number;
  /** The addresses of each other control-plane Node, once the API has told of any. */
  nodes(): readonly (readonly Ip[])[] | undefined;
}

/** Finds the servers from the API, and failing that, by trying the port on the peers. */
export class MeshFinder {
  readonly #options: FinderOptions;
  readonly #routes = openHostRoutes();
  readonly #ledger = openLedger();
  readonly #accepted = new Set<Ip>();
  #sweptAt = Number.NEGATIVE_INFINITY;
  #turn = 0;
  #isSettled = false;

  constructor(options: FinderOptions) {
    this.#options = options;
  }

  /** The API has accounted for every server, or the peers have been tried at least once. */
  get isSettled(): boolean {
    return this.#isSettled;
  }

  /** The servers as now known. `onNews` says that another call would give more. */
  find(link: MeshLink, peers: readonly Peer[], onNews: () => void): readonly Ip[] {
    const { vips, nodes } = this.#options;
    const { servers, suspects } = discover({
      table: new Table(peers),
      vips,
      own: link.own,
      nodes: nodes(),
      steered: new Set(this.#ledger.notes().map(({ address }) => address)),
      accepted: this.#accepted,
      entersTunnel: (address) => this.#routes.wayTo(address) === link.link.index,
    });
    for (const address of this.#accepted) if (!servers.includes(address)) this.#accepted.delete(address);
    if (suspects.length === 0) this.#isSettled = true;
    else if (performance.now() >= this.#sweptAt + SWEEP.everyMs) void this.#sweep(suspects, onNews);
    return servers;
  }

  close(): void {
    this.#routes.close();
    this.#ledger.close();
  }

  async #sweep(suspects: readonly Ip[], onNews: () => void): Promise<void> {
    this.#sweptAt = performance.now();
    const start = this.#turn < suspects.length ? this.#turn : 0;
    this.#turn = start + SWEEP.addresses;
    await Promise.all(
      suspects.slice(start, this.#turn).map(async (address) => {
        if ((await tryPort(address, this.#options.port, SWEEP.timeoutMs)) === undefined) this.#accepted.add(address);
      }),
    );
    this.#isSettled = true;
    onNews();
  }
}
