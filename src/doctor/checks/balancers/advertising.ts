import { covers, formatRange } from "../../../base/range.ts";
import { formatSelector, matches, matchesAny } from "../../../base/selector.ts";
import { closest } from "../../../config/suggest.ts";
import type { Pool } from "../../model/addresses.ts";
import { isBuoysPool } from "../../model/buoy-pools.ts";
import { advertisersOf, untriedAdvertisements } from "../../model/claims.ts";
import { isComplete, type Model, type Severity, view } from "../../model/model.ts";
import { advertisementsOf, poolsOf } from "../../model/pools.ts";
import { isPlaceholder } from "../../text/tree.ts";
import type { Check, Fault } from "../check.ts";
import { enumerate } from "../wording.ts";

/** The programs that announce a Service's address whoever gave it out. */
const takersOf = view((model) => [
  ...new Set([
    ...model.all("announcers").flatMap(({ program, services }) => (services && program !== "MetalLB" ? program : [])),
    ...(advertisementsOf(model, "Cilium").length > 0 ? ["Cilium"] : []),
  ]),
]);

function isReachedOtherwise(model: Model, pool: Pool): boolean {
  const blocks = model.all("calicoBlocks");
  return (
    takersOf(model).length > 0 ||
    isBuoysPool(pool, model) ||
    (pool.ranges.length > 0 &&
      pool.ranges.every(
        ({ value: range }) =>
          blocks.some(({ value }) => covers(value, range)) ||
          // A node's own address needs no announcing.
          nodeAddressesOf(model).has(formatRange(range)),
      ))
  );
}

const nodeAddressesOf = view(
  (model) => new Set<string>(model.all("nodes").flatMap((node) => node.addresses.map(({ value }) => value))),
);

const unadvertisedOf = view((model): readonly Pool[] => {
  const isUnclear = advertisementsOf(model, "MetalLB").some(
    ({ pools, poolSelectors }) =>
      pools.some(({ value }) => isPlaceholder(value)) ||
      poolSelectors.flat().some(({ values }) => values.some(isPlaceholder)),
  );
  const leavesItToOthers = model.all("metallbInstalls").some(({ lacksSpeaker }) => lacksSpeaker);
  const pools = [...(isUnclear || leavesItToOthers ? [] : poolsOf(model, "MetalLB")), ...poolsOf(model, "Cilium")];
  return pools.filter((pool) => advertisersOf(model, pool).length === 0 && !isReachedOtherwise(model, pool));
});

/** Cilium's pools are often routed to the nodes by other means, so its own announcing must have been meant. */
const ciliumSeverity = view((model): Severity => {
  const isMeant =
    model.all("ciliumSwitches").some(({ arp, bgp }) => arp.value || bgp.value) ||
    model.all("definitions").some(({ program, kind }) => program === "Cilium" && kind !== "CiliumLoadBalancerIPPool");
  return isMeant ? "warning" : "info";
});

export const poolNotAdvertised: Check = {
  id: "pool-not-advertised",
  title: "Nothing announces a pool",
  explanation:
    "MetalLB and Cilium hand out addresses from a pool whether or not anything announces it, so Services get an address that nobody answers for. Since v0.13 MetalLB needs an L2Advertisement or a BGPAdvertisement that covers the pool. In files this is a warning, since the advertisement may be in one that doctor was not given.",
  *find(model) {
    yield* untriedAdvertisements(model);
    for (const pool of unadvertisedOf(model)) {
      const isMetalLb = pool.program === "MetalLB";
      const isCertain = isComplete(model, "L2Advertisement", "BGPAdvertisement");
      const severity = isMetalLb ? (isCertain ? "error" : "warning") : ciliumSeverity(model);
      const where = severity === "error" ? "" : " in what was read";
      const [other] = advertisementsOf(model, pool.program);
      const create = `an L2Advertisement in MetalLB's namespace with ipAddressPools: [${pool.name}]`;
      const metallbFix = other?.pools.length
        ? `Add ${pool.name} to ipAddressPools in the advertisement ${other.name}, or create ${create}.`
        : `Create ${create}, or a BGPAdvertisement if it is to be routed.`;
      yield {
        severity,
        at: pool.at,
        message: `No advertisement${where} covers ${pool.program}'s pool ${pool.name}, so its addresses are handed out but not announced.`,
        fix: isMetalLb
          ? metallbFix
          : "Create a CiliumL2AnnouncementPolicy with loadBalancerIPs: true, or advertise the addresses of type LoadBalancerIP by BGP.",
        about: [`pool ${pool.name}`],
      };
    }
  },
};

