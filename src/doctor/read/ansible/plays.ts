import { posix } from "node:path";
import type { Place } from "../../model/setting.ts";
import type { Tree } from "../../text/tree.ts";
import { matchesPieces } from "../names.ts";
import type { Host, Inventory } from "./inventory.ts";
import type { Layer } from "./listing.ts";
import { folderOf, isSecretsFile } from "./names.ts";
import { layerOf, settingsIn, type VariableFile } from "./variable-files.ts";

export interface Play {
  readonly pattern: string;
  readonly roles: Inventory["roles"];
  /** From the lowest precedence up. */
  readonly layers: readonly Layer[];
  /** It runs an installer, or else sets an installer's variables. */
  readonly concern: "runs" | "sets" | undefined;
  readonly isPartial: boolean;
}

/** Reads the file of variables at that path, if it was given. */
type Loader = (path: string) => VariableFile | undefined;

const INSTALLER = /rke2|k3s|kubespray|kube[_-]?vip|metal_?lb|^kubernetes\/|(^|\/)cluster\.ya?ml$/i;
const LONGEST_PATTERN = 2_000;
const PLAY_KEYS = ["roles", "tasks", "pre_tasks", "post_tasks", "vars", "vars_files", "gather_facts", "become"];
const ROLE_KEYWORDS = /^(role|name|vars|when|tags|become.*|delegate_.*|environment|ignore_errors|run_once|no_log)$/;

function action(task: Tree, ...names: string[]): Tree | undefined {
  return names.flatMap((name) => [task.get(name), task.get(`ansible.builtin.${name}`)]).find(({ exists }) => exists);
}

export function isPlaybook(document: Tree): boolean {
  return document
    .items()
    .some(
      (play) =>
        action(play, "import_playbook") || (play.get("hosts").exists && PLAY_KEYS.some((key) => play.get(key).branch)),
    );
}

function tasksIn(parent: Tree, keys: readonly string[]): Tree[] {
  return keys
    .flatMap((key) => parent.get(key).items())
    .flatMap((task) => [task, ...tasksIn(task, ["block", "always"])]);
}

/** `vars` may also be a list of mappings. */
function variablesOf(parent: Tree): Layer[] {
  return parent.get("vars").oneOrMore().map(layerOf);
}

/** Whether a task runs, and so what it sets, is decided only during the play. */
function factsSetBy(task: Tree): Layer {
  const facts = [...layerOf(action(task, "set_fact") ?? task.get("set_fact"))];
  return new Map(facts.map(([name, branch]) => [name, { ...branch, value: "", tag: "!fact" }]));
}

function readPlay(play: Tree, folder: string, load: Loader): Play {
  const tasks = tasksIn(play, ["pre_tasks", "tasks", "post_tasks"]);
  const uses: { name: string | undefined; at: Place; layers: Layer[] }[] = [];
  const imported = action(play, "import_playbook");
  if (imported) uses.push({ name: imported.text, at: imported.at, layers: [] });
  for (const role of play.get("roles").items()) {
    const parameters = new Map([...layerOf(role)].filter(([key]) => !ROLE_KEYWORDS.test(key)));
    const name = role.text ?? role.get("role").text ?? role.get("name").text;
    uses.push({ name, at: role.at, layers: [...variablesOf(role), parameters] });
  }
  for (const task of tasks) {
    const role = action(task, "import_role", "include_role");
    const name = role?.get("name").text ?? /\bname=(\S+)/.exec(role?.text ?? "")?.[1];
    if (role) uses.push({ name, at: role.at, layers: variablesOf(task) });
  }

  // Each entry may be a list, of which the first that exists is read.
  const included = tasks.flatMap((task) => action(task, "include_vars") ?? []);
  const wanted = [...play.get("vars_files").oneOrMore(), ...included.map((it) => (it.isMap ? it.get("file") : it))];
  const files = wanted.map((entry): Omit<VariableFile, "path"> => {
    const names = entry.texts().map((name) => name.replace(/^\{\{ *playbook_dir *\}\}\//, ""));
    for (const name of names) {
      const file = load(posix.join(folder, name)) ?? load(posix.join(folder, "vars", name));
      if (file) return file;
    }
    return { variables: new Map(), isPartial: !names.some(isSecretsFile) };
  });

  const installing = uses.filter(
    ({ name = "", layers }) => INSTALLER.test(name) || layers.flatMap(settingsIn).length > 0,
  );
  const layers = [
    ...variablesOf(play),
    ...files.map(({ variables }) => variables),
    ...tasks.map(factsSetBy),
    ...installing.flatMap((use) => use.layers),
  ].filter(({ size }) => size > 0);
  return {
    pattern: imported ? "all" : play.get("hosts").texts().join(","),
    roles: uses.flatMap(({ name, at }) => (name ? [{ name, at }] : [])),
    layers,
    concern: installing.length > 0 ? "runs" : layers.flatMap(settingsIn).length > 0 ? "sets" : undefined,
    isPartial: files.some(({ isPartial }) => isPartial),
  };
}

export function readPlays(path: string, document: Tree, load: Loader): Play[] {
  return document.items().map((play) => readPlay(play, folderOf(path), load));
}

/** Galaxy's `requirements.yml` in both its forms, and a collection's own `galaxy.yml`. */
export function readRequirements(document: Tree): Inventory["requirements"] {
  const [namespace, name] = [document.get("namespace").text, document.get("name")];
  if (namespace)
    return [{ name: `${namespace}.${name.text}`, at: name.at, version: document.get("version").setting() }];
  return [document, document.get("roles"), document.get("collections")]
    .flatMap((list) => list.items())
    .flatMap((item) => {
      // The short form is `source,version,name`.
      const [source, version] = item.text?.split(",") ?? [];
      const name = source ?? item.get("src").text ?? item.get("name").text;
      const setting = item.get("version").setting();
      return name ? [{ name, at: item.at, version: { ...setting, value: version?.trim() ?? setting.value } }] : [];
    });
}

/** The hosts of a play. A template or a regular expression is taken to mean all of them. */
export function selectHosts(pattern: string, hosts: readonly Host[], groups: Inventory["groups"]): ReadonlySet<Host> {
  if (pattern.length > LONGEST_PATTERN || /\{[{%]|~/.test(pattern)) return new Set(hosts);
  const named = (term: string): readonly Host[] => {
    const [, name = term, first, range, last] = /^([^[]+)\[(-?\d+)(:(\d*))?\]$/.exec(term) ?? [];
    const pieces = name.split("*");
    const matches = (each: string): boolean => matchesPieces(pieces, each);
    const found = groups.get(name) ?? [
      ...[...groups].flatMap(([group, members]) => (matches(group) ? members : [])),
      ...hosts.filter((host) => matches(host.name)),
    ];
    if (first === undefined) return found;
    return found.slice(Number(first), range && !last ? undefined : Number(last ?? first) + 1 || undefined);
  };
  const terms = pattern.match(/(?:[^\s,:[]|\[[^[\]]*\])+/g) ?? [];
  const plain = terms.filter((term) => !/^[&!]/.test(term));
  let selected = plain.length > 0 ? plain.flatMap(named) : hosts;
  for (const term of terms.filter((each) => /^[&!]/.test(each))) {
    const others = new Set(named(term.slice(1)));
    selected = selected.filter((host) => others.has(host) === term.startsWith("&"));
  }
  return new Set(selected);
}
