// A program of its own, run inside a namespace: `respond ADDRESS NAME` on a host, `ping ADDRESS` on a client.
import { createSocket, type Socket } from "node:dgram";
import { familyOf, type Ip, ip, ipToBytes } from "../base/address.ts";
import { now } from "./clock.ts";
import { PING_PORT, type Report } from "./pings.ts";

const REPORT_EVERY_MS = 10;
const [AF_INET, AF_INET6, SOCK_DGRAM, SOL_IP, IP_FREEBIND] = [2, 10, 2, 0, 15];

function udpSocket(address: Ip): Socket {
  return createSocket(familyOf(address) === 4 ? "udp4" : "udp6");
}

/** Replies must come from the address that was asked, which this host may not have yet. Node has no IP_FREEBIND. */
async function bindFreely(address: Ip): Promise<number> {
  const { default: koffi } = await import("koffi");
  const libc = koffi.load(null);
  const [family, offset] = familyOf(address) === 4 ? [AF_INET, 4] : [AF_INET6, 8];
  const name = Buffer.alloc(28);
  name.set(new Uint8Array(Uint16Array.of(family).buffer));
  name.writeUInt16BE(PING_PORT, 2);
  name.set(ipToBytes(address), offset);

  const fd: number = libc.func("int socket(int, int, int)")(family, SOCK_DGRAM, 0);
  libc.func("int setsockopt(int, int, int, void *, int)")(fd, SOL_IP, IP_FREEBIND, Int32Array.of(1), 4);
  if (libc.func("int bind(int, void *, int)")(fd, name, name.length) !== 0) {
    throw new Error(`cannot bind to ${address}: errno ${koffi.errno()}`);
  }
  return fd;
}

async function respond(address: Ip, name: string): Promise<void> {
  const socket = udpSocket(address);
  // A send fails when the address has just been taken away, and the client sees that as silence.
  socket.on("message", (sequence, from) => socket.send(`${sequence} ${name}`, from.port, from.address, () => {}));
  socket.bind({ fd: await bindFreely(address) }, () => console.log("ready"));
}

function ping(address: Ip): void {
  const socket = udpSocket(address);
  let answers: Report["answers"] = [];
  let sequence = 0;
  socket.on("message", (message, from) => {
    const [answered = "", host = ""] = String(message).split(" ");
    if (from.address === address) answers.push({ at: now(), host, sequence: Number(answered) });
  });
  setInterval(() => {
    if (socket.getSendQueueCount() === 0) socket.send(String(sequence++), PING_PORT, address, () => {});
  }, 1);
  setInterval(() => {
    console.log(JSON.stringify({ at: now(), answers } satisfies Report));
    answers = [];
  }, REPORT_EVERY_MS);
}

const [role, address = "", name = ""] = process.argv.slice(2);
if (role === "ping") ping(ip(address));
else void respond(ip(address), name);
