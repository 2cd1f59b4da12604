import { formatRange } from "../../base/range.ts";
import { distinctBy } from "../grouping.ts";
import type { Network } from "./addresses.ts";
import { view } from "./model.ts";

/** Each network once. A default gives way to a range of the same use that some source states. */
export const networksOf = view((model): readonly Network[] => {
  const all = model.all("networks");
  const stated = new Set(all.flatMap(({ use, isDefault }) => (isDefault ? [] : use)));
  const inForce = all.filter(({ use, isDefault }) => !(isDefault && stated.has(use)));
  return distinctBy(inForce, ({ use, value, link, gateway }) => [use, formatRange(value), link, gateway].join(" "));
});