/** How many names are searched for the one that was meant. */
const CANDIDATES = 64;

export const advertisedPoolMissing: Check = {
  id: "advertised-pool-missing",
  title: "An advertisement names a pool that does not exist",
  explanation:
    "MetalLB accepts an unknown name in ipAddressPools without a word, and announces nothing for it. The name is usually misspelt, or the pool has been renamed.",
  hides: ["pool-not-advertised"],
  *find(model) {
    const names = new Set(poolsOf(model, "MetalLB").map(({ name }) => name));
    const complete = isComplete(model, "IPAddressPool");
    if ((names.size === 0 && !complete) || [...names].some(isPlaceholder)) return;
    const left = unadvertisedOf(model)
      .flatMap(({ program, name }) => (program === "MetalLB" ? name : []))
      .slice(0, CANDIDATES);
    const known = enumerate([...names]) || "none";
    for (const advertisement of advertisementsOf(model, "MetalLB"))
      for (const { value: name, at } of advertisement.pools) {
        if (names.has(name) || isPlaceholder(name)) continue;
        const meant = left.length === 1 ? left[0] : closest(name, left);
        yield {
          severity: meant && complete ? "error" : meant || complete ? "warning" : "info",
          at,
          message: `The advertisement ${advertisement.name} names the pool ${name}, but MetalLB's pools are: ${known}.`,
          fix: meant ? `Change it to ${meant}, which nothing announces now.` : "Create that pool, or remove its name.",
          about: meant ? [`pool ${meant}`] : undefined,
        };
      }
  },
};

export const advertisementSelectsNoNode: Check = {
  id: "advertisement-selects-no-node",
  title: "An advertisement's node selector matches no node",
  explanation:
    "Only the nodes that an advertisement selects may announce its addresses. A common slip is a label whose value is empty on the node, such as kubeadm's node-role.kubernetes.io/control-plane, against true in the selector.",
  *find(model) {
    const labels = model.all("nodes").flatMap(({ live }) => (live ? [live.labels] : []));
    if (labels.length === 0) return;
    for (const { name, at, nodeSelectors } of model.all("advertisements")) {
      if (labels.some((each) => matchesAny(nodeSelectors, each))) continue;
      const wanted = nodeSelectors.map(formatSelector).join(" or ");
      if (isPlaceholder(wanted)) continue;
      yield {
        severity: isComplete(model, "Node") ? "error" : "warning",
        at,
        message: `The advertisement ${name} selects nodes with ${wanted}, and no node has such labels, so it announces nothing.`,
        fix: "Label the nodes that should announce, or correct the selector: kubectl get nodes --show-labels",
      };
    }
  },
};

function* unselectedRoutes(model: Model): Iterable<Fault> {
  const exports = model.all("ciliumExports");
  const offered = model.all("definitions").filter(({ kind }) => kind === "CiliumBGPAdvertisement");
  const [first] = exports;
  const [sample] = offered;
  if (!first || !sample || exports.some(({ unknown }) => unknown)) return;
  if (exports.some(({ value }) => value && offered.some(({ labels }) => matches(value, labels)))) return;
  const [key = "advertise", value = "bgp"] = Object.entries(sample.labels)[0] ?? [];
  yield {
    severity: isComplete(model, "CiliumBGPPeerConfig", "CiliumBGPAdvertisement") ? "error" : "warning",
    at: first.at,
    message: `No CiliumBGPPeerConfig selects the labels of the CiliumBGPAdvertisement ${sample.name}, so peers are sent no routes.`,
    fix: `Have ${key}: ${value} both in advertisements.matchLabels of each family and in the labels of ${sample.name}.`,
    related: [sample.at],
  };
}

export const ciliumSendsNoRoutes: Check = {
  id: "cilium-sends-no-routes",
  title: "Cilium's peers select none of its BGP advertisements",
  explanation:
    "Cilium sends a peer only the CiliumBGPAdvertisements whose labels a family of its CiliumBGPPeerConfig selects. Without a match the session is established and carries nothing.",
  find: unselectedRoutes,
};
