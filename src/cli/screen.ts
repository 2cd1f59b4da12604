export interface Size {
  readonly columns: number;
  readonly rows: number;
}

function wrapped(lines: readonly string[], columns: number): string[] {
  return lines.flatMap((line) => {
    const characters = [...line];
    const count = Math.max(1, Math.ceil(characters.length / columns));
    return Array.from({ length: count }, (_, row) => characters.slice(row * columns, (row + 1) * columns).join(""));
  });
}

/** The rows of one picture. `foot` keeps up to a third of the screen, and `body` is cut short for it. */
export function fitted(body: readonly string[], foot: readonly string[], { columns, rows }: Size): string[] {
  const height = Math.max(1, rows - 1);
  const all = wrapped(body.slice(0, height + 1), columns);
  const bottom = wrapped(foot, columns).slice(0, Math.max(height - all.length, Math.floor(height / 3)));
  const room = height - bottom.length;
  if (all.length <= room) return [...all, ...bottom];
  return [...all.slice(0, room - 1), "... buoy status shows the rest".slice(0, columns), ...bottom];
}

/**
 * Draws over the last picture, which does not flicker. No mode of the terminal outlasts the write, so nothing needs
 * mending however the process ends. Wrapping is off meanwhile, for characters that are two columns wide.
 */
export function painted(rows: readonly string[]): string {
  return `\x1b[?7l\x1b[H${rows.map((row) => `\x1b[2K${row}\n`).join("")}\x1b[J\x1b[?7h`;
}
