//! Sends pending commits as the next slot, one request at a time, until the log is no longer ours.

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::{
    Chore, Phase, Replica, blocking,
    image::Head,
    log::{Claim, YIELD_KEY, encode_slot},
    ltx::Header,
    restore::checked_header,
    retry::Retry,
    running::Batch,
    shadow::Shadow,
    stand_down::stand_down,
    tenure::Loss,
};
use crate::bucket::Blob;

const YIELD_POLL: Duration = Duration::from_secs(1);
const YIELD_PAUSE: Duration = Duration::from_secs(2);
const SUCCESSOR_POLL: Duration = Duration::from_millis(50);
/// A slow fence check is left to finish while later ones begin, since on a slow store all of them are slow.
const CHECKS_AT_ONCE: usize = 4;
const LONGEST_CHECK: Duration = Duration::from_secs(60);
/// Once the log is lost, a push has this long to end, so that its writers can be told what became of it.
const LAST_PUSH_GRACE: Duration = Duration::from_secs(1);
/// Writers wait while we find out why a slot was taken.
const LONGEST_INQUIRY: Duration = Duration::from_secs(10);
/// Larger batches are compressed off the async threads.
const MOST_PAGES_INLINE: usize = 64;
const LONGEST_GATHERING: Duration = Duration::from_millis(25);

pub async fn run(replica: &Replica, shadow: Shadow) {
    let asked_to_yield = Notify::new();
    let mut pusher = Pusher { replica, shadow, doubtful_seq: None };
    let lost_in_mid_push = async {
        let loss = replica.tenure.lost().await;
        sleep(LAST_PUSH_GRACE).await;
        loss
    };
    let ending = tokio::select! {
        biased;
        _ = replica.when(|status| status.phase.stop_reason().is_some()) => return,
        ending = pusher.push_until_lost(&asked_to_yield) => ending,
        loss = lost_in_mid_push => Ok(loss),
        never = check_fence(replica) => match never {},
        never = watch_for_yield(replica, &asked_to_yield) => match never {},
    };
    if let Some(db_seq) = pusher.doubtful_seq {
        replica.status.send_modify(|status| status.doubtful_seq = db_seq);
    }
    match ending {
        Ok(loss) => stand_down(replica, &pusher.shadow, loss).await,
        Err(cause) => replica.enter(Phase::Broken(format!("cannot encode a slot: {cause:#}"))),
    }
}

struct Pusher<'a> {
    replica: &'a Replica,
    shadow: Shadow,
    /// The last commit of a slot that has been sent, while we cannot say whether the log holds it.
    doubtful_seq: Option<u64>,
}

