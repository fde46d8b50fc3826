//! The library as one server runs it: its root, its flags, and the way to the database for work that
//! outlasts a transaction.

use std::{ops::Deref, path::PathBuf, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::{
    disk::{Disk, MediaRoot, root_unavailable},
    flags::MediaFlags,
    mount::Mount,
    progress::Tasks,
    settings,
    turns::Turns,
    walk::Walks,
};
use crate::{
    base::{Clock, Code, Error, Random, Result},
    domain::{
        access::{self, Caller},
        db::{Db, Read, Receipt, Tx},
        viewer::{Actor, Role, SYSTEM, Scope, Viewer},
    },
    media::{audio::Decoder, packs::Packs},
    replica::Replica,
};

/// Keeps a stream of unrelated writes from waking background work for each one.
const SHORTEST_WAIT: Duration = Duration::from_millis(20);

/// How long a request waits for a look at the disk, and how long the health check does.
const PATIENCE: Duration = Duration::from_secs(5);
const HEALTH_PATIENCE: Duration = Duration::from_secs(2);
/// An empty file in the data directory.
const ROOT_SEEN_NOTE: &str = "media-root-seen";
/// Far fewer than the runtime's blocking threads, which a hung root must not take from the bucket.
const MOST_DISK_THREADS: usize = 128;
const REMADE_AT_ONCE: usize = 2;

#[derive(Clone)]
pub struct Library {
    shared: Arc<Shared>,
    /// What was written through this handle and its clones, if it is one request's.
    receipt: Option<Arc<Mutex<Receipt>>>,
}

/// The packs as they were just before a transaction, which must not read them itself. A fault in them counts only if
/// the transaction turns out to need them.
#[derive(Clone)]
pub struct PacksSeen(Result<Packs>);

impl PacksSeen {
    /// For a request that is known not to need them.
    pub fn unread() -> Self {
        Self(Err(Error::internal("the packs were needed but not read")))
    }

    pub fn get(self) -> Result<Packs> {
        self.0
    }
}

/// What a library takes from the server around it.
#[derive(Clone)]
pub struct Surroundings {
    pub data_dir: PathBuf,
    pub default_root: PathBuf,
    pub decoder: Arc<dyn Decoder>,
}

pub struct Shared {
    pub(in crate::domain) db: Db,
    pub(in crate::domain) replica: Arc<Replica>,
    pub(in crate::domain) clock: Clock,
    pub(in crate::domain) flags: MediaFlags,
    pub(in crate::domain) root: MediaRoot,
    root_mount: Mount,
    /// Apart from `root_mount`, so that a slow query cannot make the root look dead.
    health_mount: Mount,
    packs_mount: Mount,
    disk_threads: Arc<Semaphore>,
    pub(in crate::domain) tasks: Tasks,
    /// Held for a whole pass of a scan, so that passes take turns.
    pub(in crate::domain) walks: tokio::sync::Mutex<Walks>,
    /// Held from the look at a place under `incoming/` until its row is written, so that one request fills it.
    pub(in crate::domain) acquiring: tokio::sync::Mutex<()>,
    /// By operation. A claim in the journal that no turn backs has lapsed: it is an ended attempt's, or an earlier
    /// server's, and that server can no longer write.
    pub(in crate::domain) attempts: Turns,
    /// By hash, from the look for an object in the bucket until an item that needs it is committed.
    pub(in crate::domain) storing: Turns,
    /// By item or run, while its file is fetched, made again or evicted.
    pub(in crate::domain) caching: Turns,
    /// Bounds the decoding that players set going.
    pub(in crate::domain) remaking: Semaphore,
    pub(in crate::domain) cache_grew: Notify,
    pub(in crate::domain) decoder: Arc<dyn Decoder>,
    /// Whether the root was on the data directory's file system at the start.
    pub(super) root_is_local: Option<bool>,
    /// Set once the library has a folder or an item. Until then its background work sleeps.
    pub(in crate::domain) in_use: tokio::sync::SetOnce<()>,
    /// Cancelled at shutdown, and when the server loses the log.
    pub(in crate::domain) stop: CancellationToken,
}

impl Library {
    /// Marks the root if the library holds nothing yet. It commits nothing.
    pub async fn open(db: Db, clock: Clock, flags: MediaFlags, surroundings: Surroundings) -> Result<Self> {
        let (library_id, was_local) = settings::stored_root(&mut *db.read().await?)?;
        let in_use = tokio::sync::SetOnce::new_with(library_id.is_some().then_some(()));
        let root_mount = Mount::new(PATIENCE, silent_root());
        let (root, root_is_local) = open_root(&root_mount, &flags, &surroundings, library_id, was_local).await;
        let silent_packs = Error::unavailable("The domain packs' directory does not answer. Check its mount.");
        let shared = Shared {
            replica: db.replica()?.clone(),
            db,
            clock,
            flags,
            root,
            root_mount,
            health_mount: Mount::new(HEALTH_PATIENCE, silent_root()),
            packs_mount: Mount::new(PATIENCE, silent_packs.with("reason", "PACKS_UNAVAILABLE")),
            disk_threads: Arc::new(Semaphore::new(MOST_DISK_THREADS)),
            tasks: Default::default(),
            walks: Default::default(),
            remaking: Semaphore::new(REMADE_AT_ONCE),
            acquiring: Default::default(),
            storing: Default::default(),
            caching: Default::default(),
            cache_grew: Notify::new(),
            decoder: surroundings.decoder,
            root_is_local,
            attempts: Default::default(),
            in_use,
            stop: Default::default(),
        };
        let library = Self { shared: Arc::new(shared), receipt: None };
        if let Err(problem) = library.packs().await {
            tracing::warn!("{problem}");
        }
        Ok(library)
    }

    /// A handle that keeps the receipts of its writes, for a request that commits as it goes.
    pub fn for_request(&self) -> Self {
        Self { shared: self.shared.clone(), receipt: Some(Arc::default()) }
    }

    /// Covers all that was written through a handle from [`Self::for_request`].
    pub fn receipt(&self) -> Receipt {
        self.receipt.as_ref().map(|receipt| *receipt.lock()).unwrap_or_default()
    }

    /// Read anew each time, so that an edit to a manifest needs no restart. It checks no permission.
    pub async fn packs(&self) -> Result<Packs> {
        let default_pack = self.flags.domain_pack_path.clone();
        let directory = self.flags.domain_packs_dir.clone();
        self.packs_mount.call(move || Packs::load(default_pack.as_deref(), directory.as_deref())).await
    }

    pub(in crate::domain) async fn see_packs(&self) -> PacksSeen {
        PacksSeen(self.packs().await)
    }

    /// Reads nothing for a caller below maintainer, whom the transaction will refuse.
    pub async fn see_packs_as(&self, caller: &Caller) -> PacksSeen {
        match self.admit(caller).await {
            Ok(()) => self.see_packs().await,
            Err(refusal) => PacksSeen(Err(refusal)),
        }
    }

    /// Runs `work` on a thread that may block, once the root check has passed. It may take any time.
    pub(in crate::domain) async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &Disk) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let disk = self.look_at_root(Ok).await?;
        let thread = self.disk_threads.clone().acquire_owned().await.map_err(Error::internal)?;
        let library = self.clone();
        let blocking = tokio::task::spawn_blocking(move || {
            let _held = thread;
            work(&library, &disk)
        });
        blocking.await.map_err(Error::internal)?
    }

    /// [`Self::on_disk`] for a brief look, which is given up if the root does not answer. Queries may use it.
    pub(in crate::domain) async fn look_at_root<T: Send + 'static>(
        &self,
        look: impl FnOnce(Disk) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let library = self.clone();
        self.root_mount.call(move || look(library.root.mounted()?)).await
    }

    /// Why the root cannot be used, if it cannot. It answers quickly, whatever the disk does.
    pub async fn root_problem(&self) -> Option<Error> {
        let library = self.clone();
        self.health_mount.call(move || library.root.mounted().map(drop)).await.err()
    }

    /// The root check alone.
    pub(in crate::domain) async fn ensure_mounted(&self) -> Result<()> {
        self.look_at_root(|_| Ok(())).await
    }

    /// One short read transaction as the server itself.
    pub(in crate::domain) async fn read<T>(&self, query: impl FnOnce(&mut Read) -> Result<T>) -> Result<T> {
        let mut reading = self.db.read().await?;
        reading.set_viewer(system());
        query(&mut reading)
    }

    pub(in crate::domain) async fn read_as<T>(
        &self,
        caller: &Caller,
        query: impl FnOnce(&mut Read) -> Result<T>,
    ) -> Result<T> {
        let mut reading = self.db.read().await?;
        access::identify(&mut reading, caller)?;
        query(&mut reading)
    }

    /// The check that comes before long work, so that a stranger cannot set the disk going.
    pub(in crate::domain) async fn admit(&self, caller: &Caller) -> Result<()> {
        self.read_as(caller, |read| read.viewer().may_act(Role::Maintainer).map(drop)).await
    }

    /// Whether the item's file may be absent without being lost.
    pub(in crate::domain) fn can_fetch(&self, item: &super::MediaItem) -> bool {
        self.flags.media_in_bucket && item.in_bucket
    }

    /// One durable transaction as the server itself.
    pub(in crate::domain) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let as_system = move |tx: &mut Tx| {
            tx.set_viewer(system());
            work(tx)
        };
        let (outcome, receipt) = self.db.write(as_system).await;
        if let Some(kept) = &self.receipt {
            kept.lock().extend(receipt);
        }
        self.db.confirm(receipt).await?;
        outcome
    }

    /// For background work that no one waits on: tries until the writer takes it, and does not wait for the bucket.
    pub(in crate::domain) async fn record<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        loop {
            match self.db.write(work.clone()).await.0 {
                Err(refusal) if refusal.code == Code::Unavailable && self.rest(Duration::from_secs(1)).await => {}
                outcome => return outcome,
            }
        }
    }

    /// Waits, and returns whether to go on.
    pub(in crate::domain) async fn rest(&self, length: Duration) -> bool {
        self.stop.run_until_cancelled(tokio::time::sleep(length)).await.is_some()
    }

    /// Waits until the bucket holds a commit after `db_seq`, and returns whether to go on.
    pub(in crate::domain) async fn commit_after(&self, db_seq: u64) -> bool {
        let committed = self.replica.when(|status| status.durable_seq > db_seq);
        self.rest(SHORTEST_WAIT).await && self.stop.run_until_cancelled(committed).await.is_some()
    }

    pub(in crate::domain) fn is_stopping(&self) -> bool {
        self.stop.is_cancelled() || self.replica.status().phase.stop_reason().is_some()
    }

    pub(in crate::domain) fn ensure_running(&self) -> Result<()> {
        if self.is_stopping() {
            return Err(Error::unavailable("The server is stopping. Ask again later."));
        }
        Ok(())
    }
}

