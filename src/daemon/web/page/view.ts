// What the page is sent. Both ends are of one build, so it may change freely.
import type { Move } from "../../../elect/timeline.ts";

export interface Identity {
  readonly node: string;
  readonly version: string;
}

export interface Query {
  readonly search: string;
  /** From 0. */
  readonly page: number;
}

export type Tone = "good" | "warn" | "bad" | "plain";

export interface Label {
  readonly text: string;
  readonly tone: Tone;
}

/** The first of `total` rows. */
export interface Some<Row> {
  readonly rows: readonly Row[];
  readonly total: number;
}

export interface Note {
  readonly message: string;
  readonly fix?: string | null;
}

export interface NodeRow {
  readonly node: string;
  readonly labels: readonly Label[];
  readonly holds: number;
}

export interface AddressRow {
  /** Null for a Service that has none. */
  readonly address: string | null;
  /** Its Services, or what kind of VIP it is. */
  readonly use: string;
  readonly holder: Label;
  readonly successor: string | null;
  readonly since: string | null;
  readonly why: Note;
}

export interface PoolRow {
  readonly name: string;
  readonly ranges: string;
  readonly used: number;
  /** Null for more than can be used. */
  readonly size: number | null;
}

export interface PeerRow {
  readonly name: string;
  readonly as: number | null;
  readonly labels: readonly Label[];
  readonly since: string | null;
  readonly routes: number;
  readonly notes: readonly Note[];
}

export interface BalancedRow {
  readonly front: string;
  readonly state: Label;
  readonly servers: readonly Label[];
}

export interface View extends Identity {
  readonly figures: readonly (Label & { readonly name: string })[];
  readonly warnings: Some<Note>;
  readonly nodes: Some<NodeRow>;
  /** One page of those that match the search. `first` is the index of its first row. */
  readonly addresses: Some<AddressRow> & { readonly page: number; readonly first: number };
  readonly pools: Some<PoolRow>;
  readonly peers: Some<PeerRow>;
  readonly balanced: Some<BalancedRow>;
  /** The newest first. */
  readonly timeline: readonly Move[];
}
