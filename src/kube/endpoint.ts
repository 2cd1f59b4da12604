import { hostPort, parseIp } from "../base/address.ts";

/** Where an API server listens. */
export interface Endpoint {
  readonly secure: boolean;
  /** A name, or an address in canonical form without brackets. */
  readonly host: string;
  readonly port: number;
  /** Empty, or a path with no slash at its end. */
  readonly prefix: string;
}

/** Like kubectl, takes a bare `host:port` for HTTPS. */
export function parseEndpoint(source: string): Endpoint | undefined {
  const written = source.includes("://") ? source.trim() : `https://${source.trim()}`;
  if (!URL.canParse(written)) return undefined;
  const url = new URL(written);
  const secure = url.protocol === "https:";
  if ((!secure && url.protocol !== "http:") || url.port === "0") return undefined;
  const host = url.hostname.replace(/^\[|\]$/g, "");
  return {
    secure,
    host: parseIp(host) ?? host,
    port: url.port === "" ? (secure ? 443 : 80) : Number(url.port),
    prefix: url.pathname.replace(/(?<!\/)\/+$/, ""),
  };
}

export function urlOf({ secure, host, port, prefix }: Endpoint): string {
  return `${secure ? "https" : "http"}://${hostPort(host, port)}${prefix}`;
}
