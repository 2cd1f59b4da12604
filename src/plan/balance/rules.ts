// The balancer's nftables table. Only parsed addresses and numbers go into it.
import { familyOf, hostPort, type Ip } from "../../base/address.ts";

/** How long the rules outlive a buoy that no longer renews them. */
export const FENCE_SECONDS = 15;
/** Two sets that are renewed in turn, since a look-up can miss an element at the instant that it is replaced. */
const FENCES = ["alive0", "alive1"] as const;
const SYN = "tcp flags & (syn | ack) == syn";
const SYN_ACK = "tcp flags & (syn | ack) == syn | ack";

export const COUNTERS = ["asked_in", "asked_out", "answered_in", "answered_out"] as const;

export interface Target {
  readonly address: Ip;
  readonly port: number;
}

/** One address and port that clients connect to, and where their connections go. */
export interface Spread extends Target {
  /** For connections that this host makes. With none, they stay as they are. */
  readonly fromHere: readonly Target[];
  /** For those of other hosts, which must be forwarded. */
  readonly fromOutside: readonly Target[];
  /** Takes the next connection from outside and no other, to learn whether the firewall has been opened. */
  readonly trial?: Target;
  /** For loopback: an address of this host that stands in for the client's, which may not leave the host. */
  readonly standIn?: Ip;
}

/** Two daemons on one host never have the same first front. */
export function tableName({ address, port }: Target): string {
  return `buoy_balance_${address.replace(/[^0-9a-f]/g, "_")}_${port}`;
}

const ipOf = (address: Ip): string => (familyOf(address) === 4 ? "ip" : "ip6");
const sentTo = ({ address, port }: Target): string => `${ipOf(address)} daddr ${address} tcp dport ${port}`;
const dnat = ({ address, port }: Target): string => `dnat ${ipOf(address)} to ${hostPort(address, port)}`;
const meantFor = ({ address, port }: Target): string =>
  `meta l4proto tcp ct status dnat ct original ${ipOf(address)} daddr ${address} ct original proto-dst ${port}`;

/** The first rule takes one connection in n, the next one in n - 1 of the rest, and so on: round robin with no map. */
function inTurn(front: Target, targets: readonly Target[]): string[] {
  return targets.map((target, index) => {
    const left = targets.length - index;
    return `${sentTo(front)} ${left > 1 ? `numgen inc mod ${left} == 0 ` : ""}${dnat(target)}`;
  });
}

interface Chain {
  readonly hook?: string;
  readonly rules: readonly string[];
}

function chainsOf(spreads: readonly Spread[]): Record<string, Chain> {
  const fenced = (when: string, chain: string): string[] =>
    FENCES.map((fence) => `${when} meta l4proto @${fence} goto ${chain}`);
  const onVips = spreads.filter(({ standIn }) => standIn === undefined);
  const onLoopback = spreads.flatMap(({ standIn, ...front }) => (standIn ? [{ ...front, standIn }] : []));
  // Only the node that has the address acts, however it came by it. A segment of a connection that another node
  // knew is left to our own stack, which resets it.
  const opening = (fronts: readonly Target[], chain: string): string[] =>
    fronts.flatMap((front) => fenced(`${sentTo(front)} ${SYN} fib daddr type local`, chain));
  const counting = (side: "in" | "out"): string[] =>
    onVips.flatMap((front) => [
      `${SYN} ${meantFor(front)} counter name asked_${side}`,
      `${SYN_ACK} ${meantFor(front)} counter name answered_${side}`,
    ]);
  return {
    from_outside: {
      rules: onVips.flatMap((each) => [
        ...(each.trial ? [`${sentTo(each)} limit rate 1/day burst 1 packets ${dnat(each.trial)}`] : []),
        ...inTurn(each, each.fromOutside),
      ]),
    },
    from_here: { rules: spreads.flatMap((each) => inTurn(each, each.fromHere)) },
    disguise: { rules: ["masquerade"] },
    // Ahead of kube-proxy, at -100 and 100.
    prerouting: { hook: "nat hook prerouting priority -110", rules: opening(onVips, "from_outside") },
    output: { hook: "nat hook output priority -110", rules: opening(spreads, "from_here") },
    postrouting: {
      hook: "nat hook postrouting priority 90",
      rules: spreads.flatMap((front) => fenced(`${meantFor(front)} fib daddr type != local`, "disguise")),
    },
    // What enters the first and never reaches the second, the host's firewall has dropped.
    before_firewall: { hook: "filter hook forward priority -1000000", rules: counting("in") },
    after_firewall: { hook: "filter hook forward priority 1000000", rules: counting("out") },
    // Swapping the address outside of routing spares route_localnet, which would open loopback to the neighbours.
    stand_in: {
      rules: onLoopback.map((each) => `${sentTo(each)} ${ipOf(each.address)} saddr set ${each.standIn}`),
    },
    leaving: {
      hook: "filter hook output priority -310",
      rules: onLoopback.flatMap((each) =>
        fenced(`${sentTo(each)} ${ipOf(each.address)} saddr ${each.address}`, "stand_in"),
      ),
    },
    returning: {
      hook: "filter hook input priority 1000000",
      rules: onLoopback.map(
        ({ address, port, standIn }) =>
          `${ipOf(address)} saddr ${address} tcp sport ${port} ${ipOf(address)} daddr ${standIn} ct direction reply ${ipOf(address)} daddr set ${address}`,
      ),
    },
  };
}

/** Replaces the rules in one transaction. The chains stay, so no packet slips between an old hook and a new one. */
export function balanceScript(table: string, spreads: readonly Spread[]): { text: string; rules: number } {
  const chains = Object.entries(chainsOf(spreads));
  const rules = chains.flatMap(([name, chain]) => chain.rules.map((rule) => `add rule inet ${table} ${name} ${rule}`));
  const lines = [
    `add table inet ${table}`,
    ...FENCES.map((name) => `add set inet ${table} ${name} { type inet_proto; flags timeout; }`),
    ...COUNTERS.map((name) => `add counter inet ${table} ${name}`),
    ...chains.flatMap(([name, { hook, rules }]) =>
      hook && rules.length === 0 ? [] : `add chain inet ${table} ${name}${hook ? ` { type ${hook}; }` : ""}`,
    ),
    `flush table inet ${table}`,
    ...rules,
  ];
  return { text: `${lines.join("\n")}\n`, rules: rules.length };
}

export function renewalScript(table: string, turn: number): string {
  const set = `inet ${table} ${FENCES[turn % FENCES.length]}`;
  return `flush set ${set}\nadd element ${set} { 6 timeout ${FENCE_SECONDS}s }\n`;
}

/** Declaring the table first lets it be deleted whether or not it is there. */
export function removalScript(table: string): string {
  return `add table inet ${table}\ndelete table inet ${table}\n`;
}
