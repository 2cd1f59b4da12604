// The targets, and where each gets its first inputs: from what the unit tests give to these functions.
import { joinFiles } from "./files.ts";

// biome-ignore lint/suspicious/noExplicitAny: the arguments of any tapped function
export type Tap = (...args: any[]) => Uint8Array | string | undefined;

export interface Target {
  /** Under targets/. It exports a function of the target's name in camel case. */
  readonly module: string;
  /** By `FILE FUNCTION`, where the file is under src/. */
  readonly taps: Readonly<Record<string, Tap>>;
  /** The longest input that the parser's caller lets through, where that is less than the fuzzer would try. */
  readonly mostBytes?: number;
}

const first: Tap = (input) => input;
const json: Tap = (value) => JSON.stringify(value);
const firstOf = (file: string, ...names: string[]): Target["taps"] =>
  Object.fromEntries(names.map((name) => [`${file} ${name}`, first]));
const annotated: Tap = (annotations) => json({ metadata: { annotations } });

interface Named {
  readonly name: string;
  readonly content: string;
}
const folder = (texts: readonly Named[]): string => joinFiles(texts.map(({ name, content }) => [name, content]));

function doctorOn(wanted: RegExp, more: Target["taps"] = {}): Target {
  const tap: Tap = (texts) => (Array.isArray(texts) && wanted.test(folder(texts)) ? folder(texts) : undefined);
  return { module: "doctor", taps: { "doctor/read/files.ts readFiles": tap, ...more } };
}

const start: Tap = (mode, { flags = {}, env = {}, files = {} }) => {
  const lines = [
    ...Object.entries(flags).flatMap(([name, values]) => [values].flat().map((value) => `--${name}=${value}`)),
    ...Object.entries(env).map(([name, value]) => `${name}=${value}`),
  ];
  const texts = Object.entries(files).map(([path, content]): [string, string] => [path, String(content)]);
  return joinFiles([[mode, lines.join("\n")], ...texts]);
};

const FRAME_BYTES = 9000;

export const TARGETS: Readonly<Record<string, Target>> = {
  frames: { module: "wire", mostBytes: FRAME_BYTES, taps: firstOf("proto/frame.ts", "decodeFrame") },
  link: {
    module: "wire",
    mostBytes: FRAME_BYTES,
    taps: {
      ...firstOf("proto/arp.ts", "decodeArp"),
      ...firstOf("proto/ndp.ts", "decodeNdp"),
      ...firstOf("proto/neighbour.ts", "readNeighbourFrame", "answerFrame"),
      ...firstOf("proto/router-discovery.ts", "routerSign"),
      ...firstOf("proto/vrrp.ts", "decodeAdvert"),
      ...firstOf("proto/bfd/packet.ts", "decodeBfd"),
    },
  },
  bgp: { module: "wire", taps: { "proto/bgp/message.ts checkHeader": first } },
  gateway: {
    module: "wire",
    taps: {
      ...firstOf("proto/dhcp/udp.ts", "toClient"),
      ...firstOf("proto/upnp.ts", "decodeSearchReply", "decodeDescription", "element"),
    },
  },
  kernel: {
    module: "servers",
    taps: {
      ...firstOf("proto/netlink.ts", "decodeMessages", "decodeAttributes"),
      ...firstOf("proto/sock-diag.ts", "decodeSocket"),
      ...firstOf("proto/wireguard-text.ts", "decodeReply"),
    },
  },
  etcd: { module: "servers", taps: firstOf("proto/protobuf.ts", "decodeMessage") },
  records: {
    module: "objects",
    taps: {
      "elect/annotations.ts readAnnotation": (lease, key) => lease.annotations[key],
      "services/records.ts readPlacings": (annotations) => annotations["kube-buoy/placement"],
      "services/dynamic/record.ts readRecord": (condition) => condition?.message,
      "services/records.ts problemIn": (condition) => condition?.message,
    },
  },
  objects: {
    module: "objects",
    taps: {
      "services/read/service.ts readService": json,
      "services/read/cluster.ts readNode": json,
      "services/read/cluster.ts readEndpointSlice": json,
      "services/read/cluster.ts readEndpoints": json,
      "services/read/pools.ts readMetallbPool": json,
      "services/read/pools.ts readAdvert": json,
      "services/read/pools.ts kubeVipPools": (data) => json({ data }),
      "services/read/bgp.ts readPeers": ({ peers }) => json({ spec: peers[0]?.spec }),
      "services/read/bgp.ts readBgpAdvert": json,
      "config/kube-vip/annotated-peers.ts readAnnotatedPeers": annotated,
      "kube/lease.ts toLease": json,
    },
  },
  credentials: {
    module: "settings",
    taps: {
      ...firstOf("kube/kubeconfig.ts", "parseKubeconfig"),
      "config/keys.ts parseKeys": (_, bytes) => bytes,
      "config/kube-vip/tunnels.ts readTunnels": ({ tunnels }) => tunnels && Buffer.from(tunnels, "base64"),
    },
  },
  settings: { module: "settings", taps: { "config/testing.ts start": start } },
  keepalived: { module: "settings", taps: firstOf("config/keepalived/syntax.ts", "parseKeepalived") },
  "cluster-class": { module: "settings", taps: { "manifest/clusterclass/rewrite.ts rewrite": (_, text) => text } },
  yaml: { module: "languages", taps: { "doctor/text/yaml.ts parseYaml": ({ content }) => content } },
  jinja: {
    module: "languages",
    taps: {
      "doctor/text/text.ts fileText": (_, content) => /\{[{%].*[}%]\}/.exec(content)?.[0],
      ...firstOf("doctor/read/ansible/python.ts", "parseLiteral"),
      ...firstOf("doctor/read/ansible/host-ranges.ts", "parseHosts"),
    },
  },
  "go-template": {
    module: "languages",
    taps: firstOf("doctor/read/cluster-api/go-template/render.ts", "renderTemplate"),
  },
  "doctor-objects": doctorOn(/kind"?: *"?(Service|Pod|DaemonSet|Node|ConfigMap|IPAddressPool|BGP|Cilium)/),
  "doctor-packaging": doctorOn(/[Kk]ustomization|Helm|ClusterClass|Application|values\.ya?ml/),
  "doctor-ansible": doctorOn(/group_vars|inventory|hosts\.(ini|ya?ml)/, {
    "doctor/read/ansible/find.ts findAnsible": (files) =>
      files.some(({ text }: { text: Named }) => /_vars|inventory|hosts/.test(text.name))
        ? folder(files.map(({ text }: { text: Named }) => text))
        : undefined,
  }),
  "doctor-hosts": doctorOn(/vrrp_|\[Interface\]|\[Service\]|rancher|kubeadm|haproxy|nginx\.conf/),
  "doctor-logs": doctorOn(/^==> .*(log|journal|\.txt)/m, {
    "doctor/read/logs/scan.ts scan": ({ content }) => joinFiles([["a.log", content]]),
  }),
};
