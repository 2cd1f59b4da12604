import { type Ip, isForHosts, parseIp } from "../base/address.ts";
import { messageOf } from "../base/errors.ts";
import { subnet } from "../base/range.ts";
import { CHECKS } from "./checks/catalogue.ts";
import type { Check, Fault } from "./checks/check.ts";
import { checks as flaws } from "./checks/flaws.ts";
import { createSifter } from "./checks/relevant.ts";
import { type Cluster, clustersOf, modelOf } from "./clusters/clusters.ts";
import { distinctBy } from "./grouping.ts";
import { vipsOf } from "./model/claims.ts";
import type { Gap, Model } from "./model/model.ts";
import { nodeAddressesIn } from "./model/node-addresses.ts";
import { describePlace, type Place } from "./model/setting.ts";
import type { Notebook } from "./read/notes.ts";

export interface Finding extends Fault {
  readonly id: string;
}

export interface Diagnosis {
  readonly vips: readonly Ip[];
  /** Errors first, then by place. */
  readonly findings: readonly Finding[];
  readonly notChecked: readonly Gap[];
  /** No reader found anything to check. */
  readonly isEmpty: boolean;
}

interface Presentation {
  readonly ignored?: ReadonlySet<string>;
  /** Applied to every sentence. */
  readonly clean?: (text: string) => string;
}

const RANK = { error: 0, warning: 1, info: 2 } as const;

const FLAW_IDS: ReadonlySet<string> = new Set(flaws.map(({ id }) => id));

/** The rank of the gravest finding under each key. */
function gravestBy(findings: readonly Finding[], keysOf: (finding: Finding) => readonly string[]): Map<string, number> {
  const gravest = new Map<string, number>();
  for (const finding of findings)
    for (const key of keysOf(finding))
      gravest.set(key, Math.min(RANK[finding.severity], gravest.get(key) ?? RANK.info));
  return gravest;
}

/** A cause hides only what is no graver than itself, so hiding never turns a failure into a pass. */
export function withoutSymptoms(found: ReadonlyMap<Pick<Check, "id" | "hides">, readonly Finding[]>): Finding[] {
  return [...found].flatMap(([{ id }, findings]) => {
    const causes = [...found].flatMap(([check, each]) => (check.hides?.includes(id) ? each : []));
    const gravest = gravestBy(causes, ({ about }) => (about?.length ? ["", ...about] : [""]));
    return findings.filter(({ about, severity }) =>
      (about?.length ? about : [""]).every((key) => (gravest.get(key) ?? Number.POSITIVE_INFINITY) > RANK[severity]),
    );
  });
}

/** A reader's remark on a setting adds nothing to a graver finding about the same one. */
export function withoutDoubles(findings: readonly Finding[]): Finding[] {
  const keyOf = ({ at }: Finding): string => `${describePlace(at)} ${at.field ?? ""}`;
  const gravest = gravestBy(findings, (finding) => (FLAW_IDS.has(finding.id) ? [] : [keyOf(finding)]));
  return findings.filter(
    (finding) => !FLAW_IDS.has(finding.id) || (gravest.get(keyOf(finding)) ?? RANK.info) >= RANK[finding.severity],
  );
}

function examine(model: Model, checks: readonly Check[], gaps: Gap[]): Finding[] {
  const found = new Map<Check, Finding[]>();
  for (const check of checks) {
    const findings: Finding[] = [];
    try {
      for (const each of check.find(model)) {
        if ("reason" in each) gaps.push(each);
        else findings.push({ id: check.id, ...each });
      }
    } catch (error) {
      gaps.push({ at: {}, reason: `The check ${check.id} failed, which is a bug in buoy: ${messageOf(error)}` });
    }
    if (findings.length > 0) found.set(check, findings);
  }
  return withoutSymptoms(found);
}

const placeKey = (at: Place): string => `${describePlace(at)} ${at.object ?? ""}`;

function tally(keys: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}

/**
 * A file that several clusters borrow may belong to only one of them. So a finding in it counts if each of them makes
 * it, and one that sets it against a cluster's own file is at most a warning.
 */
function weigh(results: readonly (readonly [Cluster, readonly Finding[]])[]): Finding[] {
  const keyOf = ({ id, at }: Finding): string => `${id} ${placeKey(at)}`;
  const borrowers = tally(results.flatMap(([{ borrowed }]) => [...borrowed]));
  const votes = tally(
    results.flatMap(([{ borrowed }, findings]) => [
      ...new Set(findings.filter(({ at }) => borrowed.has(at.file ?? "")).map(keyOf)),
    ]),
  );
  return results.flatMap(([{ borrowed }, findings]) =>
    findings.flatMap((finding): Finding[] => {
      const isBorrowed = [finding.at, ...(finding.related ?? [])].map(({ file = "" }) => borrowed.has(file));
      if (!isBorrowed.includes(true)) return [finding];
      if (isBorrowed.includes(false))
        return [finding.severity === "error" ? { ...finding, severity: "warning" } : finding];
      return votes.get(keyOf(finding)) === borrowers.get(finding.at.file ?? "") ? [finding] : [];
    }),
  );
}

function byPlace({ at: a }: { at: Place }, { at: b }: { at: Place }): number {
  const [first, second] = [a.file ?? a.object ?? "", b.file ?? b.object ?? ""];
  return first === second ? (a.line ?? 0) - (b.line ?? 0) : first < second ? -1 : 1;
}

export function vipsIn(book: Notebook): Ip[] {
  return [...vipsOf(modelOf(book.notes)).keys()];
}

/** Without an announcer in sight, kubeadm's endpoint is the API's VIP unless it is one node's address. */
function impliedVips(model: Model): Ip[] {
  const endpoints = model
    .all("certificates")
    .flatMap(({ controlPlaneEndpoint: host, isManaged }) => (isManaged ? [] : (parseIp(host?.value ?? "") ?? [])));
  if (endpoints.length === 0 || [...vipsOf(model).values()].some(({ vip }) => vip.forApi)) return [];
  return endpoints.filter((address) => isForHosts(address) && nodeAddressesIn(model, subnet(address)).length === 0);
}

export function diagnose(book: Notebook, { ignored, clean = (text) => text }: Presentation = {}): Diagnosis {
  const gaps = [...book.gaps];
  const relevantTo = createSifter(CHECKS);
  const vips = new Set(vipsIn(book));
  const results = clustersOf(book, gaps).map((cluster) => {
    const model = cluster.model();
    for (const vip of impliedVips(model)) vips.add(vip);
    return [cluster, examine(model, relevantTo(model), gaps)] as const;
  });
  const findings = withoutDoubles(weigh(results).filter(({ id }) => !ignored?.has(id))).sort(
    (a, b) => RANK[a.severity] - RANK[b.severity] || byPlace(a, b),
  );
  return {
    vips: [...vips],
    findings: distinctBy(findings, ({ id, at, message }) => `${id} ${describePlace(at)} ${message}`).map((finding) => ({
      ...finding,
      message: clean(finding.message),
      fix: clean(finding.fix),
    })),
    notChecked: distinctBy(gaps, ({ at, reason }) => `${placeKey(at)} ${reason}`)
      .map(({ at, reason }) => ({ at, reason: clean(reason) }))
      .sort(byPlace),
    isEmpty: book.notes.every(({ count }) => count === 0),
  };
}
