// What capture.ts has a release do. Every release's fixtures tell this story, so its values only ever gain more.
export const STORY = {
  vips: ["198.18.0.100", "2001:db8::100"],
  pool: "198.18.8.0/21,2001:db8::1:0/112",
  /** The addresses of the Service web, which is moved to b. */
  web: ["198.18.8.5", "2001:db8::1:5"],
  group: "kube-system/plndr-svcs-lock",
  port: 8080,
  /** Not a secret: it signs the frames in the fixtures. */
  keyFile: "# The first signs.\nfixture-key-0123456789\nfixture-key-older-0123\n",
  meshService: "10.77.0.85",
} as const;

/** The path of every field, as `addresses[].holder`. */
export function fieldsOf(value: unknown, path = ""): string[] {
  if (Array.isArray(value)) return [...new Set(value.flatMap((item) => fieldsOf(item, `${path}[]`)))];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) => [`${path}.${key}`, ...fieldsOf(item, `${path}.${key}`)]);
}

/** Each series as its name and its labels' names. */
export function seriesOf(metrics: string): string[] {
  const samples = metrics.split("\n").filter((line) => /^\w/.test(line));
  return [...new Set(samples.map((line) => line.replace(/="(?:[^"\\]|\\.)*"/g, "").replace(/ .*/, "")))].sort();
}

/** Each command with each of its flags, as `status --format`, from what `--help` prints. */
export async function commandsOf(help: (command: string[]) => Promise<string>, path: string[] = []): Promise<string[]> {
  const text = await help(path);
  const named = (pattern: RegExp, part: string): string[] =>
    Array.from(part.matchAll(pattern), ([, name = ""]) => name);
  const flags = named(/^ {2}(?:-\w, )?(--[\w-]+)/gm, text);
  const commands = named(/^ {2}([a-z][\w-]*)/gm, text.split(/^Commands:$/m)[1]?.split("\n\n")[0] ?? "");
  const below = commands.filter((name) => name !== "help").map((name) => commandsOf(help, [...path, name]));
  return [...flags.map((flag) => [...path, flag].join(" ")), ...(await Promise.all(below)).flat()];
}
