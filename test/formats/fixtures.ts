import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const FORMATS = import.meta.dirname;

/** The releases that have this fixture, with its text. It throws if none has. */
export function texts(file: string): [release: string, text: string][] {
  const releases = readdirSync(FORMATS).filter((release) => existsSync(join(FORMATS, release, file)));
  if (releases.length === 0) throw new Error(`no release in test/formats has ${file}`);
  return releases.map((release) => [release, readFileSync(join(FORMATS, release, file), "utf8")]);
}

// biome-ignore lint/suspicious/noExplicitAny: its shape is that release's, and the tests say what it must be
export function fixtures(file: string): [release: string, value: any][] {
  return texts(file).map(([release, text]) => [release, JSON.parse(text)]);
}
