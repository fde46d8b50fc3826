//! Admitting an operation. The disk is looked at first, outside any transaction; then the plan is written.

use std::io;

use serde_json::json;

use crate::{
    base::{Error, Id, Result, text::excerpt},
    domain::{
        access::Caller,
        audit::Entry,
        db::{Read, Tx},
        library::{
            Library, MediaItem, Sidecars,
            disk::Disk,
            get_item_unchecked,
            journal::{FileKind, Kind, Operation, OperationFile, State, trashing_of},
            new_id,
            owners::{Owner, owner, owners},
            paths::{ARTIFACTS, RootPath, TRASH},
        },
        runs::{self, RunStatus},
        viewer::Role,
    },
    media::sidecar::{self, Paired},
};

pub(super) const FILE_MISSING: &str = "FILE_MISSING";

#[derive(Clone)]
pub enum Request {
    Move {
        to: String,
        rehome: bool,
        /// Runs that are yet to be prepared wait for the move, rather than refusing it.
        overtakes_runs: bool,
    },
    Trash,
    Restore {
        to: Option<String>,
    },
    Purge,
}

/// A request that the database allows.
pub(super) struct Admitted {
    pub item: MediaItem,
    origin: RootPath,
    /// `None` for a purge, and for the trash, where the place is named after the operation.
    pub destination: Option<RootPath>,
    restores: Option<String>,
}

/// A request that the disk allowed too, and what was found there.
pub struct Survey {
    item: String,
    request: Request,
    origin: RootPath,
    digest: Option<String>,
    sidecar: Paired,
}

/// Checks a request and hashes the file. It changes nothing.
pub async fn survey(library: &Library, caller: &Caller, id: Id<MediaItem>, mut request: Request) -> Result<Survey> {
    if let Request::Move { overtakes_runs, .. } = &mut request {
        // A run may then stay queued for days, which is too long to wait.
        *overtakes_runs |= library.flags.prepare_ahead.is_some();
    }
    let admitted = library.read_as(caller, |read| {
        may_ask(read, &request)?;
        admit(read, &id.key()?, &request)
    });
    let admitted = admitted.await?;
    library.on_disk(move |library, disk| look(library, disk, &mut Sidecars::new(disk), admitted, request)).await
}

pub(super) fn look(
    library: &Library,
    disk: &Disk,
    sidecars: &mut Sidecars,
    admitted: Admitted,
    request: Request,
) -> Result<Survey> {
    let Admitted { item, origin, destination, .. } = admitted;
    let unreadable = |cause| Error::conflict("FILE_UNREADABLE", format!("The disk cannot be read there: {cause}."));
    if destination.iter().chain([&origin]).any(|end| !end.is_reserved() && disk.is_read_only(&end.parent())) {
        return Err(Error::conflict("READ_ONLY", "The collection is read-only there, so its files cannot be moved."));
    }
    if let Some(destination) = &destination
        && let Some(obstacle) = obstacle(disk, destination).map_err(unreadable)?
    {
        let message = format!("{} is in the way. Move it, or choose another place.", excerpt(obstacle.as_str()));
        return Err(Error::conflict("DESTINATION_EXISTS", message).with("path", obstacle.as_str()));
    }
    let mut sidecar = sidecars.pairing_in(&origin.parent()).map_err(unreadable)?.of(origin.name());
    let mut digest = None;
    if !matches!(request, Request::Purge) {
        let hashed = disk.digest_at(&origin, &|| library.stop.is_cancelled());
        library.ensure_running()?;
        digest = hashed.map_err(unreadable)?;
        // A move fetches the file first, and the sidecar comes with it.
        if digest.is_none() && item.kept_sidecar.is_some() && sidecar == Paired::None {
            sidecar = Paired::Sidecar(sidecar::full_name(origin.name()));
        }
        let stored = item.sha256.clone().filter(|_| library.can_fetch(&item));
        digest = Some(digest.or(stored).ok_or_else(no_file)?);
    }
    Ok(Survey { item: item.key, request, origin, digest, sidecar })
}

fn obstacle(disk: &Disk, destination: &RootPath) -> io::Result<Option<RootPath>> {
    match disk.obstacle_above(destination)? {
        None => Ok(disk.occupant(destination)?.map(|_| destination.clone())),
        above => Ok(above),
    }
}

/// Writes the journal. Returns the operation, and its item as it stands before it.
pub fn plan(tx: &mut Tx, survey: Survey) -> Result<(Operation, MediaItem)> {
    may_ask(tx, &survey.request)?;
    let Admitted { item, origin, destination, restores } = admit(tx, &survey.item, &survey.request)?;
    if origin != survey.origin {
        return Err(Error::conflict("IN_OPERATION", "This recording's file was moved meanwhile. Try again."));
    }
    let key = new_id(tx.random());
    let in_trash = RootPath::root().join(TRASH).join(&key).join(origin.name());
    let (kind, event, destination_path) = match survey.request {
        Request::Move { .. } => (Kind::Move, "media.move_planned", destination),
        Request::Trash => (Kind::Trash, "media.trash_planned", Some(in_trash)),
        Request::Restore { .. } => (Kind::Restore, "media.restore_planned", destination),
        Request::Purge => (Kind::Purge, "media.purge_planned", None),
    };
    let operation = Operation {
        key,
        media_id: item.key.clone(),
        kind,
        state: State::Planned,
        resume_state: None,
        origin_path: origin,
        destination_path,
        origin_digest: survey.digest,
        rehome: matches!(survey.request, Request::Move { rehome: true, .. }),
        error_code: None,
        error_message: None,
        attempt_count: 0,
        next_attempt_at: None,
        claimed_by: None,
        restores_operation_id: restores,
        created_at: tx.now(),
    };
    operation.insert(tx)?;
    for file in files_of(tx, &operation, survey.sidecar)? {
        file.save(tx)?;
    }
    let Operation { key, media_id, origin_path, destination_path, .. } = &operation;
    let payload = json!({ "media_id": media_id, "operation_id": key, "from": origin_path, "to": destination_path });
    Entry::new(event).payload(payload).append(tx)?;
    Ok((operation, item))
}

