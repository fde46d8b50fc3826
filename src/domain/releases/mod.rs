//! The release ledger: which timestamps each delivery has, and what of it is in the dataset and in a GitHub release.
//! Jobs elsewhere do the work and report it here. No row is ever deleted, and a delivery without a current timestamps
//! row is in no release.

mod completions;
mod cuts;
mod editions;
mod github;
mod preview;
mod status;

pub use completions::{
    DatasetPublishInput, Recorded, record_catalog_refresh, record_dataset_publish, record_timestamps_refresh,
};
pub use cuts::{ReleaseCut, ReleaseInput, record_cut};
pub use editions::refresh_times_by_delivery_unchecked;
pub(in crate::domain) use editions::{NewTimestamps, has_timestamps_version_unchecked, supersede_unchecked};
pub use github::{Release, latest_release};
pub use preview::{ReleasePreview, preview};
pub use status::{ReleaseSection, ReleaseStatus, count_catalog_edits, statuses, statuses_by_delivery};
