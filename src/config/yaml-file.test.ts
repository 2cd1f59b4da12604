import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { start } from "./testing.ts";

const read = (content: string | Uint8Array) =>
  start("run", { flags: { config: "b.yaml" }, files: { "b.yaml": content } });
const CLEAN = 'vip:\n  - 192.0.2.10\n  - "2001:db8::10"\nnode-name: 010\nlisten: off\ndry-run: true\n';
const utf16 = (text: string) => Buffer.from(text, "utf16le");

test.each<[string, string | Uint8Array]>([
  ["as it is", CLEAN],
  ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["CR", CLEAN.replaceAll("\n", "\r")],
  ["a byte-order mark", `\ufeff${CLEAN}`],
  ["UTF-16LE", utf16(`\ufeff${CLEAN}`)],
  ["UTF-16BE", utf16(`\ufeff${CLEAN}`).swap16()],
  ["UTF-16 without a mark", utf16(CLEAN)],
  ["a Latin-1 comment", Buffer.from(`# café\n${CLEAN}`, "latin1")],
  ["empty documents", `---\n# nothing\n---\n${CLEAN}...\n---\n`],
  ["YAML 1.1", `%YAML 1.1\n---\n${CLEAN}`],
  ["True", CLEAN.replace("true", "True")],
  ["a standard tag", CLEAN.replace("true", "!!bool true")],
  ["a tab after the colon", CLEAN.replace("listen: ", "listen:\t")],
  ["empty values", `${CLEAN}port:\ninterface: null\ncluster-name: ""\narp-proxy: []\n`],
  ["an alias", `${CLEAN.replace("off", "&no off")}allow-unnumbered: *no\n`],
  [
    "JSON with tabs",
    JSON.stringify(
      { vip: ["192.0.2.10", "2001:db8::10"], "node-name": "010", listen: "off", "dry-run": true },
      null,
      "\t",
    ),
  ],
])("reads a file with %s", (_, content) => {
  expect(read(content)).toMatchObject({
    errors: [],
    settings: { vips: ["192.0.2.10", "2001:db8::10"], nodeName: "010", listen: [], dryRun: true, interface: undefined },
  });
});

const bomb = Array.from({ length: 12 }, (_, i) => `k${i + 1}: &k${i + 1} [${`*k${i},`.repeat(9)}]`).join("\n");

test.each<[string | Uint8Array, RegExp]>([
  ["vip:\n\t- 192.0.2.10", /^b.yaml:2: a tab is used to indent/],
  ["port: 1\n\nport: 2", /^b.yaml:3: "port" is also set on line 1/],
  ["port: 1\n---\nport: 2", /^b.yaml:3: a second YAML document/],
  ["vip=192.0.2.10", /^b.yaml:1: it holds no settings/],
  ["port: 1\nvip:192.0.2.10\nlisten: off", /^b.yaml:2: a colon, or the space after it/],
  ["listen: [::1]:80", /^b.yaml:1: .*put quotes around/],
  ["vip: {{ address }}", /^b.yaml:1: .*render it first/],
  ["```yaml\nvip: 192.0.2.10\n```", /^b.yaml:1: the line is a Markdown fence/],
  ['// buoy\n{"vip": "192.0.2.10"}', /^b.yaml:1: the line is a \/\/ comment/],
  ["port: 1\nvip:\u00a0192.0.2.10", /^b.yaml:2: the line holds a no-break space/],
  ["vip: !vault abc", /^b.yaml:1: a value has a tag/],
  ["<<: {port: 1}", /^b.yaml:1: merge keys/],
  ["vip: *nowhere", /^b.yaml:1: an alias has no anchor/],
  [Buffer.from("vip: 192.0.2.10\nnode-name: café", "latin1"), /^b.yaml:2: node-name: .*not UTF-8/],
  [Uint8Array.of(0xff, 0xfe, 0, 0, 0x61, 0, 0, 0), /^b.yaml: it is not UTF-8 or UTF-16/],
  ["#".repeat(65_537), /^b.yaml: it is larger than 64 KiB/],
  [`a: ${"[".repeat(60_000)}`, /^b.yaml:1: it nests more than 16 levels/],
  ["- ".repeat(30_000), /^b.yaml:1: it nests more than 16 levels/],
  ["a: &a [*a]", /^b.yaml:1: it nests more than 16 levels/],
  [`k0: &k0 x\n${bomb}`, /it uses more than 32 aliases/],
  ["# nothing yet\n", /^vip: no address is given/],
])("names the cause of fault %#", (content, error) => {
  expect(read(content).errors).toEqual([expect.stringMatching(error)]);
});

test("whatever YAML's own writer quotes, folds or leaves bare comes back as the same text", () => {
  const property = fc.property(fc.stringMatching(/^[!-~]{1,40}$/), fc.constantFrom("1.1", "1.2"), (name, version) => {
    const { settings } = read(stringify({ vip: "192.0.2.10", "cluster-name": name }, { version }));
    expect(settings?.clusterName).toBe(name);
  });
  fc.assert(property, { seed: 12, numRuns: 300 });
});

test("any bytes give settings or an error, never an exception", () => {
  const unit = fc.constantFrom(
    ..."[]{}:,-?&*!|>#'\"%\\\t\n ",
    "vip",
    ": ",
    "\n  ",
    "---",
    "!!set ",
    "!!binary ",
    "!!omap ",
    "!!pairs ",
    "a",
  );
  const property = fc.property(fc.oneof(fc.string({ unit, maxLength: 30 }), fc.uint8Array()), (content) => {
    const { settings, errors } = read(content);
    expect(errors.length > 0).toBe(settings === undefined);
  });
  fc.assert(property, { seed: 12, numRuns: 2000 });
});
