import { expect, test } from "vitest";
import { ip } from "../base/address.ts";
import { labelKey, planLabels, serviceOfLabel, VIP_LABEL } from "./node-labels.ts";

const WEB = "service-provided.kube-vip.io/web.shop";
const holding = (address: string, service?: string, isSole = true) => ({ service, address: ip(address), isSole });
const plan = (nodes: object, holdings, isOurs = () => true) =>
  Object.fromEntries(planLabels("a", new Map(Object.entries(nodes)), holdings, isOurs));
const node = (labels = {}, isReady = true) => ({ labels, isReady });

test("values and keys are legal labels", () => {
  const holdings = [holding("2001:db8::1"), holding("fd00::2", "shop/web"), holding("192.0.2.2", "shop/web")];
  expect(plan({ a: node() }, [...holdings, holding("192.0.2.3", `shop/${"x".repeat(59)}`)])).toEqual({
    a: { [VIP_LABEL]: "20010db8000000000000000000000001", [WEB]: "192.0.2.2" },
  });
  expect(serviceOfLabel(labelKey("shop/web"))).toBe("shop/web");
});

test("a node takes off its own stale labels, and not another daemon's", () => {
  const nodes = { a: node({ [VIP_LABEL]: "192.0.2.1", [WEB]: "192.0.2.2" }) };
  expect(plan(nodes, [holding("192.0.2.1")])).toEqual({ a: { [WEB]: null } });
  expect(plan(nodes, [], () => false)).toEqual({});
});

test("the sole holder takes its label off nodes that are not Ready, and no others", () => {
  const same = { [VIP_LABEL]: "192.0.2.1" };
  const nodes = { a: node(same), b: node(same), c: node(same, false), d: node({ [VIP_LABEL]: "192.0.2.9" }, false) };
  expect(plan(nodes, [holding("192.0.2.1")])).toEqual({ c: { [VIP_LABEL]: null } });
  expect(plan(nodes, [holding("192.0.2.1", undefined, false)])).toEqual({});
});
