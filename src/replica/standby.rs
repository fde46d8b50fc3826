//! A follower that becomes the writer once the writer has gone.
//!
//! Safety rests on the fence alone, as at any start. The timer here only decides when to try, so a wrong guess costs a
//! takeover and never a write. A standby tries the one slot after its own and does not race: if that slot is taken,
//! the log has not stood still, or another standby has won.
//!
//! Two standbys that cannot reach each other would take turns for ever. So a standby that has seen a writer begin takes
//! over from that writer only after it has once reached it.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use tokio::time::Instant;

use super::{
    Follower, Identity, Installed, ReplicaSettings, blocking,
    fence::{self, Fence},
    follower::Preparation,
    local,
    log::Claim,
    mirror::Mirror,
    restore::Restored,
    start::{Takeover, prepare_files},
};

/// What a follower knows of the writer, other than through the log.
#[derive(Debug, Clone, Default)]
pub struct WriterContact {
    /// The nonce of the last writer that answered.
    pub last_reached: Option<String>,
    /// When the first try failed, if none has succeeded since.
    pub unreachable_since: Option<Instant>,
}

impl Follower {
    /// Readies a file to serve at `local`, unless one is ready. That copies the database twice, so after a failure it
    /// waits for `--max-lag`, or for another schema, before it tries again.
    pub async fn prepare_takeover(&mut self, local: &Path) {
        let is_due = match &self.preparation {
            Preparation::Needed => true,
            Preparation::Failed { at, .. } => at.elapsed() >= self.freshness.max_lag,
            Preparation::Done(_) => false,
        };
        if is_due && let Some(state) = self.state.take() {
            self.preparation = match self.prepare(state, local.to_owned()).await {
                Ok(identity) => Preparation::Done(identity),
                Err(cause) => Preparation::Failed { at: Instant::now(), cause: format!("{cause:#}") },
            };
        }
    }

    async fn prepare(&mut self, mut state: Restored, local: PathBuf) -> Result<Identity> {
        let log = self.log.clone();
        let left_local_file = std::mem::take(&mut self.left_local_file);
        let (identity, state) = blocking(move || {
            let removed = if left_local_file { local::remove(&local) } else { Ok(()) };
            let identity = removed.and_then(|()| prepare_files(&log, &mut state, Some(&local)));
            Ok((identity, state))
        })
        .await?;
        self.state = Some(state);
        identity
    }

    pub fn cancel_preparation(&mut self) {
        self.preparation = Preparation::Needed;
    }

    /// Whether it is time to try to take over.
    pub fn is_writer_gone(&self, contact: &WriterContact, patience: Duration) -> bool {
        let is_prepared = matches!(self.preparation, Preparation::Done(_));
        is_prepared && self.is_writer_silent(contact, patience) && self.may_succeed_writer(contact)
    }

    /// What the operator should know if this standby cannot be counted on.
    pub fn obstacle_to_takeover(&self, contact: &WriterContact, patience: Duration) -> Option<String> {
        if let Preparation::Failed { cause, .. } = &self.preparation {
            return Some(format!("cannot stand by: {cause}"));
        }
        let holds_back = self.is_writer_silent(contact, patience) && !self.may_succeed_writer(contact);
        let advice = "a new writer has begun and no --writer-url has ever reached it, so this standby will not take \
                      over; list that writer's address, or if it has gone, restart this server";
        holds_back.then(|| advice.into())
    }

    /// Whether the writer has been unreachable, and the log has stood still, for `patience`.
    fn is_writer_silent(&self, contact: &WriterContact, patience: Duration) -> bool {
        contact.unreachable_since.is_some_and(|since| since.max(self.moved_at).elapsed() >= patience)
    }

    fn may_succeed_writer(&self, contact: &WriterContact) -> bool {
        !self.saw_writer_begin || contact.last_reached == self.writer()
    }

    /// `None` if the log has gone on, and then this goes on as a follower. The file may have changed.
    pub async fn try_take_over(&mut self, settings: &ReplicaSettings, local: &Path) -> Result<Option<Installed>> {
        let head = self.head()?;
        // The writer also stops when the bucket is put back or swapped, and a fence there would make matters worse.
        let checked = self.advance_and_check().await;
        // Whatever comes of this try, the next waits as long again.
        self.moved_at = Instant::now();
        checked?;
        if self.head()? != head {
            return Ok(None);
        }

        let log = self.log.with_new_nonce();
        let fence = Fence::after(&log, head)?;
        if let Claim::Foreign(_) = fence::claim(&log, settings, fence.slot, &fence.object).await? {
            return Ok(None);
        }
        if fence.is_in_pruned_gap(&log).await? {
            self.freshness.checked_at = None;
            return Ok(None);
        }
        let Preparation::Done(identity) = std::mem::replace(&mut self.preparation, Preparation::Needed) else {
            bail!("no file was prepared");
        };
        let state = self.state.take().context("the follower has no state")?;
        let state = state.apply(fence.object.clone()).await?;
        // The mirror is judged at its first refresh.
        let mirror = Mirror::new(identity.clone());
        let takeover = Takeover { log, settings: settings.clone(), state, fence, identity, mirror };
        takeover.install(local).await.map(Some)
    }
}
