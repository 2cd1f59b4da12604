import { parseIp } from "../../../base/address.ts";
import type { ClassUser } from "../../model/templates.ts";
import type { Notebook, Notes } from "../notes.ts";
import { type Document, objectOf } from "../reader.ts";
import { noteAdmission } from "./admission.ts";
import { type Inherited, readPlainCluster, readTopology } from "./cluster.ts";
import { distributionOf } from "./control-plane.ts";
import { type ApiObject, ApiObjects } from "./objects.ts";

const GROUP = /(^|\b(controlplane|infrastructure|bootstrap)\.)cluster\.x-k8s\.io$/;

interface Reading extends Inherited {
  readonly notes: Notes;
}

function openFor({ path, namespace, name }: ApiObject, book: Notebook): Notes {
  return book.open({ kind: "managed", path, name: namespace ? `${namespace}/${name}` : name });
}

/** `class` in v1beta1, `classRef` in v1beta2. */
function classOf(cluster: ApiObject, objects: ApiObjects, book: Notebook): ApiObject | undefined {
  const topology = cluster.tree.get("spec", "topology");
  const name = topology.get("class").text ?? topology.get("classRef", "name").text;
  if (name === undefined) return undefined;
  const namespace = topology.get("classNamespace").text ?? topology.get("classRef", "namespace").text;
  const found = objects.find(cluster, "ClusterClass", name, namespace);
  if (!found)
    book.gaps.push({
      at: topology.at,
      reason: `The class ${name} is not among the files, or is there more than once.`,
    });
  return found;
}

function noteLiterals(className: string, readings: readonly Reading[]): void {
  const usersByVip = new Map<string, { users: ClassUser[]; stray: ClassUser | undefined }>();
  for (const { user, literals } of readings)
    for (const { vip } of literals) {
      const entry = usersByVip.get(vip.value) ?? { users: [], stray: undefined };
      usersByVip.set(vip.value, entry);
      if (!user) continue;
      // The same Cluster may be written twice, as a base and its overlay.
      if (entry.users.length < 2 && entry.users[0]?.at.object !== user.at.object) entry.users.push(user);
      const endpoint = parseIp(user.endpoint?.value ?? "");
      if (endpoint && !literals.some((each) => each.vip.value === endpoint) && vip.forApi) entry.stray ??= user;
    }
  for (const { notes, literals } of readings)
    for (const { vip, list, isPatched } of literals) {
      const { users = [], stray } = usersByVip.get(vip.value) ?? {};
      notes.add("literalVips", { vip, className, users, stray, fileList: isPatched ? undefined : list });
    }
}

function readClass(clusterClass: ApiObject, clusters: readonly ApiObject[], objects: ApiObjects, book: Notebook): void {
  book.guarded(clusterClass.tree.at, () => noteAdmission(clusterClass, book.file(clusterClass.path)));
  const readings: Reading[] = [];
  for (const cluster of clusters.length > 0 ? clusters : [undefined])
    book.guarded((cluster ?? clusterClass).tree.at, () => {
      const notes = openFor(cluster ?? clusterClass, book);
      readings.push({ ...readTopology(clusterClass, cluster, objects, notes), notes });
      // A server's dump also holds the objects that were made from the class.
      if (cluster) objects.follow(cluster, cluster.tree.get("spec", "controlPlaneRef"));
    });
  noteLiterals(clusterClass.name, readings);
}

/** Reads each Cluster as a cluster of its own, and returns the documents that are not Cluster API's. */
export function readClusterApi(documents: readonly Document[], book: Notebook): readonly Document[] {
  const own: ApiObject[] = [];
  const others = documents.filter(({ path, tree }) => {
    const object = tree.get("apiVersion").text?.includes("cluster.x-k8s.io/") ? objectOf(tree) : undefined;
    if (!object || !GROUP.test(object.group)) return true;
    own.push({ ...object, path });
    return false;
  });
  const objects = new ApiObjects(own);
  const readPlain = (object: ApiObject): void =>
    book.guarded(object.tree.at, () => readPlainCluster(object, objects, openFor(object, book)));
  const clustersByClass = new Map(
    own.filter(({ kind }) => kind === "ClusterClass").map((each) => [each, [] as ApiObject[]]),
  );
  for (const cluster of own.filter(({ kind }) => kind === "Cluster")) {
    const clusterClass = classOf(cluster, objects, book);
    if (clusterClass) clustersByClass.get(clusterClass)?.push(cluster);
    else readPlain(cluster);
  }
  for (const [clusterClass, clusters] of clustersByClass) readClass(clusterClass, clusters, objects, book);
  for (const object of own) if (distributionOf(object) && !objects.isUsed(object)) readPlain(object);
  return others;
}
