// Makes the page's elements. Every string becomes a text node, so nobody's text can become markup.
import type { Move } from "../../../elect/timeline.ts";
import type { Label, Note, PoolRow, Some, View } from "./view.ts";

type Content = Node | string | null | undefined | false;

/** `spec` is a tag, and perhaps classes after dots. */
function make(spec: string, ...content: readonly Content[]): HTMLElement {
  const [tag = "", ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...content.filter((each): each is Node | string => Boolean(each)));
  return element;
}

export const count = (number: number): string => number.toLocaleString("en");
const label = ({ text, tone }: Label): HTMLElement => make(`span.label.${tone}`, text);
const note = ({ message, fix }: Note): HTMLElement => make("div", message, fix && make("small", `Fix: ${fix}`));
const rest = ({ rows, total }: Some<unknown>): Content =>
  total > rows.length && make("p.empty", `${count(total - rows.length)} more are in buoy status.`);

function time(at: string | null): Content {
  if (at === null) return null;
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  const element = make("time", isToday ? date.toLocaleTimeString() : date.toLocaleString());
  element.title = at;
  element.setAttribute("datetime", at);
  return element;
}

function table<Row>(heads: string[], rows: readonly Row[], cells: (row: Row) => Content[][]): HTMLElement {
  return make(
    "table",
    make("thead", make("tr", ...heads.map((head) => make("th", head)))),
    make("tbody", ...rows.map((row) => make("tr", ...cells(row).map((cell) => make("td", ...cell))))),
  );
}

function list<Row>(heads: string[], some: Some<Row>, cells: (row: Row) => Content[][]): Content[] {
  return some.total === 0 ? [] : [table(heads, some.rows, cells), rest(some)];
}

function usage({ used, size }: PoolRow): Content[] {
  if (size === null) return [count(used)];
  const filled = make("div");
  filled.style.width = `${Math.min(100, (100 * used) / (size || 1))}%`;
  return [`${count(used)} of ${count(size)}`, make(used < size ? "div.gauge" : "div.gauge.full", filled)];
}

function move({ at, addresses, count: all, from, to, why }: Move): HTMLElement {
  const nodes = (names: readonly string[]): string =>
    names.length > 5 ? `${names.length} nodes` : names.join(", ") || "nobody";
  const what = make("code", all > 2 ? `${count(all)} addresses` : addresses.join(", "));
  if (all > 2) what.title = `${addresses.join(", ")}${all > addresses.length ? " and more" : ""}`;
  const way = [
    label({ text: nodes(from), tone: "plain" }),
    "→ ",
    label({ text: nodes(to), tone: to.length > 0 ? "good" : "bad" }),
  ];
  return make("li", time(at), what, make("p", ...way), why);
}

export type Part = Exclude<keyof View, "node" | "version">;

/** A part with no content is hidden. */
export const SECTIONS: { readonly [P in Part]: (view: View) => Content[] } = {
  figures: ({ figures }) =>
    figures.map(({ name, text, tone }) => make("div.figure", make("dt", name), make(`dd.${tone}`, text))),
  warnings: ({ warnings }) =>
    warnings.total === 0 ? [] : [make("ul", ...warnings.rows.map((each) => make("li", note(each)))), rest(warnings)],
  nodes: ({ nodes }) =>
    list(["Node", "Holds"], nodes, ({ node, labels, holds }) => [
      [make("b", node), " ", ...labels.map(label)],
      [count(holds)],
    ]),
  addresses: ({ addresses: { rows } }) => [
    rows.length === 0
      ? make("p.empty", "No address to show.")
      : table(["Address", "Holder", "Successor", "Since", "Why"], rows, (row) => [
          [make("code", row.address ?? "pending"), make("small", row.use)],
          [label(row.holder)],
          [row.successor],
          [time(row.since)],
          [note(row.why)],
        ]),
  ],
  pools: ({ pools }) =>
    list(["Pool", "Ranges", "Used"], pools, (pool) => [[make("b", pool.name)], [pool.ranges], usage(pool)]),
  peers: ({ peers }) =>
    list(["Peer", "State", "Since", "Routes"], peers, ({ name, as, labels, since, routes, notes }) => [
      [make("code", name), as !== null && make("small", `AS ${as}`)],
      [...labels.map(label), ...notes.map(note)],
      [time(since)],
      [count(routes)],
    ]),
  balanced: ({ balanced }) =>
    list(["Address", "State", "Servers"], balanced, ({ front, state, servers }) => [
      [make("code", front)],
      [label(state)],
      servers.map(label),
    ]),
  timeline: ({ timeline }) => [
    timeline.length === 0
      ? make("p.empty", "Nothing has moved since this daemon started.")
      : make("ol", ...timeline.map(move)),
  ],
};
