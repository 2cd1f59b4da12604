import { parseProxyMode } from "../../model/nodes.ts";
import { convert, knob } from "../../model/setting.ts";
import type { Notes } from "../notes.ts";
import type { KubeObject } from "../reader.ts";
import { checkSpelling, flagAt } from "./fields.ts";

export function readKubeProxy({ tree }: KubeObject, notes: Notes): void {
  const mode = convert(tree.get("mode").setting(), parseProxyMode);
  const strictArp = flagAt(tree.get("ipvs", "strictARP"), false);
  notes.add("kubeProxies", { mode, strictArp: { ...strictArp, knob: knob("ipvs.strictARP") } });
  if (mode.value === "ipvs") checkSpelling(tree.get("ipvs"), ["strictARP"], notes, "kube-proxy");
}

export function readKubeProxyConfigMap({ tree, name }: KubeObject, notes: Notes): void {
  if (!name.startsWith("kube-proxy")) return;
  for (const [key, value] of tree.get("data").entries())
    if (value.text?.includes("KubeProxyConfiguration")) notes.embed(value.embedded(key));
}
