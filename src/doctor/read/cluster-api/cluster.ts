import { parseVersion } from "../../../base/version.ts";
import { canonicalHost } from "../../model/nodes.ts";
import { convert, isStated, knob, type Setting, type Stated } from "../../model/setting.ts";
import type { ClassUser } from "../../model/templates.ts";
import type { Text } from "../../text/text.ts";
import { type Branch, Tree } from "../../text/tree.ts";
import { noteNetworks } from "../distributions/values.ts";
import type { Notes } from "../notes.ts";
import { distributionOf, type FileVip, noteControlPlane } from "./control-plane.ts";
import type { Evaluation } from "./evaluate.ts";
import { noteMachineNetworks } from "./machine-networks.ts";
import { type ApiObject, type ApiObjects, refIn } from "./objects.ts";
import { patchTemplate } from "./patches.ts";
import { scalarsOf, toValue, variablesOf } from "./variables.ts";

/** What a Cluster gets from its class that no variable changes. */
export interface Inherited {
  readonly user: ClassUser | undefined;
  readonly literals: readonly (FileVip & { readonly isPatched: boolean })[];
}

/** The first of these that has a host is the endpoint. KubeKey calls it a load balancer. */
function endpointIn(
  cluster: ApiObject | undefined,
  infrastructure: Tree | undefined,
  ...more: Tree[]
): Tree | undefined {
  return [
    cluster?.tree.get("spec", "controlPlaneEndpoint"),
    infrastructure?.get("controlPlaneEndpoint"),
    infrastructure?.get("controlPlaneLoadBalancer"),
    ...more,
  ].find((each) => each?.get("host").text);
}

function hostOf(endpoint: Tree | undefined, fallback: Tree): Setting<string> {
  if (!endpoint) return { value: undefined, unknown: true, at: fallback.at, knob: knob("controlPlaneEndpoint.host") };
  return convert(endpoint.get("host").setting(), canonicalHost);
}

function noteCluster(
  cluster: ApiObject | undefined,
  plane: ApiObject | undefined,
  host: Setting<string>,
  port: Tree | undefined,
  notes: Notes,
): void {
  if (isStated(host))
    notes.add("endpoints", { host, port: port?.integer || undefined, portSetting: port?.setting(), use: "cluster" });
  else if (cluster && plane) notes.skip(host.at, "The Cluster's endpoint is not known until something fills it in.");
  const written = [cluster?.tree.get("spec", "topology", "version"), plane?.tree.get("spec", "version")].find(
    (each) => each?.exists,
  );
  if (written) {
    const version = convert(written.setting(), parseVersion);
    notes.add("releases", { distribution: plane && distributionOf(plane), version });
  }
  for (const use of ["pods", "services"] as const) {
    const blocks = cluster?.tree.get("spec", "clusterNetwork", use, "cidrBlocks").items() ?? [];
    noteNetworks(
      blocks.map((block) => block.setting(knob(`clusterNetwork.${use}.cidrBlocks`))),
      use,
      notes,
    );
  }
}

function follow(objects: ApiObjects, from: ApiObject, ref: Tree, notes: Notes): ApiObject | undefined {
  const found = objects.follow(from, ref);
  const [kind, name] = [ref.get("kind").text, ref.get("name").text];
  if (!found && kind) notes.skip(ref.at, `The ${kind} ${name} is not among the files, or is there more than once.`);
  return found;
}

/** Patches often supply the endpoint or the VIP's file whole, so they are worth applying even without the template. */
function templateOf(clusterClass: ApiObject, part: string, objects: ApiObjects, notes: Notes): ApiObject {
  const ref = refIn(clusterClass.tree.get("spec", part));
  const [apiVersion = "", kind = "", name = ""] = ["apiVersion", "kind", "name"].map((key) => ref.get(key).text);
  const found = follow(objects, clusterClass, ref, notes);
  return found ?? { ...clusterClass, apiVersion, kind, name, tree: Tree.of({}, ref.at), isStandIn: true };
}

/** A Cluster that refers to its own objects, or a control plane on its own. */
export function readPlainCluster(object: ApiObject, objects: ApiObjects, notes: Notes): void {
  const cluster = object.kind === "Cluster" ? object : undefined;
  const spec = object.tree.get("spec");
  const plane = cluster ? follow(objects, cluster, spec.get("controlPlaneRef"), notes) : object;
  const infrastructure = cluster && follow(objects, cluster, spec.get("infrastructureRef"), notes);
  const endpoint = endpointIn(cluster, infrastructure?.tree.get("spec"));
  const host = hostOf(endpoint, spec);
  noteCluster(cluster, plane, host, endpoint?.get("port"), notes);
  noteMachineNetworks(infrastructure?.tree.get("spec"), host, notes);
  if (!plane) return;
  const planeSpec = plane.kind.endsWith("Template")
    ? plane.tree.get("spec", "template", "spec")
    : plane.tree.get("spec");
  noteControlPlane({ object: plane, spec: planeSpec, host, isExtended: plane.kind.endsWith("Template") }, notes);
}

