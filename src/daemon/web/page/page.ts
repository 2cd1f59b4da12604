// Asks the daemon for a view every second, and redraws the parts that have changed.
import { count, type Part, SECTIONS } from "./sections.ts";
import type { View } from "./view.ts";

const EVERY_MS = 1000;
const PATIENCE_MS = 5000;
const TYPING_MS = 150;

function find<Kind extends HTMLElement>(selector: string): Kind {
  const element = document.querySelector<Kind>(selector);
  if (!element) throw new Error(`the page lacks ${selector}`);
  return element;
}

const main = find("main");
const search = find<HTMLInputElement>("#search");
const [previous, next] = [find<HTMLButtonElement>("#previous"), find<HTMLButtonElement>("#next")];
const drawn = new Map<Part, string>();
let page = 0;
let heardAt: Date | undefined;
let timer: number | undefined;
/** Rises with each request, so that a late answer to an earlier search is dropped. */
let turn = 0;

/** Writing the same text again would end a selection, and have a screen reader repeat it. */
function write(selector: string, text: string): void {
  if (find(selector).textContent !== text) find(selector).textContent = text;
}

function draw(view: View): void {
  write("#identity", `node ${view.node} · version ${view.version}`);
  for (const part of Object.keys(SECTIONS) as Part[]) {
    // Times are written without their date on the same day only.
    const gist = JSON.stringify([view[part], new Date().toDateString()]);
    if (gist === drawn.get(part)) continue;
    drawn.set(part, gist);
    const place = find(`#${part}`);
    const content = SECTIONS[part](view).filter((each): each is Node | string => Boolean(each));
    place.replaceChildren(...content);
    place.closest("section")?.toggleAttribute("hidden", content.length === 0);
  }
  const { first, rows, total } = view.addresses;
  page = view.addresses.page;
  find("#pager").hidden = rows.length === total;
  write("#range", `${count(first + 1)} to ${count(first + rows.length)} of ${count(total)}`);
  previous.disabled = first === 0;
  next.disabled = first + rows.length >= total;
  main.hidden = false;
  heardAt = new Date();
  document.title = `buoy on ${view.node}`;
}

function showContact(trouble: string | undefined): void {
  const age = heardAt ? ` What is below is as of ${heardAt.toLocaleTimeString()}.` : "";
  write("#lost", trouble ? `Lost the daemon: ${trouble}.${age} Trying again.` : "");
  write("#contact", trouble ? "no contact" : "live");
  find("#lost").hidden = !trouble;
  find("#contact").className = `label ${trouble ? "bad" : "good"}`;
  main.classList.toggle("stale", trouble !== undefined);
  if (trouble) document.title = "buoy: no contact";
}

/** The view, or why there is none. */
async function ask(): Promise<View | string> {
  const query = new URLSearchParams({ search: search.value, page: String(page) });
  try {
    const response = await fetch(`view.json?${query}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (response.ok) return await response.json();
    return response.status === 429 ? "it has too many viewers" : `it gives no status (HTTP ${response.status})`;
  } catch {
    return "it does not answer";
  }
}

function refreshIn(ms: number): void {
  const mine = ++turn;
  clearTimeout(timer);
  timer = setTimeout(async () => {
    const view = await ask();
    if (mine !== turn) return;
    if (!document.hidden) refreshIn(EVERY_MS);
    if (typeof view !== "string") draw(view);
    showContact(typeof view === "string" ? view : undefined);
  }, ms);
}

function turnTo(wanted: number, afterMs = 0): void {
  page = Math.max(0, wanted);
  find("#addresses").scrollTop = 0;
  refreshIn(afterMs);
}

search.addEventListener("input", () => turnTo(0, TYPING_MS));
previous.addEventListener("click", () => turnTo(page - 1));
next.addEventListener("click", () => turnTo(page + 1));
document.addEventListener("visibilitychange", () => refreshIn(0));
refreshIn(0);
