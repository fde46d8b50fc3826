//! Opening a run's artifacts for a player or a worker. The recording itself is never served.

use std::{fs::File, os::unix::fs::MetadataExt};

use super::{
    Artifact, ArtifactKind, Run, RunStatus,
    artifacts::artifact,
    decode::{hash_and_rewind, write_artifacts},
    get_run_unchecked,
};
use crate::{
    base::{Code, Error, Result},
    domain::{
        access::Caller,
        library::{
            self, Library, MediaItem,
            bucket::{fetch, fetch_if_absent},
            disk::{Disk, is_absent},
        },
        viewer::{Role, Scope},
    },
};

pub enum Served {
    File {
        file: File,
        size: u64,
        /// It changes whenever the bytes may have.
        version: String,
    },
    /// The run has finished, and its files are not on the disk and cannot be made again.
    Gone,
    Reclaimed,
    Purged,
}

pub async fn open_artifact(library: &Library, caller: &Caller, run: &str, kind: ArtifactKind) -> Result<Served> {
    let look_up = library.read_as(caller, |read| {
        read.viewer().holding(Role::Maintainer, matches!(read.viewer().scope(), Scope::Worker | Scope::ReadOnly))?;
        let run = get_run_unchecked(read, run)?;
        Ok((library::get_item_unchecked(read, &run.media_item_id)?, artifact(read, &run.key, kind)?, run))
    });
    let (item, artifact, run) = look_up.await?;
    if item.purged_at.is_some() {
        return Ok(Served::Purged);
    }
    let has_finished = match &artifact {
        Some(_) => !RunStatus::UNFINISHED.contains(&run.status),
        None => run.status == RunStatus::Completed,
    };
    let served = match artifact {
        None => None,
        Some(artifact) if artifact.reclaimed_at.is_some() => Some(Served::Reclaimed),
        Some(artifact) if library.flags.media_in_bucket => {
            // A task of its own, so that a player who gives up and asks again finds the work further on.
            tokio::spawn(open_or_remake(library.clone(), run, item, artifact)).await.map_err(Error::internal)??
        }
        Some(artifact) => open(library, artifact).await?,
    };
    let unprepared = || Error::new(Code::NotFound, "This run has no such file. It has one once it is prepared.");
    served.or(has_finished.then_some(Served::Gone)).ok_or_else(unprepared)
}

async fn open(library: &Library, artifact: Artifact) -> Result<Option<Served>> {
    let open = move |_: &Library, disk: &Disk| match disk
        .open_artifact(&artifact.path)
        .and_then(|file| Ok((file.metadata()?, file)))
    {
        Ok((found, file)) => {
            let version = format!("{}-{}", artifact.key, found.mtime());
            Ok(Some(Served::File { file, size: found.len(), version }))
        }
        Err(cause) if is_absent(&cause) => Ok(None),
        Err(cause) => Err(Error::internal(cause)),
    };
    library.on_disk(open).await
}

async fn open_or_remake(library: Library, run: Run, item: MediaItem, artifact: Artifact) -> Result<Option<Served>> {
    let _turn = library.caching.take(&run.key).await;
    if let Some(served) = open(&library, artifact.clone()).await? {
        return Ok(Some(served));
    }
    let Some(sha256) = run.input_sha256 else { return Ok(None) };
    let _permit = library.remaking.acquire().await.map_err(Error::internal)?;
    let source = match open_source(&library, item, sha256).await {
        Err(lost) if lost.code == Code::Conflict => return Ok(None),
        source => source?,
    };
    let remade = library.on_disk(move |library, disk| Ok(write_artifacts(library, disk, &run.key, source))).await?;
    remade.map_err(|failure| {
        Error::unavailable(format!("This run's audio could not be made again. {}", failure.message))
    })?;
    open(&library, artifact).await
}

/// The very bytes that the run was prepared from: the item's file, or the bucket's copy if that file has changed.
async fn open_source(library: &Library, item: MediaItem, sha256: String) -> Result<File> {
    if item.sha256.as_ref() == Some(&sha256) {
        fetch_if_absent(library, &item.key).await?;
    }
    let expected = sha256.clone();
    let open_if_same = move |library: &Library, disk: &Disk| {
        let file = item.current_path.and_then(|at| disk.open_recording(&at).ok());
        Ok(file.filter(|file| hash_and_rewind(library, file).is_ok_and(|digest| digest.sha256 == expected)))
    };
    if let Some(file) = library.on_disk(open_if_same).await? {
        return Ok(file);
    }
    let fetched = fetch(library, &sha256).await?;
    library.on_disk(|_, disk| fetched.into_unnamed_file(disk).map_err(Error::internal)).await
}
