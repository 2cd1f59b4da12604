// npm runs this before it packs, and when it installs from a git URL. It is JavaScript because tsx may be missing:
// under --global, npm gives its clone no development dependencies.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";

// Standard output is npm's own, as in `npm pack --json`.
const node = (...args) => execFileSync(process.execPath, args, { stdio: ["ignore", 2, 2] });

const { npm_config_global, npm_config_install_links } = process.env;
if (npm_config_global === "true" && npm_config_install_links !== "true" && /git-clone\w+$/.test(process.cwd())) {
  console.error("error: npm would link buoy to a clone that it then deletes\nfix: Add --install-links.");
  process.exit(1);
}

if (!existsSync("node_modules/tsx")) {
  // `npm ci --omit=dev` in a checkout asks for no build.
  if (process.env.npm_command === "ci") process.exit();
  const here = ["--global=false", "--location=project", "--prefix", process.cwd()];
  node(process.env.npm_execpath, "ci", ...here, "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund");
}
node("--import=tsx", "scripts/build.ts", "--clean");
