// `GAP_MS ROUNDS HEX...` puts the frames on eth0, in order, that many times over.
import { setTimeout as sleep } from "node:timers/promises";
import koffi from "koffi";

const [AF_PACKET, SOCK_RAW] = [17, 3];
const [gapMs, rounds, ...frames] = process.argv.slice(2);

const libc = koffi.load(null);
const sendto = libc.func("long sendto(int, void *, size_t, int, void *, int)");
const fd = libc.func("int socket(int, int, int)")(AF_PACKET, SOCK_RAW, 0);
const link = Buffer.alloc(20);
link.writeUInt16LE(AF_PACKET, 0);
link.writeInt32LE(libc.func("int if_nametoindex(str)")("eth0"), 4);

console.log("ready");
for (let round = 0; round < Number(rounds); round++) {
  for (const hex of frames) {
    const frame = Buffer.from(hex, "hex");
    if (sendto(fd, frame, frame.length, 0, link, link.length) < 0) throw new Error(`errno ${koffi.errno()}`);
    await sleep(Number(gapMs));
  }
}
