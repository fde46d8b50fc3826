//! The library as one server runs it: its root, its flags, and the way to the database for work that
//! outlasts a transaction.

use std::{
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use super::{
    disk::{Disk, MediaRoot},
    flags::MediaFlags,
    progress::Tasks,
    settings,
};
use crate::{
    base::{Clock, Code, Error, Random, Result},
    domain::{
        access::{self, Caller},
        db::{Db, Read, Tx},
        viewer::{Actor, Role, SYSTEM, Scope, Viewer},
    },
    media::packs::Packs,
};

/// Keeps a stream of unrelated writes from waking background work for each one.
const SHORTEST_WAIT: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Library(Arc<Shared>);

pub struct Shared {
    pub(in crate::domain) db: Db,
    pub(in crate::domain) clock: Clock,
    pub(in crate::domain) flags: MediaFlags,
    pub(in crate::domain) root: MediaRoot,
    pub(in crate::domain) tasks: Tasks,
    /// Held from the look at a place under `incoming/` until its row is written, so that one request fills it.
    pub(in crate::domain) acquiring: tokio::sync::Mutex<()>,
    /// Held for the length of a scan.
    pub(in crate::domain) bookmarks: tokio::sync::Mutex<super::Bookmarks>,
    pub(in crate::domain) attempts: super::operations::Attempts,
    /// Set once the library has a folder or an item. Until then its background work sleeps.
    pub(in crate::domain) in_use: tokio::sync::SetOnce<()>,
    /// Cancelled at shutdown, and when the server loses the log.
    pub(in crate::domain) stop: CancellationToken,
}

impl Library {
    /// Marks the root if the library holds nothing yet. It commits nothing.
    pub async fn open(db: Db, clock: Clock, flags: MediaFlags, default_root: PathBuf) -> Result<Self> {
        let path = flags.media_root.clone().unwrap_or(default_root);
        let library_id = settings::library_id(&mut *db.read().await?)?;
        let in_use = tokio::sync::SetOnce::new_with(library_id.is_some().then_some(()));
        let root = match library_id {
            Some(id) => MediaRoot::new(path, id),
            None => MediaRoot::set_up(path, super::new_id(&Random::system())),
        };
        match root.mounted() {
            Ok(disk) => disk.sweep_staged(),
            Err(problem) => tracing::warn!("{problem}"),
        }
        let (tasks, acquiring, bookmarks, attempts, stop) = Default::default();
        let library =
            Self(Arc::new(Shared { db, clock, flags, root, tasks, acquiring, bookmarks, attempts, in_use, stop }));
        if let Err(problem) = library.packs() {
            tracing::warn!("{problem}");
        }
        Ok(library)
    }

    /// Read anew each time, so that an edit to a manifest needs no restart. It blocks.
    pub(in crate::domain) fn packs(&self) -> Result<Packs> {
        Packs::load(self.flags.domain_pack_path.as_deref(), self.flags.domain_packs_dir.as_deref())
    }

    /// Runs `work` on a thread that may block, once the root check has passed.
    pub(in crate::domain) async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &Disk) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let library = self.clone();
        tokio::task::spawn_blocking(move || work(&library, &library.root.mounted()?)).await.map_err(Error::internal)?
    }

    /// The root check alone.
    pub(in crate::domain) async fn ensure_mounted(&self) -> Result<()> {
        self.on_disk(|_, _| Ok(())).await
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

    /// One durable transaction as the server itself.
    pub(in crate::domain) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let as_system = move |tx: &mut Tx| {
            tx.set_viewer(system());
            work(tx)
        };
        self.db.write_durably(as_system).await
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
        let committed = self.db.replica().when(|status| status.durable_seq > db_seq);
        self.rest(SHORTEST_WAIT).await && self.stop.run_until_cancelled(committed).await.is_some()
    }

    pub(in crate::domain) fn is_stopping(&self) -> bool {
        self.stop.is_cancelled() || self.db.replica().status().phase.stop_reason().is_some()
    }

    pub(in crate::domain) fn ensure_running(&self) -> Result<()> {
        if self.is_stopping() {
            return Err(Error::unavailable("The server is stopping. What was done so far is kept; ask again later."));
        }
        Ok(())
    }
}

fn system() -> Viewer {
    Viewer::new(Actor::synthetic(SYSTEM), Scope::Full)
}

impl Deref for Library {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

// A library is equal only to itself. That lets it be part of a loader's key.
impl PartialEq for Library {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Library {}

impl Hash for Library {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Library")
    }
}
