// The chart's values.schema.json, which scripts/settings-page.ts writes with the page.
import { choicesOf } from "../src/config/choices.ts";
import { SETTINGS, type Setting } from "../src/config/schema.ts";
import { boolean } from "../src/config/values/basic.ts";

export const CHART_SCHEMA = new URL("../charts/buoy/values.schema.json", import.meta.url);

/** The chart decides these. */
const TAKEN = ["node-name", "listen", "kubeconfig", "config", "dry-run"];
/** A pod lacks the host's scripts, and every pod would have the same address. */
const UNFIT = ["keepalived-conf", "keepalived-id", "vrrp-source"];

const text = { type: "string" };
const flag = { type: "boolean" };
const anyObject = { type: "object" };
const labels = { type: "object", additionalProperties: text };
const listOf = (items: object): object => ({ type: "array", items });
const object = (properties: object): object => ({ type: "object", additionalProperties: false, properties });

/** Null leaves a setting out. The daemon checks the text. */
function typeOf({ type }: Setting): object {
  if (type === boolean) return { type: ["boolean", "null"] };
  if (choicesOf(type).length > 0) return { enum: [...choicesOf(type), null] };
  const [, minimum, maximum] = /^(\d+) to (\d+)$/.exec(type.range ?? "") ?? [];
  const range = minimum === undefined ? {} : { minimum: Number(minimum), maximum: Number(maximum) };
  const scalar = ["string", "integer"];
  return type.shape === "list"
    ? { type: [...scalar, "array", "null"], items: { type: scalar } }
    : { type: [...scalar, "null"], ...range };
}

export function chartSchema(): string {
  const settings = SETTINGS.filter(
    ([name, { group }]) => group !== undefined && ![...TAKEN, ...UNFIT].includes(name),
  ).map(([name, setting]) => [name, { description: setting.help, ...typeOf(setting) }]);
  const values = object({
    global: anyObject,
    enabled: { ...flag, description: "For a parent chart's condition" },
    settings: object(Object.fromEntries(settings)),
    image: object({
      repository: { ...text, minLength: 1 },
      tag: text,
      digest: { ...text, pattern: "^(sha256:[0-9a-f]{64})?$" },
      pullPolicy: { enum: ["Always", "IfNotPresent", "Never"] },
    }),
    imagePullSecrets: listOf(object({ name: text })),
    existingSecret: text,
    rbac: object({ create: flag, peerSecrets: listOf({ ...text, minLength: 1 }) }),
    serviceAccount: object({ create: flag, name: text }),
    metrics: object({ port: { type: "integer", minimum: 1024, maximum: 65535 }, expose: flag }),
    podMonitor: object({ enabled: flag, interval: { ...text, pattern: "^[0-9]+(s|m)$" }, labels }),
    prometheusRule: object({ enabled: flag, labels }),
    dashboard: object({ enabled: flag, labels }),
    resources: anyObject,
    priorityClassName: text,
    tolerations: listOf(anyObject),
    nodeSelector: labels,
    affinity: anyObject,
    podLabels: labels,
    podAnnotations: labels,
  });
  return `${JSON.stringify({ $schema: "http://json-schema.org/draft-07/schema#", ...values }, null, 2)}\n`;
}
