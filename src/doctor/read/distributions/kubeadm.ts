import { parseVersion } from "../../../base/version.ts";
import type { Endpoint, Role } from "../../model/nodes.ts";
import { convert, isStated, knob, type Setting, spellEndpoint } from "../../model/setting.ts";
import type { Tree } from "../../text/tree.ts";
import type { Notes } from "../notes.ts";
import type { KubeObject } from "../reader.ts";
import { certificateOf, configuredAddresses, noteMisspelt, noteNetworks, parseEndpoint } from "./values.ts";

/** How extra arguments are written: a mapping up to kubeadm's v1beta3, a list of names and values from v1beta4. */
type ArgsShape = "map" | "list";

const CLUSTER_KEYS = ["controlPlaneEndpoint", "kubernetesVersion", "networking", "apiServer"];
const NODE_KEYS = ["nodeRegistration", "localAPIEndpoint", "controlPlane", "discovery", "skipPhases"];

/** Notes a `host:port` setting, and returns its host. */
function noteEndpoint(setting: Setting<string>, use: Endpoint["use"], notes: Notes, role?: Role): string | undefined {
  if (!isStated(setting)) return undefined;
  const endpoint = parseEndpoint(setting.value);
  if (endpoint && !setting.value.includes("/") && !setting.value.includes("_")) {
    notes.add("endpoints", { host: { ...setting, value: endpoint.host }, port: endpoint.port, use, role });
    return endpoint.host;
  }
  if (/^https?:|^[\d.:/]+$/.test(setting.value)) {
    const message = `${setting.knob.name} is ${setting.value}, but kubeadm takes only a name or address, and a port.`;
    const example = spellEndpoint(setting, endpoint?.host ?? "ADDRESS", endpoint?.port ?? 6443);
    notes.flaw("setting-invalid", "error", setting.at, message, `Set ${example}.`);
  } else notes.skip(setting.at, `${setting.knob.name} is not an endpoint until something fills it in.`);
  return undefined;
}

function noteMisplaced(tree: Tree, home: string, notes: Notes): void {
  if (!tree.exists) return;
  const message = `kubeadm does not read ${tree.field} here.`;
  notes.flaw("setting-ignored", "warning", tree.at, message, `Move it to ${home}.`);
}

function noteNoKubeProxy(cause: Tree, notes: Notes): void {
  const setting = cause.setting();
  notes.add("kubeProxies", { mode: { ...setting, value: "none" }, strictArp: { ...setting, value: undefined } });
}

function kubeletNodeIp(args: Tree, shape: ArgsShape | undefined, notes: Notes): Setting<string> {
  if (shape && (shape === "list" ? args.isMap : args.isList)) {
    const [takes, example] =
      shape === "list" ? ["a list of names and values", "- {name: NAME, value: VALUE}"] : ["a mapping", "NAME: VALUE"];
    const message = `In this apiVersion kubeletExtraArgs is ${takes}, so the configuration is refused.`;
    notes.flaw("setting-invalid", "error", args.at, message, `Write each argument as ${example}.`);
  }
  const entry = shape === "list" ? "{name: node-ip, value: {}}" : "node-ip: {}";
  const how = knob("node-ip", `${entry} under nodeRegistration.kubeletExtraArgs`);
  const item = args.items().findLast((each) => each.get("name").text === "node-ip");
  return (item?.get("value") ?? args.get("node-ip")).setting(how);
}

