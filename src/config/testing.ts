import { Buffer } from "node:buffer";
import type { Environment, Inputs } from "./inputs.ts";
import { readSettings } from "./read.ts";
import { accept, describeFinding, type Finding, refuse } from "./report.ts";
import type { Mode } from "./schema.ts";
import type { Settings } from "./settings.ts";

/** A start of the daemon, for tests. */
export interface Start {
  readonly flags?: Readonly<Record<string, string | readonly string[]>>;
  readonly env?: Environment;
  readonly files?: Readonly<Record<string, string | Uint8Array>>;
  readonly hostname?: string;
}

export interface Outcome {
  readonly settings: Settings | undefined;
  readonly errors: string[];
  readonly warnings: string[];
}

export function start(mode: Mode, { flags = {}, env = {}, files = {}, hostname = "cp1" }: Start): Outcome {
  const inputs: Inputs = {
    mode,
    flags: Object.fromEntries(Object.entries(flags).map(([name, value]) => [name, [value].flat()])),
    strayArguments: [],
    env,
    hostname,
    files: {
      exists: (path) => Object.hasOwn(files, path),
      read(path) {
        const content = Object.hasOwn(files, path) ? files[path] : undefined;
        return content === undefined ? refuse("no such file", "Check the path.") : accept(Buffer.from(content));
      },
    },
  };
  const { settings, findings } = readSettings(inputs);
  const only = (wanted: Finding["severity"]): string[] =>
    findings.filter(({ severity }) => severity === wanted).map(describeFinding);
  return { settings, errors: only("error"), warnings: only("warning") };
}
