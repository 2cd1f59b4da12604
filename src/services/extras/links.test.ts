import fc from "fast-check";
import { expect, test } from "vitest";
import { parseVlan, vlans } from "../../config/values/vlans.ts";
import { mirrorObjection } from "../../plan/services/mirroring.ts";
import { QUICK } from "../../proto/wire.testing.ts";
import { rawService, SCOPE } from "../cluster.testing.ts";
import { readService } from "../read/service.ts";

test.each([
  [" eth0.100\n", {}, { link: "eth0.100", vlan: "eth0.100", fault: undefined }],
  ["eth0.101", {}, { link: "eth0.101", vlan: undefined, fault: { fix: expect.stringContaining("--service-vlan") } }],
  ["eth0.0100", {}, { vlan: undefined, fault: { id: "vlan-refused" } }],
  ["eth0.100", { way: "bgp" }, { vlan: undefined, fault: { id: "vlan-refused" } }],
])("serviceVLAN %j with %j", (asked, scope, outcome) => {
  const notes = { "kube-vip.io/serviceVLAN": asked, "kube-vip.io/serviceInterface": "eth1" };
  expect(readService(rawService({ notes }), { ...SCOPE, vlans: ["eth0.100"], ...scope })).toMatchObject(outcome);
});

test("the operator's list has links, and perhaps subnets", () => {
  expect(vlans.parse("bond0.7.100=192.0.2.0/24, eth0.4094")).toMatchObject({
    value: [
      { parent: "bond0.7", tag: 100, subnet: { family: 4 } },
      { tag: 4094, subnet: undefined },
    ],
  });
  for (const bad of ["eth0", "eth0.0", "eth0.4095", "eth0.5=", "eth0.5=x", "enp0s31f6abc.100", "../x.5"])
    expect(vlans.parse(bad).ok, bad).toBe(false);
});

test("whatever reads as a VLAN has one spelling, which the kernel takes", () => {
  const holds = (parent: string, tag: number) => {
    const vlan = parseVlan(`${parent}.${tag}`);
    return !vlan || (vlan.name === `${vlan.parent}.${vlan.tag}` && /^[^\s/:%]{3,15}$/.test(vlan.name) && tag < 4095);
  };
  fc.assert(fc.property(fc.oneof(fc.string(), fc.constant("eth0")), fc.nat(5000), holds), QUICK);
});

const LINKS = [
  { name: "eth0", master: 3 },
  { name: "eth1" },
  { name: "bond0", kind: "bond" },
  { name: "bond0.5", kind: "vlan", parent: 3 },
  { name: "eth1.5", kind: "vlan", parent: 2 },
  { name: "gre1", kind: "gretap", master: 7 },
  { name: "br0", kind: "bridge" },
  { name: 'a"b' },
].map((link, at) => ({ index: at + 1, up: true, ...link }));

test.each([
  ["bond0", "eth1", /^none/],
  ["bond0", "eth1.5", /^none/],
  ["bond0", "bond0", /same wire/],
  ["bond0", "eth0", /same wire/],
  ["eth0", "bond0.5", /same wire/],
  ["eth1.5", "eth1", /same wire/],
  ["bond0", "br0", /gre1 is of the kind gretap/],
  ["bond0", "eth9", /no link eth9/],
  ['a"b', "eth1", /character/],
])("the objection to mirroring %s to %s is %s", (from, to, objection) => {
  expect(mirrorObjection(from, to, LINKS) ?? "none").toMatch(objection);
});
