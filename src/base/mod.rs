//! Small types that every layer shares. Nothing here imports from the rest of the crate.

mod clock;
mod digest;
pub mod engine;
mod error;
mod id;
mod metrics;
mod page;
#[cfg(test)]
pub mod properties;
mod random;
mod safe_int;
mod search;
mod stored;
pub mod text;
mod timestamp;

pub use clock::Clock;
pub use digest::{Digest, Hasher, sha256_hex};
pub use error::{Code, Error, Refusal, Result};
pub use id::{Entity, Id, split_id};
pub use metrics::Metrics;
pub use page::{DEFAULT_PAGE_SIZE, Page, PageRequest};
pub use random::Random;
pub use safe_int::SafeInt;
pub use search::search_form;
pub use stored::Json;
pub(crate) use stored::{stored_as_text, stored_enum};
pub use timestamp::{StoredTime, Timestamp};
