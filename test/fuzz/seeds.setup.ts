import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { expect } from "vitest";
import { TARGETS } from "./catalogue.ts";

const MOST_BYTES = 8192;
/** A property test gives thousands that are alike. */
const MOST_FROM_ONE_TEST = 40;
const counts = new Map<string, number>();

function tap(name: string, args: IArguments): void {
  for (const [target, { taps }] of Object.entries(TARGETS)) {
    const key = `${target} ${name} ${expect.getState().currentTestName}`;
    const count = counts.get(key) ?? 0;
    const seed = count < MOST_FROM_ONE_TEST ? taps[name]?.(...args) : undefined;
    if (!seed?.length || seed.length > MOST_BYTES) continue;
    counts.set(key, count + 1);
    const folder = `test/fuzz/out/seeds/${target}`;
    mkdirSync(folder, { recursive: true });
    writeFileSync(`${folder}/${createHash("sha1").update(seed).digest("hex")}`, seed);
  }
}

Object.assign(globalThis, { tap });
