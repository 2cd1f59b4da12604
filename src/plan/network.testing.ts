// Shared by the tests that describe a host's links and addresses.
import { familyOf, ip, mac } from "../base/address.ts";
import { UsageError } from "../base/errors.ts";
import type { Address, DefaultRoute, Link } from "../base/network.ts";

export function link(index: number, name: string, rest: Partial<Link> = {}): Link {
  const state = { mtu: 1500, up: true, carrier: true, loopback: false, noArp: false };
  return { index, name, mac: mac("02:00:00:00:00:01"), kind: undefined, master: undefined, ...state, ...rest };
}

export function address(index: number, cidr: string, rest: Partial<Address> = {}): Address {
  const [text = "", prefix] = cidr.split("/");
  const flags = { secondary: false, deprecated: false, tentative: false, dadFailed: false };
  return {
    link: index,
    ip: ip(text),
    prefix: Number(prefix),
    scope: "global",
    validSeconds: Infinity,
    protocol: 0,
    ...flags,
    ...rest,
  };
}

export function route(index: number, gateway: string, source?: string): DefaultRoute {
  return {
    family: familyOf(ip(gateway)),
    link: index,
    gateway: ip(gateway),
    source: source ? ip(source) : undefined,
    metric: 0,
  };
}

export function refusal(attempt: () => unknown): UsageError {
  try {
    attempt();
  } catch (error) {
    if (error instanceof UsageError) return error;
    throw error;
  }
  throw new Error("accepted");
}
