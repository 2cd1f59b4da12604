// SSDP, the device description and SOAP, as far as an Internet Gateway Device's port mappings and pinholes need them.
// The XML is only scanned for a few elements: no entity is expanded, and nothing is nested.
import { type Family, familyOf, hostPort, type Ip, parseIp } from "../base/address.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";

export const SSDP = { groups: { 4: "239.255.255.250", 6: "ff02::c" }, port: 1900 } as const;
/** UPnP's own error codes. */
export const UPNP_ERROR = {
  notAuthorized: 606,
  firewallOff: 702,
  noSuchEntry: 714,
  conflict: 718,
  onlyPermanent: 725,
} as const;

const MAX_URL = 512;
const SERVICE_TYPES = {
  4: /^urn:schemas-upnp-org:service:WAN(IP|PPP)Connection:[12]$/,
  6: /^urn:schemas-upnp-org:service:WANIPv6FirewallControl:1$/,
};

/** A place on the gateway. It has no host, so no reply can name another. */
export interface Place {
  readonly port: number;
  readonly path: string;
}

export interface Control extends Place {
  readonly type: string;
}

export interface Mapping {
  readonly protocol: "TCP" | "UDP";
  readonly port: number;
  readonly address: Ip;
  readonly description: string;
}

export interface SoapReply {
  /** 0 for success. */
  readonly error: number;
  value(name: string): string | undefined;
}

/** Devices of version 2 answer a search for version 1 too. */
export const searchFor = (family: Family): string =>
  [
    "M-SEARCH * HTTP/1.1",
    `HOST: ${hostPort(SSDP.groups[family], SSDP.port)}`,
    'MAN: "ssdp:discover"',
    "MX: 1",
    "ST: urn:schemas-upnp-org:device:InternetGatewayDevice:1",
    "\r\n",
  ].join("\r\n");

function placeOn(gateway: Ip, written: string, base?: Place): Decoded<Place> {
  const against = base && `http://${hostPort(gateway, base.port)}${base.path}`;
  if (written.length > MAX_URL || /[^!-~]/.test(written) || !URL.canParse(written, against)) return dropped("bad-url");
  const url = new URL(written, against);
  // An IPv6 router is known by its link-local address, and names another of its own. Only the first is ever dialled.
  const isGateway = familyOf(gateway) === 6 ? url.hostname.startsWith("[") : url.hostname === gateway;
  if (url.protocol !== "http:" || !isGateway || url.username || url.password) return dropped("other-host");
  return url.port === "0"
    ? dropped("bad-url")
    : decoded({ port: Number(url.port || 80), path: url.pathname + url.search });
}

/** Where the description is. */
export function decodeSearchReply(text: string, gateway: Ip): Decoded<Place> {
  const [status = "", ...lines] = text.split(/\r?\n/);
  const header = (name: string): string | undefined =>
    lines
      .find((line) => line.toLowerCase().startsWith(`${name}:`))
      ?.slice(name.length + 1)
      .trim();
  if (!/^HTTP\/1\.[01] 200\b/.test(status) || !header("st")?.includes(":InternetGatewayDevice:"))
    return dropped("irrelevant");
  const location = header("location");
  return location ? placeOn(gateway, location) : dropped("bad-url");
}

/** The text of the first element of that name, whatever its prefix and attributes. */
function element(xml: string, name: string): string | undefined {
  const text = new RegExp(`<(?:\\w{1,16}:)?${name}(?:\\s[^<>]{0,200})?>([^<]{0,${MAX_URL}})<`).exec(xml)?.[1];
  return text?.trim().replaceAll("&amp;", "&");
}

/** The services that can open ports in the gateway's family. A DSL router lists one for each kind of uplink, of which one is connected. */
export function decodeDescription(xml: string, gateway: Ip, at: Place): Decoded<Control[]> {
  const stated = element(xml, "URLBase");
  const base = stated ? placeOn(gateway, stated) : decoded(at);
  if (!base.ok) return base;
  const controls: Control[] = [];
  for (const service of xml.split(/<service>/).slice(1)) {
    const type = element(service, "serviceType") ?? "";
    if (!SERVICE_TYPES[familyOf(gateway)].test(type)) continue;
    const place = placeOn(gateway, element(service, "controlURL") ?? "", base.packet);
    if (!place.ok) return place;
    controls.push({ ...place.packet, type });
  }
  return controls.length > 0 ? decoded(controls.slice(0, 4)) : dropped("no-service");
}

/** Some gateways want the arguments in the standard's order. */
export function encodeCall(type: string, action: string, args: Readonly<Record<string, string | number>>): string {
  const escaped = (value: string | number): string => String(value).replace(/[<>&]/g, (c) => `&#${c.charCodeAt(0)};`);
  const body = Object.entries(args).map(([name, value]) => `<${name}>${escaped(value)}</${name}>`);
  return `<?xml version="1.0"?>
<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" s:encodingStyle="http://schemas.xmlsoap.org/soap/encoding/">
<s:Body><u:${action} xmlns:u="${type}">${body.join("")}</u:${action}></s:Body></s:Envelope>`;
}

export function decodeReply(status: number, xml: string): Decoded<SoapReply> {
  const code = element(xml, "errorCode") ?? "";
  if (status !== 200 && !/^[1-9]\d\d$/.test(code)) return dropped(`http-${status}`);
  return decoded({ error: status === 200 ? 0 : Number(code), value: (name) => element(xml, name) });
}

export function ipv4In(reply: SoapReply, name: string): Ip | undefined {
  const address = parseIp(reply.value(name) ?? "");
  return address && familyOf(address) === 4 ? address : undefined;
}

export function mappingIn(reply: SoapReply): Mapping | undefined {
  const [protocol, port] = [reply.value("NewProtocol")?.toUpperCase(), Number(reply.value("NewExternalPort"))];
  const address = ipv4In(reply, "NewInternalClient");
  if (!address || (protocol !== "TCP" && protocol !== "UDP") || !Number.isInteger(port) || port < 1 || port > 65_535)
    return undefined;
  return { protocol, port, address, description: reply.value("NewPortMappingDescription") ?? "" };
}
