import { expect, test } from "vitest";
import { WarningLog } from "./warnings.ts";

const [api, lease] = ["api", "lease"].map((id) => ({ id, message: `no ${id}`, fix: "" }));

test("a warning that another hides is not called over, nor logged again", () => {
  const lines: string[] = [];
  const log = new WarningLog((_, message) => void lines.push(message));
  log.tell([lease], lease);
  log.tell([api], lease);
  log.tell([lease], lease);
  expect(lines).toEqual(["no lease", "no api", "the Services' warning api is over"]);
  log.tell([]);
  expect(lines.slice(3)).toEqual(["the Services' warning lease is over"]);
});
