import { isDeepStrictEqual } from "node:util";

/** One setting of another program's, and what a reader of buoy's makes of an input without it and with it. */
export interface Probe {
  /** As the docs write it. */
  readonly name: string;
  /** Undefined where the reader refuses the input. */
  read(isSet: boolean): unknown;
}

/** What a probe shows: buoy acts on the setting, refuses it, or does the same without it. */
export function verdictOn({ name, read }: Probe): "works" | "refused" | "no effect" {
  const [without, withIt] = [read(false), read(true)];
  if (without === undefined) throw new Error(`the input for ${name} is refused even without it`);
  if (withIt === undefined) return "refused";
  return isDeepStrictEqual(without, withIt) ? "no effect" : "works";
}
