//! Putting a fence in the first free slot, against a writer that may be busy.

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, timeout},
};

use super::{
    Changes, ReplicaSettings,
    image::Head,
    log::{Claim, Log, YIELD_KEY, encode_slot},
    ltx::Header,
    restore::Restored,
    retry::{Retry, is_permanent},
};
use crate::bucket::{Blob, Condition};

const SHORT_ROUND: Duration = Duration::from_millis(250);
const LOSSES_BEFORE_ASKING: u32 = 3;
/// Longer than a busy writer takes to notice a request to yield and to finish its pause.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(4);
/// Shorter than its pause.
const RENEW_EVERY: Duration = Duration::from_secs(1);
/// The request is only a courtesy, so one that hangs is dropped.
const LONGEST_REQUEST: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Fence {
    pub slot: u64,
    pub object: Blob,
}

impl Fence {
    pub fn after(log: &Log, head: Head) -> Result<Self> {
        let header = Header { fence: true, ..log.slot_header(head) };
        let (object, _) = encode_slot(&header, &Changes::default())?;
        Ok(Self { slot: header.last_slot, object })
    }

    /// A slot can also be free because it was pruned. A snapshot at or past it shows that, and the fence is then void.
    pub async fn is_in_pruned_gap(&self, log: &Log) -> Result<bool> {
        Ok(log.retrying(Retry::Forever).snapshots().await?.last() >= Some(&self.slot))
    }
}

/// Applies what was written during the restore, without disturbing the writer. It stops once a round is short, or no
/// shorter than the one before, so the writer's pause depends on its own speed and not on the database's size.
async fn catch_up_before_fencing(log: &Log, mut state: Restored) -> Result<Restored> {
    let mut previous_round = Duration::MAX;
    loop {
        let began = Instant::now();
        state = state.catch_up(log, 0).await?;
        let round = began.elapsed();
        if round < SHORT_ROUND || round > previous_round / 10 * 9 {
            return Ok(state);
        }
        previous_round = round;
    }
}

/// Follows the log from `state` until a fence of ours is its last slot.
pub async fn race(log: &Log, settings: &ReplicaSettings, state: Restored) -> Result<(Restored, Fence)> {
    let mut state = catch_up_before_fencing(log, state).await?;
    let mut slot_race = SlotRace::default();
    loop {
        let fence = Fence::after(log, state.image.head())?;
        let Claim::Foreign(theirs) = claim(log, settings, fence.slot, &fence.object).await? else {
            return Ok((state.apply(fence.object.clone()).await?, fence));
        };
        slot_race.note_loss(log).await;
        // A writer that is quicker than our catching up would otherwise stay ahead for ever.
        state = tokio::select! {
            biased;
            caught_up = async { state.apply(theirs).await?.catch_up(log, 0).await } => caught_up?,
            never = keep_writer_paused(log) => match never {},
        };
    }
}

/// Claims a slot for a start. A try whose outcome is unknown may have stopped the running server, so the only
/// failure that ends this is an outright rejection of the first.
pub async fn claim(log: &Log, settings: &ReplicaSettings, slot: u64, object: &Blob) -> Result<Claim> {
    let (reject, rejected) = oneshot::channel();
    let mut reject_first_try = Some(reject);
    let on_failure = |cause: anyhow::Error| match reject_first_try.take() {
        Some(reject) if is_permanent(&cause) => drop(reject.send(cause)),
        _ => tracing::warn!(slot, cause = format!("{cause:#}"), "the bucket has not confirmed a slot; trying again"),
    };
    tokio::select! {
        biased;
        Ok(cause) = rejected => Err(cause.context(format!("the bucket rejected slot {slot}"))),
        claim = log.claim(slot, object, settings.push_timeout, on_failure) => Ok(claim),
    }
}

/// Counts the slots that a busy writer has taken first, and asks it to pause once those are several.
#[derive(Default)]
pub struct SlotRace {
    losses: u32,
    asked: Option<Instant>,
}

impl SlotRace {
    pub async fn note_loss(&mut self, log: &Log) {
        self.losses += 1;
        if self.losses >= LOSSES_BEFORE_ASKING && self.asked.is_none_or(|asked| asked.elapsed() > ASK_AGAIN_AFTER) {
            ask_for_pause(log).await;
            self.asked = Some(Instant::now());
        }
    }
}

async fn ask_for_pause(log: &Log) {
    tracing::info!("another server is writing; asking it to pause");
    let request = log.random.id("").into_bytes().into();
    let asked = timeout(LONGEST_REQUEST, log.bucket.put(YIELD_KEY, request, Condition::Always)).await;
    if let Err(cause) = asked.context("the bucket did not answer in time").flatten() {
        tracing::warn!(%cause, "cannot ask the other server to pause");
    }
}

async fn keep_writer_paused(log: &Log) -> Infallible {
    loop {
        sleep(RENEW_EVERY).await;
        ask_for_pause(log).await;
    }
}
