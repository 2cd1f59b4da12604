/** Each name once, for a sentence: `a, b and c`, or `a, b, c and 3 more`. */
export function enumerate(names: Iterable<string | number>): string {
  const all = [...new Set(names)];
  const shown = all.length > 4 ? [...all.slice(0, 3), `${all.length - 3} more`] : all;
  return shown.length < 2 ? shown.join("") : `${shown.slice(0, -1).join(", ")} and ${shown.at(-1)}`;
}
