import { expect, test } from "vitest";
import { EtcdView } from "./etcd.ts";

const OWN = { key: "e/7", lease: "7" };
const viewOf = () => new EtcdView("a", { durationSeconds: 9, retrySeconds: 2 });
const ledBy = (value?: string, revision = 1n) => ({
  leader: value === undefined ? undefined : { key: "e/1", value, lease: "1", revision: "1" },
  ledgerRevision: "0",
  revision,
});

test("an outsider's key is never taken, unless it has our name", () => {
  const planOver = (value: string) => {
    const view = viewOf();
    const base = view.see(ledBy(value), { left: 0, granted: 5 }, 0, 0);
    return view.plan({ action: "hold", base, notes: { drains: [] } }, OWN, "s");
  };
  expect(planOver("b")).toBeUndefined();
  expect(planOver("a")?.candidate).toEqual({ key: "e/1", value: "a", lease: "7" });
});

test.each([
  [1000, { holder: "" }],
  [5000, { holder: "b", durationSeconds: 0 }],
])("a key with 4 s to live that is gone after %i ms is %j", (at, record) => {
  const view = viewOf();
  view.see(ledBy("b"), { left: 4, granted: 5 }, 0, 0);
  expect(view.see(ledBy(undefined, 2n), undefined, at, at)).toMatchObject(record);
});
