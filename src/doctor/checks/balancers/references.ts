import { closest } from "../../../config/suggest.ts";
import { groupBy } from "../../grouping.ts";
import type { Reference } from "../../model/balancers.ts";
import { isComplete } from "../../model/model.ts";
import { poolsOf } from "../../model/pools.ts";
import { heirOf } from "../../model/ways.ts";
import { isPlaceholder } from "../../text/tree.ts";
import type { Check } from "../check.ts";
import { enumerate } from "../wording.ts";

const EFFECTS: Readonly<Record<Reference["kind"], string>> = {
  BGPPeer: "that peer is sent no routes",
  BFDProfile: "MetalLB refuses its whole configuration",
  Community: "MetalLB refuses its whole configuration",
  CiliumBGPPeerConfig: "Cilium opens no session with that peer",
};

/** buoy holds a fault against the one object. */
const BUOYS_EFFECTS: Partial<typeof EFFECTS> = {
  BFDProfile: "buoy opens no session with that peer",
  Community: "that advertisement sends nothing",
};

export const referenceMissing: Check = {
  id: "bgp-reference-missing",
  title: "A BGP setting names a peer, profile or community that does not exist",
  explanation:
    "MetalLB refuses its whole configuration over an unknown BFD profile or community alias, and keeps the last good one. An advertisement's peers are the names of BGPPeer objects, not addresses; an unknown one is passed over in silence.",
  hides: ["bgp-advertisement-without-peer"],
  *find(model) {
    const defined = groupBy(model.all("definitions"), ({ program, kind }) => `${program} ${kind}`);
    for (const [key, references] of groupBy(model.all("references"), ({ program, kind }) => `${program} ${kind}`)) {
      const names = new Set(defined.get(key)?.map(({ name }) => name));
      const some = [...names].slice(0, 64);
      if (some.some(isPlaceholder)) continue;
      const others = names.size > 0 ? `, only ${enumerate([...names])}` : "";
      for (const { program, kind, value: name, at } of references) {
        const complete = isComplete(model, kind);
        // A file of peers or advertisements that is read alone says nothing about the rest.
        if (names.has(name) || (!complete && names.size === 0 && poolsOf(model, program).length === 0)) continue;
        const meant = some.length === 1 ? some[0] : closest(name, some);
        yield {
          severity: complete ? "error" : "warning",
          at,
          message: `There is no ${kind} named ${name}${complete ? "" : " in what was read"}${others}, so ${(heirOf(model) && BUOYS_EFFECTS[kind]) ?? EFFECTS[kind]}.`,
          fix: meant ? `Change it to ${meant}, or define ${name}.` : `Define ${name}, or remove the reference to it.`,
        };
      }
    }
  },
};

export const definedTwice: Check = {
  id: "balancer-object-repeated",
  title: "One file defines a pool, advertisement or peer twice",
  explanation:
    "Two objects of one kind with one name are one object: the later replaces the earlier, so a pool or a peer goes missing. It usually comes of copying a document without changing its name.",
  *find(model) {
    const inFiles = model.all("definitions").filter(({ at, kind }) => at.file !== undefined && kind !== "ConfigMap");
    const keyed = groupBy(inFiles, ({ program, kind, name, namespace, at }) =>
      JSON.stringify([program, kind, name, namespace.value, at.file]),
    );
    for (const [first, ...rest] of keyed.values()) {
      const second = rest.find(({ at }) => at.line !== first?.at.line);
      if (!first?.name || !second) continue;
      yield {
        severity: "warning",
        at: second.at,
        message: `The ${first.kind} ${first.name} is already defined on line ${first.at.line}, and only one of the two can hold.`,
        fix: "Give each a name of its own.",
        related: [first.at],
      };
    }
  },
};
