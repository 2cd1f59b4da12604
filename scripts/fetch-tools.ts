// Gets the Kubernetes programs that the lab runs, and prints where they are.
import { kubernetesTools } from "../test/lab/lib/kubernetes/tools.ts";

for (const path of Object.values(await kubernetesTools())) console.log(path);
