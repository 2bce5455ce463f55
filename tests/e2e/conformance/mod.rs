//! What every channel has to do. Each case runs once on each platform.

mod admission;
mod answers;
mod media;
mod previews;
mod recovery;
