//! All that moves or deletes a recording. Moves, trashing, restores and purges are written to a journal before a file
//! is touched.
//!
//! A start trusts the bucket, so the disk never runs ahead of it: no file is touched until the bucket holds the plan,
//! and an origin stays until the bucket holds the switch to its destination.

mod attempt;
mod collect;
mod directories;
mod evict;
mod plan;
mod purge;
mod recovery;
mod relocate;
mod retire;
mod running;

pub use collect::collect_objects;
pub use directories::{DirectoryOutcome, carry_out_directory, plan_directory, survey_directory};
pub use evict::evict;
pub use plan::{Request, plan, survey};
pub use retire::{DuplicatesResolved, look_at_duplicates, look_before_retiring, resolve_duplicates, retire_item};
pub use running::{cancel, carry_out, recover_until_stopped, retry};
