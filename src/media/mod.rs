//! What can be done with a recording and the small files around it, knowing nothing of the database.

pub mod audio;
pub mod corrections;
pub mod download;
pub mod file_names;
mod formats;
pub mod packs;
pub mod sidecar;
mod typed;

pub use typed::ascii_digits;
