//! Small types that every layer shares. Nothing here imports from the rest of the crate.

mod clock;
mod digest;
pub mod engine;
mod error;
mod hashing_writer;
mod id;
mod metrics;
mod off_worker;
mod page;
mod page_cache;
#[cfg(test)]
pub mod properties;
pub mod quran;
mod random;
mod safe_int;
mod search;
mod shares;
mod stored;
pub mod text;
mod timestamp;

pub use clock::Clock;
pub use digest::{Digest, sha256_hex};
pub use error::{Code, Error, Refusal, Result, WRITER_ONLY};
pub use hashing_writer::HashingWriter;
pub use id::{Entity, Id, ensure_few_enough, keys_of, split_id};
pub use metrics::Metrics;
pub use off_worker::OffWorker;
pub use page::{Page, PageRequest};
pub use page_cache::{WriteThrough, release_cached_pages};
pub use random::Random;
pub use safe_int::SafeInt;
pub use search::{is_space_or_hyphen, name_form, search_form};
pub use shares::{Client, RATE_LIMITED, Share, Shares, Shortage};
pub use stored::{Json, Strictness, UnreadableText};
pub(crate) use stored::{stored_as_text, stored_enum};
pub use timestamp::{StoredTime, Timestamp};
