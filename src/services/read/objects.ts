import { type Ip, parseIp } from "../../base/address.ts";
import { type Fields, fields, list, text } from "../../base/json.ts";
import { type Labels, type Selector, selectorOf } from "../../base/selector.ts";

export function texts(value: unknown): string[] {
  return list(value).flatMap((item) => text(item) ?? []);
}

export function numberOf(value: unknown): number {
  return typeof value === "number" ? value : 0;
}

export function ips(values: readonly unknown[]): Ip[] {
  return [...new Set(values.flatMap((value) => parseIp(text(value) ?? "") ?? []))];
}

export function stringMap(value: unknown): Labels {
  return Object.fromEntries(Object.entries(fields(value)).map(([key, item]) => [key, text(item) ?? ""]));
}

export function nameOf(raw: Fields): string {
  return text(fields(raw.metadata).name) ?? "";
}

export function labelsOf(raw: Fields): Labels {
  return stringMap(fields(raw.metadata).labels);
}

export function readSelector(value: unknown): Selector {
  const { matchLabels, matchExpressions } = fields(value);
  const expressions = list(matchExpressions)
    .map(fields)
    .map(({ key, operator, values }) => ({
      key: text(key) ?? "",
      operator: text(operator) ?? "",
      values: list(values).map((each) => text(each) ?? ""),
    }));
  return [...selectorOf(stringMap(matchLabels)), ...expressions];
}
