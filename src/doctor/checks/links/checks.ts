import type { Check } from "../check.ts";
import { bgpAddressOnLink } from "./routed.ts";
import { addressOffSubnet, linkLeftToDefault, nodesOffSubnet, sampleAddressLeft } from "./subnets.ts";
import { addressFamilyMissing, addressUnusable } from "./usable.ts";

export const checks: readonly Check[] = [
  addressUnusable,
  addressFamilyMissing,
  sampleAddressLeft,
  addressOffSubnet,
  nodesOffSubnet,
  linkLeftToDefault,
  bgpAddressOnLink,
];
