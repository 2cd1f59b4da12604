import { BALANCE } from "./schema-balance.ts";
import { ETCD } from "./schema-etcd.ts";
import { EXTRAS } from "./schema-extras.ts";
import { ROUTING } from "./schema-routing.ts";
import { SERVICES } from "./schema-services.ts";
import { VIP_SOURCE } from "./schema-vip-source.ts";
import { VRRP } from "./schema-vrrp.ts";
import { boolean, choice, duration, integer, name, path, seconds, type ValueType } from "./values/basic.ts";
import { namespace, objectName } from "./values/kubernetes.ts";
import { checkUrl, listener, listenerAt, macs, port, servers, serverUrl, vips } from "./values/network.ts";

/** `run` takes buoy's own settings; `manager` takes kube-vip's as well. */
export type Mode = "run" | "manager";

export const GROUPS = [
  "Address",
  "Election",
  "Kubernetes",
  "etcd",
  "VRRP",
  "Services",
  "Routing",
  "Balancing",
  "Health",
  "Operation",
] as const;

export interface Setting {
  readonly type: ValueType<unknown>;
  /** The heading in `--help` and on the reference page. Without one, the setting appears in neither. */
  readonly group?: (typeof GROUPS)[number];
  readonly help: string;
  /** As a user would write it. */
  readonly default?: string | Readonly<Record<Mode, string>>;
  /** Describes a default that depends on the host or on other settings. */
  readonly otherwise?: string | Readonly<Record<Mode, string>>;
  /** Under any other election the setting draws a warning. etcd's takes those of the Lease. */
  readonly election?: "kubernetes";
}

