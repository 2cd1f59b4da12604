import { re, type Signature } from "./signature.ts";

const BGP_UP = re`"sessionUp"<GAP>"peer":"\[?(<IP>)\]?:\d+"|Peer Up<GAP>Key=(<IP>)`;
const ALLOCATED = re`"ipAllocated"<GAP>"service":"(<NAME>)"|IPAllocated|EnsuredLoadBalancer`;

/** buoy names a peer by its address, link or BGPPeer. A session that it closes itself is no warning. */
function buoySign(sign: Signature["sign"], words: string, end = "is up"): Signature {
  const peer = String.raw`BGP peer ([\w.:%-]{1,253})(?: port (\d{1,5}))?`;
  return {
    sign,
    patterns: [new RegExp(`${peer} (?:${words})`)],
    on: /\bwarn\b/,
    endedBy: new RegExp(`${peer} ${end}`),
  };
}

const FAILS = "(?:is down|does not come up): ";
const BUOY_SESSIONS: readonly Signature[] = [
  buoySign("bgp-as-differs", `${FAILS}the peer (?:is in AS|expects another AS)`),
  buoySign("bgp-unreachable", `${FAILS}the peer (?:refused the connection|does not answer|cannot be reached)`),
  buoySign("bfd-failed", `${FAILS}(?:BFD heard nothing|the peer declared BFD down|the peer lost its BFD)`),
  buoySign(
    "bgp-unopened",
    `${FAILS}(?:this node|this kernel|the source address|the password|no IPv6 router|the peer's address)`,
  ),
  buoySign("bgp-closed", FAILS),
  buoySign("bfd-not-up", "needs attention: .{0,30}BFD", "has BFD up"),
  buoySign("bgp-no-family", "needs attention: .{0,30}IPv[46] routes"),
];

export const BALANCERS: readonly Signature[] = [
  ...BUOY_SESSIONS,
  { sign: "webhook-unreachable", patterns: [re`failed calling webhook "([\w.-]{1,100}\.metallb\.io)"`] },
  {
    sign: "config-refused",
    patterns: [/admission webhook "[\w.-]{1,100}\.metallb\.io" denied|failed to parse the configuration|"configStale"/],
    within: /metallb|"caller\\*":/i,
    endedBy: /config reloaded|"configLoaded"/,
  },
  {
    sign: "pool-full",
    patterns: [
      re`Failed to allocate IP for "(<NAME>)": no available IPs`,
      re`"error":"no available IPs(?:<GAP>"service":"(<NAME>)")?`,
      re`(?:service (<NAME>)<GAP>)?[nN]o addresses available in \[`,
    ],
    endedBy: ALLOCATED,
  },
  { sign: "no-pool", patterns: [/no address pools could be found/], endedBy: ALLOCATED },
  { sign: "outside-pools", patterns: [re`"(<IP>)"\]? is not allowed in config`], endedBy: ALLOCATED },
  {
    sign: "sharing-refused",
    patterns: [re`can't change sharing key for "(<NAME>)"`, re`port \w{3,4}/\d{1,5} is already in use on (<IP>)`],
  },
  { sign: "ports-taken", patterns: [/didn't have free ports for the requested pod ports/], within: /svclb-/ },
  { sign: "nodes-excluded", patterns: [/has labeled 'node\.kubernetes\.io\/exclude-from-external-load-balancers/] },
  {
    sign: "no-endpoints",
    patterns: [
      re`no active endpoints(?:<GAP>"service":"(<NAME>)")?`,
      re`"reason":"noEndpoints"(?:<GAP>"service":"(<NAME>)")?`,
    ],
    within: /"caller\\*":/,
    endedBy: /"serviceAnnounced"/,
  },
  {
    sign: "no-endpoints",
    patterns: [/^\s{0,20}Endpoints:\s{0,80}(?:<none>\s{0,80})?$/],
    within: /Type: {1,80}LoadBalancer/,
  },
  {
    sign: "no-eligible-node",
    patterns: [re`"reason":"no available nodes"(?:<GAP>"service":"(<NAME>)")?`],
    endedBy: /"serviceAnnounced"/,
  },
  {
    sign: "member-unreachable",
    patterns: [re`Failed to join \S{1,60} dial tcp \[?(<IP>)\]?:(\d{1,5})(?:<SILENT>|<REFUSED>)`],
    within: /memberDiscovery|metallb|speakerlist|:7946/i,
    endedBy: re`"node addr":"(<IP>)","node event":"NodeJoin"`,
    repeats: true,
  },
  {
    sign: "member-suspect",
    patterns: [re`memberlist: (?:Suspect|Was able to connect to) (<NAME>) (?:has failed|over TCP|but other)`],
    within: /"Member[lL]ist\\*"|metallb/,
  },
  {
    sign: "member-key-differs",
    patterns: [/No installed keys could decrypt the message/],
    within: /"caller\\*":|metallb/,
  },
  {
    sign: "status-contested",
    patterns: [re`cannot be fulfilled on services "(<NAME>)": the object has been modified`],
  },
  {
    sign: "bgp-as-differs",
    patterns: [
      re`(?:unexpected peer ASN|\(Bad peer AS\))<GAP>"peer":"\[?(<IP>)\]?:\d+"`,
      re`neighbor (<IP>)<GAP>Bad Peer AS`,
      re`as number mismatch(?:<GAP>Key=(<IP>))?`,
    ],
  },
  {
    sign: "bgp-unreachable",
    patterns: [re`dial "\[?(<IP>)\]?:179"`, re`dial tcp (?:\S{1,60}->)?\[?(<IP>)\]?:179: `],
    endedBy: BGP_UP,
  },
  {
    sign: "bgp-closed",
    patterns: [
      re`(?:failed to connect to peer|peer sent notification|BGP session down)<GAP>"peer":"\[?(<IP>)\]?:\d+"`,
      re`Peer Down<GAP>Key=(<IP>)`,
      re`%NOTIFICATION: (?:sent to|received from) neighbor (<IP>)`,
    ],
    endedBy: BGP_UP,
  },
];
