//! What a server does once the log is no longer its own.
//!
//! After a takeover the successor has every acknowledged write. In every other case this server may hold their only
//! copy, so it saves them under a name that no restart touches, and says how to put them back.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use tokio::time::timeout;

use super::{Phase, Replica, blocking, local, retry::Retry, shadow::Shadow, tenure::Loss};

pub const TAKEN_OVER: &str = "another server has taken over the bucket";
const LONGEST_STEP: Duration = Duration::from_secs(30);

pub async fn stand_down(replica: &Replica, shadow: &Shadow, loss: Loss) {
    let (what_happened, condition) = match loss {
        Loss::TakenOver => {
            tracing::warn!("another server has taken over the bucket; this one now only answers reads");
            return replica.enter(Phase::Superseded(TAKEN_OVER.into()));
        }
        Loss::PutBack => ("the bucket has lost this server's last writes, as if put back to an older copy", "To"),
        Loss::Replaced => ("the bucket was emptied or swapped", "Make sure that it is this site's bucket. Then, to"),
        Loss::Obstructed => {
            ("the log's next slot holds something unreadable", "Make sure that no other server runs. Then, to")
        }
    };
    let kept = timeout(LONGEST_STEP, keep_confirmed_state(replica, shadow)).await;
    let kept = kept.context("it took too long").flatten();
    if let Err(cause) = &kept {
        tracing::error!("cannot save a copy, so do not restart the server before the import: {cause:#}");
    }
    let command = local::import_command(kept.as_deref().unwrap_or(&replica.local));
    let advice = format!("{condition} put every acknowledged write back, run {command} and restart the server");
    let reason = format!("{what_happened}. {advice}");
    tracing::error!(reason, "this server has stopped serving");
    replica.enter(Phase::Superseded(reason));

    if loss == Loss::Replaced {
        let withdrawn = Retry::For(LONGEST_STEP).run(|| replica.tenure.remove_stray_slots()).await;
        if let Err(cause) = withdrawn {
            tracing::error!("slots of this server's may be left in a bucket that is not its own: {cause:#}");
        }
    }
}

/// The live file would not do as well: it may hold commits that are about to be answered `UNAVAILABLE`.
async fn keep_confirmed_state(replica: &Replica, shadow: &Shadow) -> Result<PathBuf> {
    let (copy, head) = shadow.copy().await?;
    ensure!(head == replica.tenure.head(), "the shadow file has been rebuilt from the bucket");
    let log = replica.log.clone();
    let live = replica.local.clone();
    blocking(move || local::keep(&log, &live, copy)).await
}
