import { OperatorError } from "../../../src/base/errors.ts";

/** An OperatorError is how a reader refuses. Any other exception is a find. */
export function refusing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof OperatorError) return undefined;
    throw error;
  }
}
