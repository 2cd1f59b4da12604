import type { Ip, Mac } from "../../base/address.ts";
import type { Hello, Stance, Tenure } from "../../proto/hello.ts";
import type { Context } from "./context.ts";
import { Holder } from "./holder.ts";
import { byRank, type Rank } from "./rank.ts";
import type { Standby } from "./standby.ts";
import type { LinkFacts, Wait } from "./types.ts";

export interface MemberReport extends Rank {
  readonly mac: Mac;
  readonly stance: Stance;
}

/** One node's view of the address, as of its last step. */
export interface Report {
  readonly state: "listening" | "standby" | "blocked" | "claiming" | "holding";
  /** Undefined while claiming or holding. */
  readonly wait: Wait | undefined;
  /** `tenure` is known of a member that we hear, and not of kube-vip. */
  readonly holder:
    | { readonly node: string; readonly tenure: Tenure | undefined; readonly vips?: readonly Ip[] }
    | undefined;
  readonly successor: string | undefined;
  /** This node included, in the order of succession. */
  readonly members: readonly MemberReport[];
  readonly drained: readonly string[];
  readonly link: LinkFacts;
  readonly lease: { readonly holder: string; readonly decides: "no" | "strict" | "unheard" } | undefined;
  readonly alone: boolean;
  /** A standby that has lost its gateway along with the members, or its link. */
  readonly cutOff: boolean;
  readonly bystanders: readonly Mac[];
  /** A member whose addresses are not all ours. */
  readonly otherVips: Pick<Hello, "node" | "vips"> | undefined;
  /** Another daemon that uses this node's name. */
  readonly twin: Mac | undefined;
}

const BLOCKED: ReadonlySet<Wait["code"]> = new Set([
  "link",
  "isolated",
  "port-open",
  "lease-needed",
  "other-cluster",
  "foreign",
  "standby-answers",
]);

export function reportOf(context: Context, role: Standby | Holder, twin: Mac | undefined): Report {
  const { roster, lease, link } = context;
  const wait = role instanceof Holder ? undefined : role.wait;
  const { stance } = role;
  const members = [
    { ...context.rank, mac: link.mac, stance },
    ...roster.live().map((member) => ({ ...roster.rankOf(member), mac: member.mac, stance: member.hello.stance })),
  ].sort(byRank);
  return {
    state: role instanceof Holder ? role.stance : stateOf(role.wait),
    wait,
    holder: holderOf(context, role),
    successor: members.find((member) => member.stance === "standby")?.node,
    members,
    drained: context.drains.records.filter(({ drained }) => drained).map(({ node }) => node),
    link,
    lease: lease && {
      holder: lease.holder,
      decides: lease.options.strict ? "strict" : context.leaseBound ? "unheard" : "no",
    },
    alone: role instanceof Holder && role.alone,
    cutOff: !(role instanceof Holder) && role.cutOff,
    bystanders: context.bystanders.filter((mac) => mac !== link.mac && !roster.hasMac(mac)),
    otherVips: roster.live().find(({ hello }) => !sameVips(hello.vips, context.config.vips))?.hello,
    twin,
  };
}

function stateOf({ code }: Wait): Report["state"] {
  if (code === "listening") return code;
  return BLOCKED.has(code) ? "blocked" : "standby";
}

const sameVips = (a: readonly Ip[], b: readonly Ip[]): boolean =>
  a.length === b.length && a.every((vip) => b.includes(vip));

function holderOf({ clock, config }: Context, role: Standby | Holder): Report["holder"] {
  if (role instanceof Holder) return role.holding ? { node: config.node, tenure: role.tenure } : undefined;
  const { holder: lead, wait } = role;
  if (!lead)
    return wait.code === "lease-held" || wait.code === "holder-unheard"
      ? { node: wait.node, tenure: undefined }
      : undefined;
  const tenure = lead.hello?.tenure;
  return {
    node: lead.claim.node,
    vips: lead.hello?.vips,
    tenure: tenure && { ...tenure, forMs: tenure.forMs + clock.since(lead.aliveAt) },
  };
}
