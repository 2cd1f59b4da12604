import { expect, test } from "vitest";
import { demandsOf } from "../plan/services/demands.ts";
import { snapshotOf } from "./cluster.testing.ts";

test.each(["service-proxy-name", "headless"])("a Service labelled %s opens no port of the node's", (label) => {
  const has = ["10.0.0.1"];
  const passedOver = { has, port: 22, labels: { [`service.kubernetes.io/${label}`]: "x" } };
  const [demand] = demandsOf(
    snapshotOf({}, [{ has, port: 80 }, passedOver]),
    (each) => each.ingress,
    new Set(),
  ).values();
  expect(demand.ports.map(({ port }) => port)).toEqual([80]);
});