fn files_of(read: &mut Read, operation: &Operation, sidecar: Paired) -> Result<Vec<OperationFile>> {
    let file = |path, kind| OperationFile::pending(operation, path, kind);
    let beside = |name: &str| file(operation.origin_path.parent().join(name), FileKind::Sidecar);
    let mut files = match sidecar {
        Paired::Sidecar(name) => vec![beside(&name)],
        Paired::Ambiguous(name) if operation.kind != Kind::Purge => {
            vec![beside(&name).settled(Err("it could belong to another recording".into()))]
        }
        Paired::Ambiguous(_) | Paired::None => Vec::new(),
    };
    // A recording may have been given a sidecar's name. It is still its own item's.
    if let Some(found) = files.first()
        && matches!(owner(read, &found.path)?, Some(Owner::Current(_) | Owner::Operation))
    {
        files.clear();
    }
    if operation.kind == Kind::Purge {
        files.push(file(operation.origin_path.clone(), FileKind::Source));
        let artifacts = runs::artifact_paths_of_item(read, &operation.media_id)?;
        // Whatever an old row says, a purge deletes no other recording and nothing outside the artifacts' tree.
        let owned = owners(read, &artifacts)?;
        let tree = RootPath::root().join(ARTIFACTS);
        let deletable = artifacts.into_iter().filter(|path| tree.contains(path) && !owned.contains_key(path));
        files.extend(deletable.map(|path| file(path, FileKind::Artifact)));
    }
    Ok(files)
}

fn may_ask(read: &Read, request: &Request) -> Result<()> {
    read.viewer().may_act(if matches!(request, Request::Purge) { Role::Owner } else { Role::Maintainer }).map(drop)
}

pub(super) fn admit(read: &mut Read, key: &str, request: &Request) -> Result<Admitted> {
    let item = get_item_unchecked(read, key)?;
    let is_retired_purge = matches!(request, Request::Purge) && item.retired_at.is_some() && item.purged_at.is_none();
    match request {
        Request::Move { .. } | Request::Trash => item.ensure_in_service(read)?,
        Request::Purge if is_retired_purge => item.ensure_at_rest(read)?,
        Request::Restore { .. } | Request::Purge => ensure_in_trash(read, &item)?,
    }
    // Workers read the prepared audio, so only preparation needs the file to stay put.
    let hindering: &[RunStatus] = match request {
        Request::Move { overtakes_runs: true, .. } => &[],
        Request::Move { .. } | Request::Restore { .. } => &[RunStatus::Queued, RunStatus::Preparing],
        Request::Trash | Request::Purge => &RunStatus::UNFINISHED,
    };
    if let Some(status) = runs::status_among(read, &item.key, hindering)? {
        let message = format!("A run of this recording is {status}. Wait for it, or cancel it.");
        return Err(Error::conflict("RUN_UNFINISHED", message));
    }
    let origin = match &item.current_path {
        Some(at) => at.location().clone(),
        // A retired item has no file, and the journal needs a path. Nothing is ever at this one.
        None if is_retired_purge => RootPath::root().join(TRASH).join(&item.key),
        None => return Err(no_file()),
    };
    let (destination, restores) = match request {
        Request::Move { to, .. } => (Some(typed_destination(to)?), None),
        Request::Restore { to } => {
            let trashing = trashing_of(read, &item.key, &origin)?;
            (Some(to.as_deref().map_or(Ok(trashing.origin_path), typed_destination)?), Some(trashing.key))
        }
        Request::Purge if item.delivery_slug.is_some() => {
            return Err(Error::conflict("ITEM_LINKED", "This recording is linked to a delivery. Unlink it first."));
        }
        Request::Trash | Request::Purge => (None, None),
    };
    if let Some(destination) = &destination {
        ensure_unowned(read, &item, destination)?;
    }
    Ok(Admitted { item, origin, destination, restores })
}

fn typed_destination(text: &str) -> Result<RootPath> {
    if text.ends_with('/') {
        return Err(Error::invalid("destination", "names a directory. Add the file's name."));
    }
    RootPath::unreserved("destination", text)
}

fn ensure_in_trash(read: &mut Read, item: &MediaItem) -> Result<()> {
    if item.purged_at.is_some() {
        return item.ensure_in_service(read);
    }
    item.ensure_at_rest(read)?;
    item.trashed_at.map(drop).ok_or_else(|| Error::conflict("NOT_TRASHED", "This recording is not in the trash."))
}

fn ensure_unowned(read: &mut Read, item: &MediaItem, path: &RootPath) -> Result<()> {
    let problem = match owner(read, path)? {
        None | Some(Owner::Former(_)) => return Ok(()),
        Some(Owner::Current(key)) if key == item.key => "is where this recording is already",
        Some(Owner::Current(_)) => "holds another recording",
        Some(Owner::Operation) => "is part of another recording's move",
    };
    let message = format!("{} {problem}. Free that place, or choose another.", excerpt(path.as_str()));
    Err(Error::conflict("PATH_TAKEN", message).with("path", path.as_str()))
}

fn no_file() -> Error {
    Error::conflict(FILE_MISSING, "No file is at this recording's current path. Put it back, or relink the item.")
}
