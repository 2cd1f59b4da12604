import { EXPANSION_LIMITS } from "../../../../config/keepalived/expand.ts";
import { meantBy, TOP, TOP_KEYWORDS } from "../../../../config/keepalived/keywords.ts";
import { readKeepalived } from "../../../../config/keepalived/read.ts";
import {
  type KeepalivedFile,
  MAX_NESTING,
  parseKeepalived,
  type Statement,
  type SyntaxFault,
} from "../../../../config/keepalived/syntax.ts";
import { accept, type Finding, Report } from "../../../../config/report.ts";
import { knob, type Place } from "../../../model/setting.ts";
import type { VrrpScript } from "../../../model/vrrp.ts";
import type { Text } from "../../../text/text.ts";
import type { Notes } from "../../notes.ts";
import type { TextReader } from "../../reader.ts";
import { openingLines } from "../lines.ts";
import { Block } from "./block.ts";
import { readInstance, type SyncGroup } from "./instance.ts";
import { checkKeywords, countUnknown } from "./keywords.ts";
import { type Definitions, readDefinitions, readTrackers } from "./trackers.ts";

const MAX_CHARACTERS = 1_000_000;
/** A file is read once for each id that its conditions name. */
const MAX_IDS = 16;
/** Each is compared with every known keyword. */
const MAX_UNKNOWN = 100;

