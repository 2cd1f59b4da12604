import { type Fields, fields, text } from "../base/json.ts";
import type { Labels } from "../base/selector.ts";
import type { Scope } from "../config/settings.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Problem } from "../plan/services/types.ts";
import type { BgpPeer } from "../proto/bgp/types.ts";
import {
  type BgpObjects,
  type Named,
  type PoolBgpAdvert,
  readAliases,
  readBgpAdvert,
  readNamed,
  readPeers,
  secretOf,
  selects,
} from "./read/bgp.ts";
import { Source } from "./source.ts";

const readPassword = ({ data }: Fields): string => Buffer.from(text(fields(data).password) ?? "", "base64").toString();

/** MetalLB's objects for BGP. Each collection is read only once something shows that it is needed. */
export class BgpMirror {
  readonly #client: KubeClient;
  readonly #scope: Scope;
  readonly #onChange: () => void;
  readonly #peers: Source<Named>;
  readonly #adverts: Source<Named>;
  readonly #profiles: Source<Named>;
  readonly #communities: Source<Named>;
  /** One by one, so that a Role can name them. */
  readonly #secrets = new Map<string, Source<string>>();
  #retired: Promise<unknown> = Promise.resolve();
  #lastPeers: readonly BgpPeer[] = [];

  constructor(client: KubeClient, scope: Scope, onChange: () => void) {
    const source = (what: string, version: string): Source<Named> => {
      const path = `/apis/metallb.io/${version}/namespaces/${scope.metallbNamespace}/${what.toLowerCase()}`;
      return new Source(client, { what, path, pick: readNamed, onChange });
    };
    this.#client = client;
    this.#scope = scope;
    this.#onChange = onChange;
    this.#peers = source("BGPPeers", "v1beta2");
    this.#adverts = source("BGPAdvertisements", "v1beta1");
    this.#profiles = source("BFDProfiles", "v1beta1");
    this.#communities = source("Communities", "v1beta1");
  }

  get sources(): Source<unknown>[] {
    return [this.#peers, this.#adverts, this.#profiles, this.#communities];
  }

  /** Once there are peers, a kind that may not be read is a fault, and no sign that BGP is unused. */
  get problem(): Problem | undefined {
    const isMissed = ({ error, isRefused, revision }: Source<unknown>): boolean =>
      error !== undefined && (!isRefused || (error.status === 403 && (revision > 0 || this.#peers.items.size > 0)));
    return this.sources.find(isMissed)?.problem;
  }

  /** Changes whenever `adverts` may have. */
  get revision(): string {
    return [this.#isInUse, this.#adverts.revision, this.#communities.revision].join();
  }

  get adverts(): PoolBgpAdvert[] {
    const aliases = readAliases(this.#communities.items.values());
    return this.#isInUse ? Array.from(this.#adverts.items.values(), (each) => readBgpAdvert(each, aliases)) : [];
  }

  /** What is wrong with the objects, whichever nodes they select. Only those nodes read a password. */
  get flaws(): Problem[] {
    const rest = { profiles: [...this.#profiles.items.values()], secret: () => "" };
    const peers = this.#profiles.isSettled ? [...this.#peers.items.values()] : [];
    return [
      ...peers.flatMap((peer) => readPeers({ ...rest, peers: [peer] }, []).problems),
      ...this.adverts.flatMap(({ problem }) => problem ?? []),
    ];
  }

  /** With no peer to send them to, advertisements must not take a pool off the link. */
  get #isInUse(): boolean {
    return this.#scope.way === "bgp" || this.#peers.items.size > 0;
  }

  /** `hasMetallb`: its kinds are defined in the cluster. */
  review(hasMetallb: boolean): void {
    const { way, takesClassless } = this.#scope;
    // A buoy that serves only its own class stands beside MetalLB, and must leave it its sessions.
    const readsPeers = way === "bgp" || (way === "link" && takesClassless);
    if (!hasMetallb || !readsPeers) return;
    for (const source of this.#isInUse ? this.sources : [this.#peers]) if (!source.isStarted) source.start();
  }

  /** The peers of the node with these labels. Undefined while a password is being fetched for the first time. */
  peersFor(labels: Labels): { peers: BgpPeer[]; problems: Problem[] } | undefined {
    const peers = [...this.#peers.items.values()].filter((peer) => selects(peer, labels));
    this.#followSecrets(new Set(peers.flatMap((peer) => secretOf(peer) ?? [])));
    if ([...this.#secrets.values()].some(({ isSettled, error }) => !isSettled && !error)) return undefined;
    const objects: BgpObjects = {
      peers,
      profiles: [...this.#profiles.items.values()],
      secret: (name) => this.#secret(name),
    };
    const found = readPeers(objects, this.#lastPeers);
    this.#lastPeers = found.peers;
    const flawed = this.adverts.flatMap(({ problem }, index) =>
      problem ? { ...problem, id: `${problem.id}-${index}` } : [],
    );
    return { ...found, problems: [...found.problems, ...flawed] };
  }

  async stop(): Promise<void> {
    this.#followSecrets(new Set());
    await this.#retired;
  }

  #followSecrets(names: ReadonlySet<string>): void {
    for (const [name, source] of this.#secrets) {
      if (names.has(name)) continue;
      this.#secrets.delete(name);
      this.#retired = Promise.all([this.#retired, source.stop()]).then(() => {});
    }
    for (const name of names) {
      if (this.#secrets.has(name)) continue;
      const source = new Source(this.#client, {
        what: `the Secret ${name}`,
        path: `/api/v1/namespaces/${this.#scope.metallbNamespace}/secrets`,
        fieldSelector: `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`,
        pick: readPassword,
        onChange: this.#onChange,
      });
      this.#secrets.set(name, source);
      source.start();
    }
  }

  #secret(name: string): ReturnType<BgpObjects["secret"]> {
    const source = this.#secrets.get(name);
    const [password] = source?.items.values() ?? [];
    if (password) return password;
    const where = `the Secret ${this.#scope.metallbNamespace}/${name}`;
    if (source?.error)
      return { message: `buoy cannot read ${where}`, fix: "Grant buoy list and watch on that Secret." };
    return {
      message: password === undefined ? `${where} does not exist` : `${where} has no key named password`,
      fix: "Create it, of the type kubernetes.io/basic-auth.",
    };
  }
}
