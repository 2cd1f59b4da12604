import { familyOf, type Ip, parseIp, rangeOf } from "../../base/address.ts";
import type { BfdProfile, BgpPeer, Community } from "../../proto/bgp/types.ts";
import { AS_TRANS } from "../../proto/bgp/wire.ts";
import { accept, type Parsed, quote, refuse } from "../report.ts";
import { closest, didYouMean } from "../suggest.ts";
import { boolean, choice, duration, integer, listOf, name, path, seconds, type ValueType } from "./basic.ts";
import { port } from "./network.ts";

export const MAX_PEERS = 64;
/** With this many of each kind, a route's attributes still fit in one message. */
export const MAX_COMMUNITIES = 128;
/** Linux's limit for a TCP MD5 key. */
export const MAX_PASSWORD_BYTES = 80;
const MAX_32 = 2 ** 32 - 1;

/** Plain, or in the dotted form of RFC 5396. */
export const asNumber: ValueType<number> = {
  placeholder: "number",
  range: `1 to ${MAX_32}`,
  parse(text) {
    const [, high, low] = /^(\d{1,5})\.(\d{1,5})$/.exec(text) ?? [];
    const isDotted = Number(high) < 65536 && Number(low) < 65536;
    const parsed = integer("number", 1, MAX_32).parse(isDotted ? String(Number(high) * 65536 + Number(low)) : text);
    return parsed.ok && parsed.value === AS_TRANS
      ? refuse(`${AS_TRANS} only stands in for a four-byte AS number`, "Give the real number.")
      : parsed;
  },
};

export const routerId: ValueType<Ip> = {
  placeholder: "address",
  parse(text) {
    const id = parseIp(text);
    return id && familyOf(id) === 4 && id !== "0.0.0.0"
      ? accept(id)
      : refuse(`${quote(text)} is not a router ID`, "Give an IPv4 address other than 0.0.0.0, also on IPv6.");
  },
};

export const hostAddress: ValueType<Ip> = {
  placeholder: "address",
  parse(text) {
    const address = parseIp(text.replace(/^\[(.*)\]$/, "$1"));
    return address && !["unspecified", "multicast", "broadcast", "ipv4Mapped"].includes(rangeOf(address))
      ? accept(address)
      : refuse(`${quote(text)} is not a host's IP address`, "Give one such as 192.0.2.1, with no port or prefix.");
  },
};

export const linkName = name(15);

export const holdTime: ValueType<number> = {
  placeholder: "seconds",
  range: "0, or 3 to 65535",
  parse: (text) => (/^0s?$/.test(text) ? accept(0) : seconds(3, 65535).parse(text)),
};

/** `off` gives false, since undefined stands for a refused value. */
function orOff<T>(type: ValueType<T>): ValueType<T | false> {
  return { ...type, parse: (text) => (/^(off|false|no)$/i.test(text) ? accept(false) : type.parse(text)) };
}

export const restartTime = orOff(seconds(1, 4095));

export const bfd = orOff<BfdProfile>({
  placeholder: "NxTIME",
  parse(text) {
    const fix = "Write the multiplier and the interval, such as 3x50ms: 1 to 255, and 10ms to 60s.";
    const [, times = "", every = ""] = /^(\d+) ?[x×*] ?(.+)$/i.exec(text) ?? [];
    const [multiplier, ms] = [integer("", 1, 255).parse(times), duration("10ms", "60s").parse(every)];
    if (!multiplier.ok || !ms.ok) return refuse(`${quote(text)} is not a rate for BFD`, fix);
    const rate = { receiveMs: ms.value, transmitMs: ms.value, multiplier: multiplier.value };
    return accept({ ...rate, passive: false, minimumTtl: undefined });
  },
});

const WELL_KNOWN = new Map<string, Community>([
  ["no-export", [65535, 65281]],
  ["no-advertise", [65535, 65282]],
]);

/** `A:B`, or a large one as `A:B:C`, which MetalLB writes with `large:` in front. */
export function parseCommunity(text: string): Community | undefined {
  const [, large, ...digits] = /^(large:)?(\d{1,10}):(\d{1,10})(?::(\d{1,10}))?$/.exec(text.trim()) ?? [];
  const [a, b, c] = digits.map((each) => (each === undefined ? undefined : Number(each)));
  if (a === undefined || b === undefined) return WELL_KNOWN.get(text.trim().toLowerCase());
  if (c === undefined) return !large && Math.max(a, b) <= 65535 ? [a, b] : undefined;
  return Math.max(a, b, c) <= MAX_32 ? [a, b, c] : undefined;
}

