// Past a limit, what is new is refused in the same words everywhere, and what is served stays where it is.
import { expect, test } from "vitest";
import { endpointSlice, ingressOf, service, services } from "../lib/services/index.ts";
import { eventually, sharedStage } from "../lib/services/stage.ts";
import { POOLS, populate } from "../services-stories.ts";

const open = sharedStage({ traffic: false });

async function served(stage, count: number) {
  const resources = services("web", count);
  await stage.api.create(...resources.map((each) => endpointSlice(each, ["a", "b", "c"])));
  const { addresses } = await populate(stage, resources);
  return { resources, census: stage.census(addresses) };
}

async function warns(stage, host, reason: string, words: string) {
  const message = expect.stringContaining(words);
  await eventually(async () => {
    expect((await stage.status(host)).warnings).toContainEqual(expect.objectContaining({ id: reason, message }));
    expect(stage.daemon(host).log()).toContainEqual(expect.objectContaining({ reason, message }));
  });
}

test.each([
  ["--max-services", "TooManyServices", "too-many-services", "limit of 3 Services"],
  ["--max-addresses", "TooManyAddresses", "too-many-addresses", "limit of 3 addresses"],
])("past %s a Service waits, and is served when another goes", async (flag, reason, id, words) => {
  const stage = await open();
  await stage.form([...POOLS, flag, "3"]);
  const { resources, census } = await served(stage, 3);
  const extra = service("extra");
  await stage.api.create(extra, endpointSlice(extra, ["a"]));
  const { message } = await stage.says(extra, reason);
  expect([message.includes(words), message.includes(flag)]).toEqual([true, true]);
  expect(ingressOf(await stage.read(extra))).toEqual([]);
  await warns(stage, await stage.placer(), id, words);
  const { services: shown } = await stage.status();
  expect(shown.map((each) => each.reason)).toEqual([id, "announced", "announced", "announced"]);
  expect(census.moved()).toEqual([]);

  await stage.api.delete(resources[0]);
  await stage.says(extra, "Announced");
  await stage.visitor.holders(await stage.site.addresses(extra));
  await eventually(async () => expect((await stage.status(await stage.placer())).warnings).toEqual([]));
});

test("past --max-members a node stands by, and joins when a member goes", async () => {
  const stage = await open();
  const [a, b, c] = stage.nodes;
  const args = [...POOLS, "--max-members", "2"];
  await stage.form(args, [b, c]);
  const { census } = await served(stage, 4);
  const capture = await a.capture();
  stage.atEnd(() => capture.stop());
  stage.start(a, args);
  const local = service("local", { policy: "Local" });
  await stage.api.create(local, endpointSlice(local, ["a"]));
  expect((await stage.says(local, "TooManyMembers")).message).toContain("so a stands by");
  for (const host of [a, await stage.placer()]) await warns(stage, host, "too-many-members", "limit of 2 nodes");
  expect(capture.frames({ direction: "sent", kind: "hello" })).toEqual([]);
  expect(census.moved()).toEqual([]);

  await stage.daemon(c).stop();
  await stage.says(local, "Announced");
  await stage.visitor.holders(await stage.site.addresses(local), { among: [a] });
});
