// `FILE PER_SECOND MS` puts the frames of that file, one in hex on each line, on eth0 in turn. Then it prints how many.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import koffi from "koffi";

const [AF_PACKET, SOCK_RAW] = [17, 3];
/** After a pause it catches up by no more than this, so that the rate is also the peak. */
const CATCH_UP_MS = 20;
const [file = "", perSecond, ms] = process.argv.slice(2);
const frames = readFileSync(file, "utf8")
  .split("\n")
  .map((hex) => Buffer.from(hex, "hex"));

const libc = koffi.load(null);
const sendto = libc.func("long sendto(int, void *, size_t, int, void *, int)");
const fd = libc.func("int socket(int, int, int)")(AF_PACKET, SOCK_RAW, 0);
const link = Buffer.alloc(20);
link.writeUInt16LE(AF_PACKET, 0);
link.writeInt32LE(libc.func("int if_nametoindex(str)")("eth0"), 4);

const gapMs = 1000 / Number(perSecond);
const endAt = performance.now() + Number(ms);
let [sent, turn, dueAt] = [0, 0, performance.now()];
for (let now = dueAt; now < endAt; now = performance.now()) {
  if (now < dueAt) {
    await sleep(1);
    continue;
  }
  const frame = frames[turn++ % frames.length] as Buffer;
  if (sendto(fd, frame, frame.length, 0, link, link.length) >= 0) sent++;
  dueAt = Math.max(dueAt + gapMs, now - CATCH_UP_MS);
}
console.log(sent);
