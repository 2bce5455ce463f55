//! Seeded schedules, and the times at which each is due. This knows the zones' offsets, and nothing
//! of croner or the scheduler.

use fastrand::Rng;
use jiff::civil::Date;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use yabby_core::Schedule;

/// Among them are changes at midnight, by half an hour, and in the southern summer.
const ZONES: [&str; 8] = [
    "America/Denver",
    "America/Santiago",
    "Asia/Kathmandu",
    "Asia/Taipei",
    "Australia/Lord_Howe",
    "Europe/Berlin",
    "Pacific/Auckland",
    "UTC",
];
/// Most are in the hours that a clock change skips or repeats.
const TIMES_OF_DAY: [(i8, i8); 6] = [(0, 15), (1, 30), (2, 15), (2, 30), (7, 15), (23, 30)];

pub(crate) struct Plan {
    pub(crate) schedule: Schedule,
    pub(crate) zone: &'static str,
    /// All of its times after `start` and up to `end`, in order.
    pub(crate) times: Vec<Timestamp>,
}

pub(crate) fn plan(random: &mut Rng, start: Timestamp, end: Timestamp) -> Plan {
    let zone = random.choice(ZONES).unwrap();
    let (hour, minute) = random.choice(TIMES_OF_DAY).unwrap();
    let on = |days: String, is_due: &dyn Fn(Date) -> bool| {
        let zone = TimeZone::get(zone).unwrap();
        let dates = zone.to_datetime(start).date().series(jiff::Span::new().days(1)).take(367);
        let times =
            dates.filter(|date| is_due(*date)).map(|date| instant(&zone, date, hour, minute));
        (Schedule::Cron { expr: format!("{minute} {hour} {days}") }, Vec::from_iter(times))
    };
    let weekday = |date: Date| date.weekday().to_sunday_zero_offset();
    let (schedule, mut times) = match random.u8(..100) {
        0..3 => on("* * *".into(), &|_| true),
        3..5 => on("* * 1-5".into(), &|date| (1..=5).contains(&weekday(date))),
        5..25 => {
            let written = random.choice([0, 7, 7, 1, 6]).unwrap();
            on(format!("* * {written}"), &|date| weekday(date) == written % 7)
        }
        25..65 => {
            let day = random.i8(1..=31);
            on(format!("{day} * *"), &|date| date.day() == day)
        }
        65..80 => {
            let every = SignedDuration::from_hours(random.i64(200..2_000));
            let times = (1..50).map(|count| start + every * count).collect();
            (Schedule::Every { millis: every.as_secs() * 1_000, anchor: start }, times)
        }
        _ => {
            let at = start + SignedDuration::from_mins(random.i64(1..365 * 24 * 60));
            (Schedule::At { at }, vec![at])
        }
    };
    times.retain(|time| *time > start && *time <= end);
    Plan { schedule, zone, times }
}

/// A skipped time falls at the end of the gap, and a repeated one on its first pass.
fn instant(zone: &TimeZone, date: Date, hour: i8, minute: i8) -> Timestamp {
    let wall = date.at(hour, minute, 0, 0);
    match zone.to_ambiguous_timestamp(wall).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
            offset.to_timestamp(wall).unwrap()
        }
        AmbiguousOffset::Gap { after, .. } => {
            zone.following(after.to_timestamp(wall).unwrap()).next().unwrap().timestamp()
        }
    }
}
