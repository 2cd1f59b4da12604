import { formatRange } from "../../../base/range.ts";
import type { Model } from "../../model/model.ts";
import type { Cni } from "../../model/nodes.ts";
import { isStated, isUnset, type Place, type Setting, spell } from "../../model/setting.ts";
import { makerOf } from "../../model/tunnels.ts";
import type { Check } from "../check.ts";
import { type Mesh, meshesOf } from "./meshes.ts";
import { strandedOf } from "./routing.ts";

/** Why the cluster is taken to live on a tunnel. */
interface Evidence {
  readonly what: string;
  readonly at: Place;
  readonly link: string | undefined;
  readonly mesh: Mesh | undefined;
  /** The tunnel may serve only to administer the nodes. */
  readonly isWeak: boolean;
}

function evidenceOf(model: Model): Evidence | undefined {
  const vips = strandedOf(model).flatMap(({ claim, link, mesh, isCertain }) =>
    claim.kind === "vip" && isCertain
      ? [{ what: `the VIP ${formatRange(claim.value)}`, at: claim.at, link, mesh, isWeak: false }]
      : [],
  );
  const meshed = model
    .all("announcers")
    .filter(({ methods }) => methods.some(({ value }) => value === "mesh"))
    .flatMap(({ vips: held, link }) =>
      held.map(({ value, at }) => ({
        what: `the VIP ${value}`,
        at,
        link: link?.value,
        mesh: undefined,
        isWeak: false,
      })),
    );
  const nodes = meshesOf(model).flatMap((mesh) =>
    mesh.nodes.map(({ value, at, use }) => ({
      what: `the node ${value}`,
      at,
      link: mesh.link,
      mesh,
      isWeak: use === "login" || use === "external",
    })),
  );
  const all = [...vips, ...meshed, ...nodes];
  return all.find(({ isWeak }) => !isWeak) ?? all[0];
}

/** The setting that picks the overlay's link, with that link's name, and how to write another. */
function choiceOf({ name, link, detection }: Cni): { setting: Setting<string>; prefix: string } | undefined {
  const named = /^interface=([\w-]+)$/.exec(detection?.value ?? "")?.[1];
  if (isStated(link)) return { setting: link, prefix: "" };
  if (detection && named) return { setting: { ...detection, value: named }, prefix: "interface=" };
  // Unless told, Cilium follows the node's address and Calico guesses; only flannel follows the default route.
  return link && isUnset(link) && (name === "flannel" || name === "canal") ? { setting: link, prefix: "" } : undefined;
}

export const cniBypassesTunnel: Check = {
  id: "cni-bypasses-tunnel",
  title: "The cluster lives on a tunnel, and the pod network does not",
  explanation:
    "The CNI sends pod traffic over the link that it is given, or that of the default route, and installers take the node's address from the same link. On rented machines that is the public one, where the traffic is filtered or travels unencrypted.",
  *find(model) {
    const evidence = evidenceOf(model);
    if (!evidence) return;
    const { what, link, mesh, isWeak } = evidence;
    for (const cni of model.all("cnis")) {
      const choice = choiceOf(cni);
      if (!choice) continue;
      const { value, at } = choice.setting;
      if (value !== undefined && (value === link || makerOf(value) || mesh?.names.has(value))) continue;
      // Where no file names the tunnel's link, only the name of a plain link rules it out.
      if (value !== undefined && link === undefined && !/^(eth|en|wl|bond|br)/.test(value)) continue;
      yield {
        severity: isWeak ? "info" : "warning",
        at,
        message: `${cni.name} uses ${value ?? "the link of the default route"} while ${what} is on ${link ?? "a WireGuard link"}, so traffic between pods leaves outside the tunnel.`,
        fix: `Set ${spell(choice.setting, choice.prefix + (link ?? "wg0"))}${link ? "" : ", or whatever the tunnel's link is called"}.`,
        related: [evidence.at],
      };
    }
  },
};
