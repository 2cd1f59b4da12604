import fc from "fast-check";
import { expect, test } from "vitest";
import { ip } from "../base/address.ts";
import {
  addHostRouteRequest,
  decodeNote,
  decodeWay,
  noteRequest,
  removeHostRouteRequest,
  wayRequest,
} from "./rtnetlink-host-route.ts";
import { anyIpv4, anyIpv6, damaged, hex, patched, QUICK, truncations, unwrap } from "./wire.testing.ts";
import {
  allowRequest,
  decodeFamily,
  deviceRequest,
  familyRequest,
  forgetRequest,
  hostEntry,
  MAX_ENTRIES,
  takePeers,
} from "./wireguard.ts";
import { allowText, decodeReply, forgetText } from "./wireguard-text.ts";

const [PUBLIC, PRIVATE, PRESHARED] = ["aa", "bb", "cc"].map((byte) => byte.repeat(32));
const KEY = hex(PUBLIC).toString("base64");
const VIP = ip("10.77.0.200");
const PEERS = [
  {
    publicKey: KEY,
    allowed: [
      { ip: "10.77.0.1", prefix: 32 },
      { ip: "fd77::", prefix: 64 },
    ],
  },
];

// Laid out from linux/wireguard.h.
const DEVICE = hex(`00010000  0800 0100 03000000  2400 0300 ${PRIVATE}
  9800 0880  9400 0080  2400 0100 ${PUBLIC}  2400 0200 ${PRESHARED}
  4800 0980
    1c00 0080  0500 0300 20000000  0600 0100 02000000  0800 0200 0a4d0001
    2800 0080  0500 0300 40000000  0600 0100 0a000000  1400 0200 fd770000000000000000000000000000`);

const TEXT = Buffer.from(
  `private_key=${PRIVATE}\nlisten_port=51820\npublic_key=${PUBLIC}\npreshared_key=${PRESHARED}\nprotocol_version=1\n` +
    "endpoint=198.18.0.11:51820\nallowed_ip=10.77.0.1/32\nallowed_ip=fd77::/64\nerrno=0\n\n",
);

test("the family is asked for by name, and a device by index", () => {
  expect(familyRequest()).toEqual({ type: 16, flags: 4, body: hex("03010000 0e00 0200 776972656775617264 000000") });
  expect(unwrap(decodeFamily(hex("01020000 0600 0100 1f000000")))).toBe(31);
  expect(deviceRequest(31, 3)).toEqual({ type: 31, flags: 0x300, body: hex("00010000 0800 0100 03000000") });
});

test("a change only updates a peer, and replaces nothing", () => {
  expect(allowRequest(31, 3, KEY, [hostEntry(VIP)]).body).toEqual(
    hex(`01010000  0800 0100 03000000  5400 0880  5000 0080  2400 0100 ${PUBLIC}  0800 0300 04000000
      2000 0980  1c00 0080  0600 0100 02000000  0800 0200 0a4d00c8  0500 0300 20000000`),
  );
  expect(allowText(KEY, [VIP, ip("fd77::200")].map(hostEntry))).toBe(
    `set=1\npublic_key=${PUBLIC}\nupdate_only=true\nallowed_ip=10.77.0.200/32\nallowed_ip=fd77::200/128\n\n`,
  );
});

test("of a device, only public keys and allowed IPs are read", () => {
  expect(unwrap(takePeers(Buffer.from(DEVICE)))).toEqual(PEERS);
  expect(unwrap(decodeReply(TEXT))).toEqual({ errno: 0, peers: PEERS });
});

test("a message is wiped, however damaged", () => {
  const isWiped = (bytes: Buffer) => {
    const copy = Buffer.from(bytes);
    takePeers(copy);
    return copy.every((byte) => byte === 0);
  };
  fc.assert(fc.property(damaged(DEVICE), isWiped), QUICK);
});

