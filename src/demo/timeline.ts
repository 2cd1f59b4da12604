import { printable } from "../base/text.ts";
import { now } from "./clock.ts";
import type { Pings } from "./pings.ts";

const CELL_MS = 100;
const SILENCE = ".";
const LABEL = "  client  ";
const COLOURS: Readonly<Record<string, number>> = { a: 36, b: 33, c: 35, [SILENCE]: 31 };
const CLEAR_LINE = "\r\x1b[K";

export interface Screen {
  write(text: string): unknown;
  readonly isTTY?: boolean;
  readonly columns?: number;
}

/** One character for each `CELL_MS`: the host that was answering at its start, or a dot. */
function strip(pings: Pings, from: number): string {
  const turns = pings.turns();
  let cells = "";
  // The newest moment is left out: its answer may still be on the way.
  for (let at = from; at <= pings.reportedAt - CELL_MS / 2; at += CELL_MS) {
    cells += turns.find((turn) => turn.from <= at && at <= turn.to)?.host ?? SILENCE;
  }
  return cells;
}

/** Events, one to a line. On a terminal, the client's view grows on the line below them. */
export class Timeline {
  readonly #screen: Screen;
  readonly #pings: Pings;
  readonly #colour: boolean;
  readonly #startedAt = now();

  constructor(screen: Screen, pings: Pings) {
    this.#screen = screen;
    this.#pings = pings;
    this.#colour = screen.isTTY === true && !process.env.NO_COLOR;
  }

  event(at: number, who: string, what: string): void {
    const seconds = ((at - this.#startedAt) / 1000).toFixed(3).padStart(7);
    this.clear();
    this.#screen.write(`${seconds} s  ${this.#paint(who.padEnd(6), who)}  ${printable(what)}\n`);
    this.redraw();
  }

  redraw(): void {
    // A line that wraps could not be drawn over.
    if (this.#screen.isTTY)
      this.#screen.write(CLEAR_LINE + this.#strip((this.#screen.columns || 80) - LABEL.length - 1));
  }

  clear(): void {
    if (this.#screen.isTTY) this.#screen.write(CLEAR_LINE);
  }

  finish(): void {
    this.clear();
    this.#screen.write(`\nWho answered, ${CELL_MS} ms to a character ("${SILENCE}" is nobody):\n`);
    this.#screen.write(`${this.#strip(Number.POSITIVE_INFINITY)}\n\n`);
  }

  #strip(width: number): string {
    const cells = strip(this.#pings, this.#startedAt).slice(-width);
    return LABEL + cells.replace(/(.)\1*/g, (run, host) => this.#paint(run, host));
  }

  #paint(text: string, who: string): string {
    const colour = this.#colour ? COLOURS[who] : undefined;
    return colour === undefined ? text : `\x1b[${colour}m${text}\x1b[0m`;
  }
}
