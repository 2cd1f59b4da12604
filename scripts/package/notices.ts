import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The licences of the packages that are bundled into these files. esbuild heads each module with its path. */
export function noticesFor(files: readonly { readonly text: string }[]): Buffer {
  const heads = files.flatMap(({ text }) => [...text.matchAll(/^\/\/ (.*node_modules\/((?:@[^/]+\/)?[^/]+))\//gm)]);
  const folders = new Map(heads.map(([, folder = "", name = ""]) => [name, folder]));
  const notices = [...folders].sort().map(([name, folder]) => {
    const licence = readdirSync(folder).find((file) => /^(licen[cs]e|copying)/i.test(file));
    if (!licence) throw new Error(`${name} is bundled, but ${folder} holds no licence to ship with it`);
    return `${name}\n\n${readFileSync(join(folder, licence), "utf8").trim()}\n`;
  });
  return Buffer.from(notices.join(`\n${"-".repeat(80)}\n\n`));
}
