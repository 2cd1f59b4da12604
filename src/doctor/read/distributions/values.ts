import { parseIp } from "../../../base/address.ts";
import { parseCidr } from "../../../base/range.ts";
import { closest } from "../../../config/suggest.ts";
import type { Certificate, NodeAddress } from "../../model/nodes.ts";
import { canonicalHost } from "../../model/nodes.ts";
import { isStated, type Setting, spell } from "../../model/setting.ts";
import { isPlaceholder, type Tree } from "../../text/tree.ts";
import type { Notes } from "../notes.ts";

const API_NAMES = ["kubernetes", "kubernetes.default", "kubernetes.default.svc"];

export function words(text: string): readonly string[] {
  return text.trim().split(/\s+/);
}

/** `host`, `host:port` or a URL. Undefined if the host is neither a name nor an address. */
export function parseEndpoint(text: string): { readonly host: string; readonly port: number | undefined } | undefined {
  const bare = parseIp(text);
  if (bare) return { host: bare, port: undefined };
  const [, inBrackets, plain = "", port] =
    /^(?:https?:\/\/)?(?:\[([^\]]+)\]|([\w.-]+))(?::(\d{1,5}))?(?:\/.*)?$/i.exec(text) ?? [];
  const host = parseIp(inBrackets ?? plain) ?? (/[a-z]/i.test(plain) ? plain.toLowerCase() : undefined);
  if (host === undefined || Number(port) > 65535) return undefined;
  return { host, port: port === undefined ? undefined : Number(port) };
}

export function splitCommas(setting: Setting<string>): Setting<string>[] {
  if (!isStated(setting)) return [setting];
  return setting.value
    .split(",")
    .map((part) => part.trim())
    .filter(Boolean)
    .map((value) => (isPlaceholder(value) ? { ...setting, value: undefined, unknown: true } : { ...setting, value }));
}

/** `0.0.0.0` and `::` only choose a family. */
export function configuredAddresses(settings: readonly Setting<string>[], notes: Notes): NodeAddress[] {
  return settings.flatMap(splitCommas).flatMap((setting): NodeAddress[] => {
    if (!isStated(setting)) return [];
    const value = parseIp(setting.value);
    if (value) return value === "0.0.0.0" || value === "::" ? [] : [{ ...setting, value, use: "configured" }];
    // A word is usually a marker that a script replaces.
    if (/^[\d./]+$/.test(setting.value)) {
      const message = `${setting.knob.name} is ${setting.value}, which is not an IP address.`;
      const fix = "Give the node's own address, without a prefix length.";
      notes.flaw("setting-invalid", "error", setting.at, message, fix);
    } else notes.skip(setting.at, `${setting.knob.name} is not an address until something fills it in.`);
    return [];
  });
}

export function noteNetworks(settings: readonly Setting<string>[], use: "pods" | "services", notes: Notes): void {
  for (const setting of settings.flatMap(splitCommas)) {
    if (!isStated(setting)) continue;
    const value = parseCidr(setting.value);
    if (value) notes.add("networks", { ...setting, value, use });
    else if (/^[\d./]+$/.test(setting.value)) {
      const message = `${setting.knob.name} has ${setting.value}, which is not a network with a prefix length.`;
      const fix = `Write it like ${spell(setting, use === "pods" ? "10.42.0.0/16" : "10.43.0.0/16")}.`;
      notes.flaw("setting-invalid", "error", setting.at, message, fix);
    } else notes.skip(setting.at, `${setting.knob.name} is not a network until something fills it in.`);
  }
}

/** The certificate that a configuration will make. `adder` is the setting that adds a name. */
export function certificateOf(
  given: readonly Setting<string>[],
  { at, knob }: Setting<unknown>,
  automatic: readonly string[],
): Certificate {
  const names = [...API_NAMES, ...automatic, ...given.flatMap(({ value }) => value ?? [])].map(canonicalHost);
  const isMarker = (text = ""): boolean => /^[A-Z][A-Z\d]*[_-][A-Z\d_-]+$|^VIP$/.test(text);
  return { names: { value: names, at, knob }, isPartial: given.some((each) => each.unknown || isMarker(each.value)) };
}

/** Only a key that is close to a known one is reported, since each release adds keys. */
export function noteMisspelt(map: Tree, known: readonly string[], program: string, notes: Notes): void {
  for (const [written, { at }] of map.entries()) {
    const key = written.replace(/\+$/, "");
    const meant = known.includes(key) ? undefined : closest(key, known);
    if (meant === undefined) continue;
    const message = `${program} has no setting ${key}, and passes over it.`;
    notes.flaw("setting-unknown", "warning", at, message, `Rename it to ${meant}.`);
  }
}
