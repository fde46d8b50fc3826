//! Keeps a copy of the database at the end of the log, and only ever reads the bucket.
//!
//! A follower polls for the slot after its own, and applies what it finds with the code that restores. A free slot
//! usually means that it has the whole log. But a slot is also free once it has been pruned or lost, or when the bucket
//! is another, and a follower that believed it would honour a revoked token for ever. So from time to time it checks
//! with a listing, and [`Freshness`] counts from that check. When the log no longer leads on from its state, it
//! restores afresh, though never to a state before the one that it had.

use std::{collections::BTreeSet, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::{
    Damage, Freshness, Identity, Log, Retry, blocking,
    image::Head,
    log::{DOWNLOADS_AT_ONCE, LogEnd, nonce_text, slot_key, snapshot_key},
    restore::{self, Restored, Unrestorable},
};
use crate::bucket::Blob;

/// What has happened to a follower's file.
#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    Pages(BTreeSet<u32>),
    /// Its schema may be another: it was restored, migrated, rolled back or imported.
    Whole,
}

/// A restore downloads the whole database, so one that failed is not repeated at each poll.
struct FailedRestore {
    snapshot: u64,
    at: Instant,
    cause: String,
}

/// How ready a standby is to become the writer.
pub(super) enum Preparation {
    Needed,
    Failed {
        at: Instant,
        cause: String,
    },
    /// The state has a twin, which this release can serve.
    Done(Identity),
}

pub struct Follower {
    pub(super) log: Log,
    pub(super) state: Option<Restored>,
    pub(super) freshness: Freshness,
    /// Since [`Self::take_change`].
    change: Option<Change>,
    highest_db_seq: u64,
    /// When the log last went on.
    pub(super) moved_at: Instant,
    /// Whether the log's writer put its fence while we were following.
    pub(super) saw_writer_begin: bool,
    pub(super) preparation: Preparation,
    /// Whether the local database is what this process left when it was taken over. The log has all that counts of it.
    pub(super) left_local_file: bool,
    failed_restore: Option<FailedRestore>,
}

impl Follower {
    pub fn new(log: Log, max_lag: Duration) -> Self {
        Self { left_local_file: false, ..Self::after_writing(log, max_lag, None) }
    }

    /// For a writer that has been taken over, and goes on from the confirmed `state` that it kept.
    pub(super) fn after_writing(log: Log, max_lag: Duration, state: Option<Restored>) -> Self {
        Self {
            log: log.retrying(Retry::Never),
            freshness: Freshness::unknown(max_lag),
            change: state.as_ref().map(|_| Change::Whole),
            highest_db_seq: state.as_ref().map_or(0, |state| state.image.head().db_seq),
            state,
            moved_at: Instant::now(),
            saw_writer_begin: false,
            preparation: Preparation::Needed,
            left_local_file: true,
            failed_restore: None,
        }
    }

    /// The file, which holds one of the log's states byte for byte. It changes only during [`Self::catch_up`].
    pub fn file(&self) -> Option<&Path> {
        self.state.as_ref().map(|state| state.image.path())
    }

    pub fn db_seq(&self) -> u64 {
        self.highest_db_seq
    }

    /// The nonce of the process that wrote the last slot.
    pub fn writer(&self) -> Option<String> {
        writer_of(self.state.as_ref()?)
    }

    pub fn freshness(&self) -> Freshness {
        self.freshness
    }

    pub fn take_change(&mut self) -> Option<Change> {
        self.change.take()
    }

    /// Applies all that the bucket holds. Slots up to `expected_slot` are asked for together. After a failure the
    /// file may still have changed.
    pub async fn catch_up(&mut self, expected_slot: u64) -> Result<()> {
        if self.state.is_some() {
            let must_check = self.freshness.is_check_due() || self.failed_restore.is_some();
            let advanced = if must_check { self.advance_and_check().await } else { self.advance(expected_slot).await };
            match advanced {
                Err(error) if error.is::<Damage>() => tracing::debug!(%error, "the log does not lead on from here"),
                outcome => return outcome,
            }
        }
        self.restore().await?;
        self.advance_and_check().await
    }

    pub(super) fn head(&self) -> Result<Head> {
        Ok(self.state.as_ref().context("the follower has no state")?.image.head())
    }

    async fn advance(&mut self, expected_slot: u64) -> Result<()> {
        self.freshness.polled_at = Some(self.apply_new_slots(expected_slot).await?);
        Ok(())
    }

    /// Also makes sure, with a listing, that the free slot at which it stops is the end of the log.
    pub(super) async fn advance_and_check(&mut self) -> Result<()> {
        let began = Instant::now();
        let end = self.log.end_after(self.head()?.slot).await?;
        let polled_at = self.apply_new_slots(end.last_slot).await?;
        self.check_place(end).await?;
        self.freshness.checked_at = Some(began);
        self.freshness.polled_at = Some(polled_at);
        self.failed_restore = None;
        Ok(())
    }

