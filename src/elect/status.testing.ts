// Shared by the tests of everything that shows or stores a status.
import { ip } from "../base/address.ts";
import type { AddressStatus, MemberStatus } from "./status.ts";

/** Tries to end a quotation, forge a line, clear the screen in both spellings, and reverse the text. */
export const HOSTILE = 'x"\\} 1\r\nforged\x1b[2J\x9b2J\u2028\u202e';
export const HOSTILE_SHOWN = 'x"\\} 1\\u{d}\\u{a}forged\\u{1b}[2J\\u{9b}2J\\u{2028}\\u{202e}';

export function member(node: string, rest: Partial<MemberStatus> = {}): MemberStatus {
  return { node, mac: "02:00:00:00:00:01", role: "standby", well: true, drained: false, preference: 100, ...rest };
}

/** cp-1's own view while it holds the address. */
export const HOLDING: AddressStatus = {
  address: ip("192.0.2.9"),
  holder: "cp-1",
  since: "2025-01-01T00:00:00.000Z",
  why: "nobody had it",
  reason: "first",
  fix: null,
  successor: "cp-2",
  confirmed: true,
  decidedBy: "link",
  claim: 7,
  members: [member("cp-1", { role: "holding" })],
  drained: [],
  warnings: [],
  local: { node: "cp-1", state: "holding", interface: "eth0" },
};

export function dualStack(status: AddressStatus): AddressStatus[] {
  return [status, { ...status, address: ip("2001:db8::9") }];
}
