import assert from "node:assert/strict";
import fs from "node:fs";

import { button, open, region, scenario, see } from "./suite.js";

const editor = (page, name) => page.getByRole("textbox", { name, exact: true });

scenario(
  "an edit of SOUL.md shows in the context, is sent, explains the cache miss, and can be undone",
  {},
  async ({ stage, page }) => {
    await stage.cli("agent", "--message", "warm the cache");
    await open(page, "Workspace");
    await editor(page, "SOUL.md").fill("Speak like a pirate.\n");
    await page.keyboard.press("Control+s");
    await see(region(page, "History"), "#1");
    assert.equal(stage.read("SOUL.md"), "Speak like a pirate.\n");

    await open(page, "Context");
    await see(page, "The next request will miss the cache, because of a change in workspace: SOUL.md");
    await page.getByRole("button", { name: /^Tools: / }).click();
    await see(region(page, "Tools"), "exec");
    await page.getByRole("button", { name: /^Shared files: / }).click();
    await see(region(page, "Shared files"), "Speak like a pirate.");
    await stage.cli("agent", "--message", "again");
    assert.match((await stage.fakes("request", { index: 1 })).system, /Speak like a pirate/);
    await see(page, "The prompt changed at workspace: SOUL.md");

    await page.getByRole("link", { name: "Edit SOUL.md" }).click();
    await region(page, "History").getByText("You, on this page").click();
    await see(page, "-Be calm.");
    await button(page, "Undo this change").click();
    await see(page, "Undo of #1");
    assert.deepEqual([stage.read("SOUL.md"), await editor(page, "SOUL.md").inputValue()], ["Be calm.\n", "Be calm.\n"]);
  },
);

scenario("a save never overwrites a change made meanwhile, until that has been seen", {}, async ({ stage, page }) => {
  await open(page, "Workspace");
  await editor(page, "SOUL.md").fill("Mine.\n");
  stage.write("SOUL.md", "Theirs.\n");
  await button(page, "Save").click();
  await see(page, "-Theirs.");
  assert.deepEqual([stage.read("SOUL.md"), await editor(page, "SOUL.md").inputValue()], ["Theirs.\n", "Mine.\n"]);

  stage.write("SOUL.md", "Theirs, again.\n");
  await button(page, "Replace it with mine").click();
  await see(page, "-Theirs, again.");
  await button(page, "Replace it with mine").click();
  await see(region(page, "History"), "#1");
  assert.equal(stage.read("SOUL.md"), "Mine.\n");
});

scenario(
  "a file is made and deleted, and one that is too long is shown as cut",
  { files: { "MEMORY.md": "- a fact\n".repeat(3000) } },
  async ({ stage, page }) => {
    await open(page, "Context");
    await see(page, "MEMORY.md has 26,999 characters, and is cut to fit.");
    await open(page, "Workspace");
    await button(page, "New file").click();
    await page.getByLabel("Its path in the workspace").fill("../outside");
    await button(page, "Open").click();
    await see(page.getByRole("dialog"), "name a Markdown file in the workspace");
    await page.getByLabel("Its path in the workspace").fill("memory/台南");
    await button(page, "Open").click();
    await editor(page, "memory/台南.md").fill("# 牛肉湯\n");
    await button(page, "Preview").click();
    await page.getByRole("heading", { name: "牛肉湯" }).waitFor();
    await button(page, "Save").click();
    await see(region(page, "History"), "#1");
    assert.equal(stage.read("memory/台南.md"), "# 牛肉湯\n");

    await button(page, "Delete").click();
    await button(page.getByRole("dialog"), "Delete").click();
    await see(region(page, "History"), "#2");
    assert.equal(fs.existsSync(stage.path("memory/台南.md")), false);
  },
);

const LESSON =
  "Quotes include tax.\n=== skills/quote/SKILL.md\n---\nname: quote\ndescription: Quoting a price.\n---\nAdd the tax.\u202e\n=== END";

scenario(
  "a proposed skill is shown with nothing hidden, and written once approved",
  { config: { memory: { learning: { enabled: true } } } },
  async ({ stage, page }) => {
    await stage.script({ text: "NT$ 100" }, { text: "NT$ 105" }, { text: LESSON });
    await stage.cli("agent", "--message", "報價給我");
    await stage.cli("agent", "--message", "不對，報價一律要含稅");
    await open(page, "Workspace");
    await see(region(page, "Proposed skills"), "+Add the tax.\\u{202e}");
    assert.equal(fs.existsSync(stage.path("skills/quote")), false);
    await button(page, "Approve").click();
    await page.getByRole("link", { name: "skills/quote/SKILL.md" }).waitFor();
  },
);
