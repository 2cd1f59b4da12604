import type { ApiServer } from "./api-server.ts";

const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const ACCOUNTS = "/api/v1/namespaces/kube-system/serviceaccounts";

/** What the lablabs RKE2 role grants kube-vip. No other installer grants less. */
const NARROWEST_RULES = [
  {
    apiGroups: [""],
    resources: ["services", "services/status", "nodes", "endpoints"],
    verbs: ["list", "get", "watch", "update"],
  },
  { apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["list", "get", "watch", "update", "create"] },
];

async function ensure(api: ApiServer, collection: string, name: string, fields: object): Promise<void> {
  const { status, body } = await api.request("POST", collection, { metadata: { name }, ...fields });
  if (status !== 201 && status !== 409) throw new Error(`creating ${name} in ${collection} gave ${status}: ${body}`);
}

function bind(
  api: ApiServer,
  role: string,
  subject: { kind: string; name: string; namespace?: string },
): Promise<void> {
  const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: role };
  return ensure(api, `${RBAC}/clusterrolebindings`, subject.name, { roleRef, subjects: [subject] });
}

/** The binding that `kubeadm init` makes once the API is up, and without which admin.conf may do nothing. */
export function bindAdmins(api: ApiServer): Promise<void> {
  return bind(api, "cluster-admin", { kind: "Group", name: "kubeadm:cluster-admins" });
}

/** A new token for the ServiceAccount kube-system/kube-vip, which is made on first use. */
export async function narrowestToken(api: ApiServer): Promise<string> {
  await ensure(api, ACCOUNTS, "kube-vip", {});
  await ensure(api, `${RBAC}/clusterroles`, "kube-vip", { rules: NARROWEST_RULES });
  await bind(api, "kube-vip", { kind: "ServiceAccount", name: "kube-vip", namespace: "kube-system" });
  const request = { spec: { expirationSeconds: 86_400 } };
  return (await api.json<{ status: { token: string } }>("POST", `${ACCOUNTS}/kube-vip/token`, request)).status.token;
}
