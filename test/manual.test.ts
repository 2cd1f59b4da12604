import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Command, CommanderError } from "commander";
import { expect, onTestFinished, test, vi } from "vitest";
import { flagValues } from "../src/cli/daemon-options.ts";
import { createProgram } from "../src/cli/program.ts";
import { readSettings } from "../src/config/read.ts";
import { accept, describeFinding } from "../src/config/report.ts";
import { anchorsIn, type Example, examplesIn, linksIn, PAGES, ROOT, read } from "./manual.ts";

/** What a command that is named in a sentence may lack. */
const LACKS = ["commander.missingArgument", "commander.optionMissingArgument", "commander.help"];
const ANSWERS = ["commander.version", "commander.helpDisplayed"];
const isPlaceholder = (word: string): boolean => /^[A-Z/]+$/.test(word);

function deadLinks(page: string, text: string): string[] {
  return linksIn(text).filter((link) => {
    const [path, anchor] = link.split("#");
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsIn(read(target)).includes(anchor));
  });
}

function silence(command: Command): Command {
  for (const each of command.commands) silence(each);
  return command.configureOutput({ writeOut: () => {}, writeErr: () => {} });
}

/** Parses as the program does, and stops before anything is done. Only a manifest is really made. */
async function objectionTo({ args, isWhole }: Example): Promise<string | undefined> {
  let reached: Command | undefined;
  const program = silence(createProgram("buoy")).hook("preAction", (_, command) => {
    if (isWhole && command.parent?.name() === "manifest" && !command.opts().from) return;
    reached = command;
    throw new Error("reached");
  });
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    const code = error instanceof CommanderError ? error.code : "";
    if (ANSWERS.includes(code) || (!isWhole && LACKS.includes(code))) return undefined;
    if (!isWhole && code === "commander.unknownCommand" && args.slice(0, 2).some(isPlaceholder)) return undefined;
    if (!reached) return error.message;
  }
  if (!reached || reached.registeredArguments.length > 0) return undefined;
  // These commands take any argument, so as to report all problems at once.
  if (reached.args.length > 0) return `unknown: ${reached.args.join(" ")}`;
  const mode = reached.name();
  if (!isWhole || (mode !== "run" && mode !== "manager")) return undefined;
  const files = { read: () => accept(Buffer.from("")), exists: () => true };
  const flags = flagValues(reached);
  if (flags.config) return undefined;
  const { findings } = readSettings({ mode, flags, strayArguments: [], env: {}, hostname: "node", files });
  return findings.map(describeFinding).join("\n") || undefined;
}

async function objections(text: string): Promise<string[]> {
  const quiet = [process.stdout, process.stderr].map((stream) => vi.spyOn(stream, "write").mockReturnValue(true));
  onTestFinished(() => {
    for (const spy of quiet) spy.mockRestore();
  });
  const found: string[] = [];
  for (const example of new Map(examplesIn(text).map((each) => [JSON.stringify(each), each])).values()) {
    const objection = await objectionTo(example);
    if (objection) found.push(`buoy ${example.args.join(" ")}: ${objection}`);
  }
  return found;
}

test("every relative link leads to a file, and to a heading in it", () => {
  expect(PAGES.flatMap((page) => deadLinks(page, read(page)).map((link) => `${page}: ${link}`))).toEqual([]);
});

test("every page is linked from another", () => {
  const linked = PAGES.flatMap((page) => linksIn(read(page)).map((link) => join(dirname(page), link.split("#")[0])));
  expect(PAGES.filter((page) => page.startsWith("docs/") && !linked.includes(page))).toEqual([]);
});

test("the program accepts every command line", async () => {
  const text = PAGES.map(read).join("\n");
  expect(examplesIn(text).filter(({ isWhole }) => isWhole).length).toBeGreaterThan(40);
  expect(await objections(text)).toEqual([]);
});

test("the checks notice mistakes", async () => {
  const links = "[a](nope.md) [b](operating.md#nope) [c](operating.md#logs-metrics-and-probes) `[d](code.md)`";
  expect(deadLinks("docs/modes.md", links)).toEqual(["nope.md", "operating.md#nope"]);
  const wrong = [
    "sudo buoy run --vip 192.0.2.10 \\\n  --prot 443",
    "buoy run --vip 192.0.2.300    # no address",
    "for kind in rbac demonset; do buoy manifest $kind; done",
    "buoy manifest pod | tee x",
    "kubectl exec x -- buoy status --format yaml",
    "buoy move",
  ];
  const text = `\`\`\`sh\n${wrong.join("\n")}\n\`\`\`\n\`buoy stat\`, \`buoy run --pol POOL\`, \`buoy move\` and \`buoy run --pool\``;
  expect(await objections(text)).toHaveLength(wrong.length + 2);
});