const TEMPLATE_VALUE = /\{\{[^{}\n]{0,300}\}\}|<%=[^%\n]{0,300}%>|@@?\w{1,60}@@?|(?<!\$)\{[A-Z_]{1,60}\}/g;
const TEMPLATE_LOGIC = /^[^#!\n]{0,300}?(\{%|%\{|<%[^=]|\{\{-? ?(if|range|with|end|else)\b)/;

const SYNTAX: Readonly<Record<Exclude<SyntaxFault["kind"], "too-large">, readonly [message: string, fix: string]>> = {
  "unclosed-block": ["This block, or one inside it, is never closed.", "Add the missing }."],
  "unclosed-quote": ["A double quote is never closed.", 'Add the missing ".'],
  "stray-open": ["This { belongs to no keyword, and keepalived skips it.", "Remove it, or put its keyword before it."],
  "stray-close": ["This } closes nothing, and keepalived skips it.", "Remove it, or add the { that is missing above."],
};

function noteSyntax({ faults, includes }: KeepalivedFile, text: Text, notes: Notes): void {
  for (const { line } of includes) notes.skip(text.at(line), "An include is never followed.");
  for (const { kind, line } of faults) {
    const at = text.at(line);
    if (kind === "too-large") {
      const limits = `expands to over ${EXPANSION_LIMITS.characters} characters, or nests over ${MAX_NESTING} deep`;
      notes.skip(at, `From here on it is not read: it ${limits}.`);
    } else notes.flaw("file-unreadable", kind.startsWith("stray") ? "warning" : "error", at, ...SYNTAX[kind]);
  }
}

/** Under any spelling and in any block, since a finding may quote the line. */
function notePasswords(statements: readonly Statement[], notes: Notes): void {
  for (const { keyword, values, block = [] } of statements) {
    if ((meantBy(keyword, "authentication") ?? keyword) === "auth_pass")
      for (const value of values) notes.secret(value);
    notePasswords(block, notes);
  }
}

function readGroups(top: Block, definitions: Definitions): Map<string, SyncGroup> {
  const groups = new Map<string, SyncGroup>();
  for (const block of top.blocks("vrrp_sync_group")) {
    const members = block
      .blocks("group")
      .flatMap(({ statements }) => statements.flatMap(({ keyword, values }) => [keyword, ...values]));
    const keepsWeights =
      members.length < 2 || block.last("sync_group_tracking_weight") || block.last("global_tracking");
    const group = { trackers: readTrackers(block, definitions), weightless: keepsWeights ? undefined : block.at };
    for (const member of members) groups.set(member, group);
  }
  return groups;
}

function readScript(block: Block, tracked: ReadonlySet<string>): VrrpScript {
  const statement = block.last("script");
  const command = {
    value: statement?.values.join(" ") || undefined,
    unknown: !statement && block.mayHide("script"),
    at: statement ? block.placeOf(statement) : block.at,
    knob: knob("script", 'script "{}"'),
  };
  return { name: block.name, at: block.at, command, isTracked: tracked.has(block.name) };
}

/** Asks the daemon's own reader. Its other findings rest on the host, or on values that a template may hide. */
function refusedByBuoy(text: Text, id = ""): { at: Place; message: string; fix: string }[] {
  const found: Finding[] = [];
  const content = Buffer.from(text.content.replace(TEMPLATE_VALUE, "TEMPLATE"));
  const files = { read: () => accept(content), list: () => [], isFile: () => false };
  readKeepalived({ path: "keepalived.conf", id, env: {}, files }, new Report(), (each) => found.push(each));
  return found.map(({ source, message, fix }) => ({
    at: text.at((source.kind === "file" && source.line) || 1),
    message: `${source.name}: ${message}`,
    fix,
  }));
}

function readHost(file: KeepalivedFile, id: string | undefined, text: Text, notes: Notes): void {
  const { statements, faults, includes } = file;
  noteSyntax(file, text, notes);
  notePasswords(statements, notes);
  if (countUnknown(statements, TOP) > MAX_UNKNOWN) {
    notes.skip(text.at(1), `Over ${MAX_UNKNOWN} of its lines start with no keyword that belongs there.`);
    return;
  }
  checkKeywords(statements, TOP, text, notes);

  const source = { text, notes, isBroken: faults.some(({ kind }) => !kind.startsWith("stray")) };
  const joined = (keyword: string, block: readonly Statement[]): Block =>
    new Block({ keyword, values: [], line: 1, block }, source);
  const top = joined(TOP, statements);
  const globals = joined(
    "global_defs",
    top.blocks("global_defs").flatMap((each) => each.statements),
  );
  const definitions = readDefinitions(top);
  const surroundings = { globals, definitions, groups: readGroups(top, definitions) };

  const blocks = new Map<string, Block>();
  for (const block of top.blocks("vrrp_instance")) {
    const message = `A vrrp_instance above is named ${block.name} too, so keepalived skips this one.`;
    if (!blocks.has(block.name) || block.name.includes("$")) blocks.set(block.name, block);
    else notes.flaw("setting-ignored", "warning", block.at, message, "Give each instance its own name.");
  }
  const instances = [...blocks.values()].map((block) => readInstance(block, surroundings));
  if (instances.length === 0 && !top.mayHide("vrrp_instance")) notes.skip(text.at(1), "It holds no vrrp_instance.");
  const tracked = new Set(instances.flatMap(({ trackers }) => trackers.map(({ name }) => name)));
  notes.add("vrrpHosts", {
    id,
    refusedByBuoy: () => refusedByBuoy(text, id),
    instances,
    scripts: top.blocks("vrrp_script").map((block) => readScript(block, tracked)),
    isPartial:
      includes.length > 0 ||
      top.mayHide("vrrp_script") ||
      top.mayHide("vrrp_instance") ||
      [...tracked, ...definitions.keys()].some((name) => name.includes("$")) ||
      [...blocks.values()].some((block) => block.mayHide("track_script")),
  });
}

function read(text: Text, notes: Notes): void {
  if (text.content.length > MAX_CHARACTERS) {
    notes.skip(text.at(1), `A keepalived.conf of over ${MAX_CHARACTERS} characters is not read.`);
    return;
  }
  // What follows a # or ! in a password is a comment to keepalived, and still a secret.
  for (const [, password] of text.content.matchAll(/auth_pass[ \t:=]+(\S+)/gi)) notes.secret(password);
  const logic = text.content.split("\n").findIndex((line) => TEMPLATE_LOGIC.test(line));
  if (logic >= 0) {
    notes.skip(text.at(logic + 1), "It is a template with conditions or loops, and is not read until it is rendered.");
    return;
  }
  const content = text.content.replace(TEMPLATE_VALUE, () => `\${_TEMPLATE}`);
  const unnamed = parseKeepalived(content);
  const ids = [...unnamed.ids];
  if (ids.length > MAX_IDS) notes.skip(text.at(1), `Only the first ${MAX_IDS} ids that conditions name are checked.`);
  // With several ids, each host presumably has one of them.
  if (ids.length < 2) readHost(unnamed, undefined, text, notes);
  for (const id of ids.slice(0, MAX_IDS)) readHost(parseKeepalived(content, id), id, text, notes);
}

export const keepalived: TextReader = {
  recognises({ name, content }) {
    const lines = openingLines(name, content, /^[#!]/).map((line) => line.replace(/^@\S+\s+/, ""));
    const [first = ""] = lines;
    const keyword = /^\w+(?=[\s{]|$)/.exec(first)?.[0] ?? "";
    const opens = TOP_KEYWORDS.has(meantBy(keyword, TOP) ?? keyword) || /^(include\w?\s|\$\w+=|~(SEQ|LST))/.test(first);
    return (
      (opens || (/(^|\/)keepalived[^/]{0,60}\.conf$/.test(name) && !/^apiVersion:/m.test(content))) &&
      lines.some((line) =>
        /^(vrrp_instance|vrrp_script|virtual_router_id|virtual_server|global_defs)\b(?!:)/.test(line),
      )
    );
  },
  read,
};
