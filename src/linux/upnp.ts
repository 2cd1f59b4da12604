import { createSocket } from "node:dgram";
import { request } from "node:http";
import { familyOf, hostPort, type Ip } from "../base/address.ts";
import { codeOf, OperatorError } from "../base/errors.ts";
import type { Decoded } from "../proto/decoded.ts";
import {
  type Control,
  decodeDescription,
  decodeReply,
  decodeSearchReply,
  encodeCall,
  ipv4In,
  type Mapping,
  mappingIn,
  type Place,
  type SoapReply,
  SSDP,
  searchFor,
  UPNP_ERROR,
} from "../proto/upnp.ts";
import { sourceFor } from "./source-address.ts";

export const LIMITS = { searchMs: 2000, requestMs: 2000, replyBytes: 64 << 10, entries: 512 } as const;

/** The most that the standard allows. */
const PINHOLE_SECONDS = 86_400;

type Arguments = Readonly<Record<string, string | number>>;

const DROPS: Readonly<Record<string, string>> = {
  "other-host": "points to another host, or to something other than plain HTTP",
  "bad-url": "gives a URL that cannot be read",
  "no-service": "offers no port mapping, or for IPv6 no firewall control",
};

function failed(gateway: Ip, what: string): OperatorError {
  const fix = "Switch on UPnP IGD in the nodes' default gateway, and let UDP 1900 and its replies pass.";
  return new OperatorError(`the gateway ${gateway} ${what}`, { fix });
}

function take<T>(gateway: Ip, result: Decoded<T>): T {
  if (result.ok) return result.packet;
  throw failed(gateway, DROPS[result.drop] ?? `does not answer as UPnP does (${result.drop})`);
}

const zoned = (address: string, link: string | undefined): string => (link ? `${address}%${link}` : address);

/** Anyone on the link can answer a search, so only the gateway's answer counts. */
async function search(gateway: Ip, { signal, link }: Way): Promise<Place> {
  const family = familyOf(gateway);
  const source = family === 4 ? await sourceFor(gateway) : "::";
  if (!source) throw failed(gateway, "has no route");
  const socket = createSocket(`udp${family}`);
  let timer: NodeJS.Timeout | undefined;
  let stop = (): void => {};
  try {
    const result = await new Promise<Decoded<Place>>((resolve, reject) => {
      stop = () => reject(failed(gateway, "does not answer a UPnP search"));
      timer = setTimeout(stop, LIMITS.searchMs);
      signal.addEventListener("abort", stop);
      socket.on("error", (error) => reject(failed(gateway, `cannot be asked (${codeOf(error)})`)));
      socket.on("message", (bytes, { address }) => {
        const isGateways = address === gateway || address === zoned(gateway, link);
        const reply = isGateways ? decodeSearchReply(bytes.toString("latin1", 0, 2048), gateway) : undefined;
        if (reply && (reply.ok || reply.drop !== "irrelevant")) resolve(reply);
      });
      // Linux sends a multicast from a bound address on that address's link. UPnP 1.0 knows no unicast search.
      socket.bind(0, source, () => {
        for (const to of [gateway, SSDP.groups[family]])
          socket.send(searchFor(family), SSDP.port, zoned(to, link), () => {});
      });
    });
    return take(gateway, result);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
    socket.close();
  }
}

interface Way {
  readonly signal: AbortSignal;
  /** An IPv6 gateway's. */
  readonly link?: string;
}

interface Exchange extends Way {
  readonly soap?: { readonly action: string; readonly body: string };
  readonly from?: Ip;
}

/** One request, to the gateway and nowhere else: no redirect is followed, and no proxy is used. */
export function exchange(gateway: Ip, place: Place, options: Exchange): Promise<{ status: number; body: string }> {
  const { signal, link, soap, from } = options;
  return new Promise((resolve, reject) => {
    const headers = {
      Host: hostPort(gateway, place.port),
      ...(soap && {
        "Content-Type": 'text/xml; charset="utf-8"',
        "Content-Length": Buffer.byteLength(soap.body),
        SOAPAction: `"${soap.action}"`,
      }),
    };
    const target = { host: zoned(gateway, link), port: place.port, path: place.path, localAddress: from, agent: false };
    const outgoing = request({ ...target, method: soap ? "POST" : "GET", headers, signal });
    const fail = (what: string, cause?: unknown): void => {
      clearTimeout(timer);
      reject(Object.assign(failed(gateway, what), { code: codeOf(cause) }));
      outgoing.destroy();
    };
    const onError = (error: unknown): void => fail(`fails on port ${place.port} (${codeOf(error)})`, error);
    const timer = setTimeout(fail, LIMITS.requestMs, `does not answer on port ${place.port} in time`);
    outgoing.on("error", onError).on("response", (response) => {
      let body = "";
      response.setEncoding("latin1").on("error", onError);
      response.on("data", (chunk) => {
        body += chunk;
        if (body.length > LIMITS.replyBytes) fail(`answers with more than ${LIMITS.replyBytes >> 10} KiB`);
      });
      response.on("end", () => {
        clearTimeout(timer);
        resolve({ status: response.statusCode ?? 0, body });
      });
    });
    outgoing.end(soap?.body);
  });
}

