// Everything that can go wrong with a session, in words.
import type { Family, Ip } from "../../base/address.ts";
import { printable } from "../../base/text.ts";
import type { Open } from "./open.ts";
import type { BgpPeer, Trouble } from "./types.ts";
import { type Notification, notification } from "./wire.ts";

const trouble = (id: string, message: string, fix: string): Trouble => ({ id: `bgp-${id}`, message, fix });

const READ_ITS_LOG = "The router's log says why.";
const REPORT = "Read the router's log, and report this with a capture of the session: it may be a fault in buoy.";

const CEASE = { shutdown: 2, removed: 3, changed: 6, bfdDown: 10 } as const;

/** Only a shutdown may carry a text (RFC 9003). */
export function cease(reason: keyof typeof CEASE, text?: string): Notification {
  const bytes = text === undefined ? undefined : Buffer.from(text);
  return notification(6, CEASE[reason], bytes && [bytes.length, ...bytes]);
}

export const TROUBLE = {
  malformed: (what: string): Trouble =>
    trouble(
      "malformed",
      `the peer sent ${what}`,
      "Check that the address and port are a BGP router's. If they are, report this with a capture of the session.",
    ),
  wrongAs(found: number, expected: BgpPeer["as"], localAs: number): Trouble {
    const words: Record<string, string> = { internal: `our own, AS ${localAs},`, external: "another than our own" };
    const wanted = expected === "any" ? "a real one" : (words[expected] ?? `AS ${expected}`);
    return trouble(
      "wrong-peer-as",
      `the peer is in AS ${found}, but ${wanted} was expected`,
      found === 0 ? "Give the router an AS number." : `If this is the right router, set the peer's AS to ${found}.`,
    );
  },
  sameRouterId: (id: Ip): Trouble =>
    trouble(
      "same-router-id",
      `the peer has the same router ID as this node, ${id}`,
      "Give this node a router ID of its own, or set none. Check that the peer's address is not this node's.",
    ),
  silent: (seconds: number): Trouble =>
    trouble(
      "hold-time",
      `the peer sent nothing for the hold time of ${seconds} s`,
      "Check the router, and the path to it.",
    ),
  noOpen: (): Trouble =>
    trouble(
      "no-open",
      "the peer accepted the connection, but did not open a BGP session",
      "Check that the address and port are a BGP router's, and that it is not overloaded.",
    ),
  notReading: (seconds: number): Trouble =>
    trouble(
      "send-hold-time",
      `the peer has taken none of our messages for ${seconds} s`,
      "Check whether the router's BGP process is stuck, and whether the path drops large packets (MTU).",
    ),
  lost: (how: string): Trouble =>
    trouble(
      "connection-lost",
      `the connection ended with no NOTIFICATION: ${how}`,
      "The router may have restarted. If this recurs, read its log, and look for a firewall that drops idle connections.",
    ),
  turnedAway: (source: Ip): Trouble =>
    trouble(
      "turned-away",
      "the peer closed the connection before a session was open",
      `Check that the router has ${source} as a neighbour, enabled and with an address family. After an error, BIRD turns a neighbour away for 1 to 5 minutes.`,
    ),
  refused: (port: number): Trouble =>
    trouble(
      "refused",
      `the peer refused the connection to port ${port}`,
      "Start BGP on the router, and let it accept connections: buoy never listens for them.",
    ),
  noAnswer({ source, port, hasPassword, isTooFar }: NoAnswer): Trouble {
    const md5 = hasPassword
      ? `Check that the router has the same TCP MD5 password for ${source}: with another, or none, it stays silent.`
      : "A router that expects a TCP MD5 password stays silent without it.";
    const far = "The peer is on none of this node's subnets: if routers lie between, set multihop at both ends. ";
    return trouble(
      "no-answer",
      `the peer does not answer on port ${port}${hasPassword ? ", with a TCP MD5 password set" : ""}`,
      `${isTooFar ? far : ""}${md5} Check that the router is up, and that no firewall drops the connection.`,
    );
  },
  unreachable: (code: string, isTooFar: boolean): Trouble =>
    trouble(
      "unreachable",
      `the peer cannot be reached (${code})`,
      isTooFar
        ? "The peer is on none of this node's subnets. Check its address; if routers lie between, set multihop at both ends."
        : "Check the peer's address, this node's route to it, and that the router is up.",
    ),
  forbidden: (code: string): Trouble =>
    trouble(
      "forbidden",
      `this node does not let the connection out (${code})`,
      "Look for a firewall rule, a security policy or a prohibit route on this node.",
    ),
  socket: (message: string, fix?: string): Trouble =>
    trouble("socket", message, fix ?? "Check the peer's settings, and this node's limits on open files and memory."),
  noLink: (name: string): Trouble =>
    trouble("no-link", `this node has no link named ${printable(name)}`, "Name one of the links that `ip link` lists."),
  needsLink: (): Trouble =>
    trouble("no-link", "the peer's address is link-local, but no link is named", "Name the link that the peer is on."),
  noSource: (wanted: Ip | undefined): Trouble =>
    trouble(
      "no-source",
      wanted
        ? `the source address ${wanted} is not a usable address of this node, in the peer's family`
        : "this node has no address of its own from which to reach the peer",
      "Give the link an address in the peer's family that is not a VIP. Set no source address, or one of this node's.",
    ),
  longPassword: (most: number): Trouble =>
    trouble("password", `the password is longer than the ${most} bytes that TCP MD5 allows`, "Use a shorter one."),
  noMd5: (code: string): Trouble =>
    trouble(
      "password",
      `this kernel refuses TCP MD5 (${code})`,
      "Use a kernel with CONFIG_TCP_MD5SIG that is not in FIPS mode, or remove the password at both ends.",
    ),
  noNeighbour: (link: string): Trouble =>
    trouble(
      "no-neighbour",
      `no IPv6 router answers on ${printable(link)}`,
      "Check that the link is up with IPv6, and that the router has an unnumbered peer on it. Or give its link-local address.",
    ),
  manyNeighbours: (link: string, found: readonly Ip[]): Trouble =>
    trouble(
      "many-neighbours",
      `${printable(link)} has several IPv6 routers: ${found.join(", ")}`,
      "An unnumbered peer needs a link of its own. On a shared link, give the peer's link-local address.",
    ),
  virtual: (role: string, address: Ip): Trouble =>
    trouble(
      "virtual-address",
      `${address} is a VIP, so it is not used as the ${role}`,
      `Set the ${role} to an address that is this node's alone, or set none.`,
    ),
  familyRefused: (family: Family): Trouble =>
    trouble(
      "family-refused",
      `the peer does not take IPv${family} routes on this session`,
      `Enable IPv${family} unicast for this neighbour on the router.`,
    ),
  familyOff: (family: Family): Trouble =>
    trouble(
      "family-off",
      `there are IPv${family} routes, but no session is set to carry them`,
      `Add a peer with an IPv${family} address, or let this one carry both families.`,
    ),
  noNextHop: (family: Family): Trouble =>
    trouble(
      "no-next-hop",
      `IPv${family} routes are not sent, since this node has no next hop to give for them`,
      `Give the session's link an IPv${family} address, or set a next hop${family === 4 ? ", or enable extended next hop on the router" : ""}.`,
    ),
  noRestart: (): Trouble =>
    trouble(
      "no-graceful-restart",
      "the peer does not offer graceful restart, so it drops our routes when buoy restarts",
      "Enable graceful restart, or its helper mode, for this neighbour on the router.",
    ),
  oversized: (prefixes: readonly string[]): Trouble =>
    trouble(
      "too-many-communities",
      `${prefixes[0]}${prefixes.length > 1 ? ` and ${prefixes.length - 1} more` : ""} cannot be sent: the communities do not fit in a message`,
      "Give a route at most 975 communities, counting a large one as three.",
    ),
} as const;

