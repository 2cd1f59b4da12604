import type { Check } from "../check.ts";
import { answerChecks } from "./answers.ts";
import { apiChecks } from "./api.ts";
import { heldChecks } from "./held.ts";
import { kernelChecks } from "./kernel.ts";
import { leaseChecks } from "./leases.ts";
import { linkChecks } from "./links.ts";
import { modeChecks } from "./modes.ts";
import { programChecks } from "./programs.ts";
import { sessionChecks } from "./sessions.ts";

export const checks: readonly Check[] = [
  ...apiChecks,
  ...leaseChecks,
  ...programChecks,
  ...sessionChecks,
  ...modeChecks,
  ...linkChecks,
  ...heldChecks,
  ...answerChecks,
  ...kernelChecks,
];
