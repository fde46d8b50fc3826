//! The database as a follower's queries read it.
//!
//! The log sends pages, and SQLite cannot be handed pages while it reads. So a follower keeps a few copies of the file.
//! New transactions go to the newest. Each new state is written into a copy that nobody is reading, which then becomes
//! the newest. A query thus sees one state, and a slow one only keeps its own copy out of use. If slow queries hold
//! every spare copy, those that began last give way, so that the oldest finish and the log never waits for long.

mod copy;
mod page_owners;

use std::{
    collections::BTreeSet,
    fs::File,
    path::{Path, PathBuf},
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::{
    sync::{OwnedSemaphorePermit, watch},
    task::spawn_blocking,
    time::timeout,
};

use self::{
    copy::{CopyFile, DatabaseCopy},
    page_owners::Trees,
};
use super::{
    Db, Inner, Source,
    changes::TableChanges,
    connection::Access,
    connector::{Connector, ReaderFactory},
    migrate,
    readers::Readers,
};
use crate::base::Clock;

const MOST_COPIES: usize = 4;
/// Another copy takes disk and time, so quick queries are waited for first.
const WAIT_FOR_QUICK_READERS: Duration = Duration::from_millis(20);

/// The state that new transactions see.
pub(super) struct VisibleState {
    pub readers: Arc<Readers>,
    pub db_seq: u64,
    pub log_end: i64,
}

/// Feeds a follower's [`Db`], for as long as the schema stays the same.
pub struct Copies {
    /// By the state that they hold, oldest first.
    copies: Vec<DatabaseCopy>,
    factory: ReaderFactory,
    trees: Arc<Trees>,
    scratch: PathBuf,
    shown: watch::Sender<VisibleState>,
}

impl Copies {
    /// `source` is the follower's own file, which must not change during any call here.
    pub async fn open(source: &Path, scratch: &Path, clock: Clock) -> Result<(Self, Db)> {
        let source = source.to_owned();
        let scratch = scratch.to_owned();
        spawn_blocking(move || {
            let connector = Connector::new(clock);
            // Before anything is copied, since a follower that is refused tries again at every poll.
            let mut read = connector.connect(&source, Access::Frozen)?;
            migrate::ensure_current(&mut read.connection).context("the bucket's database cannot be followed")?;
            let schema_version = migrate::schema_version(&mut read.connection)?;
            let factory = ReaderFactory::new(connector, TableChanges::new(&mut read.connection)?);
            let trees = Arc::new(Trees::list(&mut read.connection, &factory.changes)?);
            let mut copy = DatabaseCopy::new(CopyFile::of(&source, &scratch)?, &factory)?;
            let (shown, watched) = watch::channel(copy.describe()?);
            let db =
                Db(Arc::new(Inner { source: Source::Follower(watched), factory: factory.clone(), schema_version }));
            Ok((Self { copies: vec![copy], factory, trees, scratch, shown }, db))
        })
        .await?
    }

    /// Shows the state in `source`, which differs from the last in `pages`. After a failure, open it anew.
    pub async fn show(&mut self, source: &Path, pages: BTreeSet<u32>) -> Result<()> {
        if pages.is_empty() {
            return Ok(());
        }
        for copy in &mut self.copies {
            copy.stale_pages.extend(&pages);
        }
        let (spare, no_readers) = self.take_spare().await?.unzip();
        let source = source.to_owned();
        let scratch = self.scratch.clone();
        let factory = self.factory.clone();
        let trees = self.trees.clone();
        let update = move || {
            let file = File::open(&source)?;
            let mut copy = match spare {
                Some(spare) => spare.refreshed_from(&file)?,
                None => DatabaseCopy::new(CopyFile::of(&source, &scratch)?, &factory)?,
            };
            let shown = copy.describe()?;
            // Before any reader sees the state, so that nothing that it outdates is used with it.
            factory.changes.record(trees.tables_owning(&file, pages), shown.db_seq);
            anyhow::Ok((copy, shown))
        };
        let updated = spawn_blocking(update).await?;
        if let (Err(_), Some(no_readers)) = (&updated, &no_readers) {
            // The copy may be half written, so a transaction that is waiting for it must not begin.
            no_readers.semaphore().close();
        }
        let (copy, shown) = updated.context("cannot show the log's new state")?;
        self.copies.push(copy);
        self.shown.send_replace(shown);
        drop(no_readers);
        Ok(())
    }

    /// A copy that is not the newest, with its readers shut out. `None` if another should be made.
    async fn take_spare(&mut self) -> Result<Option<(DatabaseCopy, OwnedSemaphorePermit)>> {
        let Some((_newest, spares)) = self.copies.split_last() else { return Ok(None) };
        let unused = spares.iter().rposition(|copy| copy.readers.is_unused());
        let Some(index) = unused.or(spares.len().checked_sub(1)) else { return Ok(None) };
        let readers = spares[index].readers.clone();
        let no_readers = match timeout(WAIT_FOR_QUICK_READERS, readers.exclude()).await {
            Ok(no_readers) => no_readers?,
            Err(_) if self.copies.len() < MOST_COPIES => return Ok(None),
            Err(_) => {
                readers.must_give_way.store(true, Ordering::Relaxed);
                let no_readers = readers.exclude().await;
                readers.must_give_way.store(false, Ordering::Relaxed);
                no_readers?
            }
        };
        Ok(Some((self.copies.remove(index), no_readers)))
    }
}
