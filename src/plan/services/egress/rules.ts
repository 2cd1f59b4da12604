// From this node's pods to the translations that it makes, as an nftables script and as a judge of tracked flows.
import { type Family, familyOf, type Ip } from "../../../base/address.ts";
import { formatRange, ipToNumber, type Range } from "../../../base/range.ts";
import { type Labels, matches, type Selector } from "../../../base/selector.ts";
import type { Flow } from "../../../proto/conntrack.ts";
import { type EgressPort, type EgressWish, PROTOCOL_NUMBERS } from "./wish.ts";

/** A pod of this node that has a network of its own, and has not ended. */
export interface LocalPod {
  readonly namespace: string;
  readonly labels: Labels;
  readonly addresses: readonly Ip[];
  readonly isLeaving: boolean;
  /** Changes when its network may have been made anew. */
  readonly life: string;
}

/** A Service whose address this node holds. */
export interface Applicant {
  readonly service: string;
  readonly namespace: string;
  readonly selector: Selector;
  readonly address: Ip;
  readonly wish: EgressWish;
  /** Destinations that are left alone, beside those that it denies. */
  readonly spared: readonly Range[];
  /** The packet mark that leads into the tunnel which has the address, if one does. */
  readonly mark?: number;
}

export interface Sender {
  readonly ip: Ip;
  /** The link by which its packets must come, where it has one of its own. */
  readonly link: number | undefined;
}

export interface Rule extends Applicant {
  readonly senders: readonly Sender[];
  /** Terminating pods. Their addresses may be given away at any moment, so only their open flows go on. */
  readonly leaving: readonly Ip[];
}

/** A pod belongs to the first applicant that selects it. `locate` gives nothing for an address that is no pod's here. */
export function planRules(
  applicants: readonly Applicant[],
  pods: readonly LocalPod[],
  locate: (pod: LocalPod, ip: Ip) => Sender | undefined,
): Rule[] {
  const claims = new Map<Ip, number>();
  for (const ip of pods.flatMap(({ addresses }) => addresses)) claims.set(ip, (claims.get(ip) ?? 0) + 1);
  const taken = new Set<Ip>();
  return applicants.map((applicant) => {
    const [senders, leaving]: [Sender[], Ip[]] = [[], []];
    for (const pod of pods) {
      if (pod.namespace !== applicant.namespace || !matches(applicant.selector, pod.labels)) continue;
      const ip = pod.addresses.find((each) => familyOf(each) === familyOf(applicant.address));
      // Of two pods that show one address, one is out of date, and nothing says which.
      if (!ip || claims.get(ip) !== 1 || taken.has(ip)) continue;
      taken.add(ip);
      const sender = pod.isLeaving ? undefined : locate(pod, ip);
      if (sender) senders.push(sender);
      else if (pod.isLeaving) leaving.push(ip);
    }
    return { ...applicant, senders: senders.sort((a, b) => (a.ip < b.ip ? -1 : 1)), leaving };
  });
}

/** Declares each list once for each family, however many rules have it. */
class NetworkSets {
  readonly lines: string[] = [];
  readonly #names = { 4: new Map<readonly Range[], string>(), 6: new Map<readonly Range[], string>() };

  of(ranges: readonly Range[], family: Family): string {
    const known = this.#names[family].get(ranges);
    if (known) return known;
    const name = `networks${this.lines.length}`;
    const elements = ranges.filter((each) => each.family === family).map(formatRange);
    const filled = elements.length > 0 ? ` elements = { ${[...new Set(elements)].join(", ")} };` : "";
    this.lines.push(`  set ${name} { type ipv${family}_addr; flags interval; auto-merge;${filled} }`);
    this.#names[family].set(ranges, `@${name}`);
    return `@${name}`;
  }
}

function chainOf({ address, wish, spared, mark }: Rule, index: number, sets: NetworkSets): string[] {
  const family = familyOf(address);
  const ip = family === 4 ? "ip" : "ip6";
  const ports = [...new Set(wish.destinationPorts.map(({ protocol, port }) => `${protocol} . ${port}`))];
  const conditions = [
    `meta nfproto ipv${family}`,
    ...(wish.allowed.length > 0 ? [`${ip} daddr ${sets.of(wish.allowed, family)}`] : []),
    ...(ports.length > 0 ? [`meta l4proto . th dport { ${ports.join(", ")} }`] : []),
  ];
  // kube-proxy has already put an endpoint in place of a Service's address, so the original destination counts too.
  const exceptions = [spared, wish.denied]
    .filter((ranges) => ranges.length > 0)
    .flatMap((ranges) => [ip, `ct original ${ip}`].map((of) => `    ${of} daddr ${sets.of(ranges, family)} return`));
  const chain = (name: string, action: string): string[] => [
    `  chain ${name}${index} {`,
    ...exceptions,
    `    ${conditions.join(" ")} ${action}`,
    "  }",
  ];
  const steering = mark === undefined ? [] : chain("steer", `fib daddr type unicast meta mark set ${mark}`);
  return [...chain("service", `snat ${ip} to ${address}`), ...steering];
}

