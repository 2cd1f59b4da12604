// Several files as one input: each begins with a line `==> PATH`.

export function joinFiles(files: readonly (readonly [path: string, content: string])[]): string {
  return files.map(([path, content]) => `==> ${path}\n${content}`).join("\n");
}

export function splitFiles(input: Buffer): [path: string, content: string][] {
  const parts = `\n${input}`.split("\n==> ").slice(1);
  const named = parts.map((part): [string, string] => {
    const end = `${part}\n`.indexOf("\n");
    return [part.slice(0, Math.min(end, 255)), part.slice(end + 1)];
  });
  return [...new Map(named)];
}
