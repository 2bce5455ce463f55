//! Each occurrence has one record, whatever becomes of the process or the run.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use yabby_core::{Clock, SystemClock};
use yabby_fakes::{Fault, Gate, Platform, Reply, Slack, Telegram};

use super::{statuses, string};
use crate::world::{OWNER, World, assert_has, assert_lacks, eventually, user_text};

#[tokio::test]
async fn a_kill_just_before_a_job_is_due_neither_loses_nor_doubles_it() {
    let world = World::new();
    let daemon = world.start().await;
    let id = world.hourly(&["--text", "Leave now."]).await;
    daemon.kill().await;
    world.set_next_time(&id, SystemClock.now() + SignedDuration::from_secs(1));

    let daemon = world.start().await;
    world.ended_runs(&id, 1).await;
    daemon.kill().await;

    let _daemon = world.start().await;
    world.dealt_with::<Telegram>().await;
    assert_eq!(statuses(&world.runs(&id).await), ["on time"]);
    assert_eq!(world.telegram.shown(OWNER, 1).await, ["Leave now."]);
}

#[tokio::test]
async fn a_turn_that_a_kill_cuts_off_is_resumed_under_the_same_record() {
    let world = World::new();
    world.model.script([Reply::hang(), Reply::text("The brief.")]);
    let daemon = world.start().await;
    let id = world.hourly(&["-m", "Write the brief"]).await;
    world.make_due(&id).await;
    world.model.request(0).await;
    daemon.kill().await;

    let _daemon = world.start().await;
    assert_eq!(statuses(&world.ended_runs(&id, 1).await), ["on time"]);
    assert_has(world.run(&["cron", "runs", &id]).await.stdout, "resumed after being interrupted");
    assert_eq!(world.telegram.shown(OWNER, 1).await, ["The brief."]);
}

#[tokio::test]
async fn a_command_that_a_kill_cuts_off_is_reported_and_not_started_again() {
    let world = World::new();
    world.write("hold", "");
    let daemon = world.start().await;
    let script = "echo start >> starts; while [ -e hold ]; do sleep 0.1; done";
    let id = world.hourly(&["--", "sh", "-c", script]).await;
    world.make_due(&id).await;
    eventually(async || world.path("starts").exists(), |exists| *exists).await;
    daemon.kill().await;

    let _daemon = world.start().await;
    assert_has(&world.telegram.shown(OWNER, 1).await[0], "was interrupted");
    assert_eq!(statuses(&world.runs(&id).await), ["interrupted"]);
    assert_eq!(world.read("starts"), "start\n");
}

#[tokio::test]
async fn a_kill_just_after_delivery_repeats_neither_the_run_nor_the_message() {
    let world = World::of::<Slack>();
    world.model.script([Reply::text("The brief.")]);
    let (daemon, slack) = world.connect::<Slack>().await;
    slack.fail_sends([Fault::ShowThenHang]);
    let id = world.hourly(&["-m", "Write the brief"]).await;
    world.make_due(&id).await;
    slack.shown(Slack::direct_chat(OWNER), 1).await;
    assert_eq!(world.runs(&id).await[0]["delivery"], "pending");
    daemon.kill().await;

    let _daemon = world.start().await;
    let [run] = world.ended_runs(&id, 1).await.try_into().unwrap();
    let [shown] = slack.record().messages.try_into().unwrap();
    assert_eq!([&run["delivery"], &run["deliveryDetail"]], ["delivered", &shown.id]);
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test]
async fn occurrences_missed_in_a_downtime_merge_into_one_run_marked_late() {
    let world = World::new();
    world.model.script([Reply::text("The brief.")]);
    let id = world.hourly(&["-m", "Write the brief"]).await;
    world.backdate(&id, 3 * 60 + 10);

    let _daemon = world.start().await;
    let runs = world.ended_runs(&id, 3).await;
    assert_eq!(statuses(&runs), ["merged", "merged", "late"]);
    let due = string(&runs[2]["due"]);
    let shown = world.telegram.shown(OWNER, 1).await.join("\n");
    assert_eq!(shown.matches("The brief.").count(), 1);
    assert_has(shown, &format!("(Late: this was due {due}. Earlier times missed: 2.)"));
    let [request] = world.model.requests().try_into().unwrap();
    assert_has(user_text(&request), &format!("late, due {due}"));
}

