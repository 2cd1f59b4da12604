import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export interface Pair {
  readonly cert: string;
  readonly key: string;
}

/** A certificate from openssl. With neither `issuer` nor `names` it is a root CA; `key` reuses a key. */
export function certify(
  subject: string,
  options: { issuer?: Pair; names?: string; ca?: true; key?: string } = {},
): Pair {
  const { issuer, names, ca = !issuer, key } = options;
  const cwd = mkdtempSync(join(tmpdir(), "buoy-pki-"));
  try {
    const files = {
      config: "[req]\ndistinguished_name=dn\n[dn]\n",
      key,
      "ca.crt": issuer?.cert,
      "ca.key": issuer?.key,
    };
    for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content ?? "");
    const args = [
      `req -x509 -config config -nodes -days 2 -out cert -subj /CN=${subject}`,
      key ? "-key key" : "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout key",
      `-addext basicConstraints=critical,CA:${ca ? "TRUE" : "FALSE"}`,
      ...(issuer ? ["-CA ca.crt -CAkey ca.key"] : []),
      ...(names ? [`-addext subjectAltName=${names}`] : []),
    ];
    execFileSync("openssl", args.join(" ").split(" "), { cwd, stdio: "pipe" });
    return { cert: readFileSync(join(cwd, "cert"), "utf8"), key: readFileSync(join(cwd, "key"), "utf8") };
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

export const CA = certify("cluster");
/** Like kubeadm's, it has no entry for 127.0.0.1. */
export const SERVING = certify("apiserver", { issuer: CA, names: "DNS:kubernetes,IP:127.0.0.3,IP:127.0.0.9" });
export const ALICE = certify("alice", { issuer: CA });
export const BOB = certify("bob", { issuer: CA });
export const OTHER_CA = certify("other");
export const IMPOSTOR = certify("impostor", { issuer: OTHER_CA, names: "DNS:kubernetes,IP:127.0.0.3" });
