// Gives each test its own gateway and browser profile. A file's tests share one browser.

import { after, before, test } from "node:test";

import { Stage, launchBrowser } from "./stage.js";

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser.close());

/** `setup` is what `Stage.begin` takes, and `device` for the browser. */
export function scenario(name, setup, run) {
  test(name, { timeout: 180_000 }, async (context) => {
    const stage = new Stage();
    context.after(() => stage.end());
    await stage.begin(setup);
    await run({ stage, browser, page: await stage.signIn(browser, setup.device) });
  });
}

export const button = (within, name) => within.getByRole("button", { name, exact: true });

export const region = (page, name) => page.getByRole("region", { name, exact: true });

/** Waits for text to be on show. */
export const see = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

export async function open(page, section) {
  await page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name: section }).click();
  await page.locator(`.view-${section.toLowerCase()} h1`).waitFor();
}

export async function say(page, text) {
  const field = page.getByRole("textbox", { name: "Message" });
  await field.fill(text);
  await field.press("Enter");
}