#[tokio::test]
async fn skip_missed_jobs_skips_a_recurring_job_but_never_a_single_reminder() {
    let mut world = World::new();
    world.set("cron.skipMissedJobs", true);
    let hourly = world.hourly(&["--text", "Stretch."]).await;
    world.backdate(&hourly, 2 * 60 + 10);
    let once = string(&world.cron(&["add", "--at", "1h", "--text", "Call Ann."]).await["id"]);
    let due = Timestamp::from_second(SystemClock.now().as_second() - 600).unwrap();
    let sql = "UPDATE jobs SET job = json_set(job, '$.schedule.at', ?2) WHERE id = ?1";
    world.database("gateway.sqlite").execute(sql, (&once, due.to_string())).unwrap();
    world.set_next_time(&once, due);

    let _daemon = world.start().await;
    assert_eq!(statuses(&world.ended_runs(&hourly, 2).await), ["skipped", "skipped"]);
    assert_eq!(statuses(&world.ended_runs(&once, 1).await), ["late"]);
    let shown = world.telegram.shown(OWNER, 1).await.join("\n");
    assert_has(&shown, "Call Ann.");
    assert_lacks(&shown, "Stretch.");
}

#[tokio::test]
async fn a_job_never_overlaps_itself() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([Reply::text("Slow.").after(&gate)]);
    let _daemon = world.start().await;
    let id = world.hourly(&["-m", "Take your time"]).await;
    world.make_due(&id).await;
    world.model.request(0).await;

    world.make_due(&id).await;
    eventually(async || world.runs(&id).await, |runs| runs.len() == 2).await;
    assert_has(world.run(&["cron", "run", &id]).await.stderr, "never overlaps itself");
    gate.open();
    assert_eq!(statuses(&world.ended_runs(&id, 3).await), ["on time", "skipped", "skipped"]);
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test]
async fn failures_back_off_and_alert_once_and_a_success_clears_them() {
    let world = World::new();
    let refusal = Reply::refuse(404, json!({}));
    world.model.script([refusal.clone(), refusal, Reply::text("One."), Reply::text("Two.")]);
    let _daemon = world.start().await;
    let id = world.hourly(&["--name", "Brief", "-m", "Write the brief"]).await;
    world.occur(&id).await;
    assert_has(string(&world.occur(&id).await["detail"]), "backing off");
    for count in [3, 4] {
        world.cron(&["run", &id]).await;
        world.ended_runs(&id, count).await;
    }
    world.occur(&id).await;

    let expected = ["failed", "skipped", "failed", "manual", "on time"];
    assert_eq!(statuses(&world.runs(&id).await), expected);
    let shown = world.telegram.shown(OWNER, 3).await;
    assert_has(&shown[0], &format!("The job “Brief” ({id}) failed."));
    assert_eq!(shown[1..], ["One.", "Two."]);
}

#[tokio::test]
async fn a_single_task_that_the_model_fails_is_tried_again_after_the_backoff() {
    let world = World::new();
    world.model.script([Reply::refuse(404, json!({})), Reply::text("The brief.")]);
    let _daemon = world.start().await;
    let id = string(&world.cron(&["add", "--at", "1s", "-m", "Write the brief"]).await["id"]);
    world.ended_runs(&id, 1).await;
    assert!(world.jobs().await[0]["nextAt"].is_string());
    world.database("gateway.sqlite").execute("UPDATE jobs SET not_before = 0", []).unwrap();
    world.occur(&id).await;
    assert_eq!(world.telegram.shown(OWNER, 2).await[1], "The brief.");
    assert_eq!(world.jobs().await.len(), 0);
}

#[tokio::test]
async fn a_job_that_fails_ten_times_in_a_row_is_paused_and_says_so() {
    let world = World::new();
    let _daemon = world.start().await;
    let id = world.hourly(&["--", "sh", "-c", "exit 3"]).await;
    for count in 1..=10 {
        world.cron(&["run", &id]).await;
        world.ended_runs(&id, count).await;
    }
    assert_has(&world.telegram.shown(OWNER, 2).await[1], &format!("/cron resume {id}"));
    let [job] = world.jobs().await.try_into().unwrap();
    assert_eq!([&job["paused"], &job["next"]], [&json!("it failed 10 times in a row"), &json!([])]);
}

#[tokio::test]
async fn once_the_days_budget_is_used_only_plain_reminders_come() {
    let mut world = World::new();
    world.set("budget.background.dailyTokens", 1);
    let _daemon = world.start().await;
    let id = world.hourly(&["-m", "think"]).await;
    for expected in ["on time", "skipped", "skipped"] {
        assert_eq!(world.occur(&id).await["status"], expected);
    }
    world.occur(&world.hourly(&["--text", "Stretch."]).await).await;
    let [notice, answer, reminder] = world.telegram.shown(OWNER, 3).await.try_into().unwrap();
    let [answer, notice] = if notice == "re: think" { [notice, answer] } else { [answer, notice] };
    assert_eq!([answer, reminder], ["re: think", "Stretch."]);
    assert_has(notice, "budget.background.dailyTokens");
}
