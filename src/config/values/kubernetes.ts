import { parseJson } from "../../base/json.ts";
import { accept, quote, refuse } from "../report.ts";
import type { ValueType } from "./basic.ts";

const LABEL = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/;

function isSubdomain(text: string): boolean {
  return text.length <= 253 && text.split(".").every((label) => LABEL.test(label));
}

export const namespace: ValueType<string> = {
  placeholder: "namespace",
  parse(text) {
    if (text.length <= 63 && LABEL.test(text)) return accept(text);
    return refuse(
      `${quote(text)} is not a valid name for a namespace`,
      "Use at most 63 lower-case letters, digits and hyphens, with a letter or digit at each end.",
    );
  },
};

export const objectName = (
  kind: string,
): ValueType<{ readonly namespace: string | undefined; readonly name: string }> => ({
  placeholder: "name",
  parse(text) {
    const slash = text.indexOf("/");
    const prefix = slash < 0 ? accept(undefined) : namespace.parse(text.slice(0, slash));
    if (!prefix.ok) return prefix;
    const name = text.slice(slash + 1);
    if (isSubdomain(name)) return accept({ namespace: prefix.value, name });
    return refuse(
      `${quote(name)} is not a valid name for a ${kind}`,
      "Use at most 253 lower-case letters, digits, hyphens and dots, with a letter or digit at each end.",
    );
  },
});

function isAnnotationKey(key: string): boolean {
  const lower = key.toLowerCase();
  const slash = lower.indexOf("/");
  const nameIsValid = /^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/.test(lower.slice(slash + 1));
  return nameIsValid && (slash < 0 || isSubdomain(lower.slice(0, slash)));
}

/** Keys are checked here, because with a bad one the API would refuse the Lease for ever. */
export const annotations: ValueType<Readonly<Record<string, string>>> = {
  placeholder: "json",
  parse(text) {
    const fix = 'Write a JSON object of strings, such as {"example.com/team": "platform"}.';
    const json = parseJson(text);
    if (typeof json !== "object" || json === null || Array.isArray(json)) return refuse("it is not a JSON object", fix);
    const checked: Record<string, string> = {};
    for (const [key, value] of Object.entries(json)) {
      if (!isAnnotationKey(key)) return refuse(`${quote(key)} is not a valid annotation key`, fix);
      if (typeof value !== "string") return refuse(`the value of ${quote(key)} is not a string`, fix);
      checked[key] = value;
    }
    return accept(checked);
  },
};
