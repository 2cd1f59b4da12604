import type { Command } from "commander";
import { OperatorError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import { flagsOf } from "../config/flags.ts";
import type { Inputs } from "../config/inputs.ts";
import { fileLayer, flagLayer } from "../config/layers.ts";
import { merge } from "../config/merge.ts";
import { Report, usageError } from "../config/report.ts";
import type { Values } from "../config/schema.ts";
import { readYamlFile } from "../config/yaml-file.ts";
import { flagValues, LOCAL_FILES, RawOption } from "./daemon-options.ts";

const HELP: Readonly<Record<string, string>> = {
  vip: "A mesh's VIP, to take out of WireGuard's allowed IPs (repeatable)",
  pool: "The same, for a mesh's pool (repeatable)",
  config: "The daemon's file of settings, to take those two from",
  "dry-run": "Say what would be removed, without changing anything",
};

function valuesOf(command: Command): Values {
  const report = new Report();
  const inputs: Inputs = {
    mode: "run",
    flags: flagValues(command),
    strayArguments: [],
    env: {},
    hostname: "",
    files: LOCAL_FILES,
  };
  const flags = flagLayer(inputs, report);
  const file = flags.config && readYamlFile(flags.config, LOCAL_FILES, report);
  const { vip, pool } = flags.config && file ? fileLayer(flags.config.text, file, report) : {};
  const { values } = merge([flags, { vip, pool }], "run", report);
  if (report.failed) throw usageError(report.findings);
  return values;
}

export function addCleanCommand(program: Command): void {
  const command = program.command("clean").description("remove what a stopped daemon has left in this host's kernel");
  for (const flag of flagsOf("run")) {
    const help = HELP[flag.name];
    if (help) command.addOption(new RawOption({ ...flag, help, group: "Options" }));
  }
  command.action(async () => {
    const { vip = [], pool = [], "dry-run": dryRun } = valuesOf(command);
    if (process.platform !== "linux")
      throw new OperatorError("the daemon runs on Linux only", { fix: "Run this on the cluster's nodes." });
    const { findRemnants } = await import("../daemon/clean.ts");
    const { remnants, isPartial } = await findRemnants({ vips: vip, pools: pool.flatMap(({ ranges }) => ranges) });
    for (const { what, remove } of remnants) {
      if (!dryRun) await remove();
      console.log(`${dryRun ? "would remove" : "removed"} ${printable(what)}`);
    }
    if (isPartial) console.log("another buoy runs here, so the rest is left to it");
    else if (remnants.length === 0) console.log("nothing of buoy's is left");
  });
}
