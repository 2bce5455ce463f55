import assert from "node:assert/strict";

import { GUEST } from "./stage.js";
import { button, scenario, see } from "./suite.js";

const SECTIONS = {
  總覽: "overview",
  聊天: "chat",
  對話記錄: "conversations",
  上下文: "context",
  工作區: "workspace",
  排程: "schedule",
  用量: "usage",
  權限: "access",
};
const PHONE = {
  viewport: { width: 360, height: 720 },
  isMobile: true,
  hasTouch: true,
  locale: "zh-TW",
  colorScheme: "dark",
};

scenario(
  "every view fits a phone, which gets its own language and theme",
  { device: PHONE },
  async ({ stage, page }) => {
    const word = "unbroken".repeat(30);
    await stage.cli("agent", "--message", word);
    await stage.fakes("ask", { user: GUEST, name: word, text: word });
    await stage.cli("cron", "add", "--name", word, "--every", "1d", "--text", word);
    for (const [name, view] of Object.entries(SECTIONS)) {
      await button(page, "選單").tap();
      await page.getByRole("link", { name, exact: true }).tap();
      await page.locator(`.view-${view} h1`).waitFor();
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width, view);
    }

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const dark = await background();
    await button(page, "選單").tap();
    await page.getByLabel("外觀").selectOption("light");
    await page.getByLabel("語言").selectOption("zh-Hans");
    await page.reload();
    await see(page, "没有人在申请加入");
    assert.notEqual(await background(), dark);
  },
);

/** Presses Tab until the focus is on something with this name, and then Enter. */
async function press(page, name) {
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.innerText);
  for (let tabs = 0; (await focused()) !== name; tabs += 1) {
    assert(tabs < 60, `the keyboard does not reach ${name}`);
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
}

scenario("the keyboard alone chats, approves, and opens and closes a dialog", {}, async ({ stage, page }) => {
  await stage.script({ call: ["exec", { command: "touch made" }] }, { text: "It is made." });
  await press(page, "Chat");
  await page.locator("textarea:focus").waitFor();
  await page.keyboard.type("two");
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.type("lines");
  await page.keyboard.press("Enter");
  await see(page, "wants to run");
  assert.equal(await page.locator(".bubble").first().innerText(), "two\nlines");
  await press(page, "Allow once");
  await see(page, "It is made.");

  await press(page, "Why?");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.press("Escape");
  await page.locator("button:focus", { hasText: "Why?" }).waitFor();
});
