//! How recordings come in: by a scan, by their paths, by upload, from a URL or from a legacy list. This is also where
//! the library's background work is started.

mod acquisition;
mod background;
mod cutover;
mod download;
mod follow;
mod matching;
mod pass;
mod preflight;
mod reconcile;
mod report;
mod scan;
mod submit_path;
mod upload;

pub use acquisition::{UrlInput, submit_url};
pub use background::Background;
pub use cutover::{Imported, import_legacy, may_preflight, preflight, survey_for_preflight, survey_legacy};
pub use preflight::Preflight;
pub use report::ScanSummary;
pub use scan::{scan, watch};
pub use submit_path::{look_at_path, submit_path};
pub use upload::{UploadRequest, upload};
