//! Taking over: becoming the log's one writer.
//!
//! The fence stops the server that runs now, so a start that fails after it leaves nobody serving. A start therefore
//! has two halves. A [`Candidate`] does all that can fail, and disturbs nobody: it restores, tries the migrations,
//! judges the mirror and fills the file that will be served. Then it fences, and from there on never gives up on the
//! bucket. Upkeep is left to the running server.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;
use tokio::time::timeout;

use super::{
    Identity, ReplicaSettings, Stamp, blocking,
    fence::{self, Fence},
    image::{Head, encode_file},
    local,
    log::{Claim, Log},
    ltx::Header,
    mirror::{Download, Mirror},
    restore::{self, Damage, Restored},
    seed::seed_if_empty,
};
use crate::bucket::{Condition, ETag, Put};

const LONGEST_TIDYING: Duration = Duration::from_secs(5);

/// The log, restored and found usable. Its writer, if it has one, goes on.
struct Candidate {
    state: Restored,
    identity: Identity,
    mirror: Mirror,
    continuation: Option<Continuation>,
}

/// A mirror in which another program has gone on from the head of the log.
struct Continuation {
    successor: Successor,
    etag: ETag,
}

/// A database file that is fit to follow the state at `replaces_db_seq`.
struct Successor {
    file: TempPath,
    db_seq: u64,
    replaces_db_seq: u64,
}

/// The log, fenced: no earlier writer can add to it.
pub(super) struct Takeover {
    pub log: Log,
    pub settings: ReplicaSettings,
    pub state: Restored,
    pub fence: Fence,
    pub identity: Identity,
    pub mirror: Mirror,
}

/// A takeover whose database is in place at `local`.
pub struct Installed {
    pub(super) takeover: Takeover,
    pub(super) local: PathBuf,
}

/// Seeds the log if need be, restores it, fences off earlier writers and puts the database at `local`.
pub async fn take_over(log: Log, settings: &ReplicaSettings, local: &Path) -> Result<Installed> {
    probe(&log, settings).await?;
    seed_if_empty(&log, local).await?;
    Takeover::fence(log, settings, Some(local)).await?.install(local).await
}

fn cannot_restore(local: &Path) -> String {
    format!("cannot restore the database to {}", local.display())
}

/// Proves that the store refuses a second create, which is all that fencing rests on.
pub async fn probe(log: &Log, settings: &ReplicaSettings) -> Result<()> {
    let key = log.random.id("db/probe-");
    let create = async |text: &str| log.put(&key, text.as_bytes().to_vec().into(), Condition::IfAbsent).await;
    create("first").await.context("cannot write to the bucket")?;
    let second = create("second").await;
    let deleted = timeout(LONGEST_TIDYING, log.bucket.delete(&key)).await;
    if let Err(cause) = deleted.context("it did not answer in time").flatten() {
        tracing::warn!(%cause, "cannot delete from the bucket; while that lasts, nothing old is pruned");
    }
    ensure!(
        second.context("cannot write to the bucket")? == Put::Refused || settings.unfenced,
        "the store ignores conditional writes, so two servers could overwrite each other; \
         use another store, or pass --unfenced if only one server will ever run"
    );
    Ok(())
}

impl Candidate {
    /// With `local`, the state gets a twin beside that path, and the path is cleared for it.
    async fn prepare(log: &Log, local: Option<&Path>) -> Result<Self> {
        // Read before the log is, so that a mirror of ours can be ahead only if the log has lost writes.
        let download = Download::fetch(log).await.context("cannot examine the mirror")?;
        let mut state = restore::newest(log).await?;
        let (state, identity) = {
            let log = log.clone();
            let local = local.map(Path::to_owned);
            blocking(move || prepare_files(&log, &mut state, local.as_deref()).map(|found| (state, found))).await?
        };

        let head = state.image.head();
        let mut mirror = Mirror::new(identity.clone());
        let mut continuation = None;
        match download {
            Some(download) if download.continues(&identity, head) => {
                let etag = download.etag.clone();
                let file = download.into_file(log).await?;
                let successor = Successor::admit(log, &file, &identity, head).await;
                continuation = Some(Continuation { successor: successor.context("cannot adopt the mirror")?, etag });
            }
            download => mirror.judge(log, download, head.db_seq).await.context("cannot set the mirror aside")?,
        }
        Ok(Self { state, identity, mirror, continuation })
    }
}

