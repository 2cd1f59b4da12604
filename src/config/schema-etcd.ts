import { accept, quote, refuse } from "./report.ts";
import type { Setting } from "./schema.ts";
import { listOf, name, path, type ValueType } from "./values/basic.ts";

const MAX_ENDPOINTS = 16;
const ENDPOINT = /^(https?:\/\/)?(\[[\da-f:.]+\]|[a-z\d.-]+)(:\d+)?\/?$/i;

const list = listOf<string>({
  placeholder: "url",
  parse(text) {
    const [, scheme = "", host = "", port = ":2379"] = ENDPOINT.exec(text) ?? [];
    if (URL.canParse(`http://${host}${port}`) && Number(port.slice(1)) > 0)
      return accept(`${scheme}${host}${port}`.toLowerCase());
    return refuse(`${quote(text)} is not an endpoint`, "Give a host and a port, such as https://192.0.2.1:2379.");
  },
});

export const endpoints: ValueType<readonly string[]> = {
  ...list,
  range: `at most ${MAX_ENDPOINTS}`,
  parse(text) {
    const parsed = list.parse(text);
    if (!parsed.ok || (parsed.value.length > 0 && parsed.value.length <= MAX_ENDPOINTS)) return parsed;
    return refuse(`it holds ${parsed.value.length} endpoints`, `Give from 1 to ${MAX_ENDPOINTS}.`);
  },
};

/** The part of the schema for the etcd election. */
export const ETCD = {
  "etcd-endpoints": {
    group: "etcd",
    type: endpoints,
    help: "etcd's members, tried in this order. Without a scheme, one is https if a file below is given",
  },
  "etcd-ca-file": { group: "etcd", type: path, otherwise: "the usual public CAs", help: "etcd's CA, in PEM" },
  "etcd-cert-file": { group: "etcd", type: path, help: "A client certificate for etcd, in PEM" },
  "etcd-key-file": { group: "etcd", type: path, help: "That certificate's key" },
  "etcd-election": {
    group: "etcd",
    type: name(512),
    otherwise: "the Lease's NAMESPACE-NAME, as in kube-vip: kube-system-plndr-cp-lock",
    help: "The election's name, as given to etcdctl elect",
  },
} as const satisfies Record<string, Setting>;
