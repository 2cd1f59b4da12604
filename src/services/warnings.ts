import type { ServiceHost } from "../announce/service-host.ts";
import type { Log } from "../base/log.ts";
import { listed } from "../base/text.ts";
import { PROBLEMS } from "../plan/services/problems.ts";
import type { Speaker } from "../plan/services/speaker/speaker.ts";
import type { Problem } from "../plan/services/types.ts";

const DUPLICATE_SHOWN_MS = 60_000;

/** What keeps this node from announcing, or makes it slow or unsafe. `fixedLink` is `--service-interface`. */
export function* speakerWarnings(
  speaker: Speaker,
  host: ServiceHost,
  fixedLink: string | undefined,
): Iterable<Problem> {
  const { nodes, config, peers } = speaker.context;
  if (host.facts.links.length === 0) {
    const name = (host.facts.meeting ? fixedLink : host.meetingName) ?? "an Ethernet link";
    const message = `this node announces no Service: ${name} is missing, down, or has no address of its own`;
    yield { id: "no-link", message, fix: "Mend the link, or name another with --interface or --service-interface." };
  }
  if (speaker.isSpare) yield PROBLEMS.tooManyMembers([config.node], config.maxMembers);
  if (nodes.size > 0 && !nodes.has(config.node)) {
    const message = `no Node is named ${config.node}, so this node has no labels, and no pods under the Local policy`;
    yield { id: "no-node", message, fix: "Set --node-name (vip_nodename) to the name of its Node." };
  }
  if (speaker.unheard.length > 0) {
    const message = `this node does not hear ${listed(speaker.unheard.map(({ node }) => node))}, so addresses move to and from there only through the API`;
    yield {
      id: "members-unheard",
      message,
      fix: "That is right for another VLAN. Otherwise let EtherType 0x88b5 pass between them.",
    };
  }
  const disputed = [...speaker.claims.holds.values()].filter(({ stranger }) => stranger);
  const duplicate = disputed.find(
    ({ phase, stranger }) => phase === "serving" && performance.now() - (stranger?.at ?? 0) < DUPLICATE_SHOWN_MS,
  );
  if (duplicate) {
    const message = `the device ${duplicate.stranger?.mac} also announces ${duplicate.address}`;
    yield { id: "duplicate", message, fix: "Take the address off that device." };
  }
  if (host.hasIpvs && disputed.some(({ stranger }) => [...peers.values()].some(({ mac }) => mac === stranger?.mac))) {
    const message = "kube-proxy in IPVS mode makes other nodes answer for the Services' addresses";
    yield { id: "ipvs-without-strict-arp", message, fix: "Set ipvs.strictARP to true in kube-proxy's configuration." };
  }
}

/** Logs each warning when it comes, and when it goes. */
export class WarningLog {
  readonly #log: Log;
  #told = new Set<string>();

  constructor(log: Log) {
    this.#log = log;
  }

  /** `hidden` still holds behind one of the others, so it is not logged, and not called over either. */
  tell(warnings: readonly Problem[], hidden?: Problem): void {
    const ids = new Set(warnings.map(({ id }) => id));
    if (hidden && this.#told.has(hidden.id)) ids.add(hidden.id);
    for (const { id, message, fix } of warnings)
      if (!this.#told.has(id)) this.#log("warn", message, { reason: id, fix });
    for (const id of this.#told) if (!ids.has(id)) this.#log("info", `the Services' warning ${id} is over`);
    this.#told = ids;
  }
}
