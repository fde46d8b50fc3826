//! Walks a plan and writes its answer.
//!
//! SQLite is in this process, so a row never waits. Objects are written depth first into one buffer, each resolver is
//! run to its end before the next begins, and nothing is kept for a row once it is written. Every object passes
//! through [`execution`], which counts it.
//!
//! The writing happens in an [`attempt`], within one read transaction. An attempt can be halted at any moment, also
//! inside a statement. What it wrote is then dropped, and [`runner`] either refuses the request or makes another
//! attempt, on a thread or with more memory. A query then starts again. A mutation's resolver is never repeated; only
//! its payload is written again.
//!
//! A resolver below the root must therefore change nothing, and must give the same value when it is asked again.

mod attempt;
mod edges;
mod execution;
mod introspection;
mod output;
mod runner;

pub use edges::{EdgeLoaders, batch, batch_many, batch_required};
pub use execution::{AttemptReads, Execution};
pub use introspection::QueryRoot;
pub use runner::{FieldStream, Roots, Runner};
