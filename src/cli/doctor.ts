import { fstatSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { type Ip, parseIp } from "../base/address.ts";
import { OperatorError, UsageError } from "../base/errors.ts";
import { printableJson } from "../base/text.ts";
import { closest, didYouMean } from "../config/suggest.ts";
import { CHECKS } from "../doctor/checks/catalogue.ts";
import type { Check } from "../doctor/checks/check.ts";
import { diagnose, vipsIn } from "../doctor/diagnose.ts";
import { Gatherer } from "../doctor/gather.ts";
import { LIMITS } from "../doctor/limits.ts";
import { hostFiles } from "../doctor/live/host-files.ts";
import type { DaemonView } from "../doctor/model/live.ts";
import { isRoutedStatus } from "../doctor/model/routed.ts";
import { toJson } from "../doctor/output/json.ts";
import { toSarif } from "../doctor/output/sarif.ts";
import { Redactor } from "../doctor/output/secrets.ts";
import { toText } from "../doctor/output/text.ts";
import { createEmbedder } from "../doctor/read/dispatch.ts";
import { readFiles } from "../doctor/read/files.ts";
import { Notebook } from "../doctor/read/notes.ts";
import { localDaemons } from "./groups.ts";

export interface DoctorOptions {
  readonly cluster?: boolean;
  readonly host?: boolean;
  readonly kubeconfig?: string;
  readonly vip?: readonly string[];
  readonly format: "text" | "json" | "sarif";
  readonly color: "auto" | "always" | "never";
  readonly ignore?: readonly string[];
  readonly explain?: string;
}

/** Programs that start us often leave a socket open as standard input, and never write to it. */
const SOCKET_PATIENCE_MS = 500;

const listed = (values: readonly string[] = []): string[] =>
  values.flatMap((value) => value.split(/[\s,]+/)).filter(Boolean);

function checkNamed(id: string): Check {
  const check = CHECKS.find((each) => each.id === id.trim().toLowerCase());
  if (check) return check;
  const meant = closest(
    id,
    CHECKS.map((each) => each.id),
  );
  throw new UsageError(`no check has the id "${id}"`, {
    fix: didYouMean(meant, "buoy doctor --explain all lists them."),
  });
}

function explain(id: string): string {
  if (id === "all") return CHECKS.map((check) => `${check.id}: ${check.title}`).join("\n");
  const check = checkNamed(id);
  const symptoms = check.hides?.length ? `\n\nIt hides its symptoms: ${check.hides.join(", ")}.` : "";
  return `${check.id}: ${check.title}\n\n${check.explanation}${symptoms}`;
}

function addressOf(text: string): Ip {
  const address = parseIp(text);
  if (address) return address;
  throw new UsageError(`--vip: "${text}" is not an IP address`, { fix: "Give an address, without a prefix length." });
}

async function readInput(patienceMs?: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  const timer = patienceMs === undefined ? undefined : setTimeout(() => process.stdin.push(null), patienceMs);
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    clearTimeout(timer);
    chunks.push(chunk);
    length += chunk.length;
    if (length > LIMITS.fileBytes) break;
  }
  clearTimeout(timer);
  return Buffer.concat(chunks);
}

/** With nothing named: what is piped in, else the current folder. */
async function gatherDefault(gatherer: Gatherer): Promise<void> {
  const input = fstatSync(0);
  const isPiped = input.isFIFO() || input.isFile() || input.isSocket();
  const bytes = isPiped ? await readInput(input.isSocket() ? SOCKET_PATIENCE_MS : undefined) : undefined;
  if (bytes?.length) gatherer.addBytes("-", bytes);
  else gatherer.add(".");
}

async function askDaemons(book: Notebook): Promise<DaemonView | undefined> {
  try {
    const { vips, services, peers = [], balanced = [] } = await localDaemons();
    for (const port of balanced) book.open({ kind: "live" }).add("balancedPorts", port);
    const served = await services[0]?.status();
    return {
      statuses: (await Promise.all(vips.map((group) => group.status()))).flat(),
      routed: served?.addresses.filter(isRoutedStatus) ?? [],
      peers,
      troubles:
        served?.warnings.filter(({ id }) =>
          /^(bad-bgp|bgp-|upnp-|tunnel-|route-|egress-|conntrack-|vlan-|mirror-|labels-)/.test(id),
        ) ?? [],
    };
  } catch (error) {
    const why = error instanceof OperatorError ? error.message : "its socket cannot be used";
    book.gaps.push({ at: { object: "this host" }, reason: `The buoy daemon was not asked: ${why}.` });
    return undefined;
  }
}

function wantsColour(when: DoctorOptions["color"]): boolean {
  return when === "auto" ? process.stdout.isTTY === true && process.stdout.hasColors() : when === "always";
}

/** Returns the exit status: 1 if a finding is an error. */
export async function runDoctor(paths: readonly string[], options: DoctorOptions, version: string): Promise<number> {
  if (options.explain !== undefined) {
    process.stdout.write(`${explain(options.explain)}\n`);
    return 0;
  }
  const ignored = new Set(listed(options.ignore).map((id) => checkNamed(id).id));
  const vips = listed(options.vip).map(addressOf);
  if (vips.length > 0 && !options.host) throw new UsageError("--vip is only for --host", { fix: "Add --host." });
  const wantsCluster = options.cluster || options.kubeconfig !== undefined;

  // Nearly all that is read stays in use, and V8 would let garbage grow to four times as much.
  setFlagsFromString("--heap-growing-percent=30");
  // The time is spread over thousands of small functions, and inlining them costs V8 more than it saves.
  setFlagsFromString("--no-turbo-inlining");
  const book = new Notebook(createEmbedder());
  const gatherer = new Gatherer(book);
  const host = options.host ? await import("../doctor/live/host.ts") : undefined;
  for (const path of host ? hostFiles() : []) {
    book.hostFiles.add(path);
    gatherer.addFound(path);
  }
  for (const path of new Set(paths)) {
    if (path === "-") gatherer.addBytes("-", await readInput());
    else gatherer.add(path);
  }
  if (paths.length === 0 && !wantsCluster && !host) await gatherDefault(gatherer);
  await readFiles(gatherer.texts.values(), book);
  if (wantsCluster)
    await (await import("../doctor/live/cluster.ts")).readCluster({ kubeconfig: options.kubeconfig }, book);
  if (host)
    await host.readHost({ vips: [...new Set([...vips, ...vipsIn(book)])], daemons: await askDaemons(book) }, book);

  const redactor = new Redactor(book.secrets);
  const diagnosis = diagnose(book, { ignored, clean: (text) => redactor.sentence(text) });
  const output =
    options.format === "text"
      ? toText(diagnosis, { colour: wantsColour(options.color), texts: gatherer.texts, redactor })
      : printableJson(options.format === "json" ? toJson(diagnosis) : toSarif(diagnosis, version), 2);
  process.stdout.write(`${output}\n`);
  return diagnosis.findings.some(({ severity }) => severity === "error") ? 1 : 0;
}
