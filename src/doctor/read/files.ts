import { append } from "../grouping.ts";
import { LIMITS } from "../limits.ts";
import type { Place } from "../model/setting.ts";
import type { Text } from "../text/text.ts";
import { Tree } from "../text/tree.ts";
import { parseYaml, type Yaml } from "../text/yaml.ts";
import { findAnsible } from "./ansible/find.ts";
import { readClusterApi } from "./cluster-api/read.ts";
import { flatten, readChart, readDocument, textReaderFor } from "./dispatch.ts";
import { mergeDropIns } from "./distributions/rancher-config.ts";
import { readInventory } from "./installers/read.ts";
import type { Notebook } from "./notes.ts";
import { ourFault } from "./notes.ts";
import { rewrite, unknownAt } from "./packaging/branches.ts";
import { unpack } from "./packaging/unpack.ts";
import type { Document, LooseFile } from "./reader.ts";
import { noteRepeats, noteSyntax } from "./syntax.ts";

const YAML_NAME = /\.ya?ml$/i;
const YAML_START = /^(?:[ \t]*(?:#.*)?\n)*[ \t]*(?:---|%YAML|\{\s*"|-\s+[\w"']|["']?[\w./-]+["']?[ \t]*:(?:\s|$))/;
const LOCK_FILE = /(?:^|[/.-])lock\.(?:json|ya?ml)$|\.lock$/i;
const OBJECT = /^apiVersion:|"apiVersion"\s*:\s*"(?:[\w.-]{1,253}\/)?v\d/m;
const FOREIGN = "It is no kind of file that doctor reads.";

/** The schemas of CRDs are the bulk of many repositories, and no reader looks at them. */
function withoutSchemas(yaml: Yaml): Yaml {
  const slim = (tree: Tree): Tree =>
    tree.branch && tree.get("kind").text === "CustomResourceDefinition"
      ? Tree.root(rewrite(tree.branch, (branch, key) => (key === "openAPIV3Schema" ? unknownAt(branch) : branch)))
      : tree;
  return { ...yaml, documents: yaml.documents.map(slim) };
}

function readOrKeep(text: Text, book: Notebook, loose: LooseFile[]): void {
  const { name, content } = text;
  const isLock = LOCK_FILE.test(name) && !OBJECT.test(content);
  const reader = isLock ? undefined : textReaderFor(text);
  const isYaml = YAML_NAME.test(name) || /\.json$/i.test(name) || YAML_START.test(content.slice(0, 16384));
  if (reader) reader.read(text, book.file(name));
  else
    loose.push({
      text,
      yaml: !isLock && (isYaml || OBJECT.test(content)) && !isProse(name) ? withoutSchemas(parseYaml(text)) : undefined,
    });
}

/** Manuals and scripts quote manifests. */
function isProse(name: string): boolean {
  return /\.(md|mdx|rst|adoc|html?|sh|bash|py|go|[cm]?[jt]s|tf|nix|rb|ps1|jsonnet|libsonnet|cue|patch|diff)$/i.test(
    name,
  );
}

/** Other JSON often has comments, and is not ours to judge. */
function documentsOf({ text, yaml }: LooseFile, book: Notebook): Document[] {
  const notes = book.file(text.name);
  const isOurs = YAML_NAME.test(text.name) || text.name === "-" || OBJECT.test(text.content);
  if (yaml && isOurs) noteSyntax(text, yaml, notes);
  else if (!yaml?.documents.length || yaml.faults.length > 0) notes.skip({ file: text.name }, FOREIGN);
  return (yaml?.documents ?? []).flatMap(flatten).map((tree) => ({ path: text.name, tree }));
}

/** Returns the files that are not Ansible's. */
async function readAnsible(loose: readonly LooseFile[], book: Notebook): Promise<readonly LooseFile[]> {
  const small = loose.filter(({ text }) => text.content.length <= LIMITS.ansibleBytes);
  const ansible = book.guarded({ object: "the Ansible files" }, () => findAnsible(small, book));
  if (!ansible) return loose;
  try {
    for (const inventory of ansible.inventories)
      await readInventory(inventory, book).catch((error) =>
        book.gaps.push({ at: { file: inventory.path }, reason: ourFault(error) }),
      );
  } finally {
    ansible.close();
  }
  return loose.filter((file) => !ansible.taken.has(file));
}

/** Returns the places of the documents and charts that said something, by file. */
function readDocuments(written: readonly Document[], book: Notebook): ReadonlyMap<string | undefined, Place[]> {
  const telling = new Map<string | undefined, Place[]>();
  const tell = (at: Place): void => append(telling, at.file, at);
  // Without their patches, the documents would be judged as they are never applied.
  const { documents = [], charts = [] } = book.guarded({ object: "the manifests" }, () => unpack(written, book)) ?? {};
  for (const { path, chart } of charts) {
    if (!book.guarded(chart.at, () => readChart(chart, book.file(path)))) continue;
    tell(chart.at);
    for (const [, value] of chart.values.entries()) tell(value.at);
  }

  const merged = book.guarded({ object: "the drop-ins" }, () => mergeDropIns(documents)) ?? documents;
  const others = new Set(
    book.guarded({ object: "Cluster API's objects" }, () => readClusterApi(merged, book)) ?? merged,
  );
  const foreign = new Set<string | undefined>();
  for (const document of merged) {
    const { at } = document.tree;
    const notes = book.file(document.path);
    const before = notes.count;
    const isKnown = !others.has(document) || (book.guarded(at, () => readDocument(document, notes)) ?? true);
    if (!others.has(document) || notes.count > before) tell(at);
    if (isKnown || foreign.has(at.file)) continue;
    foreign.add(at.file);
    notes.skip(at, "It is no kind of document that doctor reads.");
  }
  return telling;
}

/** Recognises each file by its content, and notes what it says. */
export async function readFiles(texts: Iterable<Text>, book: Notebook): Promise<void> {
  const loose: LooseFile[] = [];
  for (const text of texts) book.guarded({ file: text.name }, () => readOrKeep(text, book, loose));
  const others = await readAnsible(loose, book);
  const written = others.flatMap((file) => book.guarded({ file: file.text.name }, () => documentsOf(file, book)) ?? []);
  const telling = readDocuments(written, book);
  for (const { text, yaml } of others)
    if (yaml?.repeats.length)
      noteRepeats(text, yaml, yaml.documents.flatMap(flatten), telling.get(text.name) ?? [], book.file(text.name));
}
