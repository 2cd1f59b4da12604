// How long a router goes on sending packets to a node of buoy's that has died.
import { distinctBy } from "../../grouping.ts";
import type { BgpSession } from "../../model/bgp.ts";
import { type Model, view } from "../../model/model.ts";
import { describePlace, isUnset, spell } from "../../model/setting.ts";
import { sessionsOf } from "../../model/ways.ts";
import type { Check } from "../check.ts";

/** The shortest that routers commonly accept. */
const SHORT_HOLD_SECONDS = 9;
/** Of a BGPPeer that states no time. */
const USUAL_HOLD_SECONDS = 90;

const unwatched = view((model: Model) =>
  sessionsOf(model).filter(({ program, bfd }) => program === "buoy" && bfd?.value === false),
);

/** One setting is behind all the peers of a daemon. */
function onePerCause(sessions: readonly BgpSession[]): BgpSession[] {
  return distinctBy(sessions, causeOf);
}

function causeOf({ daemon, name, at }: BgpSession): string {
  return describePlace(name === undefined ? (daemon?.at ?? at) : at);
}

function holdOf({ holdSeconds, keepaliveSeconds }: BgpSession): number | undefined {
  if (!isUnset(holdSeconds)) return holdSeconds?.value;
  return keepaliveSeconds?.value ? 3 * keepaliveSeconds.value : USUAL_HOLD_SECONDS;
}

const addBfd = ({ bfd }: BgpSession): string => `Set ${bfd && spell(bfd, "")}, and enable BFD on the router`;

export const slowFailover: Check = {
  id: "bgp-slow-failover",
  title: "Without BFD, a dead node keeps its routes for the hold time",
  explanation:
    "A node that loses power closes no connection, so the router notices only when the hold time is over, and sends it its share of the traffic until then. With a hold time of 0 it never notices. BFD takes under a second. doctor says this of buoy's sessions.",
  *find(model) {
    const isSlow = (hold: number | undefined): boolean => hold === 0 || (hold ?? 0) > SHORT_HOLD_SECONDS;
    for (const session of onePerCause(unwatched(model).filter((each) => isSlow(holdOf(each))))) {
      const { holdSeconds, at } = session;
      const hold = holdOf(session);
      const shorter = holdSeconds && spell(holdSeconds, SHORT_HOLD_SECONDS);
      yield {
        severity: hold === 0 ? "warning" : "info",
        at,
        message: `Without BFD, the router sends packets to a dead node ${hold === 0 ? "for good, since the hold time is 0" : `for up to ${hold} s, the hold time`}.`,
        fix: `${addBfd(session)}. If it has none, set ${shorter}.`,
        about: [causeOf(session)],
      };
    }
  },
};

export const restartWithoutBfd: Check = {
  id: "bgp-restart-without-bfd",
  title: "Graceful restart is on, and BFD is off",
  explanation:
    "With graceful restart a router keeps the routes of a peer that has gone, in case it is only restarting. Without BFD it cannot tell that from a dead node, and may add the restart time to the hold time.",
  hides: ["bgp-slow-failover"],
  *find(model) {
    for (const session of onePerCause(unwatched(model).filter(({ gracefulRestart }) => gracefulRestart?.value))) {
      yield {
        severity: "warning",
        at: session.gracefulRestart?.at ?? session.at,
        message:
          "Graceful restart is on without BFD, so the router may keep a dead node's routes for the hold time and then the restart time.",
        fix: `${addBfd(session)}. Or do without graceful restart.`,
        about: [causeOf(session)],
      };
    }
  },
};
