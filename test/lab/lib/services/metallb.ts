import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import { until } from "../wait.ts";
import { type Api, pluralOf, type Resource } from "./api.ts";
import { METALLB, metallbVersion, namespace } from "./objects.ts";

const KINDS = ["IPAddressPool", "L2Advertisement", "BGPPeer", "BGPAdvertisement", "BFDProfile", "Community"];
/** Only a test that asks has these, as only a recent MetalLB does. */
export const STATUS_KINDS = ["ServiceL2Status", "ServiceBGPStatus", "ConfigurationState"];

export const metallbPath = (kind: string): string =>
  `/apis/${metallbVersion(kind)}/namespaces/${METALLB}/${pluralOf(kind)}`;
export const METALLB_COLLECTIONS = KINDS.map(metallbPath);

/** MetalLB's own from the folder in BUOY_METALLB_CRDS, else one that accepts any fields and fills in no default. */
async function definition(kind: string): Promise<Resource> {
  const [plural, folder] = [pluralOf(kind), process.env.BUOY_METALLB_CRDS];
  if (folder) {
    const real = parse(await readFile(join(folder, `metallb.io_${plural}.yaml`), "utf8"));
    // The lab has no webhook to convert between versions.
    return { ...real, spec: { ...real.spec, conversion: undefined } };
  }
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.metallb.io` },
    spec: {
      group: "metallb.io",
      scope: "Namespaced",
      names: { kind, plural },
      versions: [
        { name: metallbVersion(kind).split("/")[1], served: true, storage: true, schema, subresources: { status: {} } },
      ],
    },
  };
}

/** The kinds that buoy reads, and their namespace. No webhook and no controller. */
export async function defineMetallb(api: Api, kinds = KINDS): Promise<void> {
  await api.apply(namespace(METALLB), ...(await Promise.all(kinds.map(definition))));
  for (const collection of kinds.map(metallbPath)) await until(() => api.list(collection), { what: collection });
}
