import { describePlace } from "../../model/setting.ts";
import type { Check } from "../check.ts";

export const refusedByBuoy: Check = {
  id: "vrrp-conf-refused-by-buoy",
  title: "buoy is to run a keepalived.conf that uses what it lacks",
  explanation:
    "`buoy run --keepalived-conf` exits at a keyword that it does not support, such as `virtual_server` or `virtual_routes`, rather than run a part of the file. `--dry-run` on the host also checks the links, scripts and includes.",
  *find(model) {
    const [runner] = model.all("keepalivedRunners");
    const hosts = model.all("vrrpHosts").filter(({ isBuoy }) => !isBuoy);
    const files = new Set(hosts.map(({ instances }) => instances[0]?.at.file));
    if (!runner) return;
    for (const { at, message, fix } of hosts.flatMap((host) => host.refusedByBuoy?.() ?? [])) {
      // Among several files, this one may be for a host that keeps keepalived.
      const isCertain = files.size === 1 || at.file === runner.value;
      yield {
        severity: isCertain ? "error" : "warning",
        at,
        message: `The buoy of ${describePlace(runner.at)} will not start with this file: ${message}.`,
        fix,
        related: [runner.at],
      };
    }
  },
};