test("the entries of a change read back", () => {
  fc.assert(
    fc.property(anyIpv4, anyIpv6, (four, six) => {
      const allowed = [
        { ip: four, prefix: 32 },
        { ip: six, prefix: 128 },
      ];
      const text = Buffer.from(`${allowText(KEY, allowed).trimEnd()}\nerrno=0\n\n`);
      expect(unwrap(takePeers(allowRequest(31, 3, KEY, allowed).body))).toEqual([{ publicKey: KEY, allowed }]);
      expect(unwrap(decodeReply(text)).peers).toEqual([{ publicKey: KEY, allowed }]);
    }),
    QUICK,
  );
});

test("a bad reply is a value, with no secret in it", () => {
  for (const part of truncations(TEXT)) expect(decodeReply(part)).toEqual({ ok: false, drop: "truncated" });
  expect(unwrap(decodeReply(Buffer.from("errno=-22\n\n"))).errno).toBe(22);
  const secrets = [PRIVATE, PRESHARED].flatMap((key) => [key, hex(key).toString("base64")]);
  const isDiscreet = (bytes: Buffer) => !secrets.some((key) => JSON.stringify(decodeReply(bytes)).includes(key));
  fc.assert(fc.property(damaged(TEXT), isDiscreet), QUICK);
});

test("a host route is marked as buoy's and replaces none, and a look-up tells the link", () => {
  const body = hex("02200000 feb0fd01 00000000  0800 0100 0a4d00c8  0800 0400 03000000");
  expect(addHostRouteRequest(3, VIP)).toEqual({ type: 24, flags: 0x604, body });
  expect(wayRequest(VIP).body).toEqual(hex("02200000 00000000 00000000  0800 0100 0a4d00c8"));
  expect(["01", "02", "07"].map((type) => unwrap(decodeWay(patched(body, 7, type))))).toEqual([3, "local", "none"]);
  fc.assert(
    fc.property(damaged(body), (bytes) => typeof decodeWay(bytes).ok === "boolean"),
    QUICK,
  );
});

test("an entry is removed by way of a peer that the same request makes and deletes", () => {
  const scratch = Buffer.from("buoy's scratch peer has no owner").toString("hex");
  expect(forgetRequest(31, 3, [hostEntry(VIP)]).body).toEqual(
    hex(`01010000  0800 0100 03000000  8400 0880
      5000 0080  2400 0100 ${scratch}  0800 0300 00000000
        2000 0980  1c00 0080  0600 0100 02000000  0800 0200 0a4d00c8  0500 0300 20000000
      3000 0080  2400 0100 ${scratch}  0800 0300 01000000`),
  );
  expect(forgetText([hostEntry(VIP)])).toBe(
    `set=1\npublic_key=${scratch}\nallowed_ip=10.77.0.200/32\npublic_key=${scratch}\nremove=true\n\n`,
  );
  const most = Array.from({ length: MAX_ENTRIES }, () => hostEntry(ip("fd77::1")));
  expect(unwrap(takePeers(forgetRequest(31, 3, most).body))[0].allowed).toEqual(most);
});

test("a note is a throw route of the ledger's table, and no other route is one", () => {
  const body = hex("02200000 00b00009 00000000  0800 0100 0a4d00c8  0800 0f00 b0b00000  0800 0600 07000000");
  expect(noteRequest("add", { address: VIP, metric: 7 })).toEqual({ type: 24, flags: 0x604, body });
  expect(removeHostRouteRequest(3, VIP)).toMatchObject({ type: 25, body: addHostRouteRequest(3, VIP).body });
  for (const [at, byte] of [
    [1, "18"],
    [5, "04"],
    [7, "01"],
    [24, "b1"],
  ] as const)
    expect(unwrap(decodeNote(patched(body, at, byte)))).toBeUndefined();
  fc.assert(
    fc.property(fc.oneof(anyIpv4, anyIpv6), fc.nat(), damaged(body), (address, metric, bytes) => {
      expect(unwrap(decodeNote(noteRequest("add", { address, metric }).body))).toEqual({ address, metric });
      expect(() => decodeNote(bytes)).not.toThrow();
    }),
    QUICK,
  );
});
