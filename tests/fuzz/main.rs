//! One binary for all fuzz targets. `run` builds and drives it; see `docs/fuzzing.md`.

#![cfg_attr(feature = "libfuzzer", no_main)]
#![allow(clippy::unwrap_used, reason = "a panic is how a fuzz target reports")]

mod growth;
#[cfg(any(test, feature = "libfuzzer"))]
mod mutate;
mod properties;
mod targets;

use std::path::Path;

use targets::{TARGETS, Target};

/// Returns false if the arguments are libFuzzer's.
fn run_command() -> bool {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["list"] => TARGETS.iter().for_each(|target| println!("{}", target.name)),
        ["seed", name, folder] => write_seeds(Target::named(name), Path::new(folder)),
        ["grow", name, seconds] => growth::search(Target::named(name), seconds.parse().unwrap()),
        _ => return false,
    }
    true
}

/// In the forms that libFuzzer reads: a folder of inputs, and a dictionary.
fn write_seeds(target: &Target, folder: &Path) {
    std::fs::create_dir_all(folder.join("corpus")).unwrap();
    for (number, seed) in target.seeds().enumerate() {
        std::fs::write(folder.join(format!("corpus/seed-{number}")), seed).unwrap();
    }
    let escaped = |word: &String| String::from_iter(word.bytes().map(|b| format!("\\x{b:02x}")));
    let words = target.words();
    let lines = words.iter().map(|word| format!("\"{}\"\n", escaped(word)));
    std::fs::write(folder.join("words"), String::from_iter(lines)).unwrap();
}

#[cfg(not(feature = "libfuzzer"))]
fn main() {
    assert!(run_command(), "use tests/fuzz/run");
}

#[cfg(feature = "libfuzzer")]
mod engine {
    use std::sync::LazyLock;

    use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

    use super::*;

    static TARGET: LazyLock<&Target> =
        LazyLock::new(|| Target::named(&std::env::var("FUZZ_TARGET").unwrap()));
    static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| TARGET.words());

    fuzz_target!(init: if run_command() { std::process::exit(0) }, |data: &[u8]| (TARGET.check)(data));

    fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
        let mut random = fastrand::Rng::with_seed(seed.into());
        let changed = (seed % 4 > 0).then(|| mutate::json_in(&data[..size], &WORDS, &mut random));
        match changed.flatten().filter(|changed| changed.len() <= most) {
            Some(changed) => {
                data[..changed.len()].copy_from_slice(changed.as_bytes());
                changed.len()
            }
            None => fuzzer_mutate(data, size, most),
        }
    });
}

#[test]
fn every_target_holds_on_its_seeds_and_on_some_changes_to_them() {
    let mut random = fastrand::Rng::with_seed(1);
    for target in &TARGETS {
        let words = target.words();
        assert!(target.seeds().next().is_some(), "{} has no seeds", target.name);
        for seed in target.seeds() {
            let filled = seed.replace(targets::SLOT, random.choice(&words).unwrap());
            let changed = mutate::json_in(seed.as_bytes(), &words, &mut random);
            for input in [seed.to_owned(), filled].into_iter().chain(changed) {
                println!("{}: {input:?}", target.name);
                (target.check)(input.as_bytes());
            }
        }
    }
}
