// The peer for buoy's memory: plain node:https making the requests that a holder makes, and nothing else.
import { readFileSync } from "node:fs";
import { Agent, request } from "node:https";

const [caFile = "", pemFile = ""] = process.argv.slice(2);
const pem = readFileSync(pemFile);
const agent = new Agent({ keepAlive: true, ca: readFileSync(caFile), cert: pem, key: pem, servername: "kubernetes" });
const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";

function call(method: string, path: string, body?: unknown): Promise<string> {
  return new Promise((resolve, reject) => {
    const headers = { "content-type": "application/json" };
    const outgoing = request({ agent, host: "127.0.0.1", port: 6443, method, path, headers }, (response) => {
      let text = "";
      if ((response.statusCode ?? 500) >= 300) reject(new Error(`${method} ${path} gave ${response.statusCode}`));
      response.on("data", (chunk) => {
        text = path.includes("watch") ? "" : text + chunk;
      });
      response.on("end", () => resolve(text));
    });
    outgoing.on("error", reject).end(JSON.stringify(body));
  });
}

let lease = JSON.parse(await call("POST", LEASES, { metadata: { name: "bare" }, spec: { holderIdentity: "bare" } }));
void call("GET", `${LEASES}?watch=true&resourceVersion=0&fieldSelector=metadata.name%3Dbare`);
void call("GET", "/api/v1/nodes?watch=true&resourceVersion=0");
setInterval(() => call("GET", "/readyz"), 800);
setInterval(async () => {
  lease.spec.renewTime = new Date().toISOString().replace("Z", "000Z");
  lease = JSON.parse(await call("PUT", `${LEASES}/bare`, lease));
}, 2000);
