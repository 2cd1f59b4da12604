import { hostPort } from "../../base/address.ts";

/** Where something is written: a file and line, an object and field, or both. */
export interface Place {
  /** As the user named it. */
  readonly file?: string;
  readonly line?: number;
  /** `Service default/shop`, or `this host`. */
  readonly object?: string;
  readonly field?: string;
}

/** How the user sets something, so that a check can word its fix in their own terms. */
export interface Knob {
  /** `kube_vip_iface`, `--interface`, `spec.selector`. */
  readonly name: string;
  /** What follows "Set" or "Add" in a fix, with `{}` for the value: `kube_vip_iface: {}`, `--tls-san {} in extra_server_args`. */
  readonly form: string;
}

export interface Stated<T> {
  readonly value: T;
  /** For a default, the place where the setting would go. */
  readonly at: Place;
  readonly knob: Knob;
  /** The user did not write it. */
  readonly isDefault?: boolean;
}

/** A setting that may have no value. With `unknown` it has one that cannot be seen, which proves nothing. */
export interface Setting<T> extends Stated<T | undefined> {
  readonly unknown?: boolean;
}

export function knob(name: string, form = `${name}: {}`): Knob {
  return { name, form };
}

export function spell({ knob: { form } }: { readonly knob: Knob }, value: string | number | boolean): string {
  return form.replaceAll("{}", () => String(value));
}

/** For a setting in YAML that takes `host:port`, where an IPv6 address's bracket would open a list. */
export function spellEndpoint(setting: { readonly knob: Knob }, host: string, port: number): string {
  const needsQuotes = host.includes(":") && setting.knob.form.endsWith(": {}");
  return spell(setting, needsQuotes ? `"${hostPort(host, port)}"` : hostPort(host, port));
}

/** Whether it is certain that the setting has no value. */
export function isUnset(setting: Setting<unknown> | undefined): boolean {
  return setting !== undefined && setting.value === undefined && !setting.unknown;
}

export function isStated<T>(setting: Setting<T> | undefined): setting is Stated<T> {
  return setting?.value !== undefined;
}

/** The same setting, with its value converted. */
export function convert<T, U>(setting: Setting<T>, to: (value: T) => U | undefined): Setting<U> {
  return { ...setting, value: setting.value === undefined ? undefined : to(setting.value) };
}

export function describePlace({ file, line, object, field }: Place): string {
  if (file !== undefined) return line === undefined ? file : `${file}:${line}`;
  return [object, field].filter(Boolean).join(", ");
}
