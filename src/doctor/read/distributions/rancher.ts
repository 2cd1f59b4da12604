import { hostPort, parseIp } from "../../../base/address.ts";
import type { Version } from "../../../base/version.ts";
import type { Role } from "../../model/nodes.ts";
import { parseProxyMode } from "../../model/nodes.ts";
import { convert, isStated, isUnset, type Knob, knob, type Place, type Setting, spell } from "../../model/setting.ts";
import { isPlaceholder } from "../../text/tree.ts";
import type { Notes } from "../notes.ts";
import { certificateOf, configuredAddresses, noteNetworks, parseEndpoint, splitCommas } from "./values.ts";

/** The options of one k3s or RKE2 node, from a file, a command line or an installer's variables. */
export interface RancherNode {
  readonly distribution: "k3s" | "RKE2";
  readonly at: Place;
  readonly name: string | undefined;
  readonly role: Role | undefined;
  readonly version?: Setting<Version>;
  /** By the flag's name without dashes, with every value in order. A bare switch has the value `true`. */
  readonly options: ReadonlyMap<string, readonly Setting<string>[]>;
  /** More options come from somewhere that cannot be seen. */
  readonly isPartial: boolean;
  /** Where and how the user would set an option that is missing. */
  missing(option: string): { readonly at: Place; readonly knob: Knob };
  /** What to write for "this node's address". */
  readonly ownAddress?: string;
}

const SUPERVISOR_PORT = 9345;
const SECRET_OPTIONS = ["token", "agent-token", "datastore-endpoint", "etcd-s3-secret-key", "vpn-auth"];

function absent(node: RancherNode, option: string): Setting<never> {
  const { at, knob: how } = node.missing(option);
  return { value: undefined, unknown: node.isPartial, at, knob: how };
}

function valuesOf(node: RancherNode, option: string): readonly Setting<string>[] {
  return node.options.get(option) ?? [];
}

function lastOf(node: RancherNode, option: string): Setting<string> {
  return valuesOf(node, option).at(-1) ?? absent(node, option);
}

function orDefault<T>(setting: Setting<T>, value: T): Setting<T> {
  return isUnset(setting) ? { ...setting, value, isDefault: true } : setting;
}

function asSwitch(setting: Setting<string>): Setting<boolean> {
  return convert(setting, (text) => /^(true|t|1|yes|on)$/i.test(text));
}

/** A flag that is handed on to a component, as in `kubelet-arg: node-ip=192.0.2.1`. */
function handedOn(node: RancherNode, option: string, flag: string): Setting<string> {
  const given = valuesOf(node, option);
  const base = given.at(-1) ?? absent(node, option);
  const how = knob(`${flag} in ${base.knob.name}`, spell(base, `${flag}={}`));
  const found = given.findLast(
    ({ value }) =>
      value
        ?.replace(/^-{1,2}/, "")
        .split("=", 1)[0]
        ?.trim() === flag,
  );
  if (!isStated(found))
    return { value: undefined, unknown: node.isPartial || given.some((each) => each.unknown), at: base.at, knob: how };
  const value = found.value.includes("=") ? found.value.slice(found.value.indexOf("=") + 1).trim() : "true";
  const unknown = isPlaceholder(value);
  return { value: unknown ? undefined : value || undefined, unknown, at: found.at, knob: how };
}

function noteKubelet(node: RancherNode, notes: Notes): void {
  const { distribution, at, role, ownAddress } = node;
  const name = lastOf(node, "node-name").value ?? node.name;
  const nodeIps = valuesOf(node, "node-ip");
  const kubeletNodeIp = handedOn(node, "kubelet-arg", "node-ip");
  const addresses = [
    ...configuredAddresses([...nodeIps, kubeletNodeIp], notes),
    ...configuredAddresses([lastOf(node, "advertise-address")], notes).map((each) => ({ ...each, isAdvertised: true })),
  ];
  notes.add("nodes", { name, at, role, addresses });
  const isOff = asSwitch(lastOf(node, "disable-cloud-controller"));
  notes.add("kubelets", {
    distribution,
    at,
    node: name,
    role,
    nodeIp: convert(lastOf(node, "node-ip"), () => nodeIps.flatMap(({ value }) => value ?? []).join(",")),
    kubeletNodeIp,
    cloudController: orDefault(
      convert(isOff, (off) => !off),
      true,
    ),
    addressLink: distribution === "k3s" ? valuesOf(node, "flannel-iface").at(-1) : undefined,
    ownAddress,
  });
}

/** RKE2's port in k3s, or none after a bare address. A name without a port is usually a proxy's. */
function isOddPort({ host, port }: { host: string; port: number | undefined }, node: RancherNode): boolean {
  if (node.options.has("supervisor-port") || node.options.has("https-listen-port")) return false;
  return port === undefined ? parseIp(host) !== undefined : node.distribution === "k3s" && port === SUPERVISOR_PORT;
}