/** A gateway's port mappings, or over IPv6 its pinholes. A refusal is UPnP's error code, or 0; any other failure throws an OperatorError. */
export class Igd {
  readonly gateway: Ip;
  readonly #control: Control;
  readonly #way: Way;

  private constructor(gateway: Ip, control: Control, way: Way) {
    this.gateway = gateway;
    this.#control = control;
    this.#way = way;
  }

  static async find(gateway: Ip, way: Way): Promise<Igd> {
    const place = await search(gateway, way);
    const { status, body } = await exchange(gateway, place, way);
    if (status !== 200) throw failed(gateway, `answers ${status} for its UPnP description`);
    const controls = take(gateway, decodeDescription(body, gateway, place));
    for (const [index, control] of controls.entries()) {
      const igd = new Igd(gateway, control, way);
      if (index === controls.length - 1 || (await igd.outside())) return igd;
    }
    throw failed(gateway, "offers no port mapping");
  }

  async outside(): Promise<Ip | undefined> {
    if (familyOf(this.gateway) === 6) return undefined;
    const address = ipv4In(await this.#call("GetExternalIPAddress", {}), "NewExternalIPAddress");
    return address === "0.0.0.0" ? undefined : address;
  }

  /** As far as the gateway shows them. Pinholes cannot be listed. */
  async list(): Promise<Mapping[]> {
    const found: Mapping[] = [];
    for (let index = 0; familyOf(this.gateway) === 4 && index < LIMITS.entries; index++) {
      const reply = await this.#call("GetGenericPortMappingEntry", { NewPortMappingIndex: index });
      if (reply.error !== 0) break;
      const mapping = mappingIn(reply);
      if (mapping) found.push(mapping);
    }
    return found;
  }

  async add(mapping: Mapping, seconds: number): Promise<number> {
    const { port, protocol, address, description } = mapping;
    if (familyOf(address) === 6) {
      const { error } = await this.#pinhole(mapping, seconds);
      return error === UPNP_ERROR.firewallOff ? 0 : error;
    }
    const args = {
      ...{ NewRemoteHost: "", NewExternalPort: port, NewProtocol: protocol, NewInternalPort: port },
      ...{ NewInternalClient: address, NewEnabled: 1, NewPortMappingDescription: description },
    };
    const { error } = await this.#call("AddPortMapping", { ...args, NewLeaseDuration: seconds }, address);
    return error === UPNP_ERROR.onlyPermanent && seconds > 0 ? this.add(mapping, 0) : error;
  }

  async remove(mapping: Mapping): Promise<number> {
    const { port, protocol, address } = mapping;
    if (familyOf(address) === 6) {
      // The gateway may have restarted and given the old number to another. If the deletion fails, this ends it too.
      const reply = await this.#pinhole(mapping, 1);
      if (reply.error !== 0) return reply.error === UPNP_ERROR.firewallOff ? UPNP_ERROR.noSuchEntry : reply.error;
      return (await this.#call("DeletePinhole", { UniqueID: reply.value("UniqueID") ?? "" }, address)).error;
    }
    const args = { NewRemoteHost: "", NewExternalPort: port, NewProtocol: protocol };
    return (await this.#call("DeletePortMapping", args, address)).error;
  }

  /** Asking for one that is there gives it a new lease, and tells its number. */
  #pinhole({ address, port, protocol }: Mapping, seconds: number): Promise<SoapReply> {
    const ends = { RemoteHost: "", RemotePort: 0, InternalClient: address, InternalPort: port };
    const terms = { Protocol: protocol === "TCP" ? 6 : 17, LeaseTime: Math.min(seconds, PINHOLE_SECONDS) };
    return this.#call("AddPinhole", { ...ends, ...terms }, address);
  }

  /** A careful gateway takes an order only from the address that it is about, so that is the source if it can be. */
  async #call(name: string, args: Arguments, from?: Ip): Promise<SoapReply> {
    const { type } = this.#control;
    const soap = { action: `${type}#${name}`, body: encodeCall(type, name, args) };
    try {
      const { status, body } = await exchange(this.gateway, this.#control, { ...this.#way, soap, from });
      return take(this.gateway, decodeReply(status, body));
    } catch (error) {
      if (from && codeOf(error) === "EADDRNOTAVAIL") return this.#call(name, args);
      throw error;
    }
  }
}
