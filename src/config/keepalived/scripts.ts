// The commands of a keepalived.conf: scripts that are tracked, and those that are told of a change of state.
import type { Tracker } from "../../plan/vrrp/config.ts";
import { accept, type Parsed, quote, refuse, type Source } from "../report.ts";
import { number, type Scope, secondsUpTo } from "./scope.ts";
import type { Statement } from "./syntax.ts";

export interface Account {
  readonly user: string;
  readonly group: string | undefined;
}

export interface Command {
  /** No shell reads these. */
  readonly words: readonly string[];
  readonly account: Account | undefined;
  readonly at: Source;
}

export interface Script {
  readonly name: string;
  readonly command: Command;
  readonly intervalMs: number;
  readonly timeoutMs: number;
  readonly rise: number;
  readonly fall: number;
  readonly startsFailed: boolean;
}

export type Definition = Script & Pick<Tracker, "weight" | "reverse"> & { readonly statement: Statement };

export const NOTIFIED = ["master", "backup", "fault", "stop", "deleted"] as const;

/** `any` is told of every state, with four more arguments. */
export type Notifiers = Partial<Record<(typeof NOTIFIED)[number] | "any", Command>> & {
  readonly tellsDeleted?: boolean;
};

const ESCAPES: Readonly<Record<string, string>> = {
  a: "\x07",
  b: "\b",
  E: "\x1b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
};
const PIECE = /\\(?:([0-7]{1,3})|x([\da-fA-F]{1,2})|(.))|(.)/gs;
const weight = number(-253, 253);

/** keepalived's second splitting of a command: quotes group, and a backslash escapes as in C. */
export function splitCommand(text: string): Parsed<string[]> {
  const words: string[] = [];
  let word: string | undefined;
  let open: string | undefined;
  for (const [, octal, hex, escaped, plain] of text.matchAll(PIECE)) {
    if (plain !== undefined && open === undefined && /\s/.test(plain)) {
      if (word !== undefined) words.push(word);
      word = undefined;
    } else if (plain !== undefined && (open === undefined ? /['"]/.test(plain) : plain === open)) {
      open = open === undefined ? plain : undefined;
      word ??= "";
    } else {
      const code = octal ? Number.parseInt(octal, 8) : Number.parseInt(hex ?? "", 16);
      word = `${word ?? ""}${plain ?? (escaped ? (ESCAPES[escaped] ?? escaped) : String.fromCharCode(code))}`;
    }
  }
  if (word !== undefined) words.push(word);
  if (open !== undefined) return refuse("a quote in the command is never closed", `Add the missing ${open}.`);
  if (words.some((each) => each.includes("\0"))) return refuse("the command holds a zero byte", "Remove it.");
  if (/\$\{_/.test(text)) return refuse("the command uses a built-in variable that buoy lacks", "Write its value.");
  return words[0] ? accept(words) : refuse("the command is empty", "Name a program.");
}

export function accountOf([user, group]: readonly string[] = []): Account | undefined {
  return user === undefined ? undefined : { user, group };
}

function commandOf(scope: Scope, statement: Statement, account: Account | undefined): Command | undefined {
  const at = scope.at(statement);
  const words = scope.reading.report.take(at, splitCommand(statement.values[0] ?? ""));
  if (words?.some((word) => /^(\|\|?|&&|;|\d?>.*)$/.test(word)))
    scope.warn(statement, "no shell reads the command, so its pipe or redirection is an argument", "Use sh -c '...'.");
  return words && { words, account, at };
}

export function readNotifiers(scope: Scope): Notifiers {
  const notifiers: Notifiers = { tellsDeleted: scope.all("notify_deleted").length > 0 };
  for (const state of [...NOTIFIED, "any"] as const) {
    const statement = scope.last(state === "any" ? "notify" : `notify_${state}`, 3);
    if (statement && (state !== "deleted" || statement.values.length > 0))
      notifiers[state] = commandOf(scope, statement, accountOf(statement.values.slice(1)));
  }
  return notifiers;
}

/** `N`, and then `reverse` or `noreverse`. */
function readWeight(scope: Scope, statement: Statement, [text = "", ...rest]: readonly string[]): Partial<Tracker> {
  const [sense] = rest;
  if (rest.length > 1 || (sense !== undefined && !/^(no)?reverse$/.test(sense)))
    scope.error(statement, `${quote(rest.join(" "))} follows the weight`, "Only reverse or noreverse may.");
  const value = scope.reading.report.take(scope.at(statement), weight(text));
  return { weight: value ?? 0, ...(sense && { reverse: sense === "reverse" }) };
}

export function readDefinitions(top: Scope): Map<string, Definition> {
  const definitions = new Map<string, Definition>();
  for (const scope of top.blocks("vrrp_script")) {
    const { name } = scope;
    const script = scope.last("script") ?? scope.error(undefined, "it has no script", 'Add script "PROGRAM".');
    const command = script && commandOf(scope, script, accountOf(scope.last("user", 2)?.values));
    const intervalMs = scope.value("interval", secondsUpTo(86_400, 0.001)) ?? 1000;
    const weighted = scope.last("weight", 2);
    const rest = {
      timeoutMs: scope.value("timeout", secondsUpTo(86_400)) || intervalMs,
      rise: scope.value("rise", number(1, 1_000_000)) ?? 1,
      fall: scope.value("fall", number(1, 1_000_000)) ?? 1,
      startsFailed: scope.flag("init_fail") ?? false,
      weight: 0,
      reverse: false,
      ...(weighted && readWeight(scope, weighted, weighted.values)),
    };
    scope.finish();
    if (definitions.has(name)) scope.error(undefined, `a script above is named ${quote(name)} too`, "Rename one.");
    else if (command) definitions.set(name, { ...rest, name, command, intervalMs, statement: scope.statement });
  }
  return definitions;
}

export function readTrackers(scope: Scope, definitions: ReadonlyMap<string, Definition>): Tracker[] {
  const found = new Map<string, Tracker>();
  for (const kind of ["script", "link"] as const) {
    for (const item of scope.items(kind === "script" ? "track_script" : "track_interface")) {
      const { keyword: name, values } = item;
      const defined = kind === "script" ? definitions.get(name) : { weight: 0, reverse: false };
      if (values.length > 0 && values[0] !== "weight")
        scope.error(
          item,
          `${quote(values.join(" "))} follows the name`,
          "Give one name a line, and then only a weight.",
        );
      else if (!defined) scope.error(item, "no vrrp_script has this name", "Define it, or remove this line.");
      else if ("statement" in defined && !scope.reading.isAbove(defined.statement, scope.statement))
        scope.warn(item, "its vrrp_script comes later, so it is not tracked, as in keepalived", "Move that above.");
      else if (found.has(`${kind} ${name}`))
        scope.warn(item, "it is tracked twice, and counts once", "Remove this line.");
      else {
        const own = values.length > 0 && readWeight(scope, item, values.slice(1));
        found.set(`${kind} ${name}`, { kind, name, weight: defined.weight, reverse: defined.reverse, ...own });
      }
    }
  }
  return [...found.values()];
}
