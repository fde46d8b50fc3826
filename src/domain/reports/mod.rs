//! What listeners say is wrong with a delivery's timestamps. Reports are as public as their delivery,
//! except for who wrote them. They make no log rows, and each is stored as its file's layout spells it.

mod author;
mod details;
mod filing;
mod layout;
mod listing;
mod outcomes;
mod report;
mod snapshot;
mod target;
mod verse;

pub use author::ReportAuthor;
pub use details::{Details, details};
pub use filing::{Filed, ReportInput, file_report};
pub use layout::{ReportLayout, layout};
pub use listing::{ReportFilter, ReportOrder, ReportedVerse, count_reports, report, reported_verses, reports};
pub use outcomes::{delete_report, mark_stale, resolve_report};
pub use report::{Report, ReportSubtype, TimingError};
pub use snapshot::ReportSnapshot;
pub use target::ReportTarget;
