import { accept, quote, refuse } from "./report.ts";
import type { Setting } from "./schema.ts";
import { boolean, choice, duration, listOf, type ValueType } from "./values/basic.ts";
import { port } from "./values/network.ts";

/** Each port of each server is checked twice a second. */
const MAX_PORTS = 16;

export interface PortEntry {
  readonly front: number;
  readonly back: number | undefined;
}

const entries = listOf<PortEntry>({
  placeholder: "port[:port]",
  parse(text) {
    const [front, back, ...rest] = text.split(":").map(port.parse);
    if (front?.ok && back?.ok !== false && rest.length === 0) return accept({ front: front.value, back: back?.value });
    const fix = "Give a port from 1 to 65535, or the clients' port and the servers', as 8443:6443.";
    return refuse(`${quote(text)} is neither a port nor a pair of ports`, fix);
  },
});

export const portEntries: ValueType<readonly PortEntry[]> = {
  ...entries,
  range: `at most ${MAX_PORTS}`,
  parse(text) {
    const parsed = entries.parse(text);
    if (!parsed.ok) return parsed;
    const { length } = parsed.value;
    if (length === 0 || length > MAX_PORTS) return refuse(`it holds ${length} ports`, `Give from 1 to ${MAX_PORTS}.`);
    const fronts = parsed.value.map(({ front }) => front);
    const twice = fronts.find((front, index) => fronts.indexOf(front) < index);
    return twice === undefined ? parsed : refuse(`port ${twice} is given twice`, "Give it once.");
  },
};

/** The part of the schema for spreading connections over the servers. */
export const BALANCE = {
  balance: {
    group: "Balancing",
    type: boolean,
    otherwise: "true with --balance-port",
    help: "Spread connections to the VIP over the well servers: those of --servers, else the control-plane Nodes",
  },
  "balance-port": {
    group: "Balancing",
    type: portEntries,
    otherwise: "--port, else 6443",
    help: "A port of the VIP to spread. 8443:6443 leads the VIP's 8443 to the servers' 6443",
  },
  "balance-local": {
    group: "Balancing",
    type: portEntries,
    help: "A port of this host's loopback to spread, which needs no VIP. Alone, it leads to the servers' --port, else 6443",
  },
  "balance-check": {
    group: "Balancing",
    type: choice("kind", ["auto", "api-server", "tcp"]),
    default: "auto",
    help: "How the servers' --port is checked. auto follows --check. Other ports only have to accept a connection",
  },
  "balance-check-every": {
    group: "Balancing",
    type: duration("100ms", "1h"),
    default: "500ms",
    help: "How often each server is checked",
  },
} as const satisfies Record<string, Setting>;
