import { isComplete } from "../../model/model.ts";
import { poolsHolding } from "../../model/pools.ts";
import { spell } from "../../model/setting.ts";
import { isRoute } from "../../model/ways.ts";
import type { Check } from "../check.ts";
import { about, keyOf } from "../services/common.ts";
import { announcersOf } from "../services/servers.ts";

export const requestOutsidePools: Check = {
  id: "routed-address-outside-pools",
  title: "A Service asks for an address that buoy will not route",
  explanation:
    "buoy run routes only the addresses of pools, since whoever may create a Service could otherwise draw any address of the network to the cluster. The Service is given the address all the same. buoy manager routes any, as kube-vip does.",
  *find(model) {
    const isStrict = model
      .all("buoyServices")
      .some(({ routing }) => routing?.method && isRoute(routing.method) && !routing.routesAnyAddress);
    const pools = model.all("pools");
    if (!isStrict || pools.length === 0 || pools.some(({ isPartial }) => isPartial)) return;
    for (const service of model.all("services")) {
      const outside = service.requested.find(({ value }) => poolsHolding(model, value).length === 0);
      if (!outside || !announcersOf(service, model).some(({ program }) => program === "buoy")) continue;
      yield about(service, {
        severity: isComplete(model, "ConfigMap", "IPAddressPool") ? "error" : "warning",
        at: outside.at,
        message: `Service ${keyOf(service)} asks for ${outside.value}, which is in no pool, so buoy gives it no route.`,
        fix: `Add it to a pool, or set ${spell(outside, "an address of one")}.`,
      });
    }
  },
};
