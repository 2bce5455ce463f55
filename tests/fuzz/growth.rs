//! Looks for stack overflows and for time that grows faster than the input. Both need long, regular
//! inputs, which a fuzzer does not make.

use std::time::{Duration, Instant};

use crate::targets::{SLOT, Target};

const SMALL_BYTES: usize = 8 * 1024;
const SCALE: u32 = 12;
/// Linear time grows by `SCALE`, and quadratic time by its square.
const MAX_GROWTH: u32 = 3 * SCALE;
/// Anything quicker is noise.
const LEAST_TIME: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(30);
/// That of a tokio worker.
const STACK_BYTES: usize = 2 * 1024 * 1024;

/// A seed whose slot is filled with a run of each unit in turn.
#[derive(Debug)]
struct Shape {
    units: Vec<String>,
    seed: String,
}

impl Shape {
    fn time(&self, check: fn(&[u8]), bytes: usize) -> Duration {
        let run = |unit: &String| {
            let numbers = 0..bytes / self.units.concat().len();
            String::from_iter(numbers.map(|number| unit.replace(SLOT, &number.to_string())))
        };
        let input = self.seed.replacen(SLOT, &String::from_iter(self.units.iter().map(run)), 1);
        let (started, (done, ending)) = (Instant::now(), std::sync::mpsc::channel());
        let work = move || {
            check(input.as_bytes());
            done.send(()).ok();
        };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).unwrap();
        assert!(ending.recv_timeout(PATIENCE).is_ok(), "it failed, or does not end");
        started.elapsed()
    }

    fn grows_too_fast(&self, check: fn(&[u8])) -> bool {
        let large = self.time(check, SMALL_BYTES * SCALE as usize);
        large > LEAST_TIME && large > self.time(check, SMALL_BYTES) * MAX_GROWTH
    }
}

/// Tries each word in each slot, and then random pairs of words, until the time is up.
pub(crate) fn search(target: &Target, seconds: u64) {
    let (words, started) = (target.words(), Instant::now());
    let seeds = Vec::from_iter(target.seeds().filter(|seed| seed.contains(SLOT)));
    let shape = |seed: &str, units| Shape { units, seed: seed.to_owned() };
    let singles = words.iter().flat_map(|word| seeds.iter().map(|s| shape(s, vec![word.clone()])));
    let pairs = std::iter::repeat_with(|| {
        let pair = [(); 2].map(|()| fastrand::choice(&words).unwrap().clone());
        let units = if fastrand::bool() { vec![pair.concat()] } else { pair.to_vec() };
        shape(fastrand::choice(&seeds).unwrap(), units)
    });
    let (mut tried, mut too_slow) = (0, 0);
    for shape in singles.chain(pairs).take_while(|_| started.elapsed().as_secs() < seconds) {
        // After a crash, the last line names its cause.
        println!("trying {shape:?}");
        if (0..2).all(|_| shape.grows_too_fast(target.check)) {
            eprintln!("too slow: {shape:?}");
            too_slow += 1;
        }
        tried += 1;
    }
    eprintln!("{}: {tried} shapes, {too_slow} too slow", target.name);
    std::process::exit(too_slow.min(1));
}
