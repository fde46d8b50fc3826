//! Runs: a recording's way through preparation to a worker's result. A run's configuration is frozen when it is
//! submitted, and nothing rewrites it.

mod artifacts;
mod control;
mod decode;
mod leases;
mod parts;
mod playback;
pub(in crate::domain) mod prepare;
mod reclaim;
mod results;
mod run;
mod status;
mod submit;

pub use artifacts::{Artifact, ArtifactKind, artifacts_by_run_unchecked};
pub(in crate::domain) use artifacts::{artifact_paths_of_item, forget_artifacts_of_item, remakeable_artifacts};
pub use control::{RunsChanged, cancel_run, cancel_runs, requeue_run, requeue_runs, revoke_lease};
pub(in crate::domain) use control::{cancel_unfinished, requeue_after_relink};
pub(in crate::domain) use leases::expire_leases;
pub use leases::{Lease, LeaseState, fail_lease, find_leasable, renew_lease, take_lease};
pub use parts::{SegmentInput, add_result_part};
pub use playback::{Served, open_artifact};
pub use reclaim::reclaim;
pub use results::{ResultInput, RunResult, correct_result, results_by_run, store_result};
pub(in crate::domain) use run::{Failure, get_or_fail_run, get_run_unchecked, runs_of_unchecked, status_among};
pub use run::{Run, RunFilter, count_runs, run, runs, runs_by_item};
pub use status::RunStatus;
pub(in crate::domain) use submit::{Beside, ItemSeen, freeze, overtaken};
pub use submit::{ItemsRun, RunOptions, Submitted, look_at_item, look_at_items, rerun, run_items};