    /// Returns when the request began that found a slot free.
    async fn apply_new_slots(&mut self, expected_slot: u64) -> Result<Instant> {
        let mut window = 1;
        loop {
            let began = Instant::now();
            let next = self.head()?.slot + 1;
            window = window.max(expected_slot.saturating_add(2).saturating_sub(next)).min(DOWNLOADS_AT_ONCE as u64);
            let log = &self.log;
            let downloads = (next..next + window).map(|slot| async move { log.fetch(&slot_key(slot)).await });
            for download in try_join_all(downloads).await? {
                let Some(object) = download else { return Ok(began) };
                self.apply(object).await?;
            }
            window *= 2;
        }
    }

    async fn apply(&mut self, object: Blob) -> Result<()> {
        let state = self.state.take().context("the follower has no state")?;
        let before = state.image.head();
        let cookie = state.image.schema_cookie();
        let examined = object.clone();
        let (pages, state) = blocking(move || Ok((state.image.pages_in(&examined), state))).await?;
        let pages = match pages {
            Ok(pages) => pages,
            Err(cause) => {
                self.state = Some(state);
                bail!(Damage { key: slot_key(before.slot + 1), problem: format!("{cause:#}"), reached: Some(before) });
            }
        };

        let state = state.apply(object).await?;
        self.note_writer(&state, state.image.header().is_some_and(|header| header.fence));
        let is_whole = state.image.was_replaced() || state.image.schema_cookie() != cookie;
        self.adopt(state, if is_whole { Change::Whole } else { Change::Pages(pages.into_iter().collect()) });
        Ok(())
    }

    /// A rollback or an import puts a fence too, but leaves no writer behind.
    fn note_writer(&mut self, state: &Restored, is_new: bool) {
        self.saw_writer_begin = (self.saw_writer_begin || is_new) && !state.image.was_replaced();
    }

    fn adopt(&mut self, state: Restored, change: Change) {
        self.highest_db_seq = state.image.head().db_seq;
        self.state = Some(state);
        self.moved_at = Instant::now();
        if change == Change::Whole {
            self.preparation = Preparation::Needed;
        }
        self.change = Some(match (self.change.take(), change) {
            (Some(Change::Whole), _) => Change::Whole,
            (Some(Change::Pages(mut earlier)), Change::Pages(later)) => {
                earlier.extend(later);
                Change::Pages(earlier)
            }
            (_, change) => change,
        });
    }

    /// Fails as [`Damage`] unless our state is one of the log's, and no earlier than `end`.
    async fn check_place(&self, end: LogEnd) -> Result<()> {
        let head = self.head()?;
        if head.slot < end.last_slot.max(end.last_snapshot) {
            bail!(Damage::missing(slot_key(head.slot + 1), Some(head)));
        }
        // A snapshot is believed before a slot, since it may mend that slot, or stand above a damaged log.
        let snapshot =
            if end.last_snapshot == head.slot { self.log.header(&snapshot_key(head.slot)).await? } else { None };
        let is_ours = match snapshot {
            Some(snapshot) => (snapshot.link, snapshot.db_seq) == (head.link, head.db_seq),
            None => {
                let stored = self.log.header(&slot_key(head.slot)).await?;
                let applied = self.state.as_ref().and_then(|state| state.image.header());
                stored.is_some() && (stored == applied || applied.is_some_and(|applied| applied.is_snapshot()))
            }
        };
        if !is_ours {
            bail!(Damage { key: slot_key(head.slot), problem: "it is not the one applied".into(), reached: None });
        }
        Ok(())
    }

    async fn restore(&mut self) -> Result<()> {
        let max_lag = self.freshness.max_lag;
        let snapshots = self.log.snapshots().await?;
        let snapshot = *snapshots.last().context("the bucket holds no log yet; start a server without --follow")?;
        if let Some(failed) = &self.failed_restore
            && failed.snapshot == snapshot
            && failed.at.elapsed() < max_lag
        {
            bail!("{}", failed.cause);
        }
        let failure = match restore::newest(&self.log.retrying(Retry::For(max_lag))).await {
            Ok(state) if state.image.head().db_seq >= self.highest_db_seq => {
                // The restore may have passed over a fence.
                let writer = writer_of(&state);
                self.note_writer(&state, self.writer().is_some_and(|earlier| Some(earlier) != writer));
                self.adopt(state, Change::Whole);
                self.freshness.checked_at = None;
                return Ok(());
            }
            Ok(state) => anyhow!(
                "the bucket's log ends at db_seq {}, and this follower has shown {}; put the lost writes back, or \
                 restart the follower",
                state.image.head().db_seq,
                self.highest_db_seq
            ),
            Err(error) if error.is::<Unrestorable>() => error,
            Err(error) => return Err(error),
        };
        self.failed_restore = Some(FailedRestore { snapshot, at: Instant::now(), cause: format!("{failure:#}") });
        Err(failure)
    }
}

fn writer_of(state: &Restored) -> Option<String> {
    Some(nonce_text(state.image.header()?.nonce))
}
