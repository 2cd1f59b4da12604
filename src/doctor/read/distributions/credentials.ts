import { X509Certificate } from "node:crypto";
import { type Certificate, canonicalHost } from "../../model/nodes.ts";
import { knob } from "../../model/setting.ts";
import type { Text } from "../../text/text.ts";
import type { Notes } from "../notes.ts";
import type { KubeObject, TextReader } from "../reader.ts";
import { parseEndpoint } from "./values.ts";

export function readKubeconfig({ apiVersion, tree }: KubeObject, notes: Notes): void {
  if (apiVersion !== "v1") return;
  for (const user of tree.get("users").items())
    for (const key of ["client-key-data", "token", "password"]) notes.secret(user.get("user", key).text);
  const [first, second] = tree.get("clusters").items();
  if (second) notes.skip(second.at, "The kubeconfig names several clusters, and does not say which is this one.");
  if (second || !first) return;
  const server = first.get("cluster", "server").setting(knob("server", "server: https://{}"));
  const endpoint = parseEndpoint(server.value ?? "");
  // With either of these, the host in the URL need not be in the certificate.
  const isUnverified =
    first.get("cluster", "tls-server-name").exists || first.get("cluster", "insecure-skip-tls-verify").flag;
  if (endpoint && !isUnverified)
    notes.add("endpoints", { host: { ...server, value: endpoint.host }, port: endpoint.port ?? 443, use: "client" });
}

function parseCertificate(pem: string): X509Certificate | undefined {
  try {
    return new X509Certificate(pem);
  } catch {
    return undefined;
  }
}

/** A real certificate of an API server's, from a file or from the server. */
export function noteIssued(names: Certificate["names"], notAfterMs: number, notes: Notes): void {
  if (Number.isNaN(notAfterMs)) {
    notes.skip(names.at, "The certificate's expiry is not a date.");
    return;
  }
  const issued = { secondsLeft: (notAfterMs - Date.now()) / 1000, notAfter: new Date(notAfterMs).toISOString() };
  notes.add("certificates", { names, isPartial: false, issued });
}

function readPem(text: Text, notes: Notes): void {
  const start = text.content.indexOf("-----BEGIN CERTIFICATE-----");
  const at = text.at(text.content.slice(0, Math.max(start, 0)).split("\n").length);
  const certificate = start < 0 ? undefined : parseCertificate(text.content.slice(start).replace(/^[ \t]+/gm, ""));
  const names = (certificate?.subjectAltName ?? "")
    .split(", ")
    .flatMap((entry) => /^(?:DNS|IP Address):(.+)$/.exec(entry)?.[1] ?? [])
    .map(canonicalHost);
  if (!certificate || !names.includes("kubernetes.default.svc")) {
    notes.skip(
      { file: at.file },
      certificate ? "It is not an API server's certificate." : "It holds no readable certificate.",
    );
    return;
  }
  const how = knob("certSANs", "{} to apiServer.certSANs (kubeadm) or tls-san (k3s, RKE2)");
  noteIssued({ value: names, at, knob: how }, Date.parse(certificate.validTo), notes);
}

/** PEM alone, or after the text that `openssl x509 -text` puts first. */
export const pem: TextReader = {
  recognises: ({ content }) => /^\s*(-----BEGIN [A-Z ]+-----|Certificate:\n\s+Data:)/.test(content.slice(0, 256)),
  read: readPem,
};
