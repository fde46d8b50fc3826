//! Becoming the log's one writer.

use std::{convert::Infallible, fs, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use tokio::time::{Instant, sleep};

use super::{
    Changes, Identity, ReplicaSettings, Stamp, blocking,
    image::{Head, encode_file},
    log::{Claim, Log, YIELD_KEY, encode_slot},
    ltx::Header,
    mirror::{Mirror, Verdict},
    restore::{self, Damage, Restored},
    seed::{holds_data, seed_if_empty},
    wal,
};
use crate::bucket::{Blob, Condition, Put};

const LOSSES_BEFORE_ASKING: u32 = 3;
/// Longer than a busy writer takes to notice a request to yield and to finish its pause.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(4);
/// Shorter than its pause.
const RENEW_EVERY: Duration = Duration::from_secs(1);

/// The log, fenced: no earlier writer can add to it.
pub struct Takeover {
    pub(super) log: Log,
    pub(super) settings: ReplicaSettings,
    pub(super) state: Restored,
    pub(super) fence: Fence,
    pub(super) identity: Identity,
    pub(super) mirror: Mirror,
}

pub(super) struct Fence {
    pub slot: u64,
    pub object: Blob,
}

/// Seeds the log if need be, restores it, fences off earlier writers and puts the database at `local`.
pub async fn take_over(log: Log, settings: &ReplicaSettings, local: &Path) -> Result<Takeover> {
    probe(&log, settings).await?;
    seed_if_empty(&log, local).await?;
    let takeover = Takeover::fence(log, settings).await?.settle_mirror().await?;
    let local = local.to_owned();
    blocking(move || {
        takeover.install(&local).with_context(|| format!("cannot restore the database to {}", local.display()))?;
        Ok(takeover)
    })
    .await
}

/// Proves that the store refuses a second create, which is all that fencing rests on.
pub(super) async fn probe(log: &Log, settings: &ReplicaSettings) -> Result<()> {
    let key = log.random.id("db/probe-");
    let create = async |text: &str| log.bucket.put(&key, text.as_bytes().to_vec().into(), Condition::IfAbsent).await;
    create("first").await.context("cannot write to the bucket")?;
    let second = create("second").await;
    if let Err(cause) = log.bucket.delete(&key).await {
        tracing::warn!(%cause, "cannot delete from the bucket, so nothing old will be pruned");
    }
    ensure!(
        second.context("cannot write to the bucket")? == Put::Refused || settings.unfenced,
        "the store ignores conditional writes, so two servers could overwrite each other; \
         use another store, or pass --unfenced if only one server will ever run"
    );
    Ok(())
}

impl Takeover {
    pub(super) async fn fence(log: Log, settings: &ReplicaSettings) -> Result<Self> {
        loop {
            let (state, identity) = rehearse(&log, restore::newest(&log).await?).await?;
            match race_for_fence(&log, settings, state).await {
                // A snapshot at or past the fence means that it went into a gap left by pruning.
                Ok((state, fence)) if log.snapshots().await?.last() < Some(&fence.slot) => {
                    let mirror = Mirror::new(log.clone(), identity.clone());
                    return Ok(Self { log, settings: settings.clone(), state, fence, identity, mirror });
                }
                Ok(_) => {}
                // Pruning can also open a gap ahead of us. A fresh restore tells that from real damage.
                Err(error) if error.is::<Damage>() => {}
                Err(error) => return Err(error),
            }
        }
    }

    pub fn head(&self) -> Head {
        self.state.image.head()
    }

    /// Adopts a mirror in which another program has continued from our head.
    pub(super) async fn settle_mirror(mut self) -> Result<Self> {
        let head = self.head();
        match self.mirror.judge(Some(head)).await {
            Ok(Verdict::Continuation(file, etag)) => {
                tracing::warn!("another program has written to the mirror since our last write; adopting its changes");
                self = self.replace_state(&file).await.context("cannot adopt the mirror")?;
                self.mirror.release(etag);
            }
            Ok(Verdict::Settled) => {}
            // Serving on would turn a continuation that we could not read into a fork.
            Err(cause) => return Err(cause.context("cannot examine the mirror")),
        }
        Ok(self)
    }

    /// Appends one slot that makes the database file at `source` the newest state.
    pub(super) async fn replace_state(mut self, source: &Path) -> Result<Self> {
        let (log, head) = (self.log.clone(), self.head());
        let stamp = Stamp {
            log_id: self.identity.log_id.clone().context("the log's database has no log_id")?,
            seed_digest: self.identity.seed_digest.clone(),
            lowest_db_seq: head.db_seq + 1,
        };
        let (admitted, db_seq) = log.admit(Some(source), stamp).await?;
        let header = Header { db_seq, ..log.slot_header(head) };
        let object = blocking(move || encode_file(&admitted, header, &log.scratch)).await?;
        let claim = claim_or_give_up(&self.log, &self.settings, head.slot + 1, &object).await?;
        ensure!(matches!(claim, Claim::Ours), "another server took over the bucket meanwhile; nothing was changed");
        self.state = self.state.apply(object).await?;
        Ok(self)
    }

    /// Replaces a local file that is only a cache of this log. Any other is moved aside for good.
    fn install(&self, local: &Path) -> Result<()> {
        let is_cache = |found: Identity| found.log_id == self.identity.log_id && found.db_seq <= self.head().db_seq;
        let keep = holds_data(local) && !self.log.files.identify(local).is_ok_and(is_cache);
        let restored = self.state.image.copy(local.parent().context("it has no folder")?)?;
        let moment = self.log.clock.now().civil().strftime("%Y%m%dT%H%M%SZ");
        let aside = wal::beside(local, &format!(".aside-{moment}-{}", self.log.nonce()));
        for suffix in ["", "-wal", "-shm", "-journal"] {
            let file = wal::beside(local, suffix);
            if file.exists() {
                if keep { fs::rename(file, wal::beside(&aside, suffix)) } else { fs::remove_file(file) }?;
            }
        }
        if keep {
            tracing::warn!(kept_as = ?aside, "the local database is not a copy of the bucket's, so it was moved aside");
        }
        Ok(restored.persist(local)?)
    }
}

/// Tries the migrations on a copy: a release that cannot run must not unseat one that can.
async fn rehearse(log: &Log, state: Restored) -> Result<(Restored, Identity)> {
    let log = log.clone();
    blocking(move || {
        let copy = state.image.copy(&log.scratch)?;
        log.files.migrate(&copy).context("the bucket's database cannot be used")?;
        Ok((state, log.files.identify(&copy)?))
    })
    .await
}

async fn race_for_fence(log: &Log, settings: &ReplicaSettings, mut state: Restored) -> Result<(Restored, Fence)> {
    let mut contender = Contender::default();
    loop {
        let header = Header { fence: true, ..log.slot_header(state.image.head()) };
        let (slot, (object, _)) = (header.last_slot, encode_slot(&header, &Changes::default())?);
        let Claim::Foreign(theirs) = claim_or_give_up(log, settings, slot, &object).await? else {
            return Ok((state.apply(object.clone()).await?, Fence { slot, object }));
        };
        contender.lost(log).await;
        // A writer that is quicker than our catching up would otherwise stay ahead for ever.
        state = tokio::select! {
            biased;
            caught_up = async { state.apply(theirs).await?.catch_up(log, 0).await } => caught_up?,
            never = keep_writer_paused(log) => match never {},
        };
    }
}

/// One who races a busy writer for a slot.
#[derive(Default)]
pub(super) struct Contender {
    losses: u32,
    asked: Option<Instant>,
}

impl Contender {
    pub async fn lost(&mut self, log: &Log) {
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
    if let Err(cause) = log.bucket.put(YIELD_KEY, request, Condition::Always).await {
        tracing::warn!(%cause, "cannot ask the other server to pause");
    }
}

async fn keep_writer_paused(log: &Log) -> Infallible {
    loop {
        sleep(RENEW_EVERY).await;
        ask_for_pause(log).await;
    }
}

/// Unlike a running server, one that is starting does not wait for the bucket for ever.
pub(super) async fn claim_or_give_up(log: &Log, settings: &ReplicaSettings, slot: u64, object: &Blob) -> Result<Claim> {
    let mut last_failure = anyhow!("it did not answer");
    let claim = log.claim(slot, object, settings.push_timeout, |cause| last_failure = cause);
    let allowed = settings.push_timeout.saturating_add(Duration::from_secs(object.size() >> 17));
    let outcome = tokio::time::timeout(allowed, claim).await;
    outcome.map_err(|_| last_failure.context(format!("the bucket did not confirm slot {slot}")))
}
