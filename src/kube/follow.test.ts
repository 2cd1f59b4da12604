import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { fields } from "../base/json.ts";
import { type FollowOptions, follow } from "./follow.ts";
import { MockCollection, object } from "./testing/mock-collection.ts";
import { background, clientAndServer } from "./testing/setup.ts";

const PATIENT = { timeout: 10_000, interval: 10 };
const QUICK = { firstRetryMs: 2, lastRetryMs: 20, settleMs: 100 };

async function start(items = [object("a", 1), object("b", 2)], options: Partial<FollowOptions<unknown>> = {}) {
  const { api, client, logs } = await clientAndServer();
  const collection = new MockCollection(api, items);
  const states: Record<string, unknown>[] = [];
  const problems: (string | undefined)[] = [];
  const task = background((signal) =>
    follow(client, {
      path: "/api/v1/things",
      pick: (raw) => Number(fields(raw.metadata).resourceVersion),
      onChange: (map) => states.push(Object.fromEntries(map)),
      onProblem: (error) => problems.push(error?.message),
      signal,
      ...options,
      timing: { ...QUICK, ...options.timing },
    }),
  );
  return { api, collection, states, problems, logs, task, state: () => expect.poll(() => states.at(-1), PATIENT) };
}

const many = (count: number) => Array.from({ length: count }, (_, n) => object(`n${n}`, 1));

test("lists in pages of 500, reports only the whole, and watches from the list's version", async () => {
  const selectors = { labelSelector: "a in (b,c)", fieldSelector: "d=e" };
  const { collection, states } = await start(many(1001), selectors);
  const watch = await collection.watch(1);
  expect(collection.lists.map((call) => call.query)).toEqual(
    [undefined, "500", "1000"].map((next) => ({ ...selectors, limit: "500", continue: next })),
  );
  expect(states.map((state) => Object.keys(state).length)).toEqual([1001]);
  expect(watch.query).toMatchObject({ ...selectors, resourceVersion: "10", allowWatchBookmarks: "true" });
});

test("starts the list afresh when its continuation has expired", async () => {
  const { collection, states, problems } = await start(many(501));
  collection.intercept = (call) => {
    if (!call.query.continue) return false;
    collection.items = [object("z", 5)];
    call.reply(410);
    return true;
  };
  await collection.watch(1);
  expect([states, problems]).toEqual([[{ z: 5 }], []]);
});

test("applies events, and resumes from the last event or bookmark without listing", async () => {
  const { collection, state, states } = await start();
  const first = await collection.watch(1);
  first.send("ADDED", object("a", 11, {}, "ns"));
  first.send("MODIFIED", object("a", 12));
  first.send("DELETED", object("b", 13));
  first.response.write('{"type":"DELETED","obj');
  await state().toEqual({ "ns/a": 11, a: 12 });
  first.response.destroy();
  const second = await collection.watch(2);
  expect(second.query.resourceVersion).toBe("13");
  const changes = states.length;
  second.send("BOOKMARK", { metadata: { resourceVersion: "99" } });
  second.response.end();
  expect((await collection.watch(3)).query.resourceVersion).toBe("99");
  expect([collection.lists.length, states.length]).toEqual([1, changes]);
});

test.each([
  ["410", { code: 410 }],
  ["a version too large", { code: 504, details: { causes: [{ reason: "ResourceVersionTooLarge" }] } }],
  ["the same in words alone", { code: 500, message: "Timeout: Too large resource version: 10, current: 3" }],
])("lists again after %s, and sees what was deleted in the gap", async (_, status) => {
  const { collection, states, problems } = await start();
  const watch = await collection.watch(1);
  Object.assign(collection, { items: [object("b", 20)], version: 21 });
  watch.send("ERROR", status);
  expect((await collection.watch(2)).query.resourceVersion).toBe("21");
  expect([states.at(-1), problems]).toEqual([{ b: 20 }, []]);
});

test.each(["{not json", "null", '{"type":"ODD","object":{"metadata":{"resourceVersion":"11"}}}'])(
  "lists again after the event %s",
  async (line) => {
    const { collection, state, problems } = await start();
    const watch = await collection.watch(1);
    collection.items = [object("b", 20)];
    watch.response.write(`${line}\n`);
    await state().toEqual({ b: 20 });
    await expect.poll(() => problems, PATIENT).toEqual(["the API server sent a malformed watch event", undefined]);
  },
);

test("does not take an answer that is no list for an empty one", async () => {
  const { api, states, problems } = await start();
  api.handle = (call) => call.reply(200, object("a", 1));
  await expect.poll(() => problems, PATIENT).toEqual(["the API server sent a malformed list"]);
  expect(states).toEqual([]);
});

test("gives up a watch that outlives the end it asked for", async () => {
  const { collection } = await start(undefined, { timing: { watchSeconds: 1, graceMs: 50 } });
  expect((await collection.watch(2)).query).toMatchObject({ timeoutSeconds: "1", resourceVersion: "10" });
  await expect.poll(() => collection.watches[0]?.response.destroyed).toBe(true);
});

test("lists again when watches have long said nothing", async () => {
  const { collection, state } = await start(undefined, { timing: { relistAfterQuietMs: 0 } });
  const watch = await collection.watch(1);
  collection.items = [];
  watch.response.end();
  await state().toEqual({});
});

test.each([401, 403, 500])("backs off on %i up to a cap, says so once, and keeps its items", async (status) => {
  const { collection, problems, states } = await start(undefined, { timing: { firstRetryMs: 10, lastRetryMs: 100 } });
  const times: number[] = [];
  collection.intercept = (call) => {
    if (!call.query.watch || times.length === 12) return false;
    times.push(performance.now());
    call.reply(status);
    return true;
  };
  await expect.poll(() => problems, PATIENT).toEqual([expect.stringContaining(String(status)), undefined]);
  for (let n = 5; n < 12; n++) expect(Number(times[n]) - Number(times[n - 1])).toBeGreaterThan(45);
  expect(states).toEqual([{ a: 1, b: 2 }]);
});

test("does not spin on a server that ends every watch at once", async () => {
  const { collection } = await start(undefined, { timing: { firstRetryMs: 50, lastRetryMs: 5000, settleMs: 1000 } });
  const startedAt = performance.now();
  for (let n = 1; n <= 4; n++) (await collection.watch(n)).response.end();
  expect(performance.now() - startedAt).toBeGreaterThan(340);
});

test("survives callbacks that throw, and logs the fault once", async () => {
  const seen: unknown[] = [];
  const { collection, logs } = await start(undefined, {
    pick: (raw) => {
      if (raw.odd) throw new Error("bug");
      return raw.value;
    },
    onChange: (items) => {
      seen.push(items.get("a"));
      throw new Error("bug");
    },
  });
  const watch = await collection.watch(1);
  watch.send("MODIFIED", object("a", 11, { value: "good" }));
  watch.send("MODIFIED", object("a", 12, { odd: true }));
  watch.response.end();
  expect((await collection.watch(2)).query.resourceVersion).toBe("12");
  expect(seen.at(-1)).toBe("good");
  expect(logs.filter(([level]) => level === "error")).toHaveLength(1);
});

test("stops at its signal, leaving no connection or listener", async () => {
  const { api, collection, task, problems } = await start();
  await collection.watch(1);
  await task.stop();
  await expect.poll(() => api.sockets.size).toBe(0);
  expect([getEventListeners(task.signal, "abort"), problems]).toEqual([[], []]);
});
