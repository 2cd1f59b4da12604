import { hostPort, parseIp, rangeOf } from "../../../base/address.ts";
import type { Vip } from "../../model/addresses.ts";
import { isComplete, type Model, view } from "../../model/model.ts";
import type { Endpoint } from "../../model/nodes.ts";
import { isStated, isUnset, spell, spellEndpoint } from "../../model/setting.ts";
import type { Check, Fault } from "../check.ts";
import { apiVipsOf, likelyApiVipOf, nodeHostsOf } from "./api.ts";

const RKE2_SUPERVISOR_PORT = 9345;

/** An inventory or a live cluster lists every server, but loose files may leave some out. */
const knowsEveryServer = view((model) => {
  const servers = model.all("nodes").filter(({ role }) => role === "server");
  const withAddress = new Set(servers.filter(({ addresses }) => addresses.length > 0).map(({ name }) => name));
  const hasInventory = servers.some(({ addresses }) => addresses.some(({ use }) => use === "login"));
  return isComplete(model, "Node") || (hasInventory && servers.every(({ name }) => withAddress.has(name)));
});

function wrongPort({ host, port, portSetting = host, use }: Endpoint, vip: Vip): Fault | undefined {
  if (port === undefined || !isStated(vip.port) || port === vip.port.value) return undefined;
  if (use === "join" && port === RKE2_SUPERVISOR_PORT) return undefined;
  return {
    severity: "warning",
    at: portSetting.at,
    message: `${portSetting.knob.name} expects the API on port ${port} of the VIP ${vip.value}, but the VIP is set up for port ${vip.port.value}.`,
    fix: `Use port ${vip.port.value} here, unless a proxy on the servers listens on ${port}. If the API itself does, set ${spell(vip.port, port)}.`,
    related: [vip.port.at],
    about: [vip.value],
  };
}

function wrongHost({ host, port, use }: Endpoint, vip: Vip, model: Model): Fault | undefined {
  const address = parseIp(host.value);
  if (!address || use === "client" || ["loopback", "unspecified"].includes(rangeOf(address))) return undefined;
  const isNode = nodeHostsOf(model).has(address);
  if (use === "join" && isNode) return undefined;
  const start = `${host.knob.name} is ${address}`;
  const message =
    use === "join"
      ? `${start}, which is neither the API's VIP ${vip.value} nor a server that doctor can see.`
      : isNode
        ? `${start}, one node's own address, so the cluster does not use the VIP ${vip.value} and fails with that node.`
        : `${start}, but the API's VIP is ${vip.value}, and nothing here brings up ${address}.`;
  // A knob for the host alone has no room for a port.
  const takesPort = port !== undefined && (host.knob.form.includes("https://") || /^\w+Endpoint$/.test(host.knob.name));
  return {
    severity: use === "cluster" || knowsEveryServer(model) ? "warning" : "info",
    at: host.at,
    message,
    fix: `Set ${takesPort ? spellEndpoint(host, vip.value, port) : spell(host, vip.value)}${isNode ? "" : `, or else ${spell(vip, address)}`}.`,
    related: [vip.at],
    about: [vip.value],
  };
}

export const endpointNotVip: Check = {
  id: "endpoint-not-vip",
  title: "The cluster's endpoint is not the API's VIP",
  explanation:
    "Nodes reach the API at the endpoint, whatever address the VIP has. If the two differ, the first node waits for an address that nothing brings up, or the cluster depends on one server. Joining through a real server is sound, and so is an outside balancer or NAT in front of the VIP, which doctor cannot see.",
  hides: ["certificate-lacks-endpoint"],
  *find(model) {
    const vips = new Map<string, Vip>(apiVipsOf(model).map((vip) => [vip.value, vip]));
    for (const endpoint of model.all("endpoints")) {
      const named = vips.get(endpoint.host.value);
      const meant = apiVipsOf(model)[0] ?? (endpoint.use === "cluster" ? likelyApiVipOf(model) : undefined);
      // A VIP of unknown purpose beside a single server's endpoint is most likely for something else.
      const isUnrelated = !meant?.forApi && nodeHostsOf(model).has(endpoint.host.value);
      const fault = named ? wrongPort(endpoint, named) : meant && !isUnrelated && wrongHost(endpoint, meant, model);
      if (fault) yield fault;
    }
  },
};

export const endpointUnset: Check = {
  id: "endpoint-unset",
  title: "kubeadm is given no controlPlaneEndpoint beside a VIP",
  explanation:
    "Without controlPlaneEndpoint, kubeadm writes the first node's own address into every kubeconfig and refuses to join further control-plane nodes, so the VIP protects nothing. Set it before kubeadm init: it is hard to change afterwards.",
  hides: ["certificate-lacks-endpoint"],
  *find(model) {
    const vip = apiVipsOf(model)[0] ?? likelyApiVipOf(model);
    if (!vip || model.all("endpoints").some(({ use }) => use === "cluster")) return;
    for (const { controlPlaneEndpoint: setting } of model.all("certificates")) {
      if (!setting || !isUnset(setting)) continue;
      yield {
        severity: vip.forApi ? "warning" : "info",
        at: setting.at,
        message: `${setting.knob.name} is not set, so the cluster uses its first node's own address and not the VIP ${vip.value}.`,
        fix: `Set ${spell(setting, `"${hostPort(vip.value, vip.port?.value ?? 6443)}"`)}.`,
        related: [vip.at],
        about: [vip.value],
      };
    }
  },
};
