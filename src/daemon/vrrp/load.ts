// From the settings and this host to what VRRP will run. It changes nothing, and so serves a reload and a dry run too.
import { readdirSync, statSync } from "node:fs";
import { hostname } from "node:os";
import { resolve } from "node:path";
import { familyOf, hostPrefix } from "../../base/address.ts";
import { codeOf, messageOf, UsageError } from "../../base/errors.ts";
import { readKeepalived, type VrrpConfig } from "../../config/keepalived/read.ts";
import type { Command } from "../../config/keepalived/scripts.ts";
import { CONF_LIMITS, type ConfFiles } from "../../config/keepalived/sources.ts";
import { accept, describeFinding, quote, Report, refuse, type Source, usageError } from "../../config/report.ts";
import type { Settings } from "../../config/settings.ts";
import type { VrrpElection, VrrpFlags } from "../../config/vrrp.ts";
import { findProcess } from "../../linux/processes.ts";
import { readAtMost } from "../../linux/read-file.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import type { Program } from "../../linux/scripts.ts";
import { chooseLink, type Network } from "../../plan/link.ts";
import { fenceFor, type Instance, instancesOf, USUAL_CADENCE } from "../../plan/vrrp/config.ts";
import { type Remains, surveyInstance } from "../../plan/vrrp/survey.ts";
import { VRRP_GROUP, wirePassword } from "../../proto/vrrp.ts";
import { findPrograms } from "./programs.ts";

export interface Loaded extends VrrpConfig, Remains {
  readonly programs: ReadonlyMap<Command, Program>;
  readonly warnings: readonly string[];
}

function attempt<T>(call: () => T, otherwise: T): T {
  try {
    return call();
  } catch {
    return otherwise;
  }
}

const FILES: ConfFiles = {
  read(path) {
    try {
      // Opening a pipe would hang a reload.
      if (!statSync(path).isFile()) return refuse(`${quote(path)} is not a regular file`, "Name the file itself.");
      return accept(readAtMost(path, CONF_LIMITS.bytes));
    } catch (error) {
      return refuse(
        `${quote(path)} cannot be read (${codeOf(error) ?? messageOf(error)})`,
        "Check the path, and the file's mode.",
      );
    }
  },
  list: (folder) => attempt(() => readdirSync(folder), []),
  isFile: (path) => attempt(() => statSync(path).isFile(), false),
};

function readPassword(path: string, report: Report): string {
  const at: Source = { kind: "default", name: "vrrp-password-file" };
  const bytes = report.take(at, FILES.read(path));
  const text = Buffer.from(bytes ?? [])
    .toString()
    .trim();
  if (bytes && text === "") report.error(at, `${quote(path)} is empty`, "Put the password in it.");
  return wirePassword(Buffer.from(text));
}

/** Each family has an instance of its own, and a sync group keeps the two together. */
function fromFlags(settings: Settings, flags: VrrpFlags, network: Network, report: Report): VrrpConfig {
  const { id, intervalMs, priority, preempt, preemptDelayMs, checksum, passwordFile } = flags;
  const { link } = chooseLink(settings.vips, settings.interface, network);
  const instances = settings.vips.map((ip): Instance => {
    const family = familyOf(ip);
    return {
      name: `ipv${family}-${id}`,
      link: link.name,
      ...{ family, id, intervalMs, priority, preempt, preemptDelayMs, checksum },
      version: family === 6 ? 3 : flags.version,
      downAdverts: 3,
      password: family === 4 && passwordFile !== undefined ? readPassword(passwordFile, report) : "",
      addresses: [{ ip, prefix: hostPrefix(ip), link: undefined }],
      excluded: [],
      source: flags.sources.find((each) => familyOf(each) === family),
      group: VRRP_GROUP[family],
      peers: flags.peers
        .filter((each) => familyOf(each) === family)
        .map((each) => ({ ip: each, minTtl: 0, maxTtl: 255 })),
      checksPeers: false,
      unicastTtl: 255,
      virtualLink: flags.hasVirtualMac ? { name: `vrrp${family}.${id}`, advertsFromBase: false } : undefined,
      tracksOwnLink: true,
      trackers: [],
      cadence: {
        ...USUAL_CADENCE,
        repeat: 3,
        lowerRepeat: 3,
        againMs: 1000,
        lowerAgainMs: 1000,
        refreshMs: settings.announceEveryMs,
      },
      answersLower: true,
      answersHigher: true,
      fenceSeconds: fenceFor(intervalMs, 3),
    };
  });
  const nothing = {
    scripts: [],
    notifiers: new Map(),
    scriptAccount: undefined,
    hasScriptSecurity: false,
    startupDelayMs: 0,
    awaitsLinks: false,
  };
  return { ...nothing, groups: [{ name: undefined, instances }], places: new Map() };
}

/** Throws one UsageError for all problems. `current` are the instances that run now. */
export function load(
  settings: Settings,
  election: VrrpElection,
  netlink: Rtnetlink,
  current: readonly Instance[],
): Loaded {
  const { from, fenceSeconds } = election;
  const report = new Report();
  const network = { links: netlink.links(), addresses: netlink.addresses(), routes: netlink.defaultRoutes() };
  const config =
    "confFile" in from
      ? readKeepalived(
          {
            path: resolve(from.confFile),
            id: from.confId ?? hostname().replace(/\..*/, ""),
            env: process.env,
            files: FILES,
          },
          report,
        )
      : fromFlags(settings, from, network, report);
  if (!config) throw usageError(report.findings);
  const programs = findPrograms(config, report);
  const instances = instancesOf(config.groups);
  const running = findProcess(["keepalived", "kube-vip"]);
  const remains = instances.flatMap((instance) => {
    const at = config.places.get(instance.name) ?? { kind: "default", name: "vrrp" };
    if (fenceSeconds !== undefined && fenceSeconds * 1000 < 2 * instance.intervalMs)
      report.error(
        at,
        `a renew deadline of ${fenceSeconds} s is below two of its intervals`,
        "Raise --renew-deadline.",
      );
    if (instance.source && !network.addresses.some(({ ip }) => ip === instance.source)) {
      const message = `its source ${instance.source} is not an address of this host, so it cannot send adverts`;
      report.warn(at, message, "Give this host's own address. The setting may have come from another member.");
    }
    try {
      return surveyInstance(instance, { ...network, instances, current, running, awaitsLinks: config.awaitsLinks });
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      report.error(at, error.message, error.fix);
      return [];
    }
  });
  if (running) {
    const fix = "Stop it, unless it serves only other addresses.";
    report.warn({ kind: "default", name: "vrrp" }, `${running} is running on this host too`, fix);
  }
  if (report.failed) throw usageError(report.findings);
  const groups = config.groups.map((group) => ({
    ...group,
    instances: group.instances.map((each) => ({ ...each, fenceSeconds: fenceSeconds ?? each.fenceSeconds })),
  }));
  const leftovers = remains.flatMap((each) => each.leftovers);
  return { ...config, groups, programs, leftovers, warnings: report.findings.map(describeFinding) };
}