const communityList = listOf<Community>({
  placeholder: "community",
  parse(text) {
    const community = parseCommunity(text);
    const fix = "Write 65000:100 with 16 bits each, 65000:1:100 for a large one, no-export or no-advertise.";
    return community ? accept(community) : refuse(`${quote(text)} is not a community`, fix);
  },
});

export const communities: ValueType<readonly Community[]> = {
  ...communityList,
  parse(text) {
    const parsed = communityList.parse(text);
    return parsed.ok && parsed.value.length > MAX_COMMUNITIES
      ? refuse(`it holds ${parsed.value.length} communities`, `Give at most ${MAX_COMMUNITIES}.`)
      : parsed;
  },
};

const peerAs: ValueType<BgpPeer["as"]> = {
  placeholder: "as",
  parse: (text) => (/^[a-z]/i.test(text) ? choice("as", ["internal", "external"]) : asNumber).parse(text),
};

/** What may follow a peer's address, as `key=value`. */
const OPTIONS = {
  as: peerAs,
  "local-as": asNumber,
  port,
  multihop: boolean,
  source: hostAddress,
  link: linkName,
  "next-hop": hostAddress,
  families: choice("families", ["own", "both"]),
  "password-file": path,
  "hold-time": holdTime,
  "graceful-restart": restartTime,
  bfd,
} as const;

type Options = { [Key in keyof typeof OPTIONS]?: (typeof OPTIONS)[Key] extends ValueType<infer T> ? T : never };
export type PeerEntry = Options & Pick<BgpPeer, "at" | "as">;

const KEYS = Object.keys(OPTIONS) as (keyof typeof OPTIONS)[];
const FORM = 'Write each peer as "ADDRESS as=NUMBER", in quotes, such as "192.0.2.1 as=64512".';

function parsePlace(text: string): Parsed<BgpPeer["at"]> {
  const [host = "", link] = text.split("%");
  if (link === undefined && /^[a-z][\w.-]{0,14}$/i.test(text)) return accept({ link: text });
  const address = hostAddress.parse(host);
  // kube-vip's form has a password in it.
  if (!address.ok) return refuse("does not start with an IP address or a link's name", FORM);
  if (rangeOf(address.value) !== "linkLocal" || familyOf(address.value) === 4)
    return link === undefined ? accept({ ip: address.value }) : refuse("has a % but is not link-local", "Use link=.");
  return link ? accept({ ip: address.value, link }) : refuse("is link-local", "Add its link, as in fe80::1%eth0.");
}

function parsePeer(text: string): Parsed<PeerEntry> {
  const [place = "", ...words] = text.replace(/ ?= ?/g, "=").split(" ");
  const at = parsePlace(place);
  if (!at.ok) return at;
  const options: Record<string, unknown> = {};
  for (const word of words) {
    const [, written = "", value = "true"] = /^([^=]*)(?:=(.*))?$/.exec(word) ?? [];
    const key = KEYS.find((each) => each === written.toLowerCase());
    if (/^pass(word)?$/i.test(written))
      return refuse("has a password, which every user can read in the process list", "Use password-file=FILE.");
    if (!key)
      return refuse("has an unknown option", didYouMean(closest(written, KEYS), `Use any of: ${KEYS.join(", ")}.`));
    if (key in options) return refuse(`has ${key} twice`, "Give it once. A comma goes between two peers.");
    const parsed = OPTIONS[key].parse(value);
    if (!parsed.ok) return refuse(`has a bad ${key}: ${parsed.message}`, parsed.fix);
    options[key] = parsed.value;
  }
  const { as, ...rest } = options as Options;
  return as === undefined ? refuse("has no AS", FORM) : accept({ ...rest, as, at: at.value });
}

export const peers: ValueType<readonly PeerEntry[]> = {
  placeholder: "peer",
  shape: "list",
  parse(text) {
    const items = text.split(",").flatMap((item) => item.replace(/\s+/g, " ").trim() || []);
    if (items.length === 0 || items.length > MAX_PEERS)
      return refuse(`it holds ${items.length} peers`, `Give from 1 to ${MAX_PEERS}.`);
    const found: PeerEntry[] = [];
    for (const item of items) {
      const peer = parsePeer(item);
      if (!peer.ok) return refuse(`peer ${found.length + 1} ${peer.message}`, peer.fix);
      found.push(peer.value);
    }
    return accept(found);
  },
};
