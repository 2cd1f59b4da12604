// The languages that doctor reads with code of its own.
import assert from "node:assert/strict";
import { LIMITS } from "../../../src/doctor/limits.ts";
import { parseHosts } from "../../../src/doctor/read/ansible/host-ranges.ts";
import { parseTemplate } from "../../../src/doctor/read/ansible/jinja/template.ts";
import { SyntaxFault, Unsupported } from "../../../src/doctor/read/ansible/jinja/tokens.ts";
import { parseLiteral } from "../../../src/doctor/read/ansible/python.ts";
import { renderTemplate } from "../../../src/doctor/read/cluster-api/go-template/render.ts";
import type { Value } from "../../../src/doctor/read/cluster-api/go-template/values.ts";
import { splitWords } from "../../../src/doctor/read/launches/shell.ts";
import { FullReader } from "../../../src/doctor/text/full-yaml.ts";
import { QuickReader } from "../../../src/doctor/text/quick-yaml.ts";
import { fileText } from "../../../src/doctor/text/text.ts";
import { toData } from "../../../src/doctor/text/tree.ts";
import { parseYaml } from "../../../src/doctor/text/yaml.ts";

const COMPARED_BYTES = 8192;

export function yaml(input: Buffer): void {
  const source = fileText("a.yaml", input.toString());
  parseYaml(source);
  const text = source.content;
  if (text.length > COMPARED_BYTES || /^(---|%)/m.test(text)) return;
  const quick = new QuickReader(source, text, 1, LIMITS.values).read();
  if (!quick || quick.value === null) return;
  const full = new FullReader(source).read({ text, line: 1 });
  if (Array.isArray(full))
    assert.deepEqual([toData(quick)], full.map(toData), "the quick reader and the library agree");
}

export function jinja(input: Buffer): void {
  const text = input.toString();
  parseLiteral(text);
  parseHosts(text, 1000);
  splitWords(text);
  try {
    parseTemplate(text);
  } catch (error) {
    if (!(error instanceof SyntaxFault || error instanceof Unsupported)) throw error;
  }
}

const DATA: Value = new Map<string, Value>([
  ["vip", "192.0.2.9"],
  ["port", 6443],
  ["on", true],
  ["list", ["a", "b", 3]],
  ["builtin", new Map([["cluster", new Map([["name", "one"]])]])],
]);

export function goTemplate(input: Buffer): void {
  renderTemplate(input.toString(), DATA);
}
