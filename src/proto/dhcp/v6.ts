// RFC 8415 §8 and §21, with the client's name of RFC 4704.
import { type Ip, ipFromBytes, ipToBytes, macToBytes } from "../../base/address.ts";
import { type Decoded, decoded, dropped } from "../decoded.ts";
import { linkLocalOf, multicastMac } from "../ndp.ts";
import { type Answer, type Ask, type Asker, type Identity, plainText } from "./types.ts";
import { toClient, toServer } from "./udp.ts";

const OPTION = { client: 1, server: 2, ia: 3, address: 5, wanted: 6, elapsed: 8, status: 13, name: 39, solMaxRt: 82 };
const TYPES = { discover: 1, request: 3, renew: 5, confirm: 6, rebind: 6, release: 8 } as const;
const ADVERTISE = 2;
const REPLY = 7;
const STATUS = { success: 0, noAddresses: 2, noBinding: 3, notOnLink: 4 };
const SERVERS = "ff02::1:2" as Ip;
const BYTES = { ia: 12, address: 24, duid: 130 };
const MAX_GRANTS = 8;
/** The flag S: the server is to register the name. */
const SERVER_REGISTERS = 1;

type Options = readonly (readonly [code: number, value: Buffer])[];

const half = (value: number): Buffer => Buffer.of(value >> 8, value & 255);
const option = (code: number, ...parts: Buffer[]): Buffer => {
  const value = Buffer.concat(parts);
  return Buffer.concat([half(code), half(value.length), value]);
};
const find = (options: Options, code: number): Buffer | undefined => options.find(([each]) => each === code)?.[1];

/** A DUID-LL, or the DUID-EN that kube-vip makes. */
function duidOf({ mac, clientId }: Identity): Buffer {
  return clientId === undefined
    ? Buffer.concat([Buffer.of(0, 3, 0, 1), macToBytes(mac)])
    : Buffer.concat([Buffer.of(0, 2, 0, 0, 0, 1), Buffer.from(clientId)]);
}

export const clientOf = (identity: Identity): string => duidOf(identity).toString("hex");

export function encode({ kind, xid, address, server, elapsedMs }: Ask, asker: Asker): Buffer {
  const { identity, hostName, mac, linkLocal } = asker;
  const wish = address ? [option(OPTION.address, ipToBytes(address), Buffer.alloc(8))] : [];
  const parts = [
    Buffer.of(TYPES[kind], xid >> 16, (xid >> 8) & 255, xid & 255),
    option(OPTION.client, duidOf(identity)),
    option(OPTION.elapsed, half(Math.min(0xffff, Math.floor(elapsedMs / 10)))),
    option(OPTION.ia, macToBytes(identity.mac).subarray(2), Buffer.alloc(8), ...wish),
  ];
  if (server && (kind === "request" || kind === "renew" || kind === "release"))
    parts.push(option(OPTION.server, Buffer.from(server.id, "hex")));
  if (kind !== "release") {
    parts.push(option(OPTION.wanted, half(OPTION.solMaxRt), half(OPTION.name)));
    if (hostName) parts.push(option(OPTION.name, Buffer.of(SERVER_REGISTERS, hostName.length), Buffer.from(hostName)));
  }
  const from = { mac, ip: linkLocal ?? linkLocalOf(mac) };
  return toServer(from, { mac: multicastMac(SERVERS), ip: SERVERS }, Buffer.concat(parts));
}

function readOptions(bytes: Buffer): Options | undefined {
  const options: [number, Buffer][] = [];
  for (let at = 0; at < bytes.length; ) {
    const end = at + 4 > bytes.length ? Number.POSITIVE_INFINITY : at + 4 + bytes.readUInt16BE(at + 2);
    if (end > bytes.length) return undefined;
    options.push([bytes.readUInt16BE(at), bytes.subarray(at + 4, end)]);
    at = end;
  }
  return options;
}

export function decode(frame: Buffer): Decoded<Answer> {
  const udp = toClient(frame, 6);
  if (!udp.ok) return udp;
  const { message, via } = udp.packet;
  if (message.length < 4) return dropped("truncated");
  if (message[0] !== ADVERTISE && message[0] !== REPLY) return dropped("unknown-type");
  const options = readOptions(message.subarray(4));
  const ia = (options && find(options, OPTION.ia)) ?? Buffer.alloc(BYTES.ia);
  const inner = readOptions(ia.subarray(BYTES.ia));
  if (!options || !inner || ia.length < BYTES.ia) return dropped("bad-option");
  const [client, server] = [find(options, OPTION.client), find(options, OPTION.server)];
  if (!client || !server?.length || server.length > BYTES.duid) return dropped("no-server");

  const listed = inner
    .filter(([code, value]) => code === OPTION.address && value.length >= BYTES.address)
    .slice(0, MAX_GRANTS)
    .map(([, value]) => ({ address: ipFromBytes(value.subarray(0, 16)), seconds: value.readUInt32BE(20) }));
  const grants = listed.filter(({ seconds }) => seconds > 0);
  const failure = [find(inner, OPTION.status), find(options, OPTION.status)].find(
    (each) => each && each.length >= 2 && each.readUInt16BE() !== STATUS.success,
  );
  const status = failure?.readUInt16BE();
  const isRefusal = listed.length > 0 || status === STATUS.noAddresses || status === STATUS.notOnLink;
  // Any other failure is the server's own, and says nothing about the lease (§18.2.10).
  const ofReply = grants.length > 0 ? "ack" : status === STATUS.noBinding ? "unknown" : isRefusal && "refusal";
  const kind = message[0] === ADVERTISE ? "offer" : ofReply;
  if (!kind) return dropped("no-address");
  return decoded({
    kind,
    xid: message.readUIntBE(1, 3),
    client: client.toString("hex"),
    server: { id: server.toString("hex"), via },
    grants,
    renewSeconds: ia.readUInt32BE(4),
    rebindSeconds: ia.readUInt32BE(8),
    text: plainText(failure?.subarray(2)),
  });
}
