// The parts that buoy adds to a class. They are the same in v1beta1 and v1beta2.

export const PATCH = { pod: "buoy-vip", endpoint: "buoy-endpoint", files: "buoy-files" } as const;
export const FILES = "/spec/template/spec/kubeadmConfigSpec/files";

export interface Reference {
  readonly apiVersion: string;
  readonly kind: string;
}

/** Puts the variable in place of the address, and keeps braces that are meant for cloud-init from Go. */
export function templated(text: string, address: string, variable: string): string {
  const escaped = text.replace(/\{\{+/g, (braces) => `{{ "${braces}" }}`);
  const exactly = address.replace(/[^\w]/g, "\\$&");
  const [before, after] = address.includes(":") && !address.startsWith("$") ? ["[\\w.:]", "[\\w:]"] : ["[\\w.]", "\\w"];
  return escaped.replace(new RegExp(`(?<!${before})${exactly}(?!${after}|\\.\\d)`, "g"), () => `{{ .${variable} }}`);
}

/** It has no default, which would give two Clusters one address. The pattern keeps a value from becoming YAML. */
export function vipVariable(name: string, example: string | undefined): object {
  const description = "The control plane's virtual IP: a free address on its nodes' link, and this Cluster's alone.";
  const openAPIV3Schema = {
    type: "string",
    description,
    pattern: "^[0-9a-fA-F.:]*[0-9a-fA-F]$",
    maxLength: 45,
    example,
  };
  return { name, required: true, schema: { openAPIV3Schema } };
}

function patch(name: string, selector: object, jsonPatches: readonly object[], enabledIf?: unknown): object {
  return { name, enabledIf, definitions: [{ selector, jsonPatches }] };
}

function selecting({ apiVersion, kind }: Reference, part: string): object {
  return { apiVersion, kind, matchResources: { [part]: true } };
}

/** An empty list is dropped from a stored template, and nothing can be appended to a list that is not there. */
export function filesPatch(controlPlane: Reference): object {
  return patch(PATCH.files, selecting(controlPlane, "controlPlane"), [{ op: "add", path: FILES, value: [] }]);
}

export function podPatch(controlPlane: Reference, template: string, enabledIf: unknown): object {
  const append = { op: "add", path: `${FILES}/-`, valueFrom: { template } };
  return patch(PATCH.pod, selecting(controlPlane, "controlPlane"), [append], enabledIf);
}

export function endpointPatch(infrastructure: Reference, variable: string, port: number): object {
  const host = `host: "{{ .${variable} }}"\n`;
  const [field, template] =
    infrastructure.kind === "KKClusterTemplate"
      ? ["controlPlaneLoadBalancer", host]
      : ["controlPlaneEndpoint", `${host}port: ${port}\n`];
  const add = { op: "add", path: `/spec/template/spec/${field}`, valueFrom: { template } };
  return patch(PATCH.endpoint, selecting(infrastructure, "infrastructureCluster"), [add]);
}
