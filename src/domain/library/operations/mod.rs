//! Moves, trashing, restores and purges, each written to a journal before a file is touched.
//!
//! A start trusts the bucket, so the disk never runs ahead of it: no file is touched until the bucket holds the plan,
//! and an origin stays until the bucket holds the switch to its destination.

mod attempt;
mod journal;
mod plan;
mod purge;
mod recovery;
mod relocate;

pub use attempt::{Attempts, carry_out, recover_until_stopped, retry};
pub use journal::{Operation, OperationFile, files_by_operation, operation, operations_by_item};
pub(in crate::domain) use journal::{in_operation, paths_in_operation};
pub use plan::{Request, plan, survey};
