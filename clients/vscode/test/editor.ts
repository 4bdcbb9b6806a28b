// A real VS Code with the packaged extension, in a scratch home, and the means to drive it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium, type Locator, type Page } from "playwright-core";

const CHROMIUM_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
const SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.reduceMotion": "on",
  "chat.disableAIFeatures": true,
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "git.enabled": false,
  "telemetry.telemetryLevel": "off",
  "terminal.integrated.gpuAcceleration": "off",
};

export const required = (name: string) => process.env[name] ?? assert.fail(`set ${name}, or run ./check`);

export async function until(isDone: () => boolean | Promise<boolean>, maxTries = 600): Promise<void> {
  for (let tries = 0; !(await isDone()); tries += 1) {
    assert.ok(tries < maxTries, `it never came true: ${isDone}`);
    await sleep(50);
  }
}

export class Editor {
  private constructor(
    readonly page: Page,
    readonly close: () => Promise<void>,
  ) {}

  /** The only programs that the extension can find are those in `home/bin`. */
  static async open(home: string, folder: string): Promise<Editor> {
    const [prefix, data] = [required("CODE_SERVER"), join(home, "editor")];
    mkdirSync(join(data, "User"), { recursive: true });
    writeFileSync(join(data, "User", "settings.json"), JSON.stringify(SETTINGS));
    const node = join(prefix, "bin", "node");
    const entry = [
      join(prefix, "share", "code-server", "out", "node", "entry.js"),
      `--user-data-dir=${data}`,
      `--extensions-dir=${join(data, "extensions")}`,
    ];
    // VSCODE_CLI keeps it from asking a login shell for the machine's PATH, and the gallery stays empty.
    const env = { HOME: home, PATH: join(home, "bin"), VSCODE_CLI: "1", EXTENSIONS_GALLERY: "{}" };
    execFileSync(node, [...entry, "--install-extension", resolve("threadkeep.vsix")], { env });

    const flags = [
      "--auth=none",
      "--bind-addr=127.0.0.1:0",
      "--disable-telemetry",
      "--disable-update-check",
      "--disable-workspace-trust",
      "--disable-proxy",
    ];
    const server = spawn(node, [...entry, ...flags], { env, detached: true, stdio: ["ignore", "pipe", "inherit"] });
    const exited = once(server, "exit");
    const stopServer = async () => {
      if (server.pid && server.exitCode === null) process.kill(-server.pid, "SIGKILL");
      await exited;
    };
    try {
      let address: string | undefined;
      createInterface(server.stdout).on("line", (line) => {
        address ??= line.match(/listening on (http:\S+)/)?.[1];
      });
      await until(() => address !== undefined);
      const executablePath = required("CHROMIUM");
      const browser = await chromium.launch({
        executablePath,
        args: CHROMIUM_FLAGS,
        env: { HOME: home, PATH: required("PATH") },
      });
      const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
      await page.goto(`${address}?folder=${encodeURIComponent(folder)}`, { waitUntil: "commit" });
      return new Editor(page, () => browser.close().finally(stopServer));
    } catch (error) {
      await stopServer();
      throw error;
    }
  }

  async command(title: string): Promise<void> {
    await this.page.locator(".command-center-center").click();
    await this.input.fill(`>${title}`);
    await this.pick(title);
  }

  /** Use it after a session has changed: VS Code loses a row's session if it is clicked while the view refreshes. */
  async sessionCommand(title: string, session: string): Promise<void> {
    await this.command(`Threadkeep: ${title}`);
    await this.pick(session);
  }

  get input(): Locator {
    return this.page.locator(".quick-input-box input");
  }

  choice(text: string): Locator {
    // A hidden picker keeps its rows, and reuses them for the next one's items.
    return this.page.locator(".quick-input-list .monaco-list-row", { hasText: text }).filter({ visible: true }).first();
  }

  pick(text: string): Promise<void> {
    return this.choice(text).click();
  }

  async answer(title: string, text: string): Promise<void> {
    await this.page.locator(".quick-input-title", { hasText: title }).waitFor();
    await this.input.fill(text);
    await this.input.press("Enter");
  }

  /** The file dialog completes paths in the background, and may drop what is typed meanwhile. */
  async enterPath(title: string, path: string): Promise<void> {
    const dialog = this.page.locator(".quick-input-title", { hasText: title });
    await dialog.waitFor();
    await this.choice("..").waitFor();
    await until(async () => {
      await this.answer(title, path);
      return dialog.waitFor({ state: "hidden", timeout: 3000 }).then(
        () => true,
        () => false,
      );
    }, 5);
  }

  row(text: string): Locator {
    return this.page.locator(".sidebar").getByRole("treeitem").filter({ hasText: text });
  }

  async rowAction(text: string, action: string): Promise<void> {
    await this.row(text).hover();
    await this.row(text).getByRole("button", { name: action }).click();
  }

  dialog(text: string): Locator {
    return this.page.locator(".monaco-dialog-box", { hasText: text });
  }

  press(dialog: string, name: string): Promise<void> {
    return this.dialog(dialog).getByRole("button", { name, exact: true }).click();
  }

  toast(text: string): Locator {
    return this.page.locator(".notification-toast", { hasText: text });
  }

  status(text: string): Locator {
    return this.page.locator(".statusbar-item", { hasText: text });
  }

  get transcript(): Locator {
    return this.page.frameLocator("iframe.webview").frameLocator("#active-frame").locator("main");
  }

  async screenshot(name: string): Promise<void> {
    await this.page.screenshot({ path: resolve("build", "screenshots", `${name}.png`) });
  }
}
