// The real binary between the fakes, in a scratch home, and a browser that has its page open.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

import { chromium } from "playwright-core";

export const OWNER = 1000;
export const GUEST = 2000;
export const STRANGER = 9000;
/** Only a failing test ever waits this long. */
const PATIENCE_MS = 40_000;

const BUILT = path.join(process.env.CARGO_TARGET_DIR ?? path.join(import.meta.dirname, "../../target"), "debug");

export function launchBrowser() {
  const onPath = process.env.PATH.split(":").flatMap((folder) =>
    ["chromium", "chromium-browser"].map((name) => path.join(folder, name)),
  );
  const executablePath = process.env.CHROMIUM ?? onPath.find((file) => fs.existsSync(file));
  assert(executablePath, "install chromium, or name a browser in CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** A free port below those that the system hands out, so that nothing takes it while a gateway restarts. */
export async function sparePort(port = 20_000 + (process.pid % 10_000)) {
  const probe = net.createServer().listen(port, "127.0.0.1");
  return once(probe, "listening").then(
    () => once(probe.close(), "close").then(() => port),
    () => sparePort(port + 1),
  );
}

function merged(base, patch) {
  const isBlock = (value) => value?.constructor === Object;
  if (!isBlock(base) || !isBlock(patch)) return patch;
  return {
    ...base,
    ...Object.fromEntries(Object.entries(patch).map(([key, value]) => [key, merged(base[key], value)])),
  };
}

function usualConfig({ model, key, telegram, token }) {
  const cost = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 };
  const fake = {
    baseUrl: `${model}/v1`,
    apiKey: key,
    api: "openai-completions",
    models: [{ id: "scripted", cost, input: ["text", "image"] }],
  };
  const rateLimit = { perSecond: 1000, perChatPerMinute: 60_000 };
  return {
    gateway: { port: 0 },
    models: { providers: { fake } },
    agents: { defaults: { model: "fake/scripted", heartbeat: { every: "0m" }, userTimezone: "UTC" } },
    memory: { saveOnReset: false, dreaming: { enabled: false }, learning: { enabled: false } },
    channels: {
      telegram: { botToken: token, apiRoot: telegram, allowFrom: [String(GUEST)], streaming: "off", rateLimit },
    },
    commands: { ownerAllowFrom: [`telegram:${OWNER}`] },
  };
}

export class Stage {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), "yabby-page-"));
  home = path.join(this.folder, "home");
  /** Whatever the page should never do: throw, break its policy, open an alert, or call another server. */
  faults = [];
  #env = { YABBY_HOME: this.home, HOME: this.folder, PATH: process.env.PATH };
  #fakes = spawn(path.join(BUILT, "examples/browser-fakes"), { stdio: ["pipe", "pipe", "inherit"] });
  #answers = createInterface(this.#fakes.stdout)[Symbol.asyncIterator]();
  #gateway;
  #contexts = [];

  /** `files` are written to the workspace first. */
  async begin({ config = {}, files = {} } = {}) {
    this.config = merged(usualConfig(JSON.parse((await this.#answers.next()).value)), config);
    for (const [name, text] of Object.entries({ "AGENTS.md": "Be helpful.\n", "SOUL.md": "Be calm.\n", ...files }))
      this.write(name, text);
    await this.start();
  }

  async start() {
    fs.writeFileSync(path.join(this.home, "yabby.json"), JSON.stringify(this.config, null, 2));
    this.#gateway = spawn(path.join(BUILT, "yabby"), ["gateway"], {
      env: this.#env,
      stdio: ["ignore", "ignore", "pipe"],
    });
    let log = "";
    this.origin = await new Promise((resolve, reject) => {
      this.#gateway.on("close", () => reject(new Error(`the gateway has ended:\n${log}`)));
      this.#gateway.stderr.on("data", (chunk) => {
        const found = (log += chunk).match(/is listening on (\S+)\s/);
        if (found) resolve(found[1]);
      });
    });
  }

  async stop(signal = "SIGTERM") {
    if (this.#gateway?.kill(signal)) await once(this.#gateway, "exit");
  }

  async end() {
    await Promise.all(this.#contexts.map((context) => context.close()));
    await this.stop("SIGKILL");
    const violations = await this.fakes("violations").finally(() => this.#fakes.kill());
    fs.rmSync(this.folder, { recursive: true, force: true });
    assert.deepEqual([...this.faults, ...violations], []);
  }

  /** See `Order` in fakes.rs. */
  async fakes(order, fields) {
    this.#fakes.stdin.write(`${JSON.stringify({ do: order, ...fields })}\n`);
    return JSON.parse((await this.#answers.next()).value);
  }

  script(...replies) {
    return this.fakes("script", { replies });
  }

  async cli(...args) {
    return (await promisify(execFile)(path.join(BUILT, "yabby"), args, { env: this.#env })).stdout;
  }

  async json(...args) {
    return JSON.parse(await this.cli(...args, "--json"));
  }

  path(name) {
    return path.join(this.home, "workspace", name);
  }

  write(name, text) {
    fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), text);
  }

  read(name) {
    return fs.readFileSync(this.path(name), "utf8");
  }

  async link() {
    return (await this.json("dashboard")).links[0];
  }

  /** A page in a browser profile of its own, not signed in. */
  async newPage(browser, options) {
    const context = await browser.newContext({
      locale: "en-GB",
      timezoneId: "UTC",
      reducedMotion: "reduce",
      ...options,
    });
    this.#contexts.push(context);
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.faults.push(error.stack));
    page.on(
      "console",
      (message) => /Content Security Policy|Trusted/.test(message.text()) && this.faults.push(message.text()),
    );
    page.on("dialog", (dialog) => {
      if (dialog.type() !== "beforeunload") this.faults.push(`an alert: ${dialog.message()}`);
      return dialog.accept();
    });
    page.on("request", (request) => new URL(request.url()).origin === this.origin || this.faults.push(request.url()));
    return page;
  }

  async signIn(browser, options) {
    const page = await this.newPage(browser, options);
    await page.goto(await this.link());
    await page.locator(".view-overview h1").waitFor();
    return page;
  }
}
