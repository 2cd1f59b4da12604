import type { Check } from "../check.ts";
import { checks as annotations } from "./annotations.ts";
import { checks as backends } from "./backends.ts";
import { checks as conditions } from "./conditions.ts";
import { checks as egress } from "./egress.ts";
import { checks as eligibility } from "./eligibility.ts";
import { checks as local } from "./local.ts";
import { checks as pending } from "./pending.ts";
import { checks as policies } from "./policies.ts";
import { checks as selectors } from "./selectors.ts";
import { checks as sharing } from "./sharing.ts";

export const checks: readonly Check[] = [
  selectors,
  backends,
  policies,
  eligibility,
  local,
  pending,
  sharing,
  annotations,
  egress,
  conditions,
].flat();