/// All the work on local files that can be done before the fence.
pub(super) fn prepare_files(log: &Log, state: &mut Restored, local: Option<&Path>) -> Result<Identity> {
    if let Some(local) = local {
        // First, since the new twin has the same name.
        state.image.remove_twin();
        let twin = local::incoming(local).with_context(|| cannot_restore(local))?;
        state.image.add_twin(twin).with_context(|| cannot_restore(local))?;
    }
    // A release that cannot run must not unseat one that can. The room that this copy frees is there for the
    // write-ahead log after the fence.
    let copy = state.image.copy(&log.scratch).context("cannot copy the database to try its migrations")?;
    log.files.migrate(&copy).context("the bucket's database cannot be used")?;
    let identity = log.files.identify(&copy)?;
    if let Some(local) = local {
        local::remove_or_set_aside(log, local, &identity, state.image.head()).with_context(|| cannot_restore(local))?;
    }
    Ok(identity)
}

impl Successor {
    async fn admit(log: &Log, source: &Path, identity: &Identity, head: Head) -> Result<Self> {
        let stamp = Stamp {
            log_id: identity.log_id.clone().context("the log's database has no log_id")?,
            seed_digest: identity.seed_digest.clone(),
            lowest_db_seq: head.db_seq + 1,
        };
        let (file, db_seq) = log.admit(Some(source), stamp).await?;
        Ok(Self { file, db_seq, replaces_db_seq: head.db_seq })
    }
}

impl Takeover {
    pub async fn fence(log: Log, settings: &ReplicaSettings, local: Option<&Path>) -> Result<Self> {
        loop {
            let Candidate { state, identity, mirror, continuation } = Candidate::prepare(&log, local).await?;
            let (state, fence) = match fence::race(&log, settings, state).await {
                Ok(won) => won,
                // Pruning can open a gap ahead of us. A fresh restore tells that from real damage.
                Err(error) if error.is::<Damage>() => continue,
                Err(error) => return Err(error),
            };
            if fence.is_in_pruned_gap(&log).await? {
                continue;
            }
            let takeover = Self { log, settings: settings.clone(), state, fence, identity, mirror };
            return takeover.adopt(continuation).await;
        }
    }

    /// Gives the state's twin the name `local`.
    pub async fn install(mut self, local: &Path) -> Result<Installed> {
        let local = local.to_owned();
        blocking(move || {
            self.state.image.persist_twin(&local).with_context(|| cannot_restore(&local))?;
            Ok(Installed { takeover: self, local })
        })
        .await
    }

    pub fn head(&self) -> Head {
        self.state.image.head()
    }

    async fn adopt(mut self, continuation: Option<Continuation>) -> Result<Self> {
        // If the log has gone on meanwhile, the mirror has become a fork, which its next refresh sets aside.
        let db_seq = self.head().db_seq;
        if let Some(continuation) = continuation.filter(|found| found.successor.replaces_db_seq == db_seq) {
            tracing::warn!("another program has written to the mirror since our last write; adopting its changes");
            self = self.append(continuation.successor).await.context("cannot adopt the mirror")?;
            self.mirror.release(continuation.etag);
        }
        Ok(self)
    }

    /// Appends one slot that makes the database file at `source` the newest state.
    pub async fn replace_state(self, source: &Path) -> Result<Self> {
        let successor = Successor::admit(&self.log, source, &self.identity, self.head()).await?;
        self.append(successor).await
    }

    async fn append(mut self, successor: Successor) -> Result<Self> {
        let header = Header { db_seq: successor.db_seq, ..self.log.slot_header(self.head()) };
        let scratch = self.log.scratch.clone();
        let object = blocking(move || encode_file(&successor.file, header, &scratch)).await?;
        let claim = fence::claim(&self.log, &self.settings, header.last_slot, &object).await?;
        ensure!(matches!(claim, Claim::Ours), "another server took over the bucket meanwhile; nothing was changed");
        self.state = self.state.apply(object).await?;
        Ok(self)
    }
}
