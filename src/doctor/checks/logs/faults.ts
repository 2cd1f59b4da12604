import { parseIp } from "../../../base/address.ts";
import { append } from "../../grouping.ts";
import type { Sighting, Sign } from "../../model/logs.ts";
import { type Model, view } from "../../model/model.ts";
import type { Fault } from "../check.ts";
import { API } from "./meanings/api.ts";
import { BALANCERS } from "./meanings/balancers.ts";
import { HOSTS } from "./meanings/hosts.ts";
import type { Meaning } from "./meanings/meaning.ts";

const MEANINGS: Readonly<Record<Sign, Meaning>> = { ...API, ...BALANCERS, ...HOSTS };

/** The checks of files and clusters whose faults also show in logs. The catalogue adds `logFaults` to each. */
export const SHARED_IDS: readonly string[] = [
  "first-node-deadlock",
  "rbac-lacks-verb",
  "certificate-lacks-endpoint",
  "node-ip-is-vip",
  "link-missing",
];

function faultOf({ sign, at, subject, count, isOver }: Sighting): Fault {
  const { isLasting, usualBelow = 0, word } = MEANINGS[sign];
  const [cause, fix] = word(...subject);
  const [first = ""] = subject;
  return {
    severity: isOver || count < usualBelow ? "info" : isLasting ? "error" : "warning",
    at,
    message: `${cause} (logged ${count === 1 ? "once" : `${count} times`}${isOver ? "; a later line shows that it passed" : ""}).`,
    fix,
    about: first ? [parseIp(first) ?? first] : undefined,
  };
}

const faultsById = view((model): ReadonlyMap<string, readonly Fault[]> => {
  const sightings = model.all("sightings");
  const standing = new Set(sightings.filter(({ isOver }) => !isOver).map(({ sign }) => sign));
  // One event is often logged twice, and only once with its subject.
  const named = new Set(sightings.filter(({ subject }) => subject[0]).map(({ sign, at }) => `${sign} ${at.file}`));
  const found = new Map<string, Fault[]>();
  for (const sighting of sightings) {
    const { sign, subject, at } = sighting;
    const { id, followsFrom = [] } = MEANINGS[sign];
    if (followsFrom.some((cause) => standing.has(cause)) || (!subject[0] && named.has(`${sign} ${at.file}`))) continue;
    append(found, id, faultOf(sighting));
  }
  return found;
});

/** What the logs show of the check with that id. */
export function logFaults(model: Model, id: string): Fault[] {
  return [...(faultsById(model).get(id) ?? [])];
}