interface NoAnswer {
  readonly source: Ip;
  readonly port: number;
  readonly hasPassword: boolean;
  /** Not multihop, and on none of our subnets. */
  readonly isTooFar: boolean;
}

/** A router that is waiting out an error causes these, so they say less than the error did. */
export function isVague({ id }: Trouble): boolean {
  return ["bgp-turned-away", "bgp-refused", "bgp-rejected"].includes(id);
}

const UPDATE_FAULTS = [
  "fault",
  "malformed attribute list",
  "unknown well-known attribute",
  "missing attribute",
  "wrong attribute flag",
  "wrong attribute length",
  "invalid origin",
  "routing loop",
  "invalid next hop",
  "wrong optional attribute",
  "invalid prefix",
  "malformed AS path",
];

type Words = readonly [id: string, message: string, fix: string];

function aboutOpen(subcode: number, ours: Open): Words {
  const known: Record<number, Words> = {
    1: ["version", "does not speak BGP version 4", "Check that the address and port are a BGP router's."],
    2: [
      "wrong-local-as",
      `expects another AS than ours, AS ${ours.as}`,
      `Set the neighbour's AS to ${ours.as} on the router, or set our AS to what the router expects.`,
    ],
    3: ["router-id", `rejects our router ID, ${ours.routerId}`, "Give each node and router a router ID of its own."],
    5: ["authentication", "rejects our authentication", "Set the same password at both ends."],
    6: [
      "hold-time-rejected",
      `rejects our hold time of ${ours.holdSeconds} s`,
      "Raise the hold time, or lower the router's minimum.",
    ],
    7: [
      "capability",
      `needs a capability that we did not offer, or shares none of our families (${ours.families.map((family) => `IPv${family}`).join(" and ")})`,
      "Enable that family's unicast routes for this neighbour on the router, and let it require no capability.",
    ],
    11: [
      "role",
      "requires a BGP role, and buoy states none",
      "Turn strict roles off for this neighbour on the router.",
    ],
  };
  return known[subcode] ?? ["open-rejected", "rejects our OPEN", READ_ITS_LOG];
}

