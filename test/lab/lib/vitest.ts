import { onTestFinished } from "vitest";
import { Lab, type LabOptions } from "./lab.ts";

/** A lab that closes when the running test ends, and prints its programs' logs if the test failed. */
export async function openLab(options?: LabOptions): Promise<Lab> {
  const lab = await Lab.create(options);
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail") console.error(lab.logs());
    await lab.close();
  });
  return lab;
}
