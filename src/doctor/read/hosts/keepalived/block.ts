import { meantBy } from "../../../../config/keepalived/keywords.ts";
import { isInclude, type Statement } from "../../../../config/keepalived/syntax.ts";
import { knob, type Place, type Setting } from "../../../model/setting.ts";
import type { Text } from "../../../text/text.ts";
import type { Notes } from "../../notes.ts";
import { isStandIn } from "../lines.ts";

export interface Source {
  readonly text: Text;
  readonly notes: Notes;
  /** The braces do not add up, so any statement may be in the wrong block. */
  readonly isBroken: boolean;
}

/** What a setting takes, and what becomes of anything else. */
export interface Form<T> {
  parse(text: string): T | undefined;
  readonly wanted: string;
  readonly isVital?: boolean;
}

export const WORD: Form<string> = { parse: (text) => text, wanted: "a value" };

export function integer(lowest: number, highest: number): Form<number> {
  return {
    parse: (text) => (/^[-+]?\d+$/.test(text) && +text >= lowest && +text <= highest ? Number(text) : undefined),
    wanted: `a whole number from ${lowest} to ${highest}`,
  };
}

/** The statements between two braces, read as settings. */
export class Block {
  readonly source: Source;
  readonly name: string;
  readonly at: Place;
  readonly statements: readonly Statement[];
  /** An include or a placeholder may bring in more statements. */
  readonly isOpen: boolean;
  readonly #byKeyword = new Map<string, Statement[]>();
  readonly #misspelt = new Set<string | undefined>();

  constructor({ keyword, values, line, block = [] }: Statement, source: Source) {
    this.source = source;
    this.name = values[0] ?? "";
    this.at = source.text.at(line);
    this.statements = block;
    this.isOpen = source.isBroken || block.some((each) => isInclude(each) || isStandIn(each.keyword));
    for (const statement of block) {
      const same = this.#byKeyword.get(statement.keyword) ?? [];
      if (same.length === 0) this.#misspelt.add(meantBy(statement.keyword, keyword));
      same.push(statement);
      this.#byKeyword.set(statement.keyword, same);
    }
  }

  placeOf({ line }: Statement): Place {
    return this.source.text.at(line);
  }

  all(keyword: string): readonly Statement[] {
    return this.#byKeyword.get(keyword) ?? [];
  }

  /** A later statement overrides an earlier one. */
  last(keyword: string): Statement | undefined {
    return this.all(keyword).at(-1);
  }

  /** Whether the user may have set it where it cannot be seen, or meant to. */
  mayHide(keyword: string): boolean {
    return this.isOpen || this.#misspelt.has(keyword);
  }

  /** The blocks under that keyword. One without braces is a flaw, and is left out. */
  blocks(keyword: string): Block[] {
    return this.all(keyword).flatMap((statement) => {
      if (statement.block) return [new Block(statement, this.source)];
      this.#misspelt.add(keyword);
      if (statement.values.some(isStandIn)) return [];
      const message = `${keyword} takes a block, and without braces keepalived misreads it and the lines below.`;
      this.source.notes.flaw("setting-invalid", "error", this.placeOf(statement), message, `Write ${keyword} { … }.`);
      return [];
    });
  }

  /** A keyword that stands alone or takes a boolean. */
  flag(keyword: string): Setting<boolean> {
    const statement = this.last(keyword);
    const value = statement && !/^(off|false|no)$/.test(statement.values[0] ?? "");
    return { value, at: statement ? this.placeOf(statement) : this.at, knob: knob(keyword, `${keyword} {}`) };
  }

  setting<T>(keyword: string, form: Form<T>, fallback?: Pick<Setting<T>, "value" | "unknown">): Setting<T> {
    const statement = this.last(keyword);
    const how = knob(keyword, `${keyword} {}`);
    if (statement === undefined) {
      const unknown = this.mayHide(keyword) || fallback?.unknown;
      return { value: unknown ? undefined : fallback?.value, unknown, isDefault: true, at: this.at, knob: how };
    }
    const at = this.placeOf(statement);
    const [text = ""] = statement.values;
    const value = text === "" || (form === WORD && isStandIn(text)) ? undefined : form.parse(text);
    if (value !== undefined) return { value, at, knob: how };
    if (isStandIn(text) && !/^(SLAVE|PRIMARY|SECONDARY|STANDBY)$/.test(text)) {
      this.source.notes.skip(at, `The value of ${keyword} is a placeholder.`);
    } else {
      const message = `${keyword} is ${text === "" ? "empty" : `"${text.slice(0, 60)}"`}, which keepalived does not accept.`;
      const severity = form.isVital ? "error" : "warning";
      this.source.notes.flaw("setting-invalid", severity, at, message, `Set ${keyword} to ${form.wanted}.`);
    }
    return { value: undefined, unknown: true, at, knob: how };
  }
}
