import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Pacer } from "./pacer.ts";

/** Each pass goes on until the event loop has turned, which it never would if the pass were one piece. */
function pacing(onPass: (pacer: Pacer, passes: number) => void = () => {}) {
  const seen = { begun: 0, ended: 0, errors: [] as unknown[] };
  const pacer: Pacer = new Pacer(
    function* () {
      let hasTurned = false;
      onPass(pacer, ++seen.begun);
      setImmediate(() => {
        hasTurned = true;
      });
      for (const until = performance.now() + 2000; !hasTurned; yield)
        if (performance.now() > until) throw new Error("the event loop never turned");
      if (++seen.ended !== seen.begun) throw new Error("passes overlap");
      return undefined;
    },
    (error) => seen.errors.push(error),
  );
  onTestFinished(() => pacer.close());
  pacer.soon();
  return seen;
}

test("a long pass lets the event loop turn, and whatever is asked meanwhile makes one more", async () => {
  const seen = pacing((pacer, passes) => passes === 1 && [pacer.soon(), pacer.soon()]);
  await expect.poll(() => seen.ended, { interval: 5, timeout: 10_000 }).toBe(2);
  await sleep(100);
  expect(seen).toEqual({ begun: 2, ended: 2, errors: [] });
});

test("a pass that is under way goes no further once it is closed", async () => {
  const seen = pacing((pacer) => pacer.close());
  await expect.poll(() => seen.begun, { interval: 5 }).toBe(1);
  await sleep(50);
  expect(seen).toEqual({ begun: 1, ended: 0, errors: [] });
});
