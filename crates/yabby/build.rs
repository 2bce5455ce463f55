//! Links the functions that a gateway runs next to each other.
//!
//! Linux maps a program in pieces of 64 KB. Those functions are a quarter of the code, and left to
//! themselves they lie in nearly every piece, which doubles a gateway's memory at rest. A list that
//! is out of date costs only that. `docs/performance.md` says how to make it anew.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use flate2::read::GzDecoder;

/// A pattern a line, and a blank line between the groups that are used together.
const HOT_FUNCTIONS: &str = "hot-functions.gz";
/// What runs before `main`, and assembly, are in sections that bear no function's name.
const UNNAMED: &str = ".text.startup* .text.exit* EXCLUDE_FILE(*libring*) .text";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={HOT_FUNCTIONS}");
    if !is_the_usual_release() {
        return Ok(());
    }
    let list = io::read_to_string(GzDecoder::new(fs::File::open(HOT_FUNCTIONS)?))?;
    let mut script = format!("SECTIONS {{ .text.hot : {{\n*({UNNAMED})\n");
    for group in list.split("\n\n") {
        let sections = group.lines().map(|name| format!(".text.{name} .text.unlikely.{name}\n"));
        writeln!(script, "*({})", String::from_iter(sections))?;
    }
    let path = Path::new(&env::var("OUT_DIR")?).join("hot-functions.ld");
    fs::write(&path, script + "} } INSERT BEFORE .text;\n")?;
    println!("cargo::rustc-link-arg-bins=-T{}", path.display());
    if takes_packed_relocations() {
        // The loader reads them all, and unpacked they are 1.4 MB.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    Ok(())
}

/// Other flags may give other names, or choose a linker that does not take the script.
fn is_the_usual_release() -> bool {
    let is = |name: &str, value: &str| env::var(name).is_ok_and(|own| own == value);
    is("PROFILE", "release")
        && ["HOST", "TARGET"].iter().all(|name| is(name, "x86_64-unknown-linux-gnu"))
        && is("CARGO_ENCODED_RUSTFLAGS", "-Csymbol-mangling-version=v0")
        && env::var_os("RUSTC_LINKER").is_none()
}

/// glibc does since 2.36.
fn takes_packed_relocations() -> bool {
    let said = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok();
    let version = said.and_then(|output| String::from_utf8(output.stdout).ok()).unwrap_or_default();
    let minor = version.strip_prefix("glibc 2.").and_then(|rest| rest.trim().parse::<u32>().ok());
    minor.is_some_and(|minor| minor >= 36)
}
