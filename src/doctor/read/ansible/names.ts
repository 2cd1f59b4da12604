import { posix } from "node:path";

const SETTING =
  /^(kube_vip_|apiserver_endpoint$|metal_lb_|metallb_|rke2_|loadbalancer_apiserver|kube_proxy_(?!replacement))/;

/** Whether the variable is one by which an installer can be told. */
export function isInstallerSetting(name: string): boolean {
  return SETTING.test(name);
}

export function isSecretName(name: string): boolean {
  return (
    /passw(or)?d|passphrase|token|secret|(pass|pwd|psk|.key)$/i.test(name) &&
    !/(file|path|dir|name|enabled?|ttl|namespace|topology_?key)$/i.test(name)
  );
}

/** Whether a file is named as people name the one with their passwords. */
export function isSecretsFile(path: string): boolean {
  return /vault|secret|credential|passw|token|sops|crypt/i.test(posix.basename(path));
}

export function folderOf(path: string): string {
  return posix.dirname(posix.normalize(path));
}

export function stemOf(path: string): string {
  return posix.basename(path).replace(/\.(ya?ml|json|ini)$/i, "");
}

/** By code point, as Python sorts. */
export function byName(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
