//! The append-only log of what happened. A row is never changed, and its hash never recomputed.

mod changes;
mod entry;
mod transitions;

pub(in crate::domain) use changes::Changes;
pub use changes::FieldChange;
pub(in crate::domain) use entry::Entry;
pub use entry::content_hash;
pub use transitions::{Transition, TransitionFilter, count_transitions, transition, transitions};
