import { posix } from "node:path";

/** The path itself, and then each folder above it. */
export function ancestry(path: string): string[] {
  const paths = [path];
  for (let above = posix.dirname(path); above !== paths.at(-1); above = posix.dirname(above)) paths.push(above);
  return paths;
}

/** Whether the text is these pieces, with anything between them. Each is taken at its first place, so none is slow. */
export function matchesPieces([first = "", ...rest]: readonly string[], text: string): boolean {
  const last = rest.pop();
  if (last === undefined) return text === first;
  let from = first.length;
  for (const piece of rest) {
    const found = text.indexOf(piece, from);
    if (found < 0) return false;
    from = found + piece.length;
  }
  return text.startsWith(first) && text.slice(from).endsWith(last);
}