/** One entry gives a flag, a variable, a key of the file, a line of `--help` and a row of the reference page. */
export const SCHEMA = {
  vip: {
    group: "Address",
    type: vips,
    help: "The virtual IP: one address, or one IPv4 and one IPv6 address that move together, or a DNS name. 0.0.0.0 and :: ask for DHCP. Required, except with --services or --balance-local",
  },
  interface: {
    group: "Address",
    type: name(127),
    otherwise: "the link on the VIP's subnet, else that of the default route",
    help: "The link that carries the VIP",
  },
  servers: {
    group: "Address",
    type: servers,
    help: "The servers' own addresses: on a WireGuard mesh those in the tunnel, and when balancing the backends",
  },
  ...VIP_SOURCE,
  "allow-unnumbered": {
    group: "Address",
    type: boolean,
    default: "false",
    help: "Hold the VIP although the link has no address of its own in that family",
  },
  "announce-every": {
    group: "Address",
    type: duration("500ms", "24h"),
    default: "3s",
    help: "How often the holder repeats its gratuitous ARP or neighbour advertisement",
  },
  "arp-proxy": {
    group: "Address",
    type: macs,
    help: "A router that answers ARP on behalf of others, so that its answers are no sign of a holder",
  },

  election: {
    group: "Election",
    type: choice("kind", ["link", "kubernetes", "etcd", "vrrp"]),
    otherwise: {
      run: "vrrp with --vrrp-id or --keepalived-conf, kubernetes with --kubeconfig, etcd with --etcd-endpoints, else link",
      manager: "kubernetes",
    },
    help: "Who has the last word on the holder: the members on the link, a Kubernetes Lease, etcd, or VRRP",
  },
  "node-name": {
    group: "Election",
    type: name(253, (text) => text.toLowerCase()),
    otherwise: "the host name",
    help: "This member's name, unique in the cluster. It is put in lower case",
  },
  "cluster-name": {
    group: "Election",
    type: name(63),
    otherwise: "a hash of the API's CA, where there is one",
    help: "Tells this cluster's members from others on the link",
  },
  preference: {
    group: "Election",
    type: integer("number", 0, 255),
    default: "100",
    help: "A well member with a higher preference is given the VIP",
  },
  "dead-after": {
    group: "Election",
    type: duration("20ms", "10s"),
    default: "200ms",
    help: "How much silence means that the holder is dead",
  },
  "renew-deadline": {
    group: "Election",
    type: seconds(2, 3600),
    default: { run: "6", manager: "10" },
    help: "How long the kernel keeps the VIP if buoy is killed or frozen. Also the Lease's renew deadline",
  },
  "key-file": {
    group: "Election",
    type: path,
    help: "A key that every member has, with which they sign their hellos",
  },

  kubeconfig: {
    group: "Kubernetes",
    election: "kubernetes",
    type: path,
    otherwise: "the usual places, then the pod's ServiceAccount",
    help: "Credentials for the API",
  },
  "api-server": {
    group: "Kubernetes",
    election: "kubernetes",
    type: serverUrl,
    help: "Replaces the kubeconfig's server",
  },
  strict: {
    group: "Kubernetes",
    type: boolean,
    default: "false",
    help: "Hold the VIP only with the Lease: no holder, rather than an unconfirmed one",
  },
  "lease-name": {
    group: "Kubernetes",
    election: "kubernetes",
    type: objectName("Lease"),
    default: "plndr-cp-lock",
    help: "The Lease, as name or namespace/name",
  },
  "lease-namespace": {
    group: "Kubernetes",
    election: "kubernetes",
    type: namespace,
    otherwise: "the ServiceAccount's, else kube-system",
    help: "The Lease's namespace",
  },
  "lease-duration": {
    group: "Kubernetes",
    election: "kubernetes",
    type: seconds(3, 3600),
    default: { run: "9", manager: "15" },
    help: "How long others wait for a Lease that is not renewed",
  },
  "retry-period": {
    group: "Kubernetes",
    election: "kubernetes",
    type: seconds(1, 3600),
    default: "2",
    help: "How often the holder renews the Lease",
  },

  ...ETCD,
  ...VRRP,
  ...SERVICES,
  ...EXTRAS,
  ...ROUTING,
  ...BALANCE,

  port: {
    group: "Health",
    type: port,
    otherwise: "6443 under the kubernetes election",
    help: "The port that clients use on the VIP",
  },
  check: {
    group: "Health",
    type: choice("kind", ["auto", "none", "api-server", "tcp"]),
    default: "auto",
    help: "What tells whether this node can serve. auto takes --check-url, else api-server under the kubernetes election, else tcp with --port, else none",
  },
  "check-url": {
    group: "Health",
    type: checkUrl,
    help: "An http or https URL that answers while this node can serve",
  },
  "check-ca-file": {
    group: "Health",
    type: path,
    help: "CA certificates, in PEM, for an https --check-url",
  },

  listen: {
    group: "Operation",
    type: listener,
    default: { run: "127.0.0.1:2112", manager: ":2112" },
    help: "Where /metrics, /healthz and /readyz are served: HOST:PORT, :PORT for every address, or off",
  },
  web: {
    group: "Operation",
    type: listenerAt(2180),
    default: "off",
    help: "Where the read-only web page is served, with no authentication: HOST:PORT, :PORT for every address, or off",
  },
  "log-level": {
    group: "Operation",
    type: choice("level", ["debug", "info", "warn", "error"]),
    default: "info",
    help: "The least severe lines to log",
  },
  "log-format": {
    group: "Operation",
    type: choice("format", ["auto", "text", "json"]),
    default: "auto",
    help: "How to log. auto is text on a terminal, and JSON otherwise",
  },
  "dry-run": {
    group: "Operation",
    type: boolean,
    default: "false",
    help: "Check the settings and say what buoy would do, without changing anything",
  },
  config: {
    group: "Operation",
    type: path,
    help: "A YAML file of settings",
  },
} as const satisfies Record<string, Setting>;

export type Name = keyof typeof SCHEMA;

/** Every setting's checked value. One with a default is never undefined. */
export type Values = {
  readonly [N in Name]:
    | ((typeof SCHEMA)[N]["type"] extends ValueType<infer T> ? T : never)
    | ((typeof SCHEMA)[N] extends { default: unknown } ? never : undefined);
};

export const SETTINGS = Object.entries<Setting>(SCHEMA) as readonly (readonly [Name, Setting])[];

export function variableOf(setting: Name): string {
  return `BUOY_${setting.toUpperCase().replaceAll("-", "_")}`;
}

export function inMode(text: Setting["default"], mode: Mode): string | undefined {
  return typeof text === "object" ? text[mode] : text;
}
