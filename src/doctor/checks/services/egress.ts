import { readEgress } from "../../../plan/services/egress/wish.ts";
import type { Check } from "../check.ts";
import { about, keyOf } from "./common.ts";

export const checks: readonly Check[] = [
  {
    id: "service-egress-invalid",
    title: "A Service's egress annotation cannot be read",
    explanation:
      "Ports are written as tcp:443 and networks as CIDRs, with commas between them. With one bad item, buoy leaves the pods' packets as they are.",
    find: (model) =>
      model.all("services").flatMap((service) => {
        const known = [...service.annotations].flatMap(([key, { value }]) => (value ? [[key, value]] : []));
        const reading = readEgress(Object.fromEntries(known));
        const at = reading?.problem && service.annotations.get(reading.key)?.at;
        if (!reading?.problem || !at) return [];
        const { message, fix } = reading.problem;
        return [about(service, { severity: "warning", at, message: `In Service ${keyOf(service)}, ${message}.`, fix })];
      }),
  },
];
