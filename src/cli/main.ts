#!/usr/bin/env node
import { fileURLToPath } from "node:url";
import { CommanderError } from "commander";
import { OperatorError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import { commandFirst } from "./kube-vip-arguments.ts";
import { createProgram } from "./program.ts";

/** Returns the exit status. Only our own bugs get a stack. */
function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  const known = error instanceof OperatorError;
  const text = known
    ? `${error.message}\nfix: ${error.fix}`
    : `internal error: ${error instanceof Error ? error.stack : error}`;
  process.stderr.write(`buoy: ${text.split("\n").map(printable).join("\n")}\n`);
  return known ? error.exitStatus : 1;
}

// A reader that has gone away must not stop the daemon.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
try {
  await createProgram(fileURLToPath(import.meta.url)).parseAsync(commandFirst(process.argv.slice(2)), { from: "user" });
} catch (error) {
  process.exitCode = report(error);
}
// Kept-alive connections would hold the process open.
process.stdout.write("", () => process.exit());
