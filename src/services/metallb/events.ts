// The Events that MetalLB has, under its reasons.
import { listed } from "../../base/text.ts";
import { conditionFor } from "../records.ts";
import type { Notice } from "../reporter.ts";
import type { Announcement } from "./view.ts";

/** A new placer cannot know what the last one told, and goes by the age of the news. */
const FRESH_MS = 30_000;
const UNANNOUNCED = ["no-eligible-node", "not-advertised", "no-route", "address-in-use", "bad-advertisement"];

/** Each fact by its reason and subject, with its words. An Event tells of a fact that is new. */
type Facts = ReadonlyMap<string, Notice>;

function factsOf({ service, layer2, bgp, problem }: Announcement): Facts {
  const { ingress, requested } = service;
  const notices: Notice[] = [];
  const tell = (type: Notice["type"], reason: string, message: string): unknown =>
    notices.push({ type, reason, message });
  if (ingress.length > 0) tell("Normal", "IPAllocated", `Assigned IP ${JSON.stringify(ingress)}`);
  for (const node of layer2.keys())
    tell("Normal", "nodeAssigned", `announcing from node "${node}" with protocol "layer2"`);
  if (bgp.size > 0) tell("Normal", "nodeAssigned", `announcing from ${listed([...bgp.keys()])} with protocol "bgp"`);
  if (problem && problem.id !== "left-to-kube-vip") {
    const { message } = conditionFor(problem);
    if (service.fault) tell("Warning", "LoadBalancerFailed", message);
    else if (ingress.length === 0) tell("Warning", "AllocationFailed", message);
    else if (requested.some((each) => !ingress.includes(each))) tell("Warning", "AdditionalAssignFailed", message);
    else if (UNANNOUNCED.includes(problem.id)) tell("Warning", "announceFailed", message);
  }
  return new Map(notices.map((notice) => [`${notice.reason} ${notice.message}`, notice]));
}

export class Chronicle {
  #told: ReadonlyMap<string, { readonly facts: Facts; readonly ingress: readonly string[] }> | undefined;

  /** `now` is by the wall clock. */
  news(all: readonly Announcement[], now: number): (readonly [Announcement["service"], Notice])[] {
    const before = this.#told;
    const told = new Map(
      all.map((each) => [each.service.uid, { facts: factsOf(each), ingress: each.service.ingress }]),
    );
    this.#told = told;
    const isFresh = (time: string | undefined): boolean => now - Date.parse(time ?? "") < FRESH_MS;
    return all.flatMap(({ service }) => {
      const { uid, ingress, createdAt, placings } = service;
      const was = before?.get(uid);
      const isNews = ([key, { reason }]: readonly [string, Notice]): boolean =>
        before
          ? !was?.facts.has(key)
          : isFresh(createdAt) ||
            (reason === "nodeAssigned" && [...placings.values()].some(({ since }) => isFresh(since)));
      const lost = was?.ingress.filter((address) => !ingress.some((each) => each === address)) ?? [];
      const cleared: Notice = {
        type: "Warning",
        reason: "ClearAssignment",
        message: `It no longer has ${listed(lost)}`,
      };
      const fresh = [...(told.get(uid)?.facts ?? [])].filter(isNews).map(([, notice]) => notice);
      return [...(lost.length > 0 ? [cleared] : []), ...fresh].map((notice) => [service, notice] as const);
    });
  }
}
