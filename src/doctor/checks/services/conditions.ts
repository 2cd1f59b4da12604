import type { Model } from "../../model/model.ts";
import type { Check, Fault } from "../check.ts";
import { about, keyOf } from "./common.ts";
import { SYMPTOMS } from "./selectors.ts";

const FIX = " Fix: ";
const MAX_CHARACTERS = 1000;

const NO_BACKEND = /^(?:NoSelector|NoReadyEndpoint)$/;
const NO_NODE = /^(?:NoEligibleNode|NotAdvertised|EndpointsUnknown)$/;
const NO_ROUTE = /^(?:NoRoute|OutsidePools|BadAdvertisement)$/;
const NO_EGRESS = /^(?:NoEgress|BadEgress)$/;
const DYNAMIC = /^(?:AwaitingLease|NoLease|LeaseAtRisk|LeaseClash|TooManyLeases|BadHostName|NameUnresolved)$/;
const CONTESTED = /^(?:RivalController|AddressInUse|LeftToKubeVip)$/;

/** The reasons that buoy gives in the conditions of Services, in its own words. */
function* told(model: Model, takes: (reason: string) => boolean): Iterable<Fault> {
  for (const service of model.all("services")) {
    // Two conditions may give one reason.
    const own = new Map(service.complaints?.flatMap((each) => (each.isBuoys ? [[each.reason, each]] : [])));
    for (const { at, reason, message } of own.values()) {
      if (!takes(reason)) continue;
      const [cause = "", ...rest] = message.slice(0, MAX_CHARACTERS).split(FIX);
      const fix = rest.join(FIX).replace(/^\w/, (first) => first.toUpperCase());
      yield about(service, {
        severity: reason === "LeftToKubeVip" ? "info" : "error",
        at,
        message: `buoy says of Service ${keyOf(service)} (${reason}): ${cause.replace(/\.?$/, ".")}`,
        fix: fix || "Read buoy's log.",
      });
    }
  }
}

const WORDS = "The finding repeats the condition kube-buoy/Ready, which kubectl describe service shows too.";

/** One check for each kind of cause, so that each hides only doctor's own findings of that cause. */
export const checks: readonly Check[] = [
  {
    id: "buoy-service-no-address",
    title: "buoy says that it cannot give a Service an address",
    explanation: `No pool has room for it, or it asks for something that it cannot have. ${WORDS}`,
    hides: ["service-pending", "service-ports-clash", "service-sharing-refused", "service-on-node-address"],
    find: (model) =>
      told(
        model,
        (reason) => ![NO_BACKEND, NO_NODE, NO_ROUTE, NO_EGRESS, DYNAMIC, CONTESTED].some((each) => each.test(reason)),
      ),
  },
  {
    id: "buoy-service-no-backend",
    title: "buoy says that no pod is behind a Service's address",
    explanation: `The Service has no selector, or no ready pod matches it. ${WORDS}`,
    hides: [...SYMPTOMS, "service-selects-nothing", "service-without-ready-pod"],
    find: (model) => told(model, (reason) => NO_BACKEND.test(reason)),
  },
  {
    id: "buoy-service-no-node",
    title: "buoy says that no node can announce a Service's address",
    explanation: `A label, an advertisement, a link or the Local policy rules out every node. ${WORDS}`,
    hides: ["service-pending", "no-eligible-node", "local-traffic-misses-pods"],
    find: (model) => told(model, (reason) => NO_NODE.test(reason)),
  },
  {
    id: "buoy-service-no-route",
    title: "buoy says that no router is told of a Service's address",
    explanation: `No node has a session or a table that carries it, it is outside every pool, or its BGPAdvertisement is not valid. ${WORDS}`,
    hides: ["service-pending", "routed-address-outside-pools"],
    find: (model) => told(model, (reason) => NO_ROUTE.test(reason)),
  },
  {
    id: "buoy-service-no-egress",
    title: "buoy says that a Service's pods do not send from its address",
    explanation: `Egress is off, an annotation is not valid, or the address is not the Service's alone. ${WORDS}`,
    hides: ["service-egress-invalid"],
    find: (model) => told(model, (reason) => NO_EGRESS.test(reason)),
  },
  {
    id: "buoy-service-lease-or-name",
    title: "buoy says that a Service's DHCP lease or DNS name is in trouble",
    explanation: `A server is silent or refuses, a leased address clashes, or a name does not resolve. An address that the Service has may work until its lease ends. ${WORDS}`,
    hides: ["service-pending"],
    find: (model) => told(model, (reason) => DYNAMIC.test(reason)),
  },
  {
    id: "buoy-service-contested",
    title: "buoy says that something else has a Service or its address",
    explanation: `Another controller writes its status, or another device answers for its address. One that is left to kube-vip during a migration is only a note. ${WORDS}`,
    hides: ["service-pending", "service-status-contested"],
    find: (model) => told(model, (reason) => CONTESTED.test(reason)),
  },
];
