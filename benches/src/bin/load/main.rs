//! Loads a gateway through the fake Telegram, with an instant model.
//!
//!     load BINARY [sustained] [crowd] [flood] [large] [soak]

mod chats;
mod large;
mod pressure;
mod seed;
mod soak;
mod stage;

use anyhow::{Result, bail};

/// What the fakes spend, the gateway cannot.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ALL: [&str; 5] = ["sustained", "crowd", "flood", "large", "soak"];

/// On one thread, so that the fakes take one core at most.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (binary, mut names) = (yabby_benches::binary()?, Vec::from_iter(std::env::args().skip(2)));
    if names.is_empty() {
        names = ALL.map(String::from).into();
    }
    for name in names {
        println!("== {name}");
        match name.as_str() {
            "sustained" => pressure::sustained(&binary).await?,
            "crowd" => pressure::crowd(&binary).await?,
            "flood" => pressure::flood(&binary).await?,
            "large" => large::run(&binary).await?,
            "soak" => soak::run(&binary).await?,
            _ => bail!("there is no {name:?}; choose among {}", ALL.join(", ")),
        }
    }
    Ok(())
}
