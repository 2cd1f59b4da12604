// A buoy that takes part in VRRP, as one more member beside the hosts' keepalived.conf files.
import { familyOf, type Ip, parseIp } from "../../../base/address.ts";
import { SCHEMA } from "../../../config/schema.ts";
import type { Vip } from "../../model/addresses.ts";
import { convert, isStated, isUnset, knob, type Setting, type Stated } from "../../model/setting.ts";
import type { VrrpInstance } from "../../model/vrrp.ts";
import type { Notes } from "../notes.ts";
import type { BuoySettings } from "./buoy-settings.ts";

export function usesVrrp(settings: BuoySettings): boolean {
  const election = settings.one("election").value?.toLowerCase();
  const isImplied = settings.all("vrrp-id").length + settings.all("keepalived-conf").length > 0;
  return election === undefined ? isImplied : election === "vrrp";
}

function numberOf(
  settings: BuoySettings,
  name: `vrrp-${"id" | "version" | "priority" | "interval"}`,
  usual?: number,
): Setting<number> {
  const given = settings.one(name);
  const parsed = SCHEMA[name].type.parse(given.value ?? "");
  const value = parsed.ok ? parsed.value : isUnset(given) ? usual : undefined;
  return { ...given, value, unknown: value === undefined };
}

function addressesIn(settings: BuoySettings, name: "vrrp-peer" | "vrrp-source", like: Ip): Stated<Ip>[] {
  return settings.all(name).flatMap((each) =>
    (each.value ?? "").split(/[,\s]+/).flatMap((text) => {
      const value = parseIp(text);
      return value && familyOf(value) === familyOf(like) ? [{ ...each, value }] : [];
    }),
  );
}

function instanceFor(settings: BuoySettings, vip: Vip): VrrpInstance {
  const { at } = settings.start.launch;
  const family = familyOf(vip.value);
  const interval = convert(numberOf(settings, "vrrp-interval", 1000), (ms) => ms / 1000);
  const usual = interval.value === undefined ? undefined : Number.isInteger(interval.value) ? 2 : 3;
  const version = numberOf(settings, "vrrp-version", usual);
  const [password, peers] = [settings.one("vrrp-password-file"), settings.one("vrrp-peer")];
  const [source = { ...settings.one("vrrp-source"), value: undefined }] = addressesIn(
    settings,
    "vrrp-source",
    vip.value,
  );
  return {
    name: "buoy",
    at,
    link: settings.one("interface"),
    vrid: numberOf(settings, "vrrp-id"),
    family,
    version: family === 6 ? { ...version, value: 3, unknown: false } : version,
    intervalSeconds: { ...interval, knob: knob(interval.knob.name, interval.knob.form.replace("{}", "{}s")) },
    startsAsMaster: { value: false, at, knob: knob("state") },
    priority: numberOf(settings, "vrrp-priority", 100),
    noPreempt: undefined,
    credentials: { ...password, value: undefined, unknown: !isUnset(password) },
    addresses: { at: vip.at, items: [vip], isPartial: false },
    needsNoAddress: false,
    source,
    peers: { at: peers.at, items: addressesIn(settings, "vrrp-peer", vip.value), isPartial: peers.unknown === true },
    trackers: [],
    strict: undefined,
    settlesFirewall: true,
    weightlessGroup: undefined,
  };
}

/** Returns the election's name, as a keepalived with that VRID has it. */
export function noteVrrp(settings: BuoySettings, vips: readonly Vip[], notes: Notes): string | undefined {
  const conf = settings.one("keepalived-conf");
  if (isStated(conf)) notes.add("keepalivedRunners", conf);
  const instances = vips.map((vip) => instanceFor(settings, vip));
  if (instances.length > 0)
    notes.add("vrrpHosts", { id: undefined, isBuoy: true, instances, scripts: [], isPartial: false });
  const id = instances[0]?.vrid.value;
  return id === undefined ? undefined : `vrrp/${id}`;
}