/** An InitConfiguration or a JoinConfiguration. */
export function noteKubeadmNode(tree: Tree, role: Role, shape: ArgsShape | undefined, notes: Notes): void {
  const registration = tree.get("nodeRegistration");
  const api = (tree.get("controlPlane").exists ? tree.get("controlPlane") : tree).get("localAPIEndpoint");
  const discovery = tree.get("discovery", "bootstrapToken");
  const secrets = [
    ...tree
      .get("bootstrapTokens")
      .items()
      .map((each) => each.get("token")),
    tree.get("certificateKey"),
    tree.get("controlPlane", "certificateKey"),
    tree.get("discovery", "tlsBootstrapToken"),
    discovery.get("token"),
  ];
  for (const { text } of secrets) notes.secret(text);
  noteMisspelt(tree, NODE_KEYS, "kubeadm", notes);
  noteMisspelt(registration, ["kubeletExtraArgs"], "kubeadm", notes);
  noteMisspelt(api, ["advertiseAddress", "bindPort"], "kubeadm", notes);
  noteMisplaced(tree.get("controlPlaneEndpoint"), "the ClusterConfiguration", notes);

  const { at } = registration;
  const name = registration.get("name").setting().value;
  const nodeIp = kubeletNodeIp(registration.get("kubeletExtraArgs"), shape, notes);
  const advertised = configuredAddresses([api.get("advertiseAddress").setting(knob("advertiseAddress"))], notes);
  const addresses = [
    ...configuredAddresses([nodeIp], notes),
    ...advertised.map((each) => ({ ...each, isAdvertised: true })),
  ];
  notes.add("nodes", { name, at, role, addresses });
  notes.add("kubelets", { distribution: "kubeadm", at, node: name, role, kubeletNodeIp: nodeIp });
  noteEndpoint(discovery.get("apiServerEndpoint").setting(knob("apiServerEndpoint")), "join", notes, role);
  const skipped = tree
    .get("skipPhases")
    .items()
    .find(({ text }) => text === "addon/kube-proxy" || text === "addon");
  if (skipped) noteNoKubeProxy(skipped, notes);
}

/** A ClusterConfiguration. `supplied` is the host that Cluster API puts in where the endpoint is left out. */
export function noteKubeadmCluster(tree: Tree, notes: Notes, supplied?: Setting<string>): void {
  noteMisspelt(tree, CLUSTER_KEYS, "kubeadm", notes);
  noteMisspelt(tree.get("apiServer"), ["certSANs"], "kubeadm", notes);
  noteMisspelt(tree.get("networking"), ["podSubnet", "serviceSubnet"], "kubeadm", notes);
  for (const key of ["certSANs", "apiServerCertSANs"]) noteMisplaced(tree.get(key), "apiServer.certSANs", notes);

  const own = tree.get("controlPlaneEndpoint").setting(knob("controlPlaneEndpoint"));
  const host = noteEndpoint(own, "cluster", notes);
  const endpoint = isStated(own) ? { ...own, value: host, unknown: host === undefined } : (supplied ?? own);
  const sans = tree.get("apiServer", "certSANs");
  const adder = sans.setting(knob("apiServer.certSANs", "{} under apiServer.certSANs"));
  const given = [endpoint, ...sans.oneOrMore().map((each) => each.setting())];
  notes.add("certificates", {
    ...certificateOf(given, adder, []),
    controlPlaneEndpoint: endpoint,
    isManaged: supplied !== undefined,
  });
  noteNetworks([tree.get("networking", "podSubnet").setting()], "pods", notes);
  const services = tree.get("networking", "serviceSubnet").setting();
  const isDefault = !(isStated(services) || services.unknown || supplied);
  noteNetworks([isDefault ? { ...services, value: "10.96.0.0/12", isDefault } : services], "services", notes);
  if (tree.get("proxy", "disabled").flag) noteNoKubeProxy(tree.get("proxy", "disabled"), notes);
}

const SHAPES: ReadonlyMap<string, ArgsShape> = new Map([
  ["kubeadm.k8s.io/v1beta1", "map"],
  ["kubeadm.k8s.io/v1beta2", "map"],
  ["kubeadm.k8s.io/v1beta3", "map"],
  ["kubeadm.k8s.io/v1beta4", "list"],
]);

export function readKubeadm({ group, apiVersion, kind, tree }: KubeObject, notes: Notes): void {
  if (group !== "kubeadm.k8s.io") return;
  const shape = SHAPES.get(apiVersion);
  if (shape === undefined) notes.skip(tree.at, `doctor does not know kubeadm's ${apiVersion}.`);
  else if (kind === "ClusterConfiguration") {
    const version = convert(tree.get("kubernetesVersion").setting(), parseVersion);
    notes.add("releases", { distribution: "kubeadm", version: { ...version, unknown: !isStated(version) } });
    noteKubeadmCluster(tree, notes);
  } else {
    const isServer = kind === "InitConfiguration" || tree.get("controlPlane").branch !== undefined;
    noteKubeadmNode(tree, isServer ? "server" : "agent", shape, notes);
  }
}
