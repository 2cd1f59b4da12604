import type { Check } from "../check.ts";
import { agreementChecks } from "./agreement.ts";
import { refusedByBuoy } from "./buoy.ts";
import { failoverChecks } from "./failover.ts";
import { instanceChecks } from "./instances.ts";
import { scriptChecks } from "./scripts.ts";

export const checks: readonly Check[] = [
  ...instanceChecks,
  ...failoverChecks,
  ...scriptChecks,
  ...agreementChecks,
  refusedByBuoy,
];
