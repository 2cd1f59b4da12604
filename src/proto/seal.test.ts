import fc from "fast-check";
import { expect, test } from "vitest";
import { mac } from "../base/address.ts";
import { MAX_FRAME_BYTES } from "./frame.ts";
import { isSealed, type Opened, Seal } from "./seal.ts";
import { damaged, hex, QUICK, truncations } from "./wire.testing.ts";

const KEY = Buffer.from("0123456789abcdef");
const NEXT_KEY = Buffer.from("fedcba9876543210");
const FROM = mac("02:00:00:00:00:01");
const FRAME = hex("62756f79 01 02 000f  01 0004 00000007");
// Version 1, written from the layout: marker, session, counter, echoes, tag. The tag is the first half of
// `openssl dgst -sha256 -hmac 0123456789abcdef` over the source MAC and everything before the tag.
const WIRE = hex(`62756f79 01 02 000f  01 0004 00000007
  01 a1a2a3a4a5a6a7a8 000000000001 01 b1b2b3b4b5b6b7b8  86276f78cdb05c5065dac92fcde3e310`);

let sessions = 0;

function start(keys: Seal["keys"] = [KEY]): Seal {
  return new Seal(keys, () => hex((++sessions).toString(16).padStart(16, "0")));
}

/** The member whose session WIRE echoes. */
function echoed(): Seal {
  return new Seal([KEY], () => hex("b1b2b3b4b5b6b7b8"));
}

function say(sender: Seal, now = 0): Buffer {
  return sender.sign(FRAME, FROM, now);
}

function hear(receiver: Seal, bytes: Buffer, now = 0): Opened {
  return receiver.open(bytes, FRAME.length, FROM, now);
}

function acquainted(): [Seal, Seal] {
  const [a, b] = [start(), start()];
  expect([hear(b, say(a)), hear(a, say(b)), hear(b, say(a))]).toEqual(["new", "ok", "ok"]);
  return [a, b];
}

test("a sealed frame keeps its bytes", () => {
  const sender = new Seal([KEY], () => hex("a1a2a3a4a5a6a7a8"));
  hear(sender, say(echoed()));
  expect(say(sender)).toEqual(WIRE);
  expect(hear(echoed(), WIRE)).toBe("ok");
  expect(hear(echoed(), Buffer.concat([WIRE, hex("0000")]))).toBe("ok");
});

test("a frame with no seal is unsigned, padded or not", () => {
  for (const bytes of [FRAME, Buffer.concat([FRAME], 60)]) {
    expect([isSealed(bytes, FRAME.length), hear(start(), bytes)]).toEqual([false, "unsigned"]);
  }
  expect(isSealed(say(start()), FRAME.length)).toBe(true);
});

test("another key or another source MAC is refused", () => {
  expect(hear(start([NEXT_KEY]), WIRE)).toBe("bad-signature");
  expect(echoed().open(WIRE, FRAME.length, mac("02:00:00:00:00:02"), 0)).toBe("bad-signature");
});

test("every truncation and every flipped bit is refused, and does not spoil the true frame", () => {
  const receiver = echoed();
  for (const bytes of truncations(WIRE)) {
    expect(hear(receiver, bytes)).toBe(bytes.length > FRAME.length ? "bad-signature" : "unsigned");
  }
  for (let bit = 0; bit < WIRE.length * 8; bit++) {
    const [bytes, at] = [Buffer.from(WIRE), bit >> 3];
    bytes.writeUInt8(bytes.readUInt8(at) ^ (1 << (bit % 8)), at);
    expect(hear(receiver, bytes)).toBe(at === FRAME.length ? "unsigned" : "bad-signature");
  }
  expect(hear(receiver, WIRE)).toBe("ok");
});

test("damaged bytes are never believed", () => {
  fc.assert(
    fc.property(damaged(WIRE), fc.oneof(fc.constant(FRAME.length), fc.nat(80)), (bytes, length) => {
      const intact = bytes.equals(WIRE) && length === FRAME.length;
      expect(echoed().open(bytes, length, FROM, 0)).toMatch(intact ? /^ok$/ : /^(unsigned|bad-signature)$/);
    }),
    QUICK,
  );
});

test("within a session frames may be lost, but none counts twice or late", () => {
  const [a, b] = acquainted();
  const [first, second] = [say(a), say(a)];
  expect([second, second, first].map((bytes) => hear(b, bytes))).toEqual(["ok", "replayed", "replayed"]);
  expect(hear(b, second, 86_400_000)).toBe("replayed");
  expect(hear(b, say(a, 86_400_000), 86_400_000)).toBe("ok");
});

test("a restarted receiver believes no recording, before or after it meets the sender", () => {
  const [a] = acquainted();
  const recording = [say(a), say(a)];
  const restarted = start();
  expect(recording.map((bytes) => hear(restarted, bytes))).toEqual(["new", "unproven"]);
  hear(a, say(restarted));
  expect(hear(restarted, say(a))).toBe("ok");
  expect(recording.map((bytes) => hear(restarted, bytes))).toEqual(["replayed", "replayed"]);
});

test("a restarted sender is believed after one exchange, and its old frames are not", () => {
  const [a, b] = acquainted();
  const old = say(a);
  hear(b, old);
  const restarted = start();
  hear(restarted, say(b));
  expect([hear(b, say(restarted)), hear(b, old)]).toEqual(["ok", "replayed"]);
});

test("our own frame, reflected, is a replay", () => {
  const [a] = acquainted();
  expect([hear(a, say(a)), hear(a, say(a))]).toEqual(["replayed", "replayed"]);
});

test("a key is changed one node at a time with no frame refused, and then the old one is", () => {
  const [a, b] = acquainted();
  const steps: Seal["keys"][] = [[KEY, NEXT_KEY], [NEXT_KEY, KEY], [NEXT_KEY]];
  for (const keys of steps) {
    for (const node of [a, b]) {
      node.keys = keys;
      expect([hear(b, say(a)), hear(a, say(b))]).toEqual(["ok", "ok"]);
    }
  }
  a.keys = [KEY, NEXT_KEY];
  expect(hear(b, say(a))).toBe("bad-signature");
});

test("among many recorded sessions a live one gets its turn, and the largest frame fits 1280 bytes", () => {
  const [crowded, live] = [start(), start()];
  for (let n = 0; n < 40; n++) hear(crowded, say(start()));
  hear(crowded, say(live));
  expect([1, 2, 3].map(() => hear(live, say(crowded)))).toContain("ok");
  expect(crowded.sign(Buffer.alloc(MAX_FRAME_BYTES), FROM, 0).length).toBeLessThanOrEqual(1280);
});

test("a session that has fallen silent is no longer echoed", () => {
  const [a, b] = [start(), start()];
  hear(a, say(b));
  const [soon, late] = [say(a, 1000), say(a, 60_000)];
  expect([hear(b, late), hear(b, soon)]).toEqual(["new", "ok"]);
});

test("when there are too many sessions to remember, forgetting them lets no recording in", () => {
  const receiver = start();
  const greeting = say(receiver);
  const answers = Array.from({ length: 4097 }, () => {
    const sender = start();
    hear(sender, greeting);
    return say(sender);
  });
  const outcomes = () => new Set(answers.map((bytes) => hear(receiver, bytes)));
  expect(outcomes()).toEqual(new Set(["ok"]));
  expect(outcomes()).not.toContain("ok");
  const live = start();
  hear(live, say(receiver));
  expect(hear(receiver, say(live))).toBe("ok");
});
