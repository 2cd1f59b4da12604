import { describe } from "vitest";
import { burnCores, expectNoMove, test } from "../lib/group.ts";
import { sleep } from "../lib/index.ts";

const TEN_MINUTES = 600_000;

// The labs share the cores, so the lossy one has both hardships.
describe.concurrent("row 14: nothing moves in ten minutes", () => {
  test("of 2% loss each way", ({ lab }) => expectNoMove(lab, () => Promise.all([lab.lose(2), sleep(TEN_MINUTES)])));

  test("of busy cores", ({ lab }) => expectNoMove(lab, ({ client }) => burnCores(client, TEN_MINUTES)));
});
