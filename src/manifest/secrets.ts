import type { Layer } from "../config/inputs.ts";
import { parseBgpPeers } from "../config/kube-vip/bgp-peers.ts";
import type { KubeVipSetting } from "../config/kube-vip/table.ts";
import type { Given, Report } from "../config/report.ts";

/** As an option of a peer, or in a URL's query. `password-file=` names a file, and is no secret. */
const NAMED_SECRET = /(pass(word|wd)?|token|secret|api_?key)=/i;
const MESSAGE = "it holds a secret, and a manifest or unit is open to many who must not have that";

function holdsSecret({ use, variable }: KubeVipSetting, text: string): boolean {
  if (use.kind !== "read" || !use.isSecret) return NAMED_SECRET.test(text);
  if (variable !== "bgp_peers") return true;
  const peers = parseBgpPeers(text);
  return !peers.ok || peers.value.some(({ password }) => password !== undefined);
}

/** No value is ever repeated in the report. */
export function refuseSecrets(own: Layer, theirs: readonly (readonly [KubeVipSetting, Given])[], report: Report): void {
  const found = [
    ...Object.values(own).filter((given) => given && NAMED_SECRET.test(given.text)),
    ...theirs.flatMap(([setting, given]) => (holdsSecret(setting, given.text) ? [given] : [])),
  ];
  for (const { source } of found)
    report.error(source, MESSAGE, "Leave the secret out. A BGP password goes in the file of --bgp-password-file.");
}
