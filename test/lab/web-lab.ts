import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { chromium, type Page } from "playwright-core";
import { onTestFinished } from "vitest";
import { findProgram } from "../../src/demo/programs.ts";
import type { Host } from "./lib/host.ts";
import type { Lab } from "./lib/lab.ts";

/** For `--web`, and the address of that page. */
export const WEB = ["--web", "127.0.0.1:2180"];
export const PAGE = "http://127.0.0.1:2180/";

const FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

export interface Visit {
  readonly page: Page;
  /** Uncaught errors, dialogues, breaches of the content security policy, and requests to anywhere else. */
  readonly faults: readonly string[];
  /** The text of each match, with single spaces. */
  texts(selector: string): Promise<string[]>;
  /** Saves the page in both colour schemes, if `BUOY_LAB_PICTURES` names a folder. */
  picture(name: string): Promise<void>;
}

/** Opens a page in a Chromium that runs on `host`, until the test ends. Playwright talks to it through pipes. */
export async function visit(lab: Lab, host: Host, url = PAGE, flags: readonly string[] = []): Promise<Visit> {
  const program = findProgram("chromium-headless-shell") ?? findProgram("chromium");
  if (!program) throw new Error("This test needs Chromium (package chromium-headless-shell). Run scripts/test.");
  const executablePath = join(lab.folder, `chromium-${host.name}`);
  const launcher = `#!/bin/sh\nexec nsenter --target=${host.namespace.pid} --net -- '${program}' "$@"\n`;
  writeFileSync(executablePath, launcher, { mode: 0o755 });
  const browser = await chromium.launch({ executablePath, args: [...FLAGS, "--no-proxy-server", ...flags] });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1360, height: 800 }, locale: "en-GB" });
  const faults: string[] = [];
  page.on("pageerror", ({ message }) => faults.push(message));
  page.on("dialog", (dialog) => {
    faults.push(`dialogue: ${dialog.message()}`);
    void dialog.dismiss();
  });
  page.on("console", (line) => /Content.Security.Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  await page.goto(url);
  return {
    page,
    faults,
    texts: async (selector) =>
      (await page.locator(selector).allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim()),
    async picture(name) {
      const folder = process.env.BUOY_LAB_PICTURES;
      if (!folder) return;
      mkdirSync(folder, { recursive: true });
      for (const colorScheme of ["dark", "light"] as const) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`), fullPage: true });
      }
    },
  };
}
