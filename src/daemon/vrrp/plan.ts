import type { Settings } from "../../config/settings.ts";
import type { VrrpElection } from "../../config/vrrp.ts";
import { addressesOf, type Instance } from "../../plan/vrrp/config.ts";
import type { Loaded } from "./load.ts";

function describeInstance(instance: Instance): string {
  const { name, link, id, version, intervalMs, priority, preempt, preemptDelayMs, peers, virtualLink } = instance;
  const facts = [
    `VRID ${id}`,
    `version ${version}`,
    `every ${intervalMs} ms to ${peers.map(({ ip }) => ip).join(" and ") || instance.group}`,
    `priority ${priority}`,
    preempt ? preemptDelayMs > 0 && `preempts after ${preemptDelayMs / 1000} s` : "does not preempt",
    instance.password && "a password",
    virtualLink && `the virtual MAC on ${virtualLink.name}`,
    `fence ${instance.fenceSeconds} s`,
    ...instance.trackers.map(
      (each) => `tracks ${each.name} at weight ${each.weight}${each.reverse ? ", reversed" : ""}`,
    ),
  ];
  const addresses = addressesOf(instance).map(({ ip }) => ip);
  return `instance ${name} shares ${addresses.join(" and ") || "no address"} on ${link}: ${facts.filter(Boolean).join(", ")}`;
}

/** For the log and `--dry-run`. A script's arguments may hold a secret, and are left out. */
export function describeVrrp({ nodeName, check }: Settings, { hasWitness }: VrrpElection, loaded: Loaded): string[] {
  const checked =
    check.kind === "none" ? "" : `; checks ${check.kind === "url" ? new URL(check.url).origin : `port ${check.port}`}`;
  return [
    `node ${nodeName}, election vrrp, ${hasWitness ? "with the" : "with no"} witness${checked}`,
    ...loaded.groups.flatMap(({ name, instances }) => [
      ...instances.map(describeInstance),
      ...(instances.length > 1
        ? [`${instances.map((each) => each.name).join(" and ")} move together${name ? `, as ${name}` : ""}`]
        : []),
    ]),
    ...loaded.scripts.map(({ name, command, intervalMs, rise, fall }) => {
      const program = loaded.programs.get(command);
      return `script ${name} runs ${program?.path} as user ${program?.uid} every ${intervalMs} ms, rise ${rise}, fall ${fall}`;
    }),
    ...loaded.leftovers.map(({ ip, prefix }) => `${ip}/${prefix} was left by an earlier daemon, and is removed`),
  ];
}
