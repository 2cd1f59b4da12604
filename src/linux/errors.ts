import { constants } from "node:os";
import { getSystemErrorMap } from "node:util";
import { codeOf, OperatorError } from "../base/errors.ts";

export type Capability = "NET_ADMIN" | "NET_RAW";

/** What a system call was for. */
export interface Attempt {
  /** Completes "cannot …". */
  readonly action: string;
  /** The capability whose lack would explain EPERM. */
  readonly needs?: Capability;
}

export class SystemError extends Error {
  /** The errno's name, such as `ENODEV`. */
  readonly code: string;

  constructor(action: string, errno: number, kernelText?: string) {
    const [libuvName, meaning] = getSystemErrorMap().get(-errno) ?? [];
    const code = Object.entries(constants.errno).find(([, value]) => value === errno)?.[0] ?? libuvName ?? `E${errno}`;
    super(`cannot ${action}: ${kernelText ?? meaning ?? "the kernel refused"} (${code})`);
    this.code = code;
  }
}

/** The error to throw for a failed call. It always has the errno's name as `code`. */
export function failure({ action, needs }: Attempt, errno: number, kernelText?: string): Error {
  const cause = new SystemError(action, errno, kernelText);
  if (errno !== constants.errno.EPERM || needs === undefined) return cause;
  const error = new OperatorError(`${cause.message}; this needs the ${needs} capability`, {
    fix: howToGrant([needs]),
    cause,
  });
  return Object.assign(error, { code: cause.code });
}

export function howToGrant(capabilities: readonly Capability[]): string {
  const ambient = capabilities.map((name) => `CAP_${name}`).join(" ");
  return (
    `In a pod, add ${capabilities.join(" and ")} to securityContext.capabilities.add and run as user 0. ` +
    `Under systemd, add ${ambient} to AmbientCapabilities= and to any CapabilityBoundingSet=. In a shell, use sudo.`
  );
}

/** Runs `call`, and gives undefined if it fails with one of `codes`. */
export function tolerating<T>(codes: readonly string[], call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    if (codes.includes(codeOf(error) ?? "")) return undefined;
    throw error;
  }
}
