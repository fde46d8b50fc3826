//! Copies recordings that were scanned, or that date from before the flag. The rows are all the progress that there is,
//! so a restart simply goes on.

use std::io::{self, Seek};

use async_graphql::SimpleObject;
use diesel::{dsl::sql, prelude::*, sql_types::BigInt, sqlite::Sqlite};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::store;
use crate::{
    base::{Digest, Error, Result, SafeInt},
    domain::{
        db::{Read, Tx, schema::media_items, sql::among},
        library::{
            Integrity, Library, MediaItem, Sidecars,
            disk::{Disk, Receiving, is_absent},
            get_item_unchecked,
            journal::{in_operation, items_in_operation},
            paths::{CurrentPath, INCOMING},
        },
        viewer::Role,
    },
};

const BATCH: usize = 200;
/// Each takes a temporary copy on the disk, and a share of the link that the database's pushes use too.
const AT_ONCE: usize = 2;

/// How far recordings have been copied to the bucket.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct BucketCopy {
    /// How many items' bytes the bucket holds.
    pub stored_count: i64,
    /// How many items have a file whose bytes it lacks.
    pub pending_count: i64,
    /// The size of those files.
    pub pending_bytes: SafeInt,
    /// How many of those cannot be copied, because they are missing, changed or unreadable.
    pub blocked_count: i64,
}

fn pending() -> media_items::BoxedQuery<'static, Sqlite> {
    media_items::table
        .filter(media_items::in_bucket.eq(false))
        .filter(media_items::current_path.is_not_null())
        .into_boxed()
}

fn copyable() -> media_items::BoxedQuery<'static, Sqlite> {
    pending().filter(among(media_items::integrity, &[Integrity::Ok, Integrity::Unhashed]))
}

/// One that is in an operation waits for its end.
fn due() -> media_items::BoxedQuery<'static, Sqlite> {
    copyable().filter(media_items::id.ne_all(items_in_operation()))
}

pub fn has_copies_to_make(read: &mut Read) -> Result<bool> {
    Ok(read.one::<String>(due().select(media_items::id))?.is_some())
}

pub fn bucket_copy(read: &mut Read, library: &Library) -> Result<Option<BucketCopy>> {
    read.viewer().may_read(Role::Maintainer)?;
    library.flags.media_in_bucket.then(|| count(read)).transpose()
}

/// For the metrics. `None` without `--media-in-bucket`, or if the database cannot be read.
pub async fn bucket_copy_unchecked(library: &Library) -> Option<BucketCopy> {
    if !library.flags.media_in_bucket {
        return None;
    }
    library.read(count).await.ok()
}

fn count(read: &mut Read) -> Result<BucketCopy> {
    let pending_count = read.value(pending().count())?;
    Ok(BucketCopy {
        stored_count: read.value(media_items::table.filter(media_items::in_bucket.eq(true)).count())?,
        pending_count,
        pending_bytes: SafeInt(read.value(pending().select(sql::<BigInt>("coalesce(sum(size_bytes), 0)")))?),
        blocked_count: pending_count - read.value::<i64>(copyable().count())?,
    })
}

/// Copies a batch of the items after the source path `after`. Returns the last of them, or `None` if there was none.
pub async fn copy_next(library: &Library, after: String) -> Result<Option<String>> {
    let rest = due().filter(media_items::source_path.gt(after)).order(media_items::source_path);
    let items: Vec<MediaItem> = library.read(|read| read.first(BATCH, rest.select(MediaItem::as_select()))).await?;
    let Some(last) = items.last().map(|item| item.source_path.to_string()) else { return Ok(None) };
    let look = move |_: &Library, disk: &Disk| {
        let mut sidecars = Sidecars::new(disk);
        let with_sidecar = |item: MediaItem| {
            let at = item.current_path.clone()?;
            Some((item.key, sidecars.bytes_beside(&at).unwrap_or_default(), at))
        };
        Ok(Vec::from_iter(items.into_iter().filter_map(with_sidecar)))
    };
    let copies = stream::iter(library.on_disk(look).await?).map(Ok);
    copies.try_for_each_concurrent(AT_ONCE, |(key, sidecar, at)| copy(library, key, at, sidecar)).await?;
    Ok(Some(last))
}

async fn copy(library: &Library, key: String, at: CurrentPath, sidecar: Option<Vec<u8>>) -> Result<()> {
    let source = at.clone();
    let staged = library.on_disk(move |library, disk| stage_copy(library, disk, &source)).await?;
    let stored = match &staged {
        Ok((staged, digest)) => store(library, staged, digest).await?,
        Err(_) => None,
    };
    let found = staged.map(|(_, digest)| digest);
    library.ensure_mounted().await?;
    let record = move |tx: &mut Tx| {
        let mut item = get_item_unchecked(tx, &key)?;
        if item.current_path != Some(at) || !in_operation(tx, &[key])?.is_empty() {
            return Ok(());
        }
        match found {
            Ok(digest) => item.observe(&digest),
            Err(problem) => item.integrity = problem,
        }
        if item.integrity == Integrity::Ok {
            item.in_bucket = true;
            item.kept_sidecar = sidecar;
        }
        item.save(tx)
    };
    let recorded = library.record(record).await;
    drop(stored);
    recorded
}

/// A person's file may change at any moment. What is hashed and sent is therefore a private copy.
fn stage_copy(library: &Library, disk: &Disk, at: &CurrentPath) -> Result<Result<(Receiving, Digest), Integrity>> {
    let mut source = match disk.open_recording(at) {
        Ok(source) => source,
        Err(cause) => return Ok(Err(if is_absent(&cause) { Integrity::Missing } else { Integrity::Unreadable })),
    };
    let stopped = || library.is_stopping();
    let mut copy = || {
        let mut staged = disk.stage(INCOMING)?;
        io::copy(&mut source, &mut staged.file)?;
        staged.file.rewind()?;
        Digest::of(&staged.file, &stopped).map(|digest| (Receiving::new(staged), digest))
    };
    match copy() {
        Ok(copied) => Ok(Ok(copied)),
        // Reading the file by itself tells its own fault from a full disk.
        Err(_) if source.rewind().and_then(|()| Digest::of(&source, &stopped)).is_err() && !stopped() => {
            Ok(Err(Integrity::Unreadable))
        }
        Err(cause) => Err(Error::unavailable(format!("A recording cannot be staged for the bucket: {cause}."))),
    }
}

/// Notes the sidecar that lies beside an item's file now. Returns whether that changed the item.
pub fn keep_sidecar(sidecars: &mut Sidecars, item: &mut MediaItem, at: &CurrentPath) -> bool {
    match sidecars.bytes_beside(at) {
        Ok(found) if found != item.kept_sidecar => {
            item.kept_sidecar = found;
            true
        }
        _ => false,
    }
}
