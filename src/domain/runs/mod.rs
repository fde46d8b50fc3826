//! Runs: a recording's way from ingest through preparation to a worker's result. A run's
//! configuration is frozen when it is submitted, and nothing rewrites it.

mod acquisition;
mod background;
mod cutover;
mod download;
mod leases;
mod playback;
mod prepare;
mod reclaim;
mod results;
mod run;
mod scan;
mod submit;
mod upload;

pub use acquisition::{UrlInput, submit_url};
pub use background::Background;
pub use cutover::{Imported, import_legacy, preflight, survey_legacy};
pub use leases::{Lease, LeaseState, fail_lease, find_leasable, renew_lease, take_lease};
pub use playback::{Served, open_artifact};
pub use reclaim::reclaim;
pub use results::{ResultInput, RunResult, correct_result, results_by_run, store_result};
pub use run::{Run, RunFilter, cancel_run, count_runs, requeue_run, run, runs, runs_by_item};
pub use scan::{ScanSummary, scan, watch};
pub use submit::{RunOptions, Submitted, look_at_item, look_at_path, rerun, submit_path};
pub use upload::{UploadRequest, upload};
