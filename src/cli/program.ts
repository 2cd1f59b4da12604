import { Command, Option } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { OperatorError } from "../base/errors.ts";
import type { Mode } from "../config/schema.ts";
import { createLog } from "../daemon/logger.ts";
import { addCleanCommand } from "./clean.ts";
import { addCloudProviderCommand } from "./cloud-provider.ts";
import { addCompletionCommand } from "./completion.ts";
import { addDaemonOptions, loadSettings } from "./daemon-options.ts";
import { addManifestCommands } from "./manifest.ts";
import { drain, move } from "./moves.ts";
import { rebalance } from "./service-moves.ts";
import { showStatus } from "./status.ts";

function daemonCommand(program: Command, mode: Mode, summary: string): void {
  const command = program.command(mode).description(summary);
  addDaemonOptions(command, mode);
  command.action(async () => {
    const { settings, warnings } = loadSettings(command, mode);
    if (process.platform !== "linux")
      throw new OperatorError("the daemon runs on Linux only", { fix: "Run it on the cluster's nodes." });
    const log = createLog(settings.log, process.stderr);
    for (const warning of warnings) log("warn", warning);
    if (settings.vipSource) {
      const { runWithFoundVip } = await import("../daemon/found-vip.ts");
      return runWithFoundVip(settings, settings.vipSource, log, manifest.version);
    }
    const { runDaemon } = await import("../daemon/daemon.ts");
    await runDaemon(settings, log, manifest.version);
  });
}

function clusterCommand(program: Command, usage: string, summary: string): Command {
  return program
    .command(usage)
    .description(summary)
    .option("--kubeconfig <file>", "go through the API, not the daemon on this host")
    .option("--lease-name <[namespace/]name>", "the Lease to use there (default: kube-system/plndr-cp-lock)")
    .option(
      "--services-lease-name <[namespace/]name>",
      "the placer's Lease there (default: kube-system/plndr-svcs-lock)",
    );
}

/** Every command. `path` is that of the running program, which the demo starts again. */
export function createProgram(path: string): Command {
  const program = new Command("buoy").description(manifest.description).version(manifest.version).exitOverride();
  daemonCommand(program, "run", "share a virtual IP address, or the Services' addresses, among the hosts on a link");
  daemonCommand(program, "manager", "the same, configured by kube-vip's variables and flags");
  addCloudProviderCommand(program);
  clusterCommand(program, "status", "show each address: holder, since when, why, successor; Services and pools")
    .addOption(new Option("--format <format>", "the output").choices(["text", "json"]).default("text"))
    .option("-w, --watch", "go on: redraw on a terminal, and otherwise print each change")
    .action(async (options) => {
      if (options.watch) await (await import("./watch.ts")).watchStatus(options);
      else process.exitCode = await showStatus(options);
    });
  clusterCommand(program, "move <address>", "hand an address to another node")
    .option("--to <node>", "the node to take it (default: the successor)")
    .action((address, options) => move(address, options));
  clusterCommand(program, "drain <node>", "move addresses off a node, and keep them off").action((node, options) =>
    drain(node, true, options),
  );
  clusterCommand(program, "undrain <node>", "let a drained node hold addresses again").action((node, options) =>
    drain(node, false, options),
  );
  clusterCommand(program, "rebalance", "spread the Services' addresses evenly over the nodes").action((options) =>
    rebalance(options),
  );
  addCleanCommand(program);
  const repeated = (value: string, earlier: readonly string[] = []): string[] => [...earlier, value];
  program
    .command("doctor [paths...]")
    .description("say why an address does not work, from files (- for standard input), a cluster or this host")
    .option("--cluster", "read the live cluster")
    .option("--kubeconfig <file>", "the cluster to read (default: as kubectl finds it)")
    .option("--host", "read this host's network and configuration")
    .option("--vip <address>", "with --host, another address to ask about (repeatable)", repeated)
    .addOption(new Option("--format <format>", "the output").choices(["text", "json", "sarif"]).default("text"))
    .addOption(new Option("--color <when>", "colour the text").choices(["auto", "always", "never"]).default("auto"))
    .option("--ignore <id>", "leave out the findings of a check (repeatable)", repeated)
    .option("--explain <id>", "describe a check, or list them with: all")
    .action(async (paths, options) => {
      const { runDoctor } = await import("./doctor.ts");
      process.exitCode = await runDoctor(paths, options, manifest.version);
    });
  addManifestCommands(program, manifest.version);
  program
    .command("demo")
    .description("watch a failover, in private network namespaces")
    .action(async () => {
      const { runDemo } = await import("../demo/demo.ts");
      await runDemo({ program: path });
    });
  program.command("version", { hidden: true }).action(() => console.log(manifest.version));
  addCompletionCommand(program);
  return program;
}
