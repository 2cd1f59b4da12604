import type { Gap, Model, Severity } from "../model/model.ts";
import type { Place } from "../model/setting.ts";

export interface Fault {
  /** An error means "this cannot work". In doubt it is a warning. */
  readonly severity: Severity;
  /** Where the user makes the fix. */
  readonly at: Place;
  /** The cause, in a sentence with its full stop. */
  readonly message: string;
  readonly fix: string;
  /** The other places that the finding rests on. */
  readonly related?: readonly Place[];
  /** What it concerns, for hiding: an address, `namespace/name` of a Service, a pool's or a node's name. */
  readonly about?: readonly string[];
}

export interface Check {
  /** Stable: users put it in `--ignore`. */
  readonly id: string;
  /** One line, without a full stop. */
  readonly title: string;
  /** Why it breaks and what mends it, in a few sentences, for `--explain` and the catalogue. */
  readonly explanation: string;
  /** The ids of its symptoms. One is hidden if both are about the same thing, or if it is about nothing special. */
  readonly hides?: readonly string[];
  /** Pure: no I/O and no clock. */
  find(model: Model): Iterable<Fault | Gap>;
}
