// The one wording of every reason, so that the log and `buoy status` agree.
import type { Tenure } from "../../proto/hello.ts";
import type { Report } from "./report.ts";
import type { Loss, Wait } from "./types.ts";

export interface Explanation {
  /** A stable slug. */
  readonly id: string;
  readonly message: string;
  readonly fix?: string;
}

const LET_HELLOS_THROUGH =
  "Let EtherType 0x88b5 to 03:62:75:6f:79:00 pass between the nodes, and give them the same key and cluster name.";

/** Why the holder has the address, or why nobody has it. */
export function explain(report: Report): Explanation {
  const { holder, wait } = report;
  if (holder?.tenure && (wait === undefined || wait.code === "following"))
    return explainTenure(holder.node, holder.tenure);
  if (wait === undefined) return { id: "claiming", message: "this node is claiming the address" };
  return { id: wait.code, ...explainWait(wait, report) };
}

function explainTenure(node: string, { cause, from }: Tenure): Explanation {
  const messages = new Map([
    ["free", "it was free"],
    ["inherited", `it was already on ${node} when buoy started there`],
    ["silent", `${from} stopped answering`],
    ["lease-expired", `the Lease of ${from} ran out`],
    ["stopping", `buoy on ${from} was stopped`],
    ["moved", `an operator moved it from ${from}`],
    ["drained", `${from} was drained`],
    ["unwell", `${from} failed its health check`],
    ["preferred", `${node} has a higher preference than ${from}`],
    ["link-lost", `the link of ${from} was not ready`],
  ]);
  return { id: cause, message: messages.get(cause) ?? `taken over from ${from} (${cause})` };
}

function explainWait(wait: Wait, { link }: Report): Omit<Explanation, "id"> {
  switch (wait.code) {
    case "listening":
      return { message: "listening for a holder" };
    case "released":
      return { message: "this node has just let go of the address" };
    case "stand-in":
      return {
        message: `${wait.node} is silent, and ${wait.mac} answers for the address: its new MAC, or a proxy`,
        fix: `buoy waits for the address on ${wait.node} to expire. If that MAC is a proxy's, pass --arp-proxy ${wait.mac}.`,
      };
    case "searching":
      return { message: "no holder is heard; asking the link who has the address" };
    case "stopped":
      return { message: "buoy is stopping" };
    case "following":
      return { message: `${wait.node} has claimed the address` };
    case "holder-silent":
      return {
        message: `buoy on ${wait.node} is silent, but its kernel still answers for the address`,
        fix: `If this outlasts the renew deadline, its hellos are being filtered. ${LET_HELLOS_THROUGH}`,
      };
    case "standby-answers":
      return {
        message: `${wait.node} does not hold the address, but its kernel answers for it`,
        fix: `Take the address off ${wait.node}. If it is on kube-ipvs0, set kube-proxy's ipvs.strictARP to true.`,
      };
    case "lease-held":
      return { message: `${wait.node} has the Lease and is not heard, so the Lease alone decides` };
    case "holder-unheard":
      return {
        message: `${wait.node} has the Lease and has renewed it unheard, so the Lease alone decides`,
        fix: LET_HELLOS_THROUGH,
      };
    case "lease-needed":
      return {
        message: "this node may take the address only with the Lease, and has not got it",
        fix: "Restore this node's access to the API.",
      };
    case "isolated":
      return {
        message: "this node hears neither its gateway nor a member, so the holder's silence proves nothing",
        fix: "Check this node's cable and switch port. If all the others are really gone, restart buoy here.",
      };
    case "port-open":
      return {
        message: "something that does not answer ARP accepts connections on the address",
        fix: "Stop it, or choose another VIP.",
      };
    case "foreign":
      return {
        message: `another device (${wait.mac}) answers for the address`,
        fix: `Take the address off that device, or choose another VIP. If it runs buoy, its hellos are filtered or have another key. If it is a router that does proxy ARP, pass --arp-proxy ${wait.mac}.`,
      };
    case "other-cluster":
      return {
        message: `${wait.node} (${wait.mac}) holds the address, and is no member of this cluster`,
        fix: "Give each cluster its own VIP, and each node its own name. If it is one cluster, set the same --cluster-name on every node.",
      };
    case "link":
      if (link.state === "refused")
        return { message: link.detail ?? "the kernel refused the address", fix: "buoy tries again every few seconds." };
      if (link.state === "no-carrier")
        return { message: "the link is down", fix: "Check its cable, and that it is set up." };
      return {
        message: "the link has no address of its own in the VIP's family, so the VIP would become the node's address",
        fix: "Give the link an address, or pass --allow-unnumbered.",
      };
  }
}

export function explainLoss(loss: Loss): string {
  switch (loss.code) {
    case "later-claim":
      return `${loss.node} has the better claim`;
    case "unheard":
      return `${loss.node} holds it too, and does not hear this node`;
    case "lease-taken":
      return `${loss.node} holds the Lease and goes on renewing it`;
    case "other-cluster":
      return `${loss.node}, which is no member of this cluster, has held it for longer`;
    case "duplicate":
      return `another device (${loss.mac}) announced it`;
    case "fence-expired":
      return "it left the link while buoy did not run";
    case "lease-unrenewed":
      return "the Lease could not be renewed, and it alone decides";
    default: {
      const why = {
        stopping: "buoy is stopping",
        moved: "an operator asked",
        drained: "this node is drained",
        unwell: "this node fails its health check",
        preferred: "another node is preferred",
        "link-lost": "the link is not ready",
      }[loss.code];
      return loss.to === "" || loss.code === "link-lost" ? why : `${why}; handed to ${loss.to}`;
    }
  }
}

/** What is wrong beside the question of who holds. */
export function warningsOf({ bystanders, twin, alone, lease, cutOff, otherVips }: Report): Explanation[] {
  const warnings: Explanation[] = bystanders.map((mac) => ({
    id: `duplicate-${mac}`,
    message: `${mac} also answers for the address: a leftover of a killed kube-vip or keepalived, another device, or a proxy`,
    fix: `Take the address off that host; starting buoy there does it. For a router that does proxy ARP, pass --arp-proxy ${mac}.`,
  }));
  if (otherVips) {
    const message = `${otherVips.node} is set to share ${otherVips.vips.join(" and ")}, which differs from this node`;
    warnings.push({ id: "vips-differ", message, fix: "Give every member the same --vip." });
  }
  if (twin)
    warnings.push({
      id: "same-node-name",
      message: `${twin} uses this node's name too`,
      fix: "Give each node its own --node-name.",
    });
  if (alone)
    warnings.push({
      id: "alone",
      message: "this node hears neither a member nor its gateway; it keeps the address and does not announce it",
    });
  if (lease?.decides === "unheard" && !cutOff) {
    warnings.push({
      id: "members-unheard",
      message: "the members cannot hear each other, so the Lease alone decides: failover is slow and needs the API",
      fix: LET_HELLOS_THROUGH,
    });
  }
  return warnings;
}
