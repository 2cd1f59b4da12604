import { Buffer } from "node:buffer";
import { parseAllDocuments } from "yaml";
import type { Flags } from "../config/inputs.ts";
import { accept, refuse } from "../config/report.ts";
import type { Order } from "./generate.ts";

type Words = Readonly<Record<string, string | readonly string[]>>;

export interface Asked {
  readonly flags?: Words;
  readonly options?: Words;
  readonly env?: Readonly<Record<string, string>>;
  readonly files?: Readonly<Record<string, string>>;
  readonly isKubeVip?: boolean;
}

const flagsOf = (words: Words = {}): Flags =>
  Object.fromEntries(Object.entries(words).map(([name, value]) => [name, [value].flat()]));

export function orderOf({ flags, options, env = {}, files = {}, isKubeVip = false }: Asked): Order {
  return {
    flags: flagsOf(flags),
    options: flagsOf(options),
    strayArguments: [],
    env,
    version: "1.2.3",
    isKubeVip,
    files: {
      exists: (path) => Object.hasOwn(files, path),
      read: (path) =>
        files[path] === undefined ? refuse("no such file", "Check it.") : accept(Buffer.from(files[path])),
    },
  };
}

/** As Kubernetes reads them, which is by YAML 1.1. */
// biome-ignore lint/suspicious/noExplicitAny: tests reach into objects of any kind
export function objectsIn(text: string): any[] {
  return parseAllDocuments(text, { version: "1.1" }).map((document) => {
    if (document.errors[0]) throw document.errors[0];
    return document.toJS();
  });
}
