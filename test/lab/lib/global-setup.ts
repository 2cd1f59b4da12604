import { execFileSync } from "node:child_process";
import { kubernetesTools } from "./kubernetes/tools.ts";
import { PROJECT } from "./project.ts";
import { checkRequirements } from "./requirements.ts";

/** Runs once before the lab's tests, so that no test's time-out has to cover a build or a download. */
export default async function setup(): Promise<void> {
  checkRequirements();
  if (!process.env.BUOY_LAB_PREBUILT) {
    execFileSync(process.execPath, ["--import=tsx", "scripts/build.ts"], { cwd: PROJECT, stdio: "inherit" });
  }
  await kubernetesTools();
}
