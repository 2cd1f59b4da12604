/** Case and separators are the commonest slips, so they cost nothing. */
export function skeleton(name: string): string {
  return name.toLowerCase().replace(/[-_.\s]/g, "");
}

/** Edits from `a` to `b`, where swapping two neighbours is one edit. */
function distance(a: string, b: string): number {
  let older: number[] = [];
  let above = Array.from({ length: b.length + 1 }, (_, j) => j);
  const at = (row: readonly number[], j: number): number => row[j] ?? Number.POSITIVE_INFINITY;
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const replace = at(above, j - 1) + (a[i - 1] === b[j - 1] ? 0 : 1);
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(older, j - 2) + 1 : replace;
      row.push(Math.min(at(above, j) + 1, at(row, j - 1) + 1, replace, swap));
    }
    [older, above] = [above, row];
  }
  return at(above, b.length);
}

/** The name that was probably meant, if one is close enough. */
export function closest<Name extends string>(name: string, known: Iterable<Name>): Name | undefined {
  const typed = skeleton(name);
  const limit = typed.length < 8 ? 1 : 2;
  let bestScore = Number.POSITIVE_INFINITY;
  let best: Name | undefined;
  for (const candidate of known) {
    const meant = skeleton(candidate);
    if (Math.abs(meant.length - typed.length) > limit) continue;
    const edits = distance(typed, meant);
    // Between equals, a name that was cut short is the likelier slip.
    const score = meant.startsWith(typed) ? edits - 0.5 : edits;
    if (edits <= limit && score < bestScore) [best, bestScore] = [candidate, score];
  }
  return best;
}

export function didYouMean(meant: string | undefined, otherwise: string): string {
  return meant === undefined ? otherwise : `Did you mean ${meant}?`;
}
