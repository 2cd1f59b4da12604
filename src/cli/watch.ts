import { OperatorError, UsageError } from "../base/errors.ts";
import { printable, printableJson } from "../base/text.ts";
import { Sightings } from "../elect/sightings.ts";
import { Timeline } from "../elect/timeline.ts";
import { pause } from "../kube/waiting.ts";
import { changesBetween, type Facts, factsOf, moveText } from "./changes.ts";
import { type GroupOptions, groupFinder } from "./groups.ts";
import { fitted, painted } from "./screen.ts";
import { addressesIn, type Snapshot, snapshotJson, takeSnapshot } from "./snapshot.ts";
import { snapshotText } from "./status.ts";

const EVERY_MS = { daemon: 500, api: 1000 };
/** Many Services take a while to fetch, and are then fetched less often. */
const REST = { factor: 3, longestMs: 5000 };
const MOVES_SHOWN = 8;

type Show = (news: Snapshot | OperatorError, at: Date) => void;

const write = (text: string): void => void process.stdout.write(text);
const lostText = ({ message }: OperatorError): string => printable(`no status: ${message}`);

function onScreen(): Show {
  let last: { readonly snapshot: Snapshot; readonly at: Date } | undefined;
  // The API keeps no time line, so ours begins now.
  const seen = new Sightings(new Timeline(Date.now()));
  let draw = (): void => {};
  process.stdout.on("resize", () => draw());
  write("\x1b[2J");
  return (news, at) => {
    const isLost = news instanceof OperatorError;
    if (!isLost) last = { snapshot: news, at };
    if (!isLost && !news.timeline) seen.see(addressesIn(news), at.getTime());
    const head = [`buoy status at ${at.toTimeString().slice(0, 8)}; Ctrl-C ends it`];
    if (isLost) head.push(lostText(news), `fix: ${printable(news.fix)}`);
    if (isLost && last) head.push(`What follows is as of ${last.at.toTimeString().slice(0, 8)}.`);
    const body = [...head, "", ...(last ? snapshotText(last.snapshot, last.at.getTime()).split("\n") : [])];
    const moves = (last?.snapshot.timeline ?? seen.timeline.moves).slice(-MOVES_SHOWN).toReversed();
    const foot = moves.length > 0 ? ["", "Moves", ...moves.map((move) => `  ${moveText(move)}`)] : [];
    draw = () =>
      write(painted(fitted(body, foot, { columns: process.stdout.columns || 80, rows: process.stdout.rows || 24 })));
    draw();
  };
}

function asChanges(): Show {
  let known: Facts | undefined;
  let trouble: string | undefined;
  return (news, at) => {
    const tell = (line: string): void => write(`${at.toISOString()}  ${line}\n`);
    if (news instanceof OperatorError) {
      if (news.message !== trouble) tell(`${lostText(news)}; trying again`);
      trouble = news.message;
      return;
    }
    const facts = factsOf(news);
    if (trouble !== undefined) tell("the status is back");
    if (known) for (const line of changesBetween(known, facts)) tell(line);
    else write(`${snapshotText(news, at.getTime())}\n\n`);
    [known, trouble] = [facts, undefined];
  };
}

function asJson(): Show {
  let last = "";
  return (news, at) => {
    const value = news instanceof OperatorError ? { error: news.message, fix: news.fix } : snapshotJson(news);
    const text = JSON.stringify(value);
    if (text !== last) write(`${printableJson({ time: at, ...value })}\n`);
    last = text;
  };
}

/** Ends on a signal, or when the reader has gone. A daemon or an API that is away is waited for. */
export async function watchStatus(options: GroupOptions & { readonly format: string }): Promise<void> {
  const isScreen = process.stdout.isTTY && process.env.TERM !== "dumb";
  const show = options.format === "json" ? asJson() : isScreen ? onScreen() : asChanges();
  const find = groupFinder(options);
  const ending = new AbortController();
  const ended = new Promise<void>((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => resolve());
    process.stdout.once("error", () => resolve());
  });
  const follow = async (): Promise<void> => {
    for (let isFirst = true; !ending.signal.aborted; isFirst = false) {
      const beganAt = performance.now();
      const news = await find()
        .then(takeSnapshot)
        .catch((error: unknown) => {
          if (error instanceof OperatorError && !(isFirst && error instanceof UsageError)) return error;
          throw error;
        });
      show(news, new Date());
      const isLost = news instanceof OperatorError;
      const restMs = isLost ? 0 : Math.min(REST.longestMs, REST.factor * (performance.now() - beganAt));
      await pause(Math.max(!isLost && news.timeline ? EVERY_MS.daemon : EVERY_MS.api, restMs), ending.signal);
    }
  };
  await Promise.race([follow(), ended]).finally(() => ending.abort());
}
