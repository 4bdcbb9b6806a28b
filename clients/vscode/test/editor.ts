// A real VS Code with the packaged extension, in a scratch home, and the means to drive it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, openSync, writeFileSync } from "node:fs";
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
  "remote.autoForwardPorts": false,
  // Playwright types capitals without Shift, and this protocol would pass them on as small letters.
  "terminal.integrated.enableKittyKeyboardProtocol": false,
  "terminal.integrated.gpuAcceleration": "off",
};

const PATIENCE_MS = 60_000;

/** The extension's folder. */
export const ROOT = resolve(import.meta.dirname, "..", "..");

type Variables = NodeJS.ProcessEnv & { HOME: string; PATH: string };

export const required = (name: string) => process.env[name] ?? assert.fail(`set ${name}, or run ./check`);

export async function until(isDone: () => boolean | Promise<boolean>, maxTries = PATIENCE_MS / 50): Promise<void> {
  for (let tries = 0; !(await isDone()); tries += 1) {
    assert.ok(tries < maxTries, `it never came true: ${isDone}`);
    await sleep(50);
  }
}

/** Whether there is such an element, and its page has been scrolled to it. */
export async function isInView(element: Locator): Promise<boolean> {
  const overlaps = (found: Element) => {
    const { top, bottom } = found.getBoundingClientRect();
    return bottom > 0 && top < window.innerHeight;
  };
  return (await element.count()) > 0 && element.evaluate(overlaps);
}

export class Editor {
  private constructor(
    readonly page: Page,
    private readonly settingsFile: string,
    readonly close: () => Promise<void>,
  ) {}

  /** The editor gets no variables but `variables`, so it finds only the programs on their PATH. */
  static async open(folder: string, packages: string[], variables: Variables): Promise<Editor> {
    const [prefix, data] = [required("CODE_SERVER"), join(variables.HOME, "editor")];
    const settingsFile = join(data, "Machine", "settings.json");
    for (const scope of ["User", "Machine"]) mkdirSync(join(data, scope), { recursive: true });
    writeFileSync(join(data, "User", "settings.json"), JSON.stringify(SETTINGS));
    writeFileSync(settingsFile, "{}");
    const node = join(prefix, "bin", "node");
    const entry = [
      join(prefix, "share", "code-server", "out", "node", "entry.js"),
      `--user-data-dir=${data}`,
      `--extensions-dir=${join(data, "extensions")}`,
    ];
    // VSCODE_CLI keeps it from asking a login shell for the machine's PATH, and the gallery stays empty.
    const env = { ...variables, VSCODE_CLI: "1", EXTENSIONS_GALLERY: "{}" };
    execFileSync(node, [...entry, ...packages.flatMap((path) => ["--install-extension", path])], { env });

    const flags = [
      "--auth=none",
      "--bind-addr=127.0.0.1:0",
      "--disable-telemetry",
      "--disable-update-check",
      "--disable-workspace-trust",
      "--disable-proxy",
    ];
    // It complains of much that does not matter here.
    const log = openSync(join(ROOT, "build", "code-server.log"), "a");
    const server = spawn(node, [...entry, ...flags], { env, detached: true, stdio: ["ignore", "pipe", log] });
    const exited = once(server, "exit");
    const stopServer = async () => {
      if (server.pid && server.exitCode === null) process.kill(-server.pid, "SIGKILL");
      await exited;
    };
    try {
      let address: string | undefined;
      createInterface(server.stdout ?? assert.fail()).on("line", (line) => {
        address ??= line.match(/listening on (http:\S+)/)?.[1];
      });
      await until(() => address !== undefined);
      const executablePath = required("CHROMIUM");
      const browser = await chromium.launch({
        executablePath,
        args: CHROMIUM_FLAGS,
        env: { HOME: variables.HOME, PATH: required("PATH") },
      });
      const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
      page.setDefaultTimeout(PATIENCE_MS);
      await page.goto(`${address}?folder=${encodeURIComponent(folder)}`, { waitUntil: "commit" });
      return new Editor(page, settingsFile, () => browser.close().finally(stopServer));
    } catch (error) {
      await stopServer();
      throw error;
    }
  }

  /** The sidebar's icon appears once the extension is loaded. */
  async showSessions(): Promise<void> {
    await this.page.getByRole("tab", { name: "Threadkeep" }).click({ timeout: 2 * PATIENCE_MS });
  }

  /** Replaces the settings that a test has made. */
  configure(settings: Record<string, string>): void {
    writeFileSync(this.settingsFile, JSON.stringify(settings));
  }

  async reload(): Promise<void> {
    await Promise.all([this.page.waitForEvent("load"), this.command("Developer: Reload Window")]);
  }

  /** Closes what a step has left open. */
  async tidy(): Promise<void> {
    await this.command("View: Close All Editors");
    await this.command("Notifications: Clear All Notifications");
  }

  async command(title: string): Promise<void> {
    await this.page.locator(".command-center-center").click();
    await this.input.fill(`>${title}`);
    await this.pick(title);
  }

  /** Use it after a session has changed: VS Code loses a row's session if it is clicked while the view refreshes. */
  async sessionCommand(title: string, session: string): Promise<void> {
    // On a busy machine, a transcript can take the focus back from the palette so late that it closes the picker.
    await until(async () => {
      await this.command(`Threadkeep: ${title}`);
      const options = { timeout: PATIENCE_MS / 4 };
      try {
        await this.page.getByPlaceholder("Choose a session").fill(session, options);
        await this.choice(session).click(options);
        return true;
      } catch {
        await this.page.keyboard.press("Escape");
        return false;
      }
    }, 3);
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

  /** Right-clicks `target`, and chooses an item. */
  async menuAction(target: Locator, action: string): Promise<void> {
    await target.click({ button: "right" });
    // A menu ignores a click that comes right after it has opened.
    await this.page.getByRole("menuitem", { name: action }).hover();
    await this.page.keyboard.press("Enter");
  }

  /** The rows of the terminal that is in view. */
  terminal(text: string | RegExp): Locator {
    return this.page.locator(".xterm-rows", { hasText: text }).filter({ visible: true });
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

  /** The page of the transcript that is in view. */
  get transcript(): Locator {
    const webview = this.page.locator("iframe.webview").filter({ visible: true });
    return webview.contentFrame().frameLocator("#active-frame").locator("body");
  }

  async screenshot(name: string): Promise<void> {
    await this.page.screenshot({ path: join(ROOT, "build", "screenshots", `${name}.png`) });
  }
}
