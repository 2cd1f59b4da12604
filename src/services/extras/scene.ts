import { isOnLink, routeOf } from "../../plan/services/routed/routes.ts";
import type { Demand } from "../../plan/services/types.ts";
import type { Announcer } from "../announcer.ts";
import type { Routing } from "../status.ts";
import type { Scene } from "./extras.ts";

/** `routingOf` is called only if a feature asks who has an address. */
export function sceneOf(
  known: Omit<Scene, "holds" | "routersOf">,
  announcer: Announcer | undefined,
  routingOf: () => Routing | undefined,
): Scene {
  let routing: Routing | undefined;
  const routersOf = (demand: Demand): readonly string[] => {
    if (announcer && !routeOf(demand, "link")) return [];
    routing ??= routingOf();
    return routing?.routersOf(demand).nodes ?? [];
  };
  const holds = (demand: Demand): boolean =>
    announcer && isOnLink(demand, "link")
      ? announcer.speaker.claims.holds.get(demand.address)?.phase === "serving"
      : routersOf(demand).includes(known.card.node);
  return { ...known, holds, routersOf };
}
