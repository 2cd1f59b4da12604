import {
  type Family,
  familyOf,
  hostPrefix,
  type Ip,
  type Mac,
  parseIp,
  parseMac,
  rangeOf,
} from "../../base/address.ts";
import { accept, type Parsed, quote, refuse } from "../report.ts";
import type { Settings } from "../settings.ts";
import { integer, listOf, type ValueType } from "./basic.ts";

export const port = integer("port", 1, 65535);

const UNUSABLE: Readonly<Record<string, string>> = {
  loopback: "a loopback address",
  multicast: "a multicast address",
  unspecified: "an unspecified address",
  linkLocal: "a link-local address",
  broadcast: "the broadcast address",
  ipv4Mapped: "an IPv4-mapped address",
};

/** The last label starts with a letter, so that a mistyped address is not taken for a name. */
export function isHostName(text: string): boolean {
  if (/^(\d+\.){3}[^.]*$/.test(text)) return false;
  return text.length <= 253 && /^([a-z0-9][a-z0-9-]*\.)*[a-z][a-z0-9-]*\.?$/i.test(text);
}

function parseVip(text: string): Parsed<Ip> {
  const [head = "", ...prefix] = text.split("/");
  const address = parseIp(head);
  if (address === undefined) {
    if (isHostName(text))
      return refuse(
        `${quote(text)} is no IP address, and cannot be a DNS name here`,
        "Give addresses, or one name alone, with labels of at most 63 characters.",
      );
    const fix = /^([\d.]+|\[.*\]):\d+$/.test(text)
      ? "Give the address alone, and the port with --port."
      : "Give an address such as 192.0.2.10 or 2001:db8::10.";
    return refuse(`${quote(text)} is not an IP address`, fix);
  }
  const kind = UNUSABLE[rangeOf(address)];
  if (kind !== undefined) return refuse(`${quote(text)} is ${kind}`, "Give an unused address on the nodes' subnet.");
  if (prefix.length > 0 && prefix.join("/") !== String(hostPrefix(address))) {
    return refuse(
      `${quote(text)} has a prefix length other than /${hostPrefix(address)}`,
      `Write ${address} alone: the subnet's route comes from the node's own address.`,
    );
  }
  return accept(address);
}

const addresses = listOf({ placeholder: "address", parse: parseVip });

/** With a `wish` there is no address yet: DNS or DHCP is to give it. */
export type Vips = Settings["vips"] & {
  readonly wish?: { readonly name?: string; readonly leases?: readonly Family[] };
};

function wishIn(text: string): Vips["wish"] {
  const items = [...new Set(text.split(/[\s,]+/).filter(Boolean))];
  const [first = ""] = items;
  const isName = items.length === 1 && isHostName(first) && first.split(".").every(({ length }) => length < 64);
  if (isName) return { name: first.toLowerCase() };
  const leases = items.map((item) => (item === "0.0.0.0" ? 4 : item === "::" ? 6 : undefined));
  return items.length > 0 && leases.every((family) => family !== undefined) ? { leases: leases.sort() } : undefined;
}

export const vips: ValueType<Vips> = {
  ...addresses,
  parse(text) {
    const wish = wishIn(text);
    if (wish) return accept(Object.assign([], { wish }));
    const parsed = addresses.parse(text);
    if (!parsed.ok) return parsed;
    const fix = "Give one address, or one IPv4 and one IPv6 address.";
    const [first, ...rest] = parsed.value;
    if (first === undefined) return refuse("it holds no address", fix);
    const crowded = [4, 6].find((family) => parsed.value.filter((each) => familyOf(each) === family).length > 1);
    return crowded ? refuse(`it holds more than one IPv${crowded} address`, fix) : accept([first, ...rest]);
  },
};

/** Each is checked by every peer, several times a second when the VIP fails. */
const MAX_SERVERS = 32;

const serverList = listOf<Ip>({
  placeholder: "address",
  parse(text) {
    const address = parseIp(text);
    const fix =
      "Give each server's own address (on a mesh, that in the tunnel), with no port or prefix, such as 10.77.0.1,10.77.0.2.";
    if (address === undefined) return refuse(`${quote(text)} is not an IP address`, fix);
    const kind = UNUSABLE[rangeOf(address)];
    return kind === undefined ? accept(address) : refuse(`${quote(text)} is ${kind}`, fix);
  },
});

export const servers: ValueType<readonly Ip[]> = {
  ...serverList,
  parse(text) {
    const parsed = serverList.parse(text);
    if (!parsed.ok || (parsed.value.length > 0 && parsed.value.length <= MAX_SERVERS)) return parsed;
    return refuse(`it holds ${parsed.value.length} addresses`, `Give from 1 to ${MAX_SERVERS}.`);
  },
};

export const macs = listOf<Mac>({
  placeholder: "mac",
  parse(text) {
    const address = parseMac(text);
    const fix = "Give the device's own MAC address, such as 00:00:5e:00:53:01.";
    if (address === undefined) return refuse(`${quote(text)} is not a MAC address`, fix);
    const group = Number.parseInt(address.slice(0, 2), 16) % 2 === 1;
    return group || address === "00:00:00:00:00:00"
      ? refuse(`${address} is no device's address`, fix)
      : accept(address);
  },
});

export const listenerAt = (usual: number): ValueType<Settings["listen"]> => ({
  placeholder: "host:port",
  parse(text) {
    if (text.toLowerCase() === "off") return accept([]);
    const fix = `Write 127.0.0.1:${usual} or [::1]:${usual} for one address, :${usual} for every address, or off.`;
    const wrong = refuse(`${quote(text)} is not an address and a port`, fix);
    const [, bracketed, bare = "", digits = ""] = /^(?:\[(.*:.*)\]|([^:]*)):(\d+)$/.exec(text) ?? [];
    const number = port.parse(digits);
    if (!number.ok) return wrong;
    const written = bracketed ?? bare;
    if (written === "") return accept([{ host: undefined, port: number.value }]);
    const host = parseIp(written) ?? (isHostName(written) ? written.toLowerCase() : undefined);
    return host === undefined ? wrong : accept([{ host, port: number.value }]);
  },
});

export const listener = listenerAt(2112);

function parseUrl(text: string, example: string): Parsed<URL> {
  // The URL parser forgives too much: it drops tabs and line breaks, and reads `https:host` as `https://host`.
  if (!/^https?:\/\/[^\s/]\S*$/i.test(text) || !URL.canParse(text)) {
    return refuse(`${quote(text)} is not an http or https URL`, `Give a URL such as ${example}.`);
  }
  const url = new URL(text);
  if (url.username === "" && url.password === "") return accept(url);
  return refuse(`${quote(text)} holds credentials`, "Remove them: URLs appear in logs and in the process list.");
}

export const checkUrl: ValueType<string> = {
  placeholder: "url",
  parse(text) {
    const url = parseUrl(text, "http://127.0.0.1:8080/healthz");
    return url.ok ? accept(url.value.href) : url;
  },
};

export const serverUrl: ValueType<string> = {
  placeholder: "url",
  parse(text) {
    // client-go takes a bare host:port too.
    const url = parseUrl(/^https?:|\//i.test(text) ? text : `https://${text}`, "https://127.0.0.1:6443");
    if (!url.ok) return url;
    const { origin, pathname, search, hash } = url.value;
    if (search !== "" || hash !== "") return refuse(`${quote(text)} has a query or a fragment`, "Remove that part.");
    return accept(origin + pathname.replace(/\/$/, ""));
  },
};
