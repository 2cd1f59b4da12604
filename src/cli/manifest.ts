import { basename } from "node:path";
import type { Command } from "commander";
import { printable } from "../base/text.ts";
import { type FlagSpec, flagsOf } from "../config/flags.ts";
import { accept, type Parsed } from "../config/report.ts";
import type { Kind, Order, Output } from "../manifest/generate.ts";
import { flagValues, LOCAL_FILES, RawOption, readBounded } from "./daemon-options.ts";

function own(name: string, placeholder: string, help: string, short?: string): FlagSpec {
  return { name, short, placeholder, isSwitch: placeholder === "bool", group: "Manifest", help };
}

const IMAGE = own("image", "name", "The image. Without a tag it gets buoy's version (default: localhost/buoy)");
const NAME = own("name", "name", "Of the objects (default: buoy, or kube-vip with kube-vip's flags)");
const NAMESPACE = own("namespace", "namespace", "Of the objects (default: kube-system)", "n");
const IN_CLUSTER = own("inCluster", "bool", "Sign in as a ServiceAccount, which a static pod cannot");
const TAINT = own("taint", "bool", "Run on the control plane only, as it always does with the API's VIP");
const SECRET = own("secret", "name", "A Secret to mount at /etc/buoy, for the settings that name a file");
const hidden = (flag: FlagSpec): FlagSpec => ({ ...flag, group: undefined });

const KINDS: Readonly<Record<Kind, { readonly summary: string; readonly options: readonly FlagSpec[] }>> = {
  pod: { summary: "a static pod, for /etc/kubernetes/manifests", options: [IMAGE, NAME, NAMESPACE, IN_CLUSTER] },
  daemonset: {
    summary: "a DaemonSet, which needs the rights of manifest rbac",
    options: [IMAGE, NAME, NAMESPACE, SECRET, TAINT, hidden(IN_CLUSTER)],
  },
  rbac: {
    summary: "a ServiceAccount with the rights that these settings need, or with no settings, for a VIP and Services",
    options: [
      NAME,
      NAMESPACE,
      own("peer-secret", "name", "A Secret in MetalLB's namespace that a BGPPeer names, to be read (repeatable)"),
      own("role", "bool", "Grant nothing across the cluster, by a Role"),
      own("rolebinding", "bool", "The same, by a ClusterRole that is bound in the namespace"),
      // So that one list of flags serves both commands.
      ...[IMAGE, SECRET, TAINT, IN_CLUSTER].map(hidden),
    ],
  },
  systemd: {
    summary: "a unit, for /etc/systemd/system/buoy.service",
    options: [own("program", "file", "Where buoy is on the hosts (default: /usr/local/bin/buoy)")],
  },
};

const CLASS_OPTIONS: readonly FlagSpec[] = [
  own("from", "file", "Your class and its control plane's template, to be rewritten. - is standard input"),
  own("variable", "name", "The variable (default: the one that sets the endpoint, else controlPlaneVip)"),
  own("keep-image", "bool", "With --from, leave the image of your pod as it is"),
  own("api-version", "version", "Without --from: v1beta1 or v1beta2 (default: v1beta2)"),
  own("infrastructure", "kind", "Without --from: your provider's [VERSION/]KIND (default: Metal3ClusterTemplate)"),
  IMAGE,
];

const SPELLINGS = `
kube-vip's flags are taken too, such as --address and --controlplane. They make
a manifest for buoy manager, and kube-vip's variables then count as well.`;

/** buoy's own flags in full, and kube-vip's kept out of the help. */
function daemonFlags(): FlagSpec[] {
  const flags = [...flagsOf("manager").map(hidden), ...flagsOf("run")];
  const byName = new Map(flags.map((flag) => [flag.name, flag.name === "dry-run" ? hidden(flag) : flag]));
  return [...byName.values()].sort((a, b) => flags.indexOf(a) - flags.indexOf(b));
}

function addGenerator(
  command: Command,
  options: readonly FlagSpec[],
  version: string,
  generate: (order: Order) => Promise<Output>,
): void {
  const isOption = (name: string): boolean => options.some((each) => each.name === name);
  // Every start of the daemon builds this tree, and would pay for some thousand options.
  const addOptions = (): void => {
    for (const flag of [...options, ...daemonFlags().filter(({ name }) => !isOption(name))])
      command.addOption(new RawOption(flag));
  };
  deferred.set(command, addOptions);
  command.allowUnknownOption().allowExcessArguments().addHelpText("after", SPELLINGS);
  command.action(async () => {
    const given = Object.entries(flagValues(command));
    const { text, notes } = await generate({
      options: Object.fromEntries(given.filter(([name]) => isOption(name))),
      flags: Object.fromEntries(given.filter(([name]) => !isOption(name))),
      strayArguments: command.args,
      env: process.env,
      files: LOCAL_FILES,
      version,
      isKubeVip: basename(process.argv[1] ?? "") === "kube-vip",
    });
    for (const note of notes) process.stderr.write(`note: ${printable(note)}\n`);
    process.stdout.write(text);
  });
}

async function readInput(path: string, limit: number): Promise<Parsed<Uint8Array>> {
  if (path !== "-") return readBounded(path, limit);
  let bytes = Buffer.alloc(0);
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length > limit) break;
  }
  return accept(bytes);
}

const deferred = new Map<Command, () => void>();

/** Gives the generators their options. It happens by itself when one of them is called. */
export function completeManifestCommands(): void {
  for (const addOptions of deferred.values()) addOptions();
  deferred.clear();
}

export function addManifestCommands(program: Command, version: string): void {
  const add = (command: Command, kind: Kind): void =>
    addGenerator(command, KINDS[kind].options, version, async (order) =>
      (await import("../manifest/generate.ts")).generate(kind, order),
    );
  const manifest = program.command("manifest").description("print the files that install buoy with these settings");
  for (const kind of Object.keys(KINDS) as Kind[]) add(manifest.command(kind).description(KINDS[kind].summary), kind);
  const forClass = manifest
    .command("clusterclass")
    .description("a Cluster API class in which each Cluster states its VIP once");
  addGenerator(forClass, CLASS_OPTIONS, version, async (order) => {
    const { clusterClass } = await import("../manifest/clusterclass/generate.ts");
    return clusterClass(order, readInput);
  });
  const kubeadm = program.command("kubeadm", { hidden: true }).description("kube-vip's name for manifest pod");
  for (const name of ["init", "join"]) add(kubeadm.command(name), "pod");
  program.hook("preSubcommand", (_, command) => {
    if (command === manifest || command === kubeadm) completeManifestCommands();
  });
}
