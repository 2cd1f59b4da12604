// What the set-up expects of this host: which addresses, on which links.

import { familyOf, type Ip } from "../../../base/address.ts";
import type { Link } from "../../../base/network.ts";
import { matchesAny } from "../../../base/selector.ts";
import type { Announcer, Method } from "../../model/addresses.ts";
import type { Host } from "../../model/live.ts";
import { attachmentOf, membershipOf, nodesAt, ownAddressesOf, shortName } from "../../model/membership.ts";
import { type Model, view } from "../../model/model.ts";
import { isStated, type Setting, type Stated } from "../../model/setting.ts";
import { routesVip, serviceMethods, vipMethods } from "../../model/ways.ts";

export interface Duty {
  readonly host: Host;
  /** Undefined for a VIP that only the command line or the local daemon names. */
  readonly announcer: Announcer | undefined;
  /** Otherwise it may well be meant for other machines. */
  readonly isCertain: boolean;
  readonly vips: readonly Ip[];
  readonly forServices: boolean;
  readonly usesArp: boolean;
  /** Empty where they cannot be told. */
  readonly methods: readonly Method[];
  /** The setting that names the link, if one does. */
  readonly named: Stated<string> | undefined;
  /** Undefined if it does not exist, or cannot be told. */
  readonly link: Link | undefined;
}

export function defaultLink({ links, routes }: Host, family: 4 | 6 = 4): Link | undefined {
  const route = routes.find((each) => each.family === family) ?? routes[0];
  return links.find(({ index }) => index === route?.link);
}

/** The node of each running Pod, by the name of its object. A mirror Pod shows the static pod of one node only. */
const podNodes = view(
  (model) =>
    new Map(
      model
        .all("workloads")
        .flatMap(({ at, running, placement }) => (running ? [[at.object, placement.nodeName]] : [])),
    ),
);

function runsOn(host: Host, { hosts, placement, at, program }: Announcer, model: Model): "yes" | "maybe" | "no" {
  const nodes = nodesAt(host, model);
  const names = new Set([host.name, ...nodes.flatMap(({ name }) => name ?? [])].map(shortName));
  const node = placement?.nodeName ?? podNodes(model).get(at.object);
  const listed = hosts ?? (node ? [node] : undefined);
  if (listed) return listed.some((name) => names.has(shortName(name))) ? "yes" : "no";
  const labels = nodes.find(({ live }) => live)?.live?.labels;
  if (placement && labels && placement.selectors.length > 0)
    return matchesAny(placement.selectors, labels) ? "yes" : "no";
  if (at.file !== undefined && host.files.includes(at.file)) return "yes";
  const isRunning =
    host.processes?.some(({ name }) => name === program) ||
    model.all("announcerContainers").some((each) => each.program === program && names.has(shortName(each.node ?? "")));
  if (isRunning && at.file === undefined) return "yes";
  return membershipOf(host, model) === "no" ? "no" : "maybe";
}

/** buoy prefers the link on the VIP's subnet. The others take that of the default route. */
function unnamedLink(host: Host, vip: Ip | undefined, bySubnet: boolean, model: Model): Link | undefined {
  const attached = vip && bySubnet ? attachmentOf(vip, ownAddressesOf(host, model)) : undefined;
  return host.links.find(({ index }) => index === attached?.link) ?? defaultLink(host, vip && familyOf(vip));
}

function announcerDuties(host: Host, announcer: Announcer, model: Model): Duty[] {
  const presence = runsOn(host, announcer, model);
  if (presence === "no") return [];
  const [ofVip, ofServices] = [vipMethods(announcer, model), serviceMethods(announcer, model)];
  const duty = (setting: Setting<string> | undefined, vips: readonly Ip[], forServices: boolean): Duty => {
    const methods = (forServices ? ofServices : ofVip).map(({ value }) => value);
    const isBuoys = announcer.program === "buoy";
    const named = isStated(setting) && !(isBuoys && methods.includes("bgp")) ? setting : undefined;
    const isRouted = isBuoys && (methods.includes("bgp") || methods.includes("table"));
    // Routed packets come in by any link. The default route's stands for them, where they are forwarded.
    const isOpen = isRouted ? !forServices : setting?.unknown;
    const chosen = isOpen ? undefined : unnamedLink(host, vips[0], isBuoys, model);
    const link = named ? host.links.find(({ name }) => name === named.value) : chosen;
    return {
      host,
      announcer,
      isCertain: presence === "yes",
      vips,
      forServices,
      usesArp: methods.includes("arp"),
      methods,
      named,
      link,
    };
  };
  const { link, services } = announcer;
  const vips = announcer.vips.map(({ value }) => value);
  const own = isStated(services?.link) && services.link.value !== link?.value ? services.link : undefined;
  if (own || (services && (routesVip(announcer) || ofVip[0]?.value !== ofServices[0]?.value)))
    return [...(vips.length > 0 ? [duty(link, vips, false)] : []), duty(own ?? link, [], true)];
  return [duty(link, vips, services !== undefined)];
}

function looseDuties(host: Host, model: Model): Duty[] {
  const membership = membershipOf(host, model);
  const declared = new Set(model.all("announcers").flatMap(({ vips }) => vips.map(({ value }) => value)));
  return host.vips
    .filter((vip) => membership !== "no" && !declared.has(vip))
    .map((vip): Duty => {
      const status = host.statuses.find(({ address }) => address === vip);
      const served = status?.local?.interface;
      const link = host.links.find(({ name }) => name === served) ?? unnamedLink(host, vip, true, model);
      const said = status?.decidedBy;
      const left = host.tableRoutes.some(({ ip }) => ip === vip) ? "table" : "arp";
      const method =
        said === "bgp" || said === "table" || said === "gateway" ? said : status?.mesh ? "mesh" : status ? "arp" : left;
      const isCertain = served !== undefined;
      return {
        host,
        announcer: undefined,
        isCertain,
        vips: [vip],
        forServices: false,
        usesArp: method === "arp",
        methods: [method],
        named: undefined,
        link: method === "bgp" || method === "table" ? undefined : link,
      };
    });
}

export const dutiesOf = view((model): readonly Duty[] =>
  model
    .all("liveHosts")
    .flatMap((host) => [
      ...model.all("announcers").flatMap((announcer) => announcerDuties(host, announcer, model)),
      ...looseDuties(host, model),
    ]),
);
