import { createSocket } from "node:dgram";
import { request } from "node:http";
import type { Ip } from "../base/address.ts";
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
  SEARCH,
  type SoapReply,
  SSDP,
  UPNP_ERROR,
} from "../proto/upnp.ts";
import { sourceFor } from "./source-address.ts";

export const LIMITS = { searchMs: 2000, requestMs: 2000, replyBytes: 64 << 10, entries: 512 } as const;

type Arguments = Readonly<Record<string, string | number>>;

const DROPS: Readonly<Record<string, string>> = {
  "other-host": "points to another host, or to something other than plain HTTP",
  "bad-url": "gives a URL that cannot be read",
  "no-service": "offers no port mapping",
};

function failed(gateway: Ip, what: string): OperatorError {
  const fix = "Switch on UPnP IGD in the nodes' default gateway, and let UDP 1900 and its replies pass.";
  return new OperatorError(`the gateway ${gateway} ${what}`, { fix });
}

function take<T>(gateway: Ip, result: Decoded<T>): T {
  if (result.ok) return result.packet;
  throw failed(gateway, DROPS[result.drop] ?? `does not answer as UPnP does (${result.drop})`);
}

/** Anyone on the link can answer a search, so only the gateway's answer counts. */
async function search(gateway: Ip, signal: AbortSignal): Promise<Place> {
  const source = await sourceFor(gateway);
  if (!source) throw failed(gateway, "has no route");
  const socket = createSocket("udp4");
  let timer: NodeJS.Timeout | undefined;
  let stop = (): void => {};
  try {
    const result = await new Promise<Decoded<Place>>((resolve, reject) => {
      stop = () => reject(failed(gateway, "does not answer a UPnP search"));
      timer = setTimeout(stop, LIMITS.searchMs);
      signal.addEventListener("abort", stop);
      socket.on("error", (error) => reject(failed(gateway, `cannot be asked (${codeOf(error)})`)));
      socket.on("message", (bytes, { address }) => {
        const reply = address === gateway ? decodeSearchReply(bytes.toString("latin1", 0, 2048), gateway) : undefined;
        if (reply && (reply.ok || reply.drop !== "irrelevant")) resolve(reply);
      });
      // Linux sends a multicast from a bound address on that address's link. UPnP 1.0 knows no unicast search.
      socket.bind(0, source, () => {
        for (const to of [gateway, SSDP.group]) socket.send(SEARCH, SSDP.port, to, () => {});
      });
    });
    return take(gateway, result);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
    socket.close();
  }
}

interface Exchange {
  readonly signal: AbortSignal;
  readonly soap?: { readonly action: string; readonly body: string };
  readonly from?: Ip;
}

/** One request, to the gateway and nowhere else: no redirect is followed, and no proxy is used. */
export function exchange(gateway: Ip, place: Place, options: Exchange): Promise<{ status: number; body: string }> {
  const { signal, soap, from } = options;
  return new Promise((resolve, reject) => {
    const headers = soap && {
      "Content-Type": 'text/xml; charset="utf-8"',
      "Content-Length": Buffer.byteLength(soap.body),
      SOAPAction: `"${soap.action}"`,
    };
    const target = { host: gateway, port: place.port, path: place.path, localAddress: from, agent: false };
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

/** A gateway's port mappings. A refusal is UPnP's error code, or 0; any other failure throws an OperatorError. */
export class Igd {
  readonly gateway: Ip;
  readonly #control: Control;
  readonly #signal: AbortSignal;

  private constructor(gateway: Ip, control: Control, signal: AbortSignal) {
    this.gateway = gateway;
    this.#control = control;
    this.#signal = signal;
  }

  static async find(gateway: Ip, signal: AbortSignal): Promise<Igd> {
    const place = await search(gateway, signal);
    const { status, body } = await exchange(gateway, place, { signal });
    if (status !== 200) throw failed(gateway, `answers ${status} for its UPnP description`);
    const controls = take(gateway, decodeDescription(body, gateway, place));
    for (const [index, control] of controls.entries()) {
      const igd = new Igd(gateway, control, signal);
      if (index === controls.length - 1 || (await igd.outside())) return igd;
    }
    throw failed(gateway, "offers no port mapping");
  }

  async outside(): Promise<Ip | undefined> {
    const address = ipv4In(await this.#call("GetExternalIPAddress", {}), "NewExternalIPAddress");
    return address === "0.0.0.0" ? undefined : address;
  }

  /** As far as the gateway shows them. */
  async list(): Promise<Mapping[]> {
    const found: Mapping[] = [];
    for (let index = 0; index < LIMITS.entries; index++) {
      const reply = await this.#call("GetGenericPortMappingEntry", { NewPortMappingIndex: index });
      if (reply.error !== 0) break;
      const mapping = mappingIn(reply);
      if (mapping) found.push(mapping);
    }
    return found;
  }

  async add(mapping: Mapping, seconds: number): Promise<number> {
    const { port, protocol, address, description } = mapping;
    const args = {
      ...{ NewRemoteHost: "", NewExternalPort: port, NewProtocol: protocol, NewInternalPort: port },
      ...{ NewInternalClient: address, NewEnabled: 1, NewPortMappingDescription: description },
    };
    const { error } = await this.#call("AddPortMapping", { ...args, NewLeaseDuration: seconds }, address);
    return error === UPNP_ERROR.onlyPermanent && seconds > 0 ? this.add(mapping, 0) : error;
  }

  async remove({ port, protocol, address }: Mapping): Promise<number> {
    const args = { NewRemoteHost: "", NewExternalPort: port, NewProtocol: protocol };
    return (await this.#call("DeletePortMapping", args, address)).error;
  }

  /** A careful gateway takes an order only from the address that it is about, so that is the source if it can be. */
  async #call(name: string, args: Arguments, from?: Ip): Promise<SoapReply> {
    const { type } = this.#control;
    const soap = { action: `${type}#${name}`, body: encodeCall(type, name, args) };
    try {
      const { status, body } = await exchange(this.gateway, this.#control, { signal: this.#signal, soap, from });
      return take(this.gateway, decodeReply(status, body));
    } catch (error) {
      if (from && codeOf(error) === "EADDRNOTAVAIL") return this.#call(name, args);
      throw error;
    }
  }
}