function aboutCease(subcode: number, data: Buffer): Words {
  const [length = 0] = data;
  const text = length > 0 && length < data.length ? `: "${printable(data.toString("utf8", 1, 1 + length))}"` : "";
  const limit = data.length >= 7 ? ` of ${data.readUInt32BE(3)}` : "";
  const known: Record<number, Words> = {
    1: [
      "prefix-limit",
      `got more routes than its limit${limit}`,
      "Raise the router's limit for this neighbour and clear the session there, or aggregate the routes.",
    ],
    2: ["shut-down", `shut the session down${text}`, "buoy connects again once the router enables the neighbour."],
    3: ["removed", "no longer has this node as a neighbour", "Add it to the router again, or remove the peer here."],
    4: ["reset", `reset the session${text}`, "Nothing, unless it recurs: buoy connects again."],
    5: ["rejected", "rejects the connection", "Check that the router has this node as a neighbour, and enabled."],
    6: ["reconfigured", "changed its configuration", "Nothing, unless it recurs: buoy connects again."],
    7: [
      "collision",
      "has another connection from this address",
      "Check that no other speaker on this node, such as Calico's or MetalLB's, peers with the same router.",
    ],
    8: ["out-of-resources", "is out of resources", "Check the router's memory and its limits on routes."],
    10: ["bfd-down", "lost its BFD session with this node", "Check the link, and the load on both ends."],
  };
  return (
    known[subcode] ?? [
      "ceased",
      "ended the session",
      `${READ_ITS_LOG} BIRD does this when its BFD or its link goes down.`,
    ]
  );
}

function about({ code, subcode, data }: Notification, ours: Open): Words {
  if (code === 2) return aboutOpen(subcode, ours);
  // RFC 8538 §3.1: a hard reset wraps the real reason.
  if (code === 6 && subcode === 9 && data[0] === 6 && data[1] !== undefined)
    return aboutCease(data[1], data.subarray(2));
  if (code === 6) return aboutCease(subcode, data);
  const routesFix = [8, 11].includes(subcode) ? "Check the next hop, and the AS numbers at both ends." : REPORT;
  const known: Record<number, Words> = {
    1: ["header-rejected", "could not read a message of ours", REPORT],
    3: ["update-rejected", `rejects our routes: ${UPDATE_FAULTS[subcode] ?? "fault"}`, routesFix],
    4: [
      "peer-hold-time",
      "heard nothing from us for the hold time",
      "Check the path to the router, and whether this node was paused or overloaded.",
    ],
    5: ["out-of-order", "got a message that it did not expect", REPORT],
    7: ["refresh-rejected", "could not read a route refresh", REPORT],
    8: ["peer-send-hold-time", "could not get its messages to us", "Check the path's MTU, and this node's load."],
  };
  return known[code] ?? ["notification", "ended the session with an unknown error", READ_ITS_LOG];
}

export function notified(received: Notification, ours: Open): Trouble {
  const [id, message, fix] = about(received, ours);
  return trouble(id, `the peer ${message} (NOTIFICATION ${received.code}/${received.subcode})`, fix);
}
