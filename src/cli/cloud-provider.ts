// kube-vip's cloud provider is `buoy run` in the allocate role. This turns its flags and variables into that command.
import type { Command } from "commander";
import type { Environment } from "../config/inputs.ts";
import { parseGoSeconds } from "../config/kube-vip/go.ts";
import {
  accept,
  describeFinding,
  type Parsed,
  quote,
  Report,
  refuse,
  type Source,
  usageError,
} from "../config/report.ts";
import { type Name, SCHEMA, variableOf } from "../config/schema.ts";
import { CLOUD_PROVIDER_LEASE } from "../config/services.ts";
import { boolean, type ValueType } from "../config/values/basic.ts";
import { namespace } from "../config/values/kubernetes.ts";
import { createLog } from "../daemon/logger.ts";

const TIMERS = ["lease-duration", "renew-deadline", "retry-period"] as const;
const READ = [
  ...["resource-name", "resource-namespace", ...TIMERS].map((name) => `leader-elect-${name}`),
  ...["kubeconfig", "master", "v"],
];
/** Those of every cloud-controller-manager that tune what buoy does not have. */
const IGNORED =
  `authentication-kubeconfig authorization-kubeconfig authorization-always-allow-paths bind-address cert-dir
  cloud-config cloud-provider cluster-cidr cluster-name concurrent-service-syncs controllers feature-gates kube-api-burst
  kube-api-qps leader-elect-resource-lock logging-format min-resync-period secure-port tls-cert-file tls-cipher-suites
  tls-min-version tls-private-key-file vmodule webhook-secure-port`.split(/\s+/);
const READ_SWITCHES = ["OutSideCluster", "leader-elect"];
const IGNORED_SWITCHES = `allocate-node-cidrs allow-untagged-cloud authentication-skip-lookup configure-cloud-routes
  profiling use-service-account-credentials`.split(/\s+/);

/** Go's `1m30s`, rounded up to whole seconds. */
function goSeconds(text: string): Parsed<number> {
  const seconds = parseGoSeconds(text);
  if (seconds === undefined) return refuse(`${quote(text)} is not a duration`, "Write it with a unit, such as 15s.");
  return accept(Math.ceil(seconds));
}

/** Takes the provider's flags out, as Go reads them: only a switch goes without a value. */
function split(args: readonly string[], report: Report): { flags: Map<string, string>; rest: string[] } {
  const [flags, rest, queue] = [new Map<string, string>(), [] as string[], [...args]];
  for (let argument = queue.shift(); argument !== undefined; argument = queue.shift()) {
    const [, name = "", inline] =
      /^--([^=]+)(?:=(.*))?$/s.exec(argument.replace(/^-v=?(?=\d)/, "--v=").replace(/^-v$/, "--v")) ?? [];
    const source: Source = { kind: "flag", name: `--${name}` };
    const isSwitch = READ_SWITCHES.includes(name) || IGNORED_SWITCHES.includes(name);
    if (!isSwitch && !READ.includes(name) && !IGNORED.includes(name)) {
      rest.push(argument);
      continue;
    }
    const value = inline ?? (isSwitch ? "true" : queue[0]?.startsWith("--") ? undefined : queue.shift());
    if (value === undefined) report.error(source, "it has no value", "Give it a value.");
    else if (READ.includes(name) || READ_SWITCHES.includes(name)) flags.set(name, value);
    else report.warn(source, "buoy has no use for it, so it is ignored", "Remove it.");
  }
  return { flags, rest };
}

export interface Translation {
  /** For `buoy run`. */
  readonly args: string[];
  readonly warnings: string[];
}

/** buoy's own flags and variables pass through, and beat the provider's. Throws one UsageError for all problems. */
export function translateCloudProvider(args: readonly string[], env: Environment): Translation {
  const report = new Report();
  const { flags, rest } = split(args, report);
  const read = <T>(source: Source, given: string | undefined, { parse }: Pick<ValueType<T>, "parse">): T | undefined =>
    given?.trim() ? report.take(source, parse(given.trim())) : undefined;
  const flag = <T>(name: string, type: Pick<ValueType<T>, "parse">): T | undefined =>
    read({ kind: "flag", name: `--${name}` }, flags.get(name), type);
  const variable = <T>(name: string, type: ValueType<T>): T | undefined =>
    read({ kind: "variable", name }, env[name], type);

  const configMap = variable("KUBEVIP_CONFIG_MAP", SCHEMA["pool-config-map"].type);
  const home = variable("KUBEVIP_NAMESPACE", namespace) ?? configMap?.namespace ?? "kube-system";
  const byClass = variable("KUBEVIP_ENABLE_LOADBALANCERCLASS", boolean);
  const className = variable("KUBEVIP_CUSTOM_LOADBALANCERCLASS_NAME", SCHEMA["load-balancer-class"].type);
  const lease = flag("leader-elect-resource-name", SCHEMA["services-lease-name"].type);
  const leaseHome = flag("leader-elect-resource-namespace", namespace) ?? lease?.namespace ?? "kube-system";
  const outside = flag("OutSideCluster", boolean) ? `${env.HOME ?? ""}/.kube/config` : undefined;
  if (flag("leader-elect", boolean) === false)
    report.warn({ kind: "flag", name: "--leader-elect" }, "buoy allocates only while it holds the Lease", "Remove it.");

  const settings: Partial<Record<Name, string | number | boolean>> = {
    services: true,
    "service-role": "allocate",
    // The provider serves no metrics there, and a buoy manager on the host's network does.
    listen: "off",
    "pool-config-map": `${home}/${configMap?.name ?? "kubevip"}`,
    "services-lease-name": `${leaseHome}/${lease?.name ?? CLOUD_PROVIDER_LEASE}`,
    "class-only": byClass,
    // Otherwise the provider leaves every Service that has a class alone, also one with kube-vip's.
    "load-balancer-class": byClass ? (className ?? SCHEMA["load-balancer-class"].default.manager) : undefined,
    kubeconfig: flags.get("kubeconfig")?.trim() || outside,
    "api-server": flag("master", SCHEMA["api-server"].type) && flags.get("master"),
    "log-level": Number(flags.get("v")) >= 4 ? "debug" : undefined,
  };
  for (const name of TIMERS) {
    const parse = (text: string): Parsed<number> => {
      const seconds = goSeconds(text);
      return seconds.ok ? SCHEMA[name].type.parse(String(seconds.value)) : seconds;
    };
    settings[name] = flag(`leader-elect-${name}`, { parse });
  }
  if (report.failed) throw usageError(report.findings);

  const translated = Object.entries(settings)
    .filter(([name, value]) => value !== undefined && !env[variableOf(name as Name)]?.trim())
    .filter(([name]) => !rest.some((argument) => argument.split("=")[0] === `--${name}`))
    .map(([name, value]) => `--${name}=${value}`);
  return { args: [...translated, ...rest], warnings: report.findings.map(describeFinding) };
}

export function addCloudProviderCommand(program: Command): void {
  program
    .command("cloud-provider")
    .description("allocate the Services' addresses, configured as kube-vip's cloud provider is")
    .allowUnknownOption()
    .allowExcessArguments()
    .addHelpText("after", "\nIt takes the provider's flags and KUBEVIP_ variables, and the options of buoy run.")
    .action(async (_options, command: Command) => {
      const { args, warnings } = translateCloudProvider(command.args, process.env);
      const log = createLog({ level: "warn", format: "auto" }, process.stderr);
      for (const warning of warnings) log("warn", warning);
      await program.parseAsync(["run", ...args], { from: "user" });
    });
}
