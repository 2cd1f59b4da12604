// `COUNT HEX` repeats a captured beacon on eth0 as that many more members, each every 100 ms. They hold nothing.
import { networkInterfaces } from "node:os";
import koffi from "koffi";
import { ip, mac } from "../../../../src/base/address.ts";
import { decodeServiceFrame, encodeServiceFrame } from "../../../../src/proto/beacon.ts";
import { encodeEthernet } from "../../../../src/proto/ethernet.ts";
import { BUOY_ETHERTYPE, decodeFrame, SERVICES_GROUP } from "../../../../src/proto/frame.ts";

const [AF_PACKET, SOCK_RAW, EVERY_MS] = [17, 3, 100];
const [count, hex = ""] = process.argv.slice(2);

const fields = decodeFrame(Buffer.from(hex, "hex").subarray(14));
const read = fields.ok ? decodeServiceFrame(fields.packet) : fields;
const model = read.ok && read.packet.kind === "beacon" ? read.packet : undefined;
const own = networkInterfaces().eth0?.find(({ family }) => family === "IPv4");
if (!model || !own) throw new Error("it needs a beacon, and an IPv4 address on eth0");

const frames = Array.from({ length: Number(count) }, (_, index) => {
  const node = `chorus-${index}`;
  // The lowest preference keeps them out of the line of succession.
  const card = { ...model.card, node, preference: 0 };
  const payload = encodeServiceFrame({ ...model, node, card, version: 0, address: ip(own.address), rollCall: false });
  return encodeEthernet({ to: SERVICES_GROUP, from: mac(own.mac), type: BUOY_ETHERTYPE, payload });
});

const libc = koffi.load(null);
const sendto = libc.func("long sendto(int, void *, size_t, int, void *, int)");
const usleep = libc.func("int usleep(int)");
const fd = libc.func("int socket(int, int, int)")(AF_PACKET, SOCK_RAW, 0);
const link = Buffer.alloc(20);
link.writeUInt16LE(AF_PACKET, 0);
link.writeInt32LE(libc.func("int if_nametoindex(str)")("eth0"), 4);

// Evenly spread, which costs a listener most. It ends by itself after ten minutes.
for (let sent = 0, at = performance.now(); sent < (frames.length * 600_000) / EVERY_MS; sent++) {
  const frame = frames[sent % frames.length] as Buffer;
  sendto(fd, frame, frame.length, 0, link, link.length);
  at += EVERY_MS / frames.length;
  usleep(Math.max(0, Math.round((at - performance.now()) * 1000)));
}
