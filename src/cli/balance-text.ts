import { hostPort } from "../base/address.ts";
import { printable } from "../base/text.ts";
import type { BalancedStatus } from "../plan/balance/status.ts";

const STATES: Readonly<Record<BalancedStatus["state"], string>> = {
  spreading: "spread over the well servers",
  alone: "served by this host alone",
  idle: "idle, since this node does not have the address",
  failed: "not balanced",
};

export function balancedText({ address, port, state, backends, warnings }: BalancedStatus): string {
  const names = backends.map((each) => hostPort(each.address, each.port));
  const width = Math.max(0, ...names.map(({ length }) => length));
  const rows = [
    ...backends.map(({ well, fault, used }, index) => {
      const verdict = well === null ? "not checked" : well ? "well" : `unwell (${fault})`;
      return [index === 0 ? "servers" : "", `${names[index]?.padEnd(width)}  ${verdict}${used ? ", in use" : ""}`];
    }),
    ...warnings.flatMap(({ message, fix }) => [["warning", message], ...(fix ? [["fix", fix]] : [])]),
  ];
  const lines = rows.map(([label = "", value = ""]) => `  ${label.padEnd(10)}  ${printable(value)}`);
  return [`${hostPort(address, port)}, ${STATES[state]}`, ...lines].join("\n");
}
