// Gets the Kubernetes programs that the lab runs, builds the previous release, and prints where they are.
import { kubernetesTools } from "../test/lab/lib/kubernetes/tools.ts";
import { previousRelease } from "../test/lab/lib/previous.ts";

for (const path of Object.values(await kubernetesTools())) console.log(path);
console.log(previousRelease());
