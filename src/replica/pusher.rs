//! Sends pending commits as the next slot, one request at a time, and notices a takeover.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{
    Phase, Replica, blocking,
    image::Head,
    log::{Claim, YIELD_KEY, encode_slot, same, slot_key},
    ltx::Header,
    running::Batch,
    shadow::Shadow,
    start::Fence,
};
use crate::bucket::Blob;

const YIELD_POLL: Duration = Duration::from_secs(1);
const YIELD_PAUSE: Duration = Duration::from_secs(2);
/// Commits wait behind a fence check, so a slow one is dropped.
const LONGEST_CHECK: Duration = Duration::from_secs(2);
/// Larger batches are compressed off the async threads.
const MOST_PAGES_INLINE: usize = 64;
const LONGEST_GATHERING: Duration = Duration::from_millis(25);

const TAKEN_OVER: &str = "another server has taken over the bucket";

pub async fn run(replica: Arc<Replica>, head: Head, fence: Fence, shadow: Shadow) {
    let asked_to_yield = Notify::new();
    let mut pusher = Pusher { replica: &replica, head, fence, shadow };
    let last_phase = tokio::select! {
        phase = pusher.push_until_stopped(&asked_to_yield) => phase,
        never = watch_for_yield(&replica, &asked_to_yield) => match never {},
    };
    tracing::error!(reason = last_phase.stop_reason(), "this server has stopped serving");
    replica.enter(last_phase);
}

struct Pusher<'a> {
    replica: &'a Replica,
    head: Head,
    fence: Fence,
    shadow: Shadow,
}

impl Pusher<'_> {
    async fn push_until_stopped(&mut self, asked_to_yield: &Notify) -> Phase {
        let interval = self.replica.settings.fence_check_interval;
        let mut next_check = Instant::now() + interval;
        loop {
            let stopped = tokio::select! {
                biased;
                () = asked_to_yield.notified() => {
                    tracing::info!("a starting server asked this one to pause");
                    sleep(YIELD_PAUSE).await;
                    None
                }
                () = sleep_until(next_check) => {
                    let stopped = self.check_fence().await;
                    next_check = Instant::now() + interval;
                    stopped
                }
                () = self.replica.wait_for_commits() => self.push().await,
            };
            if let Some(phase) = stopped {
                return phase;
            }
        }
    }

    /// Returns the phase to end in, if this server must stop.
    async fn push(&mut self) -> Option<Phase> {
        let (object, head) = match self.encode(self.replica.take_batch()?).await {
            Ok(encoded) => encoded,
            Err(cause) => return Some(Phase::Broken(format!("cannot encode a slot: {cause:#}"))),
        };
        let (replica, patience) = (self.replica, self.replica.settings.push_timeout);
        let began = Instant::now();
        let mut claim = std::pin::pin!(replica.log.claim(head.slot, &object, patience, |cause| note(replica, &cause)));
        let claim = match timeout(patience, &mut claim).await {
            Ok(claim) => claim,
            Err(_) => {
                tracing::error!(slot = head.slot, "the bucket is not confirming; refusing writes until it does");
                replica.enter(Phase::Stalled);
                claim.await
            }
        };
        if let Claim::Foreign(_) = claim {
            if !self.was_never_pruned(head.slot).await {
                replica.status.send_modify(|status| status.doubtful_seq = head.db_seq);
            }
            return Some(Phase::Superseded(TAKEN_OVER.into()));
        }
        let (took, answered) = (began.elapsed(), head.db_seq - self.head.db_seq);
        replica.metrics().push(took);
        self.head = head;
        // First, so that a copy asked for after the announcement holds this slot.
        self.shadow.apply(head.slot, object.clone()).await;
        let expected = replica.backlog().db_seq + answered;
        replica.batch_landed(head.db_seq, object.size());
        // Clients that have just been answered often write again at once. Without this wait they would just miss
        // the next slot, and every write would take two pushes. A lone client ends it with its own next write.
        timeout((took / 2).min(LONGEST_GATHERING), replica.wait_for_commit(expected)).await.ok();
        None
    }

    /// An earlier try of ours may have landed unseen, gone into a snapshot and been pruned, and a late fence
    /// may then have filled the gap. So another's bytes prove that ours are lost only past the last snapshot.
    async fn was_never_pruned(&self, slot: u64) -> bool {
        let snapshots = timeout(LONGEST_CHECK, self.replica.log.snapshots()).await;
        matches!(snapshots, Ok(Ok(snapshots)) if snapshots.last() <= Some(&slot))
    }

    async fn encode(&self, Batch { changes, db_seq, .. }: Batch) -> Result<(Blob, Head)> {
        let header = Header { page_count: changes.page_count, db_seq, ..self.replica.log.slot_header(self.head) };
        if changes.pages.len() <= MOST_PAGES_INLINE {
            return encode_slot(&header, &changes);
        }
        blocking(move || encode_slot(&header, &changes)).await
    }

    async fn check_fence(&self) -> Option<Phase> {
        let check = timeout(LONGEST_CHECK, self.lost_the_log()).await;
        match check.context("the bucket did not answer in time").flatten() {
            Ok(reason) => {
                self.replica.status.send_if_modified(|status| status.push_error.take().is_some());
                reason.map(|reason| Phase::Superseded(reason.into()))
            }
            Err(cause) => {
                note(self.replica, &cause);
                None
            }
        }
    }

    async fn lost_the_log(&self) -> Result<Option<&'static str>> {
        let log = &self.replica.log;
        let (next, fence) = (slot_key(self.head.slot + 1), slot_key(self.fence.slot));
        Ok(
            match tokio::try_join!(log.bucket.get(&next), log.fetch(&fence))
                .map(|(next, fence)| (next.is_some(), fence))?
            {
                (true, _) => Some(TAKEN_OVER),
                (false, Some(fence)) if same(&fence, &self.fence.object).await? => None,
                (false, _) => Some("the bucket was emptied or swapped; the local database has been kept"),
            },
        )
    }
}

fn note(replica: &Replica, cause: &anyhow::Error) {
    let cause = format!("{cause:#}");
    tracing::warn!(cause, "a call to the bucket failed");
    replica.status.send_modify(|status| status.push_error = Some(cause));
}

/// Signals each change of the yield key. Only a busy writer can starve a starting one, so an idle
/// one does not look.
async fn watch_for_yield(replica: &Replica, asked: &Notify) -> std::convert::Infallible {
    let read = async || Some(replica.log.bucket.get(YIELD_KEY).await.ok()?.map(|object| object.etag));
    let mut pushed = replica.status().durable_seq;
    let mut known = read().await;
    loop {
        sleep(YIELD_POLL).await;
        pushed = replica.when(|status| status.durable_seq > pushed).await.durable_seq;
        if let Some(value) = read().await
            && known.replace(value.clone()).is_some_and(|known| known != value)
        {
            asked.notify_one();
        }
    }
}
