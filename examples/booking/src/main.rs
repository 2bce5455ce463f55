//! `cargo run -p yabby-booking -- slack:U0123ABCD` gives the one booking to that passenger.

use std::process::ExitCode;

use tokio::net::TcpListener;
use yabby_booking::Desk;

const ADDRESS: &str = "127.0.0.1:18790";

#[tokio::main]
async fn main() -> std::io::Result<ExitCode> {
    let Some(passenger) = std::env::args().nth(1) else {
        eprintln!("name the passenger as /whoami does, such as slack:U0123ABCD");
        return Ok(ExitCode::FAILURE);
    };
    let listener = TcpListener::bind(ADDRESS).await?;
    println!("Serving http://{ADDRESS}/mcp. Booking ABC123 is {passenger}'s.");
    Desk::new(&passenger).serve(listener).await.map(|()| ExitCode::SUCCESS)
}
