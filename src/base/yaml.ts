import { type Document, type DocumentOptions, type ParseOptions, parseDocument, type SchemaOptions, visit } from "yaml";

const MOST_ALIASES = 100;

/** Throws if its aliases are too many, or lead nowhere. The library would search the whole document for each. */
export function plainOf(document: Document): unknown {
  let aliases = 0;
  visit(document, { Alias: () => void aliases++ });
  if (aliases > MOST_ALIASES) throw new RangeError("too many aliases");
  return document.toJS({ maxAliasCount: MOST_ALIASES });
}

/** The library's `parse`, less its searches for repeated keys and for each error's line, which are quadratic. */
export function parseYaml(source: string, options: ParseOptions & DocumentOptions & SchemaOptions = {}): unknown {
  const document = parseDocument(source, { ...options, prettyErrors: false, uniqueKeys: false, logLevel: "error" });
  if (document.errors[0]) throw document.errors[0];
  return plainOf(document);
}
