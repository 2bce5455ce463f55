import assert from "node:assert/strict";

import { sparePort } from "./stage.js";
import { button, open, say, scenario, see } from "./suite.js";

const port = await sparePort();

scenario(
  "a link signs one browser in, and leaves no secret where a script or the history has it",
  {},
  async ({ stage, browser }) => {
    const link = await stage.link();
    const [first, second] = [await stage.newPage(browser), await stage.newPage(browser)];
    await first.goto(link);
    await see(first, "Spent today");
    assert.equal(first.url(), `${stage.origin}/#/overview`);
    const [cookie] = await first.context().cookies();
    assert.deepEqual([cookie.httpOnly, cookie.sameSite], [true, "Strict"]);
    await first.reload();
    await see(first, "Spent today");

    await second.goto(link);
    await see(second, "That link has been used");
    await see(second, "yabby dashboard");
    await second.goto(await stage.link());
    await see(second, "Spent today");
  },
);

scenario(
  "signing out ends this browser's sign-in, and the command ends everyone's",
  {},
  async ({ stage, browser, page }) => {
    const other = await stage.signIn(browser);
    await button(page, "Sign out").click();
    await see(page, "Sign in to Yabby");
    await open(other, "Usage");
    await see(other, "No model calls in this time");

    await stage.cli("dashboard", "--sign-out");
    await see(other, "Sign in to Yabby");
  },
);

scenario(
  "the page says when the gateway is gone, keeps what was typed, and comes back by itself",
  { config: { gateway: { port: port } } },
  async ({ stage, page }) => {
    await open(page, "Chat");
    await stage.stop();
    await see(page, "Trying again");
    await Promise.all([
      page.waitForEvent("requestfailed", (request) => request.url().endsWith("/messages")),
      say(page, "still there?"),
    ]);

    await stage.start();
    await page.getByText("Trying again").waitFor({ state: "detached" });
    await button(page, "Send").click();
    await see(page, "re: still there?");
  },
);