impl Pusher<'_> {
    async fn push_until_lost(&mut self, asked_to_yield: &Notify) -> Result<Loss> {
        loop {
            tokio::select! {
                biased;
                loss = self.replica.tenure.lost() => return Ok(loss),
                () = asked_to_yield.notified() => {
                    tracing::info!("a starting server asked this one to pause");
                    timeout(YIELD_PAUSE, wait_for_successor(self.replica)).await.ok();
                }
                () = self.replica.wait_for_commits() => self.push().await?,
            }
        }
    }

    async fn push(&mut self) -> Result<()> {
        let replica = self.replica;
        let Some(batch) = replica.take_batch() else { return Ok(()) };
        let previous = replica.tenure.head();
        let (object, head) = self.encode(batch, previous).await?;
        let patience = replica.settings.push_timeout;
        let began = Instant::now();
        replica.tenure.set_pushing(true);
        self.doubtful_seq = Some(head.db_seq);
        let mut claim = std::pin::pin!(replica.log.claim(head.slot, &object, patience, |cause| note(replica, &cause)));
        let claim = match timeout(patience, &mut claim).await {
            Ok(claim) => claim,
            Err(_) => {
                tracing::error!(slot = head.slot, "the bucket is not confirming; refusing writes until it does");
                replica.enter(Phase::Stalled);
                claim.await
            }
        };
        if let Claim::Foreign(theirs) = claim {
            replica.tenure.set_pushing(false);
            let theirs = blocking(move || checked_header(&theirs)).await.ok();
            let (was_never_pruned, loss) = tokio::join!(self.was_never_pruned(head.slot), self.explain(theirs));
            // An unreadable slot may be an earlier try of ours, which a successor read before it was damaged.
            if theirs.is_some() && was_never_pruned {
                self.doubtful_seq = None;
            }
            replica.tenure.lose(loss);
            return Ok(());
        }
        let took = began.elapsed();
        replica.metrics().push(took);
        // First, so that a copy asked for after the announcement holds this slot.
        self.shadow.apply(head.slot, object.clone()).await;
        replica.tenure.advance(head);
        self.doubtful_seq = None;
        let expected = replica.backlog().db_seq + (head.db_seq - previous.db_seq);
        replica.batch_landed(head.db_seq, object.size());
        // Clients that have just been answered often write again at once. Without this wait they would just miss
        // the next slot, and every write would take two pushes. A lone client ends it with its own next write.
        timeout((took / 2).min(LONGEST_GATHERING), replica.wait_for_commit(expected)).await.ok();
        Ok(())
    }

    /// An earlier try of ours may have landed unseen, gone into a snapshot and been pruned, and a late fence
    /// may then have filled the gap. So another's bytes prove that ours are lost only past the last snapshot.
    async fn was_never_pruned(&self, slot: u64) -> bool {
        let snapshots = timeout(LONGEST_INQUIRY, self.replica.log.snapshots()).await;
        matches!(snapshots, Ok(Ok(snapshots)) if snapshots.last() <= Some(&slot))
    }

    /// Why the next slot holds `theirs`, which is `None` if it cannot be read.
    async fn explain(&self, theirs: Option<Header>) -> Loss {
        let tenure = &self.replica.tenure;
        if theirs.is_some_and(|header| header.link == tenure.head().link) {
            return Loss::TakenOver;
        }
        timeout(LONGEST_INQUIRY, Retry::Forever.run(|| tenure.check())).await.ok();
        tenure.loss().unwrap_or(Loss::Obstructed)
    }

    async fn encode(&self, Batch { changes, db_seq, .. }: Batch, previous: Head) -> Result<(Blob, Head)> {
        let header = Header { page_count: changes.page_count, db_seq, ..self.replica.log.slot_header(previous) };
        if changes.pages.len() <= MOST_PAGES_INLINE {
            return encode_slot(&header, &changes);
        }
        blocking(move || encode_slot(&header, &changes)).await
    }
}

/// Writers wait during a pause, so they are sent on as soon as the successor's fence is there.
async fn wait_for_successor(replica: &Replica) {
    while replica.tenure.loss().is_none() {
        sleep(SUCCESSOR_POLL).await;
        replica.tenure.check().await.ok();
    }
}

fn note(replica: &Replica, cause: &anyhow::Error) {
    let cause = format!("{cause:#}");
    tracing::warn!(cause, "a call to the bucket failed");
    replica.status.send_modify(|status| status.push_error = Some(cause));
}

async fn check_fence(replica: &Replica) -> Infallible {
    let check = |()| async move {
        let outcome = timeout(LONGEST_CHECK, replica.tenure.check()).await;
        let outcome = outcome.context("the bucket did not answer in time").flatten();
        replica.report(Chore::FenceCheck, outcome.as_ref().err());
    };
    let ticks = stream::repeat(replica.settings.fence_check_interval).then(sleep);
    ticks.for_each_concurrent(CHECKS_AT_ONCE, check).await;
    std::future::pending().await
}

/// Signals each change of the yield key. Only a busy writer can starve a starting one, so an idle
/// one does not look.
async fn watch_for_yield(replica: &Replica, asked: &Notify) -> Infallible {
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
