import type { Check } from "../check.ts";
import { restartWithoutBfd, slowFailover } from "./failover.ts";
import { asInvalid, multihopInternal, routerIdInvalid, routerIdShared } from "./identity.ts";
import { peerInvalid, peerIsPlainNode, peerOffLink } from "./peers.ts";
import { requestOutsidePools } from "./requests.ts";
import {
  advertisementWithoutPeer,
  apiRouteUnchecked,
  peerRepeated,
  peersDisagree,
  speakersSharePeer,
} from "./speakers.ts";
import { familyNotCarried, sourceInvalid, timersInvalid } from "./transport.ts";

export const checks: readonly Check[] = [
  peerIsPlainNode,
  peerInvalid,
  peerOffLink,
  peerRepeated,
  peersDisagree,
  speakersSharePeer,
  advertisementWithoutPeer,
  routerIdShared,
  routerIdInvalid,
  asInvalid,
  multihopInternal,
  timersInvalid,
  sourceInvalid,
  familyNotCarried,
  apiRouteUnchecked,
  slowFailover,
  restartWithoutBfd,
  requestOutsidePools,
];
