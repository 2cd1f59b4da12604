export type { Resource } from "./api.ts";
export type { Census } from "./census.ts";
export { POOL4, POOL6, ServiceLab, WIDE_POOL4 } from "./lab.ts";
export * from "./objects.ts";
export { grant, RIGHTS, rule } from "./rights.ts";