/**
 * The body of the table, from parsed addresses and numbers alone. It runs before the masquerading of kube-proxy and the
 * CNI. The senders expire, so that a dead buoy's rules do not outlive its pods.
 */
export function egressTable(all: readonly Rule[], lifeSeconds: number): string | undefined {
  const rules = all.filter(({ senders }) => senders.length > 0);
  if (rules.length === 0) return undefined;
  const living = [4, 6].map((family) => {
    const ips = rules.flatMap(({ senders }) => senders.flatMap(({ ip }) => (familyOf(ip) === family ? ip : [])));
    const filled = ips.length > 0 ? ` elements = { ${ips.join(", ")} };` : "";
    return `  set pods${family} { type ipv${family}_addr; timeout ${lifeSeconds}s;${filled} }`;
  });
  const jumps = (name: string, isFor: (rule: Rule) => boolean): string[] =>
    rules.flatMap((rule, index) =>
      (isFor(rule) ? rule.senders : []).map(({ ip, link }) => {
        const source = familyOf(ip) === 4 ? "ip saddr" : "ip6 saddr";
        const from = link === undefined ? "" : ` meta iif ${link}`;
        return `    ${source} ${ip}${from} ${source} @pods${familyOf(ip)} jump ${name}${index}`;
      }),
    );
  const hooked = (hook: string, type: string, priority: number, lines: readonly string[]): string[] => [
    `  chain ${hook} {`,
    `    type ${type} hook ${hook} priority ${priority}; policy accept;`,
    ...lines,
    "  }",
  ];
  const sets = new NetworkSets();
  const chains = rules.flatMap((rule, index) => chainOf(rule, index, sets));
  const steered = jumps("steer", ({ mark }) => mark !== undefined);
  // After kube-proxy's translation. Only a flow's first packet: the tunnel's own table marks the rest.
  const first = "    ct status & confirmed != 0 return";
  return [
    ...[...living, ...sets.lines, ...chains],
    ...(steered.length > 0 ? hooked("prerouting", "filter", -90, [first, ...steered]) : []),
    ...hooked(
      "postrouting",
      "nat",
      90,
      jumps("service", () => true),
    ),
  ].join("\n");
}

const isAmong = (ports: readonly EgressPort[], protocol: number, number: number | undefined): boolean =>
  ports.length === 0 || ports.some((each) => PROTOCOL_NUMBERS[each.protocol] === protocol && each.port === number);

/** What the rule's chain does to a flow's first packet. */
function translates({ wish, spared }: Rule, { protocol, original, reply }: Flow): boolean {
  // Parsed once, since there is a range for each cluster IP.
  const [family, asked, reached] = [familyOf(reply.source), ipToNumber(original.destination), ipToNumber(reply.source)];
  const has = (range: Range, n: bigint): boolean => range.family === family && range.first <= n && n <= range.last;
  const isSpared = (range: Range): boolean => has(range, asked) || has(range, reached);
  return (
    !spared.some(isSpared) &&
    !wish.denied.some(isSpared) &&
    (wish.allowed.length === 0 || wish.allowed.some((range) => has(range, reached))) &&
    isAmong(wish.destinationPorts, protocol, reply.sourcePort)
  );
}

export interface Past {
  /** The pods and the Services' addresses that a flow may have been translated between. */
  readonly senders: ReadonlySet<Ip>;
  readonly addresses: ReadonlySet<Ip>;
  /** Packets to these never leave the host. */
  readonly local: ReadonlySet<Ip>;
}

/** A flow keeps the source that its first packet was given, so one with the wrong source must be forgotten. */
export function staleFlows(rules: readonly Rule[], past: Past): (flow: Flow) => boolean {
  const ruleOf = new Map(rules.flatMap((rule) => rule.senders.map(({ ip }) => [ip, rule] as const)));
  const leaving = new Map(rules.flatMap(({ leaving, address }) => leaving.map((ip) => [ip, address] as const)));
  return (flow) => {
    const { original, reply } = flow;
    const rule = ruleOf.get(original.source);
    if (rule && !past.local.has(reply.source) && translates(rule, flow))
      return (
        reply.destination !== rule.address &&
        (past.addresses.has(reply.destination) || isAmong(rule.wish.sourcePorts, flow.protocol, original.sourcePort))
      );
    return (
      past.senders.has(original.source) &&
      past.addresses.has(reply.destination) &&
      leaving.get(original.source) !== reply.destination
    );
  };
}
