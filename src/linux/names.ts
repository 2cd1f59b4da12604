import { lookup, Resolver } from "node:dns/promises";
import { type Family, familyOf, type Ip, isForHosts, parseIp } from "../base/address.ts";
import { codeOf } from "../base/errors.ts";
import { ipToNumber } from "../base/range.ts";

/** The usable addresses, lowest first, so that every node picks the same. `fault` says why there are none. */
export interface Found {
  readonly addresses: readonly Ip[];
  readonly seconds: number;
  readonly fault: string | undefined;
}

const MAX_ANSWERS = 64;
const TIMEOUT = { timeout: 1500, tries: 2 };
const FAULTS: Readonly<Record<string, string>> = {
  ENOTFOUND: "DNS does not know it",
  EBADNAME: "it is no valid name",
  ENODATA: "DNS has no address for it",
};

function found(answers: readonly { address: string; ttl?: number }[]): Found {
  const addresses = answers
    .flatMap(({ address }) => parseIp(address) ?? [])
    .filter(isForHosts)
    .sort((a, b) => familyOf(a) - familyOf(b) || Number(ipToNumber(a) - ipToNumber(b)))
    .slice(0, MAX_ANSWERS);
  const fault = addresses.length > 0 ? undefined : "it stands for no address that a client could reach";
  return { addresses, seconds: answers[0]?.ttl ?? 0, fault };
}

function failed(error: unknown): Found {
  return { addresses: [], seconds: 0, fault: FAULTS[codeOf(error) ?? ""] ?? "no DNS server answers" };
}

/** As any program on this host would: by /etc/hosts and the search list too. It takes a thread, so ask one at a time. */
export function lookUp(name: string): Promise<Found> {
  return lookup(name, { all: true }).then(found, failed);
}

/** For other people's names: the servers of /etc/resolv.conf alone, with no search list and no thread. */
export function askDns(name: string, family: Family): Promise<Found> {
  // A new one each time reads resolv.conf again, and asks from a new port.
  const resolver = new Resolver(TIMEOUT);
  return (family === 4 ? resolver.resolve4(name, { ttl: true }) : resolver.resolve6(name, { ttl: true })).then(
    found,
    failed,
  );
}
