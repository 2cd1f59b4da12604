import type { Layer } from "./inputs.ts";
import type { Report, Source } from "./report.ts";
import { inMode, type Mode, type Name, SETTINGS, type Values } from "./schema.ts";

export interface Origin {
  readonly source: Source;
  /** The layer's place in the order of precedence: 0 beats all. */
  readonly rank: number;
}

export interface Merged {
  readonly mode: Mode;
  readonly values: Values;
  /** For each setting that the user gave. */
  readonly origins: Partial<Record<Name, Origin>>;
  /** Settings whose value was refused. Their default stands in, so checks that depend on them must keep quiet. */
  readonly refused: ReadonlySet<Name>;
}

/** Takes each setting from the first layer that has it, and checks it alone. */
export function merge(layers: readonly Layer[], mode: Mode, report: Report): Merged {
  const values: Record<string, unknown> = {};
  const origins: Partial<Record<Name, Origin>> = {};
  const refused = new Set<Name>();
  for (const [name, setting] of SETTINGS) {
    const rank = layers.findIndex((layer) => layer[name] !== undefined);
    const given = layers[rank]?.[name];
    if (given !== undefined) {
      values[name] = report.take(given.source, setting.type.parse(given.text));
      if (values[name] === undefined) refused.add(name);
      else origins[name] = { source: given.source, rank };
    }
    const fallback = inMode(setting.default, mode);
    if (fallback !== undefined) {
      values[name] ??= report.take({ kind: "default", name: `default of --${name}` }, setting.type.parse(fallback));
    }
  }
  return { mode, values: values as Values, origins, refused };
}

/** Whether the user wrote it, be its value good or bad. */
export function isGiven({ origins, refused }: Merged, name: Name): boolean {
  return origins[name] !== undefined || refused.has(name);
}

export function sourceOf({ origins }: Merged, name: Name): Source {
  return origins[name]?.source ?? { kind: "default", name: `default of --${name}` };
}
