//! The append-only log of what happened. A row is never changed, and its hash never recomputed.

mod changes;
mod entry;
mod trails;
mod transitions;
mod visible;

pub(in crate::domain) use changes::Changes;
pub use changes::FieldChange;
pub(in crate::domain) use entry::Entry;
pub use entry::content_hash;
pub use trails::{latest_by_actor, rows_by_hash, trails_by_actor, trails_by_delivery, transitions_by_seq};
pub use transitions::{Transition, TransitionFilter, count_transitions, transition, transition_after, transitions};
