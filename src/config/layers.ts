import { isOwnFlag, swallowedFlag } from "./flags.ts";
import { type Environment, type Inputs, isServiceLink, type Layer } from "./inputs.ts";
import type { Report, Source } from "./report.ts";
import { SETTINGS, variableOf } from "./schema.ts";
import { closest, didYouMean } from "./suggest.ts";
import type { Mapping } from "./yaml-file.ts";

const OFFERED = SETTINGS.filter(([, setting]) => setting.group !== undefined).map(([name]) => name);

export function flagLayer({ flags, mode }: Inputs, report: Report): Layer {
  const layer: Layer = {};
  for (const [name, { type }] of SETTINGS) {
    const values = isOwnFlag(name, mode) ? (flags[name] ?? []) : [];
    if (values.some((value) => swallowedFlag(name, value, report))) continue;
    const texts = values.map((value) => value.trim()).filter((text) => text !== "");
    const text = type.shape === "list" ? texts.join(",") : texts.at(-1);
    if (text) layer[name] = { text, source: { kind: "flag", name: `--${name}` } };
  }
  return layer;
}

export function variableLayer(env: Environment, report: Report): Layer {
  const layer: Layer = {};
  for (const [variable, value = ""] of Object.entries(env)) {
    if (!/^buoy_/i.test(variable) || isServiceLink(variable, value)) continue;
    const source: Source = { kind: "variable", name: variable };
    const [name] = SETTINGS.find(([each]) => variableOf(each) === variable) ?? [];
    if (name === undefined) {
      const meant = closest(variable.slice("BUOY_".length), OFFERED);
      report.warn(
        source,
        "buoy has no such setting, so it is ignored",
        didYouMean(meant && variableOf(meant), "Remove it."),
      );
    } else if (value.trim() !== "") {
      layer[name] = { text: value.trim(), source };
    }
  }
  return layer;
}

export function fileLayer(path: string, file: Mapping, report: Report): Layer {
  const layer: Layer = {};
  for (const [key, { line, value }] of file) {
    const source: Source = { kind: "file", path, line, name: key };
    const entry = SETTINGS.find(([name]) => name === key);
    if (entry === undefined) {
      const fix = didYouMean(closest(key, OFFERED), "The keys are the flags of buoy run, without their dashes.");
      report.error(source, "buoy has no such setting", fix);
      continue;
    }
    const [name, { type }] = entry;
    const items = type.shape === "list" && Array.isArray(value) ? value : [value];
    if (name === "config") {
      report.error(source, "one file cannot name another", "Keep the settings in one file.");
    } else if (!items.every((item) => typeof item === "string")) {
      const wanted = type.shape === "list" ? "a value or a list of values" : "a single value";
      report.error(
        source,
        `it takes ${wanted}`,
        `Write ${name}: VALUE, in quotes if it has brackets or ends in a colon.`,
      );
    } else if (items.some((item) => item !== "")) {
      layer[name] = { text: items.join(","), source };
    }
  }
  return layer;
}