function noteJoin(node: RancherNode, notes: Notes): void {
  const server = lastOf(node, "server");
  if (!isStated(server)) return;
  const { distribution, role } = node;
  const usual = distribution === "RKE2" ? SUPERVISOR_PORT : 6443;
  const endpoint = parseEndpoint(server.value);
  const refuse = (cause: string): void => {
    const url = `https://${hostPort(endpoint?.host ?? "ADDRESS", usual)}`;
    notes.flaw("setting-invalid", "error", server.at, cause, `Set ${spell(server, url)}.`);
  };
  if (!endpoint || !/^https:\/\//i.test(server.value))
    refuse(`${distribution} joins only through an https:// URL, which ${server.knob.name} is not.`);
  else if (distribution === "RKE2" && endpoint.port === 6443)
    refuse(
      `RKE2 nodes join on port ${SUPERVISOR_PORT}, but ${server.knob.name} names 6443, the Kubernetes API's port.`,
    );
  else if (isOddPort(endpoint, node)) {
    const message = `${distribution} nodes join on port ${usual}, but ${server.knob.name} leads to ${endpoint.port ?? "443, as it names none"}.`;
    const fix = `Set ${spell(server, `https://${hostPort(endpoint.host, usual)}`)}, unless a proxy listens on that port.`;
    notes.flaw("setting-invalid", "warning", server.at, message, fix);
  }
  if (!endpoint) return;
  const how = knob(server.knob.name, spell(server, "https://{}"));
  const host = { value: endpoint.host, at: server.at, knob: how };
  notes.add("endpoints", { host, port: endpoint.port ?? 443, use: "join", role });
}

function noteCertificate(node: RancherNode, notes: Notes): void {
  const given = valuesOf(node, "tls-san").flatMap(splitCommas);
  const own = ["node-name", "node-ip", "node-external-ip", "advertise-address"]
    .flatMap((option) => valuesOf(node, option).flatMap(splitCommas))
    .flatMap(({ value }) => value ?? []);
  const certificate = certificateOf(given, lastOf(node, "tls-san"), ["localhost", "127.0.0.1", "::1", ...own]);
  notes.add("certificates", {
    ...certificate,
    isPartial: certificate.isPartial || node.isPartial,
    sanSecurity: asSwitch(lastOf(node, "tls-san-security")),
  });
}

function noteCni(node: RancherNode, notes: Notes): void {
  if (node.distribution === "RKE2") {
    if (node.role !== "server") return;
    const chosen = splitCommas(orDefault(lastOf(node, "cni"), "canal")).at(-1);
    if (isStated(chosen) && chosen.value !== "none") notes.add("cnis", { name: chosen.value, at: chosen.at });
    return;
  }
  const link = lastOf(node, "flannel-iface");
  const backend = orDefault(lastOf(node, "flannel-backend"), "vxlan");
  // Only a server says whether flannel runs at all.
  const runs = node.options.has("flannel-iface") || (node.role === "server" && isStated(backend));
  if (runs && backend.value !== "none") notes.add("cnis", { name: "flannel", at: link.at, link });
}

function noteKubeProxy(node: RancherNode, notes: Notes): void {
  const isOff = asSwitch(lastOf(node, "disable-kube-proxy"));
  const named = convert(handedOn(node, "kube-proxy-arg", "proxy-mode"), parseProxyMode);
  const strictArp = orDefault(asSwitch(handedOn(node, "kube-proxy-arg", "ipvs-strict-arp")), false);
  if (isOff.value) notes.add("kubeProxies", { mode: { ...isOff, value: "none" }, strictArp });
  else if (isStated(named) || (node.role === "server" && !named.unknown))
    notes.add("kubeProxies", { mode: orDefault(named, "iptables"), strictArp });
}

function noteServiceLb(node: RancherNode, notes: Notes): void {
  const note = (at: Place, offFix: string, isImplied = false): void => {
    const className = { value: undefined, at, knob: knob("loadBalancerClass") };
    notes.add("allocators", { program: "ServiceLB", at, className, takesClassless: true, offFix, isImplied });
  };
  if (node.distribution === "RKE2") {
    const enabled = asSwitch(lastOf(node, "enable-servicelb"));
    if (enabled.value) note(enabled.at, `Remove ${enabled.knob.name} on every server.`);
    return;
  }
  const disabled = [...valuesOf(node, "disable"), ...valuesOf(node, "no-deploy")].flatMap(splitCommas);
  if (node.isPartial || disabled.some(({ value, unknown }) => unknown || value === "servicelb")) return;
  const disable = lastOf(node, "disable");
  note(disable.at, `Add ${spell(disable, "servicelb")} on every server.`, true);
}

export function noteRancherNode(node: RancherNode, notes: Notes): void {
  const { distribution, at } = node;
  for (const option of SECRET_OPTIONS) for (const { value } of valuesOf(node, option)) notes.secret(value);
  const version = node.version ?? { value: undefined, unknown: true, at, knob: knob("version") };
  notes.add("releases", { distribution, version });
  noteKubelet(node, notes);
  noteJoin(node, notes);
  noteCni(node, notes);
  noteKubeProxy(node, notes);
  if (node.role !== "server") return;
  noteCertificate(node, notes);
  noteServiceLb(node, notes);
  for (const [option, use, usual] of [
    ["cluster-cidr", "pods", "10.42.0.0/16"],
    ["service-cidr", "services", "10.43.0.0/16"],
  ] as const)
    noteNetworks(node.options.get(option) ?? [orDefault<string>(absent(node, option), usual)], use, notes);
}
