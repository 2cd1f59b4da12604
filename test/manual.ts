// Reads the manual: its links, its anchors and its `buoy` command lines.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

const pagesIn = (folder: string, recursive: boolean): string[] =>
  readdirSync(join(ROOT, folder), { recursive, encoding: "utf8" }).flatMap((name) =>
    name.endsWith(".md") ? join(folder, name) : [],
  );

export const PAGES = [...pagesIn(".", false), ...pagesIn("docs", true), "test/lab/README.md"];
export const read = (page: string): string => readFileSync(join(ROOT, page), "utf8");

const FENCE = /^ *```(\w*)\n(.*?)^ *```$/gms;
const SPAN = /`([^`]+)`/g;
const prose = (text: string): string => text.replace(FENCE, "");

export function linksIn(text: string): string[] {
  const links = prose(text)
    .replace(SPAN, "x")
    .matchAll(/\]\(([^)\s]+)\)|\b(?:src|href|srcset)="([^"]+)"/g);
  return Array.from(links, ([, inline, html]) => inline ?? html).filter((link) => !/^[a-z]+:/.test(link));
}

/** As GitHub makes them. */
export function anchorsIn(text: string): string[] {
  const slugs = Array.from(prose(text).matchAll(/^#+ (.*)$/gm), ([, title]) =>
    title
      .replace(/\]\(.*?\)/g, "")
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((each) => each === slug).length;
    return earlier === 0 ? slug : `${slug}-${earlier}`;
  });
}

export interface Example {
  readonly args: string[];
  /** It stands in a block, to be pasted. One in a sentence may lack its arguments, or have names for them. */
  readonly isWhole: boolean;
}

/** `buoy` where a command can begin, or as the command of a container. */
const CALL =
  /(?:^\s*|^\$ |[|;(] ?|&& |\b(?:sudo|do) |^ExecStart=\S*\/| -- |buoy:\S+ \w+ )buoy((?: +(?:"[^"]*"|'[^']*'|[^\s|;&)>#"']+))+)/gm;

function callsIn(code: string): string[][] {
  const [, name, values = ""] = /for (\w+) in ([\w ]+);/.exec(code) ?? [];
  return [...code.replace(/\\\n/g, " ").matchAll(CALL)].flatMap(([, line]) => {
    const lines = line.includes(`$${name}`) ? values.split(" ").map((each) => line.replace(`$${name}`, each)) : [line];
    return lines.map((each) =>
      Array.from(each.matchAll(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g), ([word]) =>
        word.replace(/["']/g, "").replace("$(command -v buoy)", "/usr/bin/buoy"),
      ),
    );
  });
}

export function examplesIn(text: string): Example[] {
  const blocks = [...text.matchAll(FENCE)].flatMap(([, language, code]) => {
    if (language === "console") return code.split("\n").filter((line) => line.startsWith("$ "));
    return ["sh", "ini"].includes(language) ? code : [];
  });
  const spans = Array.from(prose(text).matchAll(SPAN), ([, code]) =>
    code
      .replace(/\s+/g, " ")
      .replace(/[[\]]|\.\.\./g, "")
      .replace(/\\?\|\w+/g, ""),
  );
  return [
    ...blocks.flatMap(callsIn).map((args) => ({ args, isWhole: true })),
    ...spans.flatMap(callsIn).map((args) => ({ args, isWhole: false })),
  ];
}
