//! What listeners say is wrong with a delivery's timestamps. Reports are as public as their delivery,
//! except for who wrote them and two private categories. Only their removal is logged. The columns that store one
//! depend on the age of the database: see [`ReportLayout`].

mod author;
mod details;
mod filing;
mod form;
mod layout;
mod listing;
mod notices;
mod outcomes;
mod removal;
mod report;
mod snapshot;
mod snapshot_json;
mod target;
mod verse;

pub use author::ReportAuthor;
pub use details::{Details, details_unchecked};
pub use filing::{FiledBatch, FiledReport, file_report, file_reports};
pub use form::ReportInput;
pub use layout::{ReportLayout, layout};
pub use listing::{ReportFilter, ReportOrder, ReportedVerse, count_reports, report, reported_verses, reports};
pub use outcomes::{ReportedWordInput, delete_report, mark_stale, resolve_report, resolve_word};
pub use removal::remove_reports;
pub use report::{Report, ReportCategory, ReportSubtype, TimingError};
pub use snapshot::ReportSnapshot;
pub use target::ReportTarget;
