// The keys of one election. Field numbers are those of etcd's rpc.proto and kv.proto.
import { encodeMessage, type Field, type Message } from "../proto/protobuf.ts";
import type { EtcdClient } from "./client.ts";
import { EtcdError, STATUS, unusable } from "./errors.ts";

/** Sorts just before the candidates' `NAME/`, so one watch and one grant cover both. */
const RECORD_SUFFIX = ".kube-buoy";
const COMPARE = { create: [1, 5], modify: [2, 6] } as const;
const BY_CREATION: readonly Field[] = [
  [5, 1],
  [6, 2],
];

/** Keys are Latin-1, so that any bytes survive. Revisions and leases are decimal. */
export interface Entry {
  readonly key: string;
  readonly value: string;
  readonly lease: string;
  readonly revision: string;
}

export interface Found {
  /** The candidate with the oldest key. */
  readonly leader: Entry | undefined;
  readonly record: Entry | undefined;
  readonly revision: bigint;
}

export interface Change {
  /** Nothing is written unless these are still so. */
  readonly leader: Pick<Entry, "key" | "revision"> | undefined;
  readonly recordRevision: string;
  readonly candidate: Omit<Entry, "revision"> | "remove" | "keep";
  readonly record: string;
}

const raw = (key: string): Buffer => Buffer.from(key, "latin1");

function inner(message: Message | undefined, number: number): Message[] {
  const found = message ? message.messages(number) : [];
  if (!found) throw unusable("etcd", "sent a damaged answer");
  return found;
}

function entryOf(kv: Message | undefined): Entry | undefined {
  if (!kv) return undefined;
  const [key, value] = [kv.bytes(1).toString("latin1"), kv.bytes(5).toString("utf8")];
  return { key, value, lease: String(kv.int(6)), revision: String(kv.int(3)) };
}

export class ElectionApi {
  readonly #client: EtcdClient;
  readonly #prefix: string;
  /** The first key after every candidate's. */
  readonly #end: string;
  readonly #record: string;

  constructor(client: EtcdClient, name: string) {
    const bytes = Buffer.from(name).toString("latin1");
    this.#client = client;
    this.#prefix = `${bytes}/`;
    this.#end = `${bytes}0`;
    this.#record = `${bytes}${RECORD_SUFFIX}`;
  }

  /** As etcd's own client names it. */
  keyFor(lease: string): string {
    return `${this.#prefix}${BigInt(lease).toString(16)}`;
  }

  async read(): Promise<Found> {
    return (await this.#transact([], [])).found;
  }

  /** Undefined if the keys were no longer as `change` says, which can also follow a write whose answer was lost. */
  async write({ leader, recordRevision, candidate, record }: Change): Promise<Found | undefined> {
    const equal = (what: keyof typeof COMPARE, key: string, revision: string, ...more: Field[]): Buffer =>
      encodeMessage([2, COMPARE[what][0]], [3, raw(key)], [COMPARE[what][1], BigInt(revision)], ...more);
    const put = (key: string, value: string, lease = "0"): Buffer =>
      encodeMessage([2, encodeMessage([1, raw(key)], [2, value], [3, BigInt(lease)])]);
    const conditions = [
      leader ? equal("modify", leader.key, leader.revision) : equal("create", this.#prefix, "0", [64, raw(this.#end)]),
      equal("modify", this.#record, recordRevision),
    ];
    const writes = [put(this.#record, record)];
    if (typeof candidate === "object") writes.push(put(candidate.key, candidate.value, candidate.lease));
    if (candidate === "remove" && leader) writes.push(encodeMessage([3, encodeMessage([1, raw(leader.key)])]));
    const { succeeded, found } = await this.#transact(conditions, writes);
    return succeeded ? found : undefined;
  }

  async grant(seconds: number): Promise<string> {
    return String((await this.#client.call("Lease/LeaseGrant", encodeMessage([1, seconds]))).int(2));
  }

  /** False if the lease has expired. */
  async keepAlive(lease: string): Promise<boolean> {
    return (await this.#client.call("Lease/LeaseKeepAlive", encodeMessage([1, BigInt(lease)]))).int(3) > 0n;
  }

  /** In whole seconds, rounded down. */
  async timeToLive(lease: string): Promise<{ readonly left: number; readonly granted: number }> {
    const answer = await this.#client.call("Lease/LeaseTimeToLive", encodeMessage([1, BigInt(lease)]));
    return { left: Number(answer.int(3)), granted: Number(answer.int(4)) };
  }

  /** Whether that revision has not been compacted away. */
  async remembers(revision: bigint): Promise<boolean> {
    try {
      await this.#client.call("KV/Range", encodeMessage([1, raw(this.#record)], [4, revision]));
      return true;
    } catch (error) {
      if (error instanceof EtcdError && error.status === STATUS.outOfRange) return false;
      throw error;
    }
  }

  /** Reports each new value of the record, and undefined for any other news, until the stream breaks. */
  watch(onChange: (record: string | undefined) => void): Promise<void> {
    const request = encodeMessage([1, encodeMessage([1, raw(this.#record)], [2, raw(this.#end)])]);
    return this.#client.stream("Watch/Watch", request, (answer) => {
      const entries = (answer.messages(11) ?? []).map((event) => entryOf(event.messages(2)?.[0]));
      if (entries.length === 0) onChange(undefined);
      for (const entry of entries) onChange(entry?.key === this.#record ? entry.value : undefined);
    });
  }

  async #transact(conditions: Buffer[], writes: Buffer[]): Promise<{ succeeded: boolean; found: Found }> {
    const reads = [
      encodeMessage([1, raw(this.#prefix)], [2, raw(this.#end)], [3, 1], ...BY_CREATION),
      encodeMessage([1, raw(this.#record)]),
    ].map((range) => encodeMessage([1, range]));
    const answer = await this.#client.call(
      "KV/Txn",
      encodeMessage(
        ...conditions.map((each): Field => [1, each]),
        ...[...writes, ...reads].map((each): Field => [2, each]),
      ),
    );
    const succeeded = answer.int(2) !== 0n;
    const responses = inner(answer, 3);
    if (succeeded ? responses.length !== writes.length + reads.length : conditions.length === 0)
      throw unusable("etcd", "sent an incomplete answer");
    const [leader, record] = responses.slice(writes.length).map((each) => entryOf(inner(inner(each, 1)[0], 2)[0]));
    return { succeeded, found: { leader, record, revision: inner(answer, 1)[0]?.int(3) ?? 0n } };
  }
}
