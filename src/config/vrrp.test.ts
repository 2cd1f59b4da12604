import { expect, test } from "vitest";
import { start } from "./testing.ts";

const BASE = { vip: "192.0.2.100", "vrrp-id": "51" };

test.each<[Record<string, string>, object]>([
  [BASE, { id: 51, version: 2, intervalMs: 1000, priority: 100, preempt: true }],
  [{ ...BASE, "vrrp-interval": "100ms" }, { version: 3 }],
  [
    { ...BASE, vip: "2001:db8::1", "vrrp-peer": "fe80::2" },
    { version: 3, peers: ["fe80::2"] },
  ],
  [{ "keepalived-conf": "/k.conf" }, { confFile: "/k.conf" }],
])("%j is the vrrp election", (flags, from) => {
  expect(start("run", { flags })).toMatchObject({ settings: { election: { kind: "vrrp", from } }, warnings: [] });
});

test.each<[Record<string, string>, string]>([
  [{ vip: BASE.vip, election: "vrrp" }, "needs the group's VRID"],
  [{ ...BASE, election: "link" }, "--vrrp-id: it has no effect under the link election"],
  [{ ...BASE, "vrrp-version": "2", "vrrp-interval": "500ms" }, "whole seconds"],
  [{ ...BASE, "vrrp-interval": "15ms" }, "steps of 10 ms"],
  [{ ...BASE, vip: "2001:db8::1", "vrrp-version": "2" }, "cannot carry IPv6"],
  [{ ...BASE, "vrrp-version": "3", "vrrp-password-file": "/p" }, "has no password"],
  [{ ...BASE, "vrrp-peer": BASE.vip }, "is the VIP"],
  [{ ...BASE, servers: "192.0.2.1", port: "80", balance: "false" }, "a mesh has no election"],
  [{ ...BASE, servers: "192.0.2.1", port: "80", "balance-check": "tcp" }, "a mesh has no election"],
  [{ ...BASE, vip: `${BASE.vip},2001:db8::1`, "vrrp-peer": "192.0.2.2" }, "no IPv6 peer"],
  [{ ...BASE, services: "true" }, "Services need the kubernetes election"],
  [{ ...BASE, announce: "table" }, "VRRP moves an address on the link"],
  [{ "keepalived-conf": "/k.conf", "vrrp-priority": "5" }, "the file says this"],
])("%j is refused", (flags, error) => {
  expect(start("run", { flags }).errors).toEqual([expect.stringContaining(error)]);
});
