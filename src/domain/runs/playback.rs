//! Opening a run's artifacts for a player or a worker. The recording itself is never served.

use std::fs::File;

use super::run::get_run;
use crate::{
    base::{Error, Result},
    domain::{
        access::Caller,
        library::{self, ArtifactKind, Library, disk::is_absent},
        viewer::{Role, Scope},
    },
};

pub enum Served {
    File {
        file: File,
        size: u64,
        /// The artifact's id, which changes whenever its bytes do.
        version: String,
    },
    Reclaimed,
    Purged,
}

pub async fn open_artifact(library: &Library, caller: &Caller, run: &str, kind: ArtifactKind) -> Result<Served> {
    let look_up = library.read_as(caller, |read| {
        read.viewer().holding(Role::Maintainer, matches!(read.viewer().scope(), Scope::Worker | Scope::ReadOnly))?;
        let run = get_run(read, run)?;
        Ok((library::get_item(read, &run.media_item_id)?, library::artifact(read, &run.key, kind)?))
    });
    let absent =
        || Error::new(crate::base::Code::NotFound, "This run has no such file. It has one once it is prepared.");
    let artifact = match look_up.await? {
        (item, _) if item.purged_at.is_some() => return Ok(Served::Purged),
        (_, Some(artifact)) if artifact.reclaimed_at.is_some() => return Ok(Served::Reclaimed),
        (_, artifact) => artifact.ok_or_else(absent)?,
    };
    let open = move |_: &Library, disk: &library::disk::Disk| match disk
        .open_artifact(&artifact.path)
        .and_then(|file| Ok((file.metadata()?.len(), file)))
    {
        Ok((size, file)) => Ok(Served::File { file, size, version: artifact.key }),
        Err(cause) => Err(if is_absent(&cause) { absent() } else { Error::internal(cause) }),
    };
    library.on_disk(open).await
}