/** Nutanix's extension fills in the class's kube-vip file, or drops it for a Cluster that asks for no VIP. */
function fillAsCaren(file: Text, endpoint: Tree): Text | undefined {
  if (!endpoint.isMap || !/\{\{ ?\.Address ?\}\}/.test(file.content)) return file;
  if (!endpoint.get("virtualIP").branch) return undefined;
  const own = endpoint.get("virtualIP", "configuration");
  const content = file.content.replace(/\{\{ ?\.(Address|Port) ?\}\}/g, (whole, key) =>
    key === "Address"
      ? (own.get("address").text ?? endpoint.get("host").text ?? whole)
      : (own.get("port").text ?? endpoint.get("port").text ?? whole),
  );
  return { ...file, content };
}

/** A file that a template only passes on from a variable is best shown where the Cluster writes it. */
function placedInVariable(file: Text, scalars: readonly Tree[]): Text {
  const lines = file.content.trim().split("\n");
  const origin = scalars.find(({ branch, text = "" }) => {
    const own = branch?.style === "literal" ? text.split("\n") : [];
    return own.length === lines.length && own.filter((line, at) => line !== lines[at]).length * 4 < own.length;
  });
  const at = origin?.embedded(file.name)?.at;
  return at ? { ...file, at } : file;
}

function holds(text: string, address: string): boolean {
  const words = text.split(address.includes(":") ? /[^\da-f:]+/i : /[^\d.]+/);
  return words.some((word) => word.length > 2 && canonicalHost(word) === address);
}

/** The lines into which a template has put the endpoint are changed through its variable. */
function placedAtHost(file: Text, host: Stated<string>): Text {
  const hasHost = file.content.split("\n").map((line) => holds(line, host.value));
  return { ...file, at: (line) => (hasHost[line - 1] ? host.at : file.at(line)) };
}

/** A Cluster with its class's patches applied, or a class that no Cluster uses. */
export function readTopology(
  clusterClass: ApiObject,
  cluster: ApiObject | undefined,
  objects: ApiObjects,
  notes: Notes,
): Inherited {
  const classSpec = clusterClass.tree.get("spec");
  const variables = variablesOf(clusterClass, cluster, notes);
  const context: Evaluation = {
    clusterClass,
    hasCluster: cluster !== undefined,
    variables,
    data: variables.branch && toValue(variables.branch),
    notes,
  };
  const plane = templateOf(clusterClass, "controlPlane", objects, notes);
  const infrastructure = templateOf(clusterClass, "infrastructure", objects, notes);
  const caren = variables.get("clusterConfig", "nutanix", "controlPlaneEndpoint");
  const infrastructureSpec = patchTemplate(infrastructure, "infrastructureCluster", context).spec;
  const endpoint = endpointIn(cluster, infrastructureSpec, caren);

  const scalars = scalarsOf(variables).filter(({ field }) => !field.startsWith("builtin."));
  for (const { field, text } of scalars) if (/(password|token|secret|apikey)$/i.test(field)) notes.secret(text);
  const written = hostOf(endpoint, (cluster ?? clusterClass).tree);
  const variable = scalars.find(({ text = "" }) => canonicalHost(text) === written.value);
  const host = variable
    ? { ...written, at: variable.at, knob: knob(`variable ${variable.field}`, `the variable ${variable.field} to {}`) }
    : written;
  noteCluster(cluster, plane, host, endpoint?.get("port"), notes);
  if (cluster) noteMachineNetworks(infrastructureSpec, host, notes);
  const user = cluster && {
    name: cluster.name,
    at: cluster.tree.at,
    endpoint: isStated(host) ? host : undefined,
    variable: variable?.field,
  };

  const { spec, fixedText } = patchTemplate(plane, "controlPlane", context);
  const isExtended =
    plane.isStandIn ||
    classSpec
      .get("patches")
      .items()
      .some((patch) => patch.get("external").exists);
  const isLiteral = (content: Branch, address: string): boolean =>
    holds(fixedText.get(content) ?? String(content.value), address);
  const finish = (file: Text, content: Branch): Text | undefined => {
    const placed = placedInVariable(file, scalars);
    const isFromVariable = variable && isStated(host) && !isLiteral(content, host.value);
    return fillAsCaren(isFromVariable ? placedAtHost(placed, host) : placed, caren);
  };
  const vips = noteControlPlane({ object: plane, spec, host, isExtended, finish }, notes);
  const isOwn = (content: Branch, tree: Tree): boolean =>
    tree.branch === content ||
    [...tree.items(), ...tree.entries().map(([, each]) => each)].some((each) => isOwn(content, each));
  const literals = vips
    .filter(({ vip, content }) => isLiteral(content, vip.value))
    .map((each) => ({ ...each, isPatched: !isOwn(each.content, plane.tree) }));
  return { user, literals };
}
