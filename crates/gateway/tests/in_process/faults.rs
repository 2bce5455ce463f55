//! A panic, and a long outage.

use std::time::Duration;

use tokio::time::Instant;

use crate::stage::Stage;

#[tokio::test]
async fn a_panic_fails_its_own_turn_and_no_other() {
    let said = ["break the parser", "break the model client", "break the renderer", "hello"];
    let stage = Stage::new(&said, 0);
    let outside = &stage.outside;
    let mut sent = outside.sent.subscribe();
    let all_three = tokio::time::timeout(Duration::from_secs(40), sent.wait_for(|s| s.len() == 3));
    stage.run_until(async |_| drop(all_three.await)).await;
    let sent = outside.sent.borrow();
    assert!(sent[..2].iter().all(|notice| notice.contains("hit a bug of its own")), "{sent:?}");
    assert_eq!(sent[2], "hello");
}

#[tokio::test(start_paused = true)]
async fn a_quarter_hour_outage_with_a_restart_loses_nothing() {
    // Waits are capped at 15 s and average over 10, so 90 refusals take more than 15 minutes.
    let stage = Stage::new(&["first", "second"], 90);
    let outside = &stage.outside;
    let (began, mut attempts) = (Instant::now(), outside.attempts.subscribe());
    stage.run_until(async |_| drop(attempts.wait_for(|attempts| *attempts >= 30).await)).await;
    assert_eq!(outside.sent.borrow().len(), 0);

    let mut sent = outside.sent.subscribe();
    stage.run_until(async |_| drop(sent.wait_for(|sent| sent.len() == 2).await)).await;
    assert!(began.elapsed() > Duration::from_mins(15));
    assert_eq!(*outside.sent.borrow(), ["first", "second"]);
    assert_eq!(outside.requests.lock().len(), 2);
}
