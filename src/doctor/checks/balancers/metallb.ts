import { parseIp } from "../../../base/address.ts";
import { formatRange } from "../../../base/range.ts";
import type { Definition } from "../../model/balancers.ts";
import { advertisersOf } from "../../model/claims.ts";
import { isComplete, type Model, view } from "../../model/model.ts";
import { poolsOf } from "../../model/pools.ts";
import { isStated, type Place, spell } from "../../model/setting.ts";
import { isPlaceholder } from "../../text/tree.ts";
import type { Check } from "../check.ts";

const USUAL_NAMESPACE = "metallb-system";

const objectsOf = view((model) => model.all("definitions").filter(({ program }) => program === "MetalLB"));

export const wrongNamespace: Check = {
  id: "metallb-wrong-namespace",
  title: "A MetalLB resource is outside MetalLB's namespace",
  explanation:
    "MetalLB reads pools, advertisements and peers only from the namespace that it runs in. One elsewhere is refused by its webhook or passed over.",
  *find(model) {
    const installs = model.all("metallbInstalls");
    const objects = objectsOf(model);
    const buoy = installs.length === 0 ? model.all("buoyServices").at(0)?.metallbNamespace : undefined;
    if (buoy?.unknown) return;
    const homes = new Set(buoy?.value ? [buoy.value] : installs.flatMap(({ namespace }) => namespace ?? []));
    const isKnown = homes.size > 0;
    if ([...homes].some(isPlaceholder)) return;
    // Without MetalLB itself, only objects that disagree with each other show the fault.
    const stated = objects.flatMap(({ namespace }) => namespace.value ?? []);
    const [home = stated.includes(USUAL_NAMESPACE) ? USUAL_NAMESPACE : stated[0]] = homes;
    if (home === undefined) return;
    const isCertain = installs.some(({ source, namespace }) => source === "workload" && namespace === home);
    for (const { kind, name, namespace } of objects) {
      if (!isStated(namespace) || namespace.value === home || homes.has(namespace.value)) continue;
      const whose = isKnown ? `MetalLB runs in ${home} and` : `others are in ${home} and MetalLB`;
      const reason = buoy ? `buoy reads only those in ${home}` : `${whose} reads only its own`;
      yield {
        severity: isCertain ? "error" : "warning",
        at: namespace.at,
        message: `The ${kind} ${name} is in the namespace ${namespace.value}, but ${reason}.`,
        fix: `Set ${spell(namespace, home)}${buoy ? `, or ${spell(buoy, namespace.value)} for buoy` : ""}.`,
      };
    }
  },
};

export const configNotRead: Check = {
  id: "metallb-config-not-read",
  title: "MetalLB's configuration is in a form that its release does not read",
  explanation:
    "Up to v0.12 MetalLB read a ConfigMap, which Helm's configInline filled in. From v0.13 it reads only custom resources, so after an upgrade Services stay pending.",
  hides: ["pools-overlap"],
  *find(model) {
    const legacy = objectsOf(model).filter(({ kind }) => kind === "ConfigMap");
    const pools = objectsOf(model).filter(({ kind }) => kind === "IPAddressPool");
    const forms = new Set(model.all("metallbInstalls").flatMap(({ reads }) => reads ?? []));
    const related = model.all("metallbInstalls").map(({ at }) => at);
    const [form] = forms;
    if (forms.size > 1) return;
    const [unread, read]: Definition[][] = form === "ConfigMap" ? [pools, legacy] : [legacy, pools];
    const [first] = unread ?? [];
    if (!first || (form === undefined && pools.length === 0)) return;
    yield {
      severity: read?.length ? "warning" : "error",
      at: first.at,
      related,
      about: poolsOf(model, "MetalLB").flatMap(({ ranges }) => ranges.map(({ value }) => formatRange(value))),
      ...(form === "ConfigMap"
        ? {
            message: "This MetalLB is older than v0.13, so it does not read IPAddressPools.",
            fix: "Upgrade MetalLB to v0.13 or later.",
          }
        : {
            message: "MetalLB v0.13 and later reads neither this ConfigMap form nor Helm's configInline.",
            fix: "Write each pool as an IPAddressPool with an L2Advertisement or a BGPAdvertisement, and remove this.",
          }),
    };
  },
};

function* frrFeaturesOf(model: Model): Iterable<{ readonly value: string; readonly at: Place }> {
  yield* model.all("frrFeatures");
  for (const pool of poolsOf(model, "MetalLB")) {
    const range = pool.ranges.find(({ value }) => value.family === 6);
    if (range && advertisersOf(model, pool).some(({ method }) => method.value === "bgp"))
      yield { value: `IPv6 routes such as ${formatRange(range.value)}`, at: range.at };
  }
  for (const { program, peerAddress } of model.all("bgpSessions"))
    if (program === "MetalLB" && parseIp(peerAddress.value ?? "")?.includes(":"))
      yield { value: `the IPv6 peer ${peerAddress.value}`, at: peerAddress.at };
}

export const needsFrr: Check = {
  id: "metallb-needs-frr",
  title: "A BGP feature is used that MetalLB's native backend lacks",
  explanation:
    "The native backend has no BFD, IPv6, VRFs, graceful restart, large communities or keepalive setting. Meeting any of them, MetalLB refuses its whole configuration.",
  *find(model) {
    const installs = model.all("metallbInstalls");
    const native = installs.find(({ isNative }) => isNative);
    if (!native || installs.some(({ isNative }) => isNative === false)) return;
    for (const { value, at } of frrFeaturesOf(model))
      yield {
        severity: "error",
        at,
        message: `MetalLB runs its native BGP backend, which does not support ${value}.`,
        fix: `Remove it, or ${native.frrFix}.`,
        related: [native.at],
      };
  },
};

export const configRejected: Check = {
  id: "metallb-config-rejected",
  title: "MetalLB reports that it refuses its configuration",
  explanation:
    "MetalLB judges all its resources as one. While any of them is invalid it keeps the last good configuration, and says why in its ConfigurationState objects.",
  *find(model) {
    // Every speaker repeats the same reason.
    for (const { value, at } of new Map(model.all("metallbRejections").map((each) => [each.value, each])).values())
      yield {
        severity: "error",
        at,
        message: `MetalLB refuses its configuration${value ? `: ${value.replace(/\s+/g, " ").replace(/\.$/, "")}` : ""}.`,
        fix: "Correct the resource that it names. No change to any other takes effect until then.",
      };
  },
};

export const webhookDown: Check = {
  id: "metallb-webhook-down",
  title: "MetalLB's webhook has no ready pod",
  explanation:
    "The API asks MetalLB's controller about every pool, advertisement and peer, and refuses them while it gets no answer. This is why configuration applied straight after installing fails.",
  *find(model) {
    for (const { value: service, at } of model.all("metallbWebhooks")) {
      const backends = model.all("backends").filter((each) => `${each.namespace}/${each.service}` === service);
      const isSeen = backends.some(({ isLive }) => isLive) || isComplete(model, "EndpointSlice");
      if (!isSeen || backends.some(({ isPartial, endpoints }) => isPartial || endpoints.some(({ ready }) => ready)))
        continue;
      yield {
        severity: "error",
        at,
        message: `The Service ${service} has no ready endpoint, so the API refuses every change to MetalLB's resources.`,
        fix: `Get MetalLB's controller running (kubectl -n ${service.split("/")[0]} get pods), then apply the resources again. If MetalLB has been removed, delete this webhook.`,
      };
    }
  },
};
