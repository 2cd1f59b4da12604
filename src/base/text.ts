/** Escapes control and direction characters, so that other people's text cannot forge a line or drive a terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);
}

/** JSON.stringify escapes only the ASCII ones among those characters. */
export function printableJson(value: unknown, indent?: number): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, undefined, indent).replace(/(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (c) =>
    c.split("").map(escaped).join(""),
  );
}

/** A text file as people save it, without its byte-order mark and with plain line feeds. Undefined if it is binary. */
export function decodeText(bytes: Uint8Array): string | undefined {
  const buffer = Buffer.from(bytes);
  const [first, second] = buffer;
  // YAML 1.2 §5.2: without a byte-order mark, the zero half of the first character shows UTF-16.
  const big = (first === 0xfe && second === 0xff) || first === 0;
  const little = (first === 0xff && second === 0xfe) || second === 0;
  const wide = (big || little) && buffer.length % 2 === 0;
  const text = wide ? (big ? buffer.swap16() : buffer).toString("utf16le") : buffer.toString("utf8");
  return text.includes("\0") ? undefined : text.replace(/^\ufeff+/, "").replace(/\r\n?/g, "\n");
}

export function plural(count: number, noun: string, nouns = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : nouns}`;
}

const NAMES_SHOWN = 5;

export function listed(names: readonly string[]): string {
  const more = names.length - NAMES_SHOWN;
  return `${names.slice(0, NAMES_SHOWN).join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}
