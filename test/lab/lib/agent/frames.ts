// `LINK` prints the frames on a link, as "STAMP in|out HEX". `LINK HEX MS` sends one first, and listens only that long.
import { writeSync } from "node:fs";
import koffi from "koffi";
import { now } from "../../../../src/demo/clock.ts";
import { PING_PORT } from "../../../../src/demo/pings.ts";

const [AF_PACKET, SOCK_RAW, ETH_P_ALL, PACKET_OUTGOING] = [17, 3, 3, 4];
const [SOL_SOCKET, SO_RCVBUFFORCE, SIOCGSTAMP, MSG_DONTWAIT, POLLIN, UDP] = [1, 33, 0x8906, 0x40, 1, 17];

const libc = koffi.load(null);
const recvfrom = libc.func("long recvfrom(int, void *, size_t, int, void *, void *)");
const ioctl = libc.func("int ioctl(int, unsigned long, void *)");
const poll = libc.func("int poll(void *, unsigned long, int)");

function checked(call: string, result: number): number {
  if (result < 0) throw new Error(`${call} failed: errno ${koffi.errno()}`);
  return result;
}

function open(link: string): number {
  const fd = checked("socket", libc.func("int socket(int, int, int)")(AF_PACKET, SOCK_RAW, 0));
  libc.func("int setsockopt(int, int, int, void *, int)")(fd, SOL_SOCKET, SO_RCVBUFFORCE, Int32Array.of(8 << 20), 4);
  ioctl(fd, SIOCGSTAMP, new BigInt64Array(2)); // the first request turns time stamps on
  const name = Buffer.alloc(20);
  name.writeUInt16LE(AF_PACKET, 0);
  name.writeUInt16BE(ETH_P_ALL, 2);
  name.writeInt32LE(libc.func("int if_nametoindex(str)")(link) || -1, 4);
  checked("bind", libc.func("int bind(int, void *, int)")(fd, name, name.length));
  return fd;
}

function isPing(frame: Buffer): boolean {
  const etherType = frame.readUInt16BE(12);
  const udp = etherType === 0x0800 && frame[23] === UDP ? 34 : etherType === 0x86dd && frame[20] === UDP ? 54 : 0;
  if (udp === 0 || frame.length < udp + 4) return false;
  return frame.readUInt16BE(udp) === PING_PORT || frame.readUInt16BE(udp + 2) === PING_PORT;
}

function listen(fd: number, until: number): void {
  const [buffer, from, stamp] = [Buffer.alloc(1600), Buffer.alloc(20), new BigInt64Array(2)];
  for (;;) {
    // Read the clock first: an answer that is waiting counts, however late this process is to see it.
    const over = now() >= until;
    const length = Number(recvfrom(fd, buffer, buffer.length, MSG_DONTWAIT, from, Int32Array.of(from.length)));
    if (length < 0) {
      if (over) return;
      poll(Int32Array.of(fd, POLLIN), 1, 20);
    } else if (!isPing(buffer.subarray(0, length))) {
      ioctl(fd, SIOCGSTAMP, stamp);
      const ms = Number(stamp[0]) * 1000 + Number(stamp[1]) / 1000;
      writeSync(1, `${ms} ${from[10] === PACKET_OUTGOING ? "out" : "in"} ${buffer.toString("hex", 0, length)}\n`);
    }
  }
}

const [link = "", hex, ms] = process.argv.slice(2);
const fd = open(link);
if (hex === undefined) {
  writeSync(2, "ready\n");
  listen(fd, Number.POSITIVE_INFINITY);
} else {
  writeSync(fd, Buffer.from(hex, "hex"));
  listen(fd, now() + Number(ms));
}
