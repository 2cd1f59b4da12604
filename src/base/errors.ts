interface Advice {
  /** What the operator can do about it, as a sentence. */
  readonly fix: string;
  readonly cause?: unknown;
}

/** A failure that the operator can mend. It is printed without a stack, and the program exits 1. */
export class OperatorError extends Error {
  readonly fix: string;
  readonly exitStatus: number = 1;

  constructor(message: string, { fix, cause }: Advice) {
    super(message, { cause });
    this.fix = fix;
  }
}

/** Wrong usage or configuration, found before anything was changed. The program exits 2. */
export class UsageError extends OperatorError {
  override readonly exitStatus: number = 2;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The errno name of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}
