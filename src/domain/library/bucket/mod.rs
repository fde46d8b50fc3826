//! Recordings in the bucket, with `--media-in-bucket`. The media root is then a cache.
//!
//! The bytes go first and the row after, so a row never names an object that is absent. A crash between the two leaves
//! an orphan, which is collected later. An object's key is its hash and a suffix that is never used again. A delete
//! cannot be made conditional, and may be sent by a server that was paused for any time. With the suffix it can only
//! hit an object that the log has given up, even if the same bytes have been stored again since.

mod copying;
mod fetching;
pub(in crate::domain) mod objects;
mod storing;
mod verifying;

pub use copying::{BucketCopy, bucket_copy, bucket_copy_unchecked};
pub(in crate::domain) use copying::{copy_next, has_copies_to_make, keep_sidecar};
pub use fetching::{Restored, restore_all};
pub(in crate::domain) use fetching::{fetch, fetch_if_absent};
pub(in crate::domain) use storing::{Stored, store};
pub use verifying::expected_recordings_unchecked;

use crate::base::Error;

pub const PREFIX: &str = "media/";

fn bucket_down(cause: impl std::fmt::Display) -> Error {
    tracing::warn!(cause = format!("{cause:#}"), "a call to the bucket for a recording failed");
    Error::unavailable("The bucket did not answer. Nothing was changed; try again shortly.")
}
