import assert from "node:assert/strict";

import { OWNER } from "./stage.js";
import { button, open, region, scenario, see } from "./suite.js";

scenario("a job is paused, resumed, run and edited", {}, async ({ stage, page }) => {
  await open(page, "Schedule");
  await see(page, "No jobs yet");
  await stage.cli("cron", "add", "--name", "Rent", "--every", "30d", "--text", "Pay the rent");
  const [line, stored] = [region(page, "Rent"), async () => (await stage.json("cron", "list"))[0]];

  await button(line, "Pause").click();
  await see(line, "Paused");
  assert.deepEqual([(await stored()).paused, (await stored()).nextAt], ["by request", null]);
  await button(line, "Resume").click();
  await see(line, "next in");
  const { nextAt } = await stored();

  await button(line, "Run now").click();
  assert.deepEqual(await stage.fakes("shown", { user: OWNER, count: 1 }), ["Pay the rent"]);
  await line.getByText("Rent", { exact: true }).click();
  await see(line.getByRole("list", { name: "Runs" }), "Answered");

  await button(line, "Edit").click();
  await page.getByLabel("Name").fill("Rent and water");
  await button(page, "Save").click();
  await region(page, "Rent and water").waitFor();
  assert.equal((await stored()).nextAt, nextAt);
  await open(page, "Overview");
  await see(region(page, "Next jobs"), "Rent and water");
});

scenario("a new job is refused with the reason until it is right", {}, async ({ stage, page }) => {
  await open(page, "Schedule");
  await button(page, "New job").click();
  await page.getByLabel("Cron expression").fill("0 9 30 2 *");
  await page.getByLabel("Prompt").fill("Sum up the news");
  await button(page, "Save").click();
  await see(page.getByRole("dialog"), "is never due");
  await page.getByLabel("Cron expression").fill("0 9 29 2 *");
  await button(page, "Save").click();
  await button(region(page, "Sum up the news"), "Edit").click();
  assert.equal((await stage.json("cron", "list"))[0].schedule, "cron 0 9 29 2 *");

  await button(page, "Delete").click();
  await button(page.getByRole("dialog", { name: "Delete" }), "Delete").click();
  await see(page, "No jobs yet");
});

const BEATING = {
  config: { agents: { defaults: { heartbeat: { every: "6h" } } } },
  files: { "HEARTBEAT.md": "- Look at the disk\n" },
};

scenario("a heartbeat is run, paused and given another interval", BEATING, async ({ stage, page }) => {
  await stage.script({ text: "The disk is nearly full." });
  await open(page, "Schedule");
  const line = region(page, "Heartbeat of main");
  await button(line, "Run now").click();
  assert.deepEqual(await stage.fakes("shown", { user: OWNER, count: 1 }), ["The disk is nearly full."]);

  await button(line, "Edit").click();
  await page.getByLabel("Interval").fill("2h");
  await button(page, "Save").click();
  await see(line, "every 2 hours");
  await button(line, "Pause").click();
  await see(line, "Paused");
  assert.match(await stage.cli("status"), /every 2h.*the owner has paused it/);
});

scenario("an edit keeps a command's empty and multi-line arguments", {}, async ({ stage, page }) => {
  await stage.cli("cron", "add", "--name", "Tidy", "--every", "30d", "--", "sh", "-c", "echo a\necho b", "");
  await open(page, "Schedule");
  await button(region(page, "Tidy"), "Edit").click();
  const field = page.getByLabel("The program and its arguments");
  await field.fill((await field.inputValue()).replace("echo b", "echo c"));
  await button(page, "Save").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.deepEqual((await stage.json("cron", "list"))[0].payload.argv, ["sh", "-c", "echo a\necho c", ""]);
});