fn silent_root() -> Error {
    root_unavailable("it does not answer. Check its mount.")
}

/// A root that hangs must not hold up the start, since the server before this one has been fenced by now.
async fn open_root(
    mount: &Mount,
    flags: &MediaFlags,
    surroundings: &Surroundings,
    library_id: Option<String>,
    was_local: Option<bool>,
) -> (MediaRoot, Option<bool>) {
    let is_new = library_id.is_none();
    let path = flags.media_root.clone().unwrap_or_else(|| surroundings.default_root.clone());
    let data_dir = surroundings.data_dir.clone();
    let is_cache = flags.media_in_bucket;
    let goes_with_disk = was_local.unwrap_or(flags.library_dir.as_ref().unwrap_or(&path).starts_with(&data_dir));
    let library_id = library_id.unwrap_or_else(|| super::new_id(&Random::system()));
    let root = MediaRoot::new(path, flags.library_dir.clone(), library_id);
    let unopened = root.clone();
    let began = Instant::now();
    let opened = mount.call(move || {
        let root = if is_new { root.set_up() } else { root };
        // A root on another file system, or one that this data directory has seen, has only lost its mount.
        let seen_note = data_dir.join(ROOT_SEEN_NOTE);
        if is_cache && goes_with_disk && !seen_note.exists() {
            root.recreate_if_empty();
        }
        let disk = root.mounted()?;
        // Any later, the server is serving, and a staged file may be in use.
        if began.elapsed() < PATIENCE {
            disk.sweep_staged();
        }
        if is_cache {
            std::fs::write(seen_note, "").map_err(Error::internal)?;
        }
        let is_local = root.shares_disk_with(&data_dir);
        Ok((root, is_local))
    });
    opened.await.inspect_err(|problem| tracing::warn!("{problem}")).unwrap_or((unopened, None))
}

fn system() -> Viewer {
    Viewer::new(Actor::synthetic(SYSTEM), Scope::Full)
}

impl Deref for Library {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}
