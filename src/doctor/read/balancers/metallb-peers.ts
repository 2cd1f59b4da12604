import { formatSelector } from "../../../base/selector.ts";
import type { BgpSession } from "../../model/bgp.ts";
import { knob, type Place } from "../../model/setting.ts";
import { type Tree, toData } from "../../text/tree.ts";
import type { Notes } from "../notes.ts";
import type { KubeObject } from "../reader.ts";
import { define, refer } from "./definitions.ts";
import { checkSpec, type Fields, flagAt, invalid, SELECTORS, type Shape, statedAt, unseen } from "./fields.ts";
import { checkCommunity, durationAt } from "./metallb-values.ts";

// The checks judge addresses and AS numbers, as they do for every program.
const PEER_V1: Fields = {
  myASN: "text",
  peerASN: "text",
  peerAddress: "text",
  sourceAddress: "text",
  peerPort: { min: 0, max: 16384 },
  holdTime: "text",
  keepaliveTime: "text",
  routerID: "text",
  nodeSelectors: SELECTORS,
  password: "any",
  bfdProfile: "text",
  ebgpMultiHop: "flag",
};
const ADDED_IN_V2: Fields = {
  dynamicASN: { oneOf: ["internal", "external"] },
  localASN: { min: 1, max: 2 ** 32 - 1 },
  interface: "text",
  connectTime: "text",
  passwordSecret: { fields: { name: "text", namespace: "text" } },
  enableGracefulRestart: "flag",
  vrf: "text",
  dualStackAddressFamily: "flag",
  disableMP: "flag",
};
const V1_HINTS = new Map(Object.keys(ADDED_IN_V2).map((name) => [name, "Set apiVersion: metallb.io/v1beta2."]));
const FRR_ONLY = ["bfdProfile", ...Object.keys(ADDED_IN_V2).filter((name) => name !== "passwordSecret")];
const INTERVAL: Shape = { min: 10, max: 60000 };
const BFD: Fields = {
  receiveInterval: INTERVAL,
  transmitInterval: INTERVAL,
  echoInterval: INTERVAL,
  detectMultiplier: { min: 2, max: 255 },
  minimumTtl: { min: 1, max: 254 },
  echoMode: "flag",
  passiveMode: "flag",
};

/** Equal for equal selectors, and undefined where they leave no node out. */
export function nodeChoiceOf(selectors: readonly Tree[]): string | undefined {
  const spell = (selector: Tree): string =>
    formatSelector(selector.selector()) ||
    (selector.branch && selector.entries().some(([key]) => key.includes("-"))
      ? JSON.stringify(toData(selector.branch))
      : "");
  const choices = selectors.map(spell);
  return choices.length === 0 || choices.includes("") ? undefined : choices.sort().join(" or ");
}

/** `field` finds a peer's setting by the name that it has in a BGPPeer. */
export function sessionOf(at: Place, field: (name: string) => Tree, notes: Notes): BgpSession {
  const nodeChoice = nodeChoiceOf(field("nodeSelectors").oneOrMore());
  const [routerId, address, peerAs] = [field("routerID"), field("peerAddress"), field("peerASN")];
  notes.secret(field("password").text);
  return {
    program: "MetalLB",
    at,
    nodes: nodeChoice === undefined ? "many" : "unknown",
    nodeChoice,
    localAs: field("myASN").setting(),
    routerId: routerId.text ? routerId.setting() : unseen(routerId),
    peerAddress: field("interface").text && !address.text ? unseen(address) : address.setting(),
    peerAs: field("dynamicASN").text && !peerAs.integer ? unseen(peerAs) : peerAs.setting(),
    multihop: flagAt(field("ebgpMultiHop"), false),
    sourceAddress: field("sourceAddress").setting(),
    holdSeconds: durationAt(field("holdTime"), notes),
    keepaliveSeconds: durationAt(field("keepaliveTime"), notes),
    bfd: {
      ...statedAt(field("bfdProfile"), Boolean(field("bfdProfile").text) || field("bfdProfile").isUnknown),
      knob: knob("spec.bfdProfile", "spec.bfdProfile to the name of a BFDProfile"),
    },
    gracefulRestart: flagAt(field("enableGracefulRestart"), false),
    secretName: field("passwordSecret").get("name").setting().value,
    bothFamiliesFix: "set dualStackAddressFamily: true on a BGPPeer",
    port: field("peerPort").integer || undefined,
    vrf: field("vrf").text || undefined,
    carriesBothFamilies: field("dualStackAddressFamily").flag ? true : field("disableMP").flag ? false : undefined,
  };
}

function isSet(tree: Tree): boolean {
  return Boolean(tree.text) && tree.flag !== false && tree.text !== "0";
}

function checkExclusive(spec: Tree, notes: Notes): void {
  const pairs = [
    [spec.get("peerASN"), spec.get("dynamicASN")],
    [spec.get("peerAddress"), spec.get("interface")],
    [spec.get("password"), spec.get("passwordSecret", "name")],
  ] as const;
  for (const [one, other] of pairs) {
    if (!isSet(one) || !isSet(other)) continue;
    const message = `MetalLB refuses a peer with both ${one.field} and ${other.field}.`;
    notes.flaw("settings-contradict", "error", other.at, message, "Remove one of them.");
  }
}

export function readPeer(object: KubeObject, notes: Notes): void {
  const { apiVersion, name, tree } = object;
  const spec = tree.get("spec");
  const isV2 = apiVersion.endsWith("/v1beta2");
  checkSpec(object, isV2 ? { fields: { ...PEER_V1, ...ADDED_IN_V2 } } : { fields: PEER_V1, hints: V1_HINTS }, notes);
  checkExclusive(spec, notes);
  define("MetalLB", object, notes);
  refer("MetalLB", "BFDProfile", spec.get("bfdProfile"), notes);

  const session = sessionOf(tree.get("metadata", "name").at, (field) => spec.get(field), notes);
  notes.add("bgpSessions", { ...session, name, offFix: `Remove the BGPPeer ${name}.` });
  const connect = durationAt(spec.get("connectTime"), notes).value;
  if (connect !== undefined && (!Number.isInteger(connect) || connect > 65535)) {
    const fix = "Write whole seconds, from 1s to 65535s.";
    invalid(spec.get("connectTime"), `MetalLB refuses a connectTime of ${connect} s.`, fix, notes);
  }
  const used = FRR_ONLY.filter((field) => isSet(spec.get(field)) && !spec.get(field).isUnknown);
  for (const field of session.keepaliveSeconds?.value ? [...used, "keepaliveTime"] : used)
    notes.add("frrFeatures", statedAt(spec.get(field), field));
}

export function readBfdProfile(object: KubeObject, notes: Notes): void {
  checkSpec(object, { fields: BFD }, notes);
  define("MetalLB", object, notes);
  notes.add("frrFeatures", statedAt(object.tree.get("kind"), `the BFDProfile ${object.name}`));
}

export function readCommunity(object: KubeObject, notes: Notes): void {
  checkSpec(object, { fields: { communities: { list: { fields: { name: "text", value: "text" } } } } }, notes);
  for (const alias of object.tree.get("spec", "communities").items()) {
    define("MetalLB", object, notes, alias.get("name"));
    checkCommunity(alias.get("value"), notes);
  }
}
