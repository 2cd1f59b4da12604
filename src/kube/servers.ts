import { hostPort, type Ip, ip, parseIp, rangeOf } from "../base/address.ts";
import { type Endpoint, urlOf } from "./endpoint.ts";
import type { Profile } from "./profile.ts";

export interface Addresses {
  /** This node's own. */
  readonly local: readonly Ip[];
  /** The other control-plane nodes'. */
  readonly others: readonly Ip[];
  /** The VIPs. */
  readonly last: readonly Ip[];
}

export interface Server extends Endpoint {
  /** Differs whenever a connection to one cannot serve the other. */
  readonly id: string;
  readonly url: string;
  /** The name that its certificate must have; undefined if the certificate is not verified. */
  readonly tlsName: string | undefined;
  /** The same for all addresses of one process, as far as we know. */
  readonly process: string;
}

/** Every distribution's serving certificate has this name, while kubeadm's has no loopback address. */
const TLS_NAME = "kubernetes";
const LOOPBACK = [ip("127.0.0.1"), ip("::1")];
const LOCAL = "local";

function server(endpoint: Endpoint, tlsName: string | undefined, local: boolean): Server {
  const url = urlOf(endpoint);
  const process = local ? LOCAL : hostPort(endpoint.host, endpoint.port);
  return { ...endpoint, url, id: `${url} ${tlsName ?? ""}`, tlsName, process };
}

function guess(host: Ip, port: number, local: boolean): Server {
  return server({ secure: true, host, port, prefix: "" }, TLS_NAME, local);
}

/** A VIP may lead to any node, and a link-local address needs a zone. */
function usable(hosts: readonly Ip[], vips: readonly Ip[]): Ip[] {
  return [...new Set(hosts)].filter((host) => !vips.includes(host) && !host.startsWith("fe80:"));
}

/** The addresses at which this node's API server may listen. */
export function localServers({ local, last }: Addresses, port: number): Server[] {
  return usable([...LOOPBACK, ...local], last).map((host) => guess(host, port, true));
}

export function otherServers({ others, last, local }: Addresses, port: number): Server[] {
  return usable(others, [...last, ...local]).map((host) => guess(host, port, false));
}

/** The same address, for requests that carry no secret. */
export function unverified(local: Server): Server {
  return { ...local, id: `${local.url} anonymous`, tlsName: undefined };
}

/** Every server to try, best first. What depends on the VIP or on kube-proxy comes last. */
export function planServers(profile: Profile, addresses: Addresses, port?: number, override?: Endpoint): Server[] {
  const endpoint = override ?? profile.server;
  const address = parseIp(endpoint.host);
  const isVip = address !== undefined && addresses.last.includes(address);
  const isOwn = address ? rangeOf(address) === "loopback" || addresses.local.includes(address) : false;
  const tlsName = profile.insecure ? undefined : (profile.tlsServerName ?? endpoint.host);
  const configured = server(endpoint, tlsName, isOwn && !isVip && endpoint.port === port);
  // Only the cluster's own CA can show that a server which nobody named deserves our credentials.
  if (port === undefined || profile.ca === undefined) return [configured];

  const late = isVip || (profile.viaService && override === undefined);
  const servers = [
    ...localServers(addresses, port),
    ...(late ? [] : [configured]),
    ...otherServers(addresses, port),
    ...(isVip ? [configured] : []),
    ...addresses.last.map((host) => guess(host, port, false)),
    ...(late ? [configured] : []),
  ];
  return [...new Map(servers.map((each) => [each.id, each])).values()];
}
