export type LogLevel = "debug" | "info" | "warn" | "error";
export type LogFields = Readonly<Record<string, string | number | boolean | undefined>>;

/** A line is for a change of state, never for a retry. A `fix` field tells the operator what to do. */
export type Log = (level: LogLevel, message: string, fields?: LogFields) => void;
