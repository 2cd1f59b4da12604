import type { Given, Parsed } from "./report.ts";
import type { Mode, Name } from "./schema.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

/** Each flag that was given, without its dashes, and its values in order. A bare switch has the value `true`. */
export type Flags = Readonly<Record<string, readonly string[] | undefined>>;

export interface Files {
  read(path: string): Parsed<Uint8Array>;
  exists(path: string): boolean;
}

/** What a daemon is started with. It may come from a manifest as well as from this process. */
export interface Inputs {
  readonly mode: Mode;
  readonly flags: Flags;
  /** Arguments that are no known flag or its value, in order. */
  readonly strayArguments: readonly string[];
  readonly env: Environment;
  readonly hostname: string;
  readonly files: Files;
}

/** What one source says, under the schema's names. */
export type Layer = Partial<Record<Name, Given>>;

/**
 * Kubernetes gives every container variables for each Service of its namespace,
 * so a Service named `buoy` makes `BUOY_PORT=tcp://10.96.0.5:2112`.
 */
export function isServiceLink(name: string, value: string): boolean {
  return (
    /_SERVICE_(HOST|PORT(_\w+)?)$|_PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?$/.test(name) ||
    (name.endsWith("_PORT") && /^(tcp|udp|sctp):\/\//.test(value))
  );
}
