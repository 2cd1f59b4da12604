import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const PROJECT = join(dirname(fileURLToPath(import.meta.url)), "../../..");

const NODE_PREFIX = dirname(dirname(process.execPath));
const MOUNTS = {
  "/run/lab/buoy/dist": join(PROJECT, "dist"),
  "/run/lab/buoy/node_modules": join(PROJECT, "node_modules"),
  "/run/lab/buoy/package.json": join(PROJECT, "package.json"),
  "/run/lab/node": NODE_PREFIX,
};

/** Node and the built program as a host sees them. A home folder is closed to a process without root's full rights. */
export const NODE = join("/run/lab/node", process.execPath.slice(NODE_PREFIX.length));
export const PROGRAM = "/run/lab/buoy/dist/buoy.js";

const quoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** Shell commands that put `NODE` and `PROGRAM` in place, in a private /run. */
export const MOUNT_PROJECT = [
  "umask 022",
  "mount -n -t tmpfs -o mode=755 run /run",
  `mkdir -p ${quoted(join(PROJECT, "dist"))} /run/lab/buoy/dist /run/lab/buoy/node_modules /run/lab/node`,
  ": >/run/lab/buoy/package.json",
  ...Object.entries(MOUNTS).map(([target, source]) => `mount -n -o bind,ro ${quoted(source)} ${target}`),
].join("\n");
