//! What can be done with a recording and the small files around it, knowing nothing of the database.

pub mod audio;
pub mod corrections;
pub mod download;
pub mod file_names;
mod formats;
pub mod packs;
pub mod sidecar;
mod text_input;

pub use text_input::ascii_digits;
