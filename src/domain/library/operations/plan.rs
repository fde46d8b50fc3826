//! Admitting an operation. The disk is looked at first, outside any transaction; then the plan is written.

use std::io;

use diesel::prelude::*;
use serde_json::json;

use super::journal::{FileKind, Kind, Operation, OperationFile, State};
use crate::{
    base::{Error, Id, Result, text::excerpt},
    domain::{
        access::Caller,
        audit::Entry,
        db::{
            Read, Tx,
            schema::{media_artifacts, media_operations, media_runs},
            sql::among,
        },
        library::{
            Library, MediaItem, RunStatus,
            disk::Disk,
            get_item, new_id,
            owners::{Owner, owner, owners},
            paths::{ARTIFACTS, RootPath, TRASH},
            sidecars::pairing_in,
        },
        viewer::Role,
    },
    media::sidecar::Paired,
};

#[derive(Clone)]
pub enum Request {
    Move { to: String, rehome: bool },
    Trash,
    Restore,
    Purge,
}

/// A request that the database allows.
struct Admitted {
    item: MediaItem,
    origin: RootPath,
    /// `None` for a purge, and for the trash, where the place is named after the operation.
    destination: Option<RootPath>,
    restores: Option<String>,
}

/// A request that the disk allowed too, and what was found there.
pub struct Survey {
    id: Id<MediaItem>,
    request: Request,
    origin: RootPath,
    digest: Option<String>,
    sidecar: Paired,
}

/// Checks a request and hashes the file. It changes nothing.
pub async fn survey(library: &Library, caller: &Caller, id: Id<MediaItem>, request: Request) -> Result<Survey> {
    let Admitted { origin, destination, .. } = library.read_as(caller, |read| admit(read, &id, &request)).await?;
    let look = move |library: &Library, disk: &Disk| {
        let unreadable = |cause| Error::conflict("FILE_UNREADABLE", format!("The disk cannot be read there: {cause}."));
        if let Some(destination) = &destination
            && let Some(obstacle) = obstacle(disk, destination).map_err(unreadable)?
        {
            let message = format!("{} is in the way. Move it, or choose another place.", excerpt(obstacle.as_str()));
            return Err(Error::conflict("DESTINATION_EXISTS", message).with("path", obstacle.as_str()));
        }
        let mut digest = None;
        if !matches!(request, Request::Purge) {
            let hashed = disk.digest_at(&origin, &|| library.stop.is_cancelled());
            library.ensure_running()?;
            digest = Some(hashed.map_err(unreadable)?.ok_or_else(no_file)?);
        }
        let sidecar = pairing_in(disk, &origin.parent()).map_err(unreadable)?.of(origin.name());
        Ok(Survey { id, request, origin, digest, sidecar })
    };
    library.on_disk(look).await
}

fn obstacle(disk: &Disk, destination: &RootPath) -> io::Result<Option<RootPath>> {
    match disk.obstacle_above(destination)? {
        None => Ok(disk.occupant(destination)?.map(|_| destination.clone())),
        above => Ok(above),
    }
}

/// Writes the journal. Returns the operation, and its item as it stands before it.
pub fn plan(tx: &mut Tx, survey: Survey) -> Result<(Operation, MediaItem)> {
    let Admitted { item, origin, destination, restores } = admit(tx, &survey.id, &survey.request)?;
    if origin != survey.origin {
        return Err(Error::conflict("IN_OPERATION", "This recording's file was moved meanwhile. Try again."));
    }
    let key = new_id(tx.random());
    let in_trash = RootPath::root().join(TRASH).join(&key).join(origin.name());
    let (kind, event, destination_path) = match survey.request {
        Request::Move { .. } => (Kind::Move, "media.move_planned", destination),
        Request::Trash => (Kind::Trash, "media.trash_planned", Some(in_trash)),
        Request::Restore => (Kind::Restore, "media.restore_planned", destination),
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
    diesel::insert_into(media_operations::table).values(&operation).execute(tx.conn())?;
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
        let theirs = media_artifacts::table.inner_join(media_runs::table);
        let theirs = theirs.filter(media_runs::media_item_id.eq(&operation.media_id));
        let artifacts: Vec<RootPath> = read.all(theirs.select(media_artifacts::path))?;
        // Whatever an old row says, a purge deletes no other recording and nothing outside the artifacts' tree.
        let (owned, tree) = (owners(read, &artifacts)?, RootPath::root().join(ARTIFACTS));
        let deletable = artifacts.into_iter().filter(|path| tree.contains(path) && !owned.contains_key(path));
        files.extend(deletable.map(|path| file(path, FileKind::Artifact)));
    }
    Ok(files)
}

fn admit(read: &mut Read, id: &Id<MediaItem>, request: &Request) -> Result<Admitted> {
    read.viewer().may_act(if matches!(request, Request::Purge) { Role::Owner } else { Role::Maintainer })?;
    let item = get_item(read, &id.key()?)?;
    match request {
        Request::Move { .. } | Request::Trash => item.ensure_in_service(read)?,
        Request::Restore | Request::Purge => ensure_in_trash(read, &item)?,
    }
    // Workers read the prepared audio, so only preparation needs the file to stay put.
    let hindering: &[RunStatus] = match request {
        Request::Move { .. } | Request::Restore => &[RunStatus::Queued, RunStatus::Preparing],
        Request::Trash | Request::Purge => &RunStatus::UNFINISHED,
    };
    let runs = media_runs::table.filter(media_runs::media_item_id.eq(&item.key));
    if let Some(status) =
        read.one::<RunStatus>(runs.filter(among(media_runs::status, hindering)).select(media_runs::status))?
    {
        let message = format!("A run of this recording is {status}. Wait for it, or cancel it.");
        return Err(Error::conflict("RUN_UNFINISHED", message));
    }
    let origin = item.current_path.as_ref().ok_or_else(no_file)?.location().clone();
    let (destination, restores) = match request {
        Request::Move { to, .. } if to.ends_with('/') => {
            return Err(Error::invalid("destination", "names a directory. Add the file's name."));
        }
        Request::Move { to, .. } => (Some(RootPath::unreserved("destination", to)?), None),
        Request::Restore => {
            trashing_of(read, &item, &origin).map(|trash| (Some(trash.origin_path), Some(trash.key)))?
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

fn ensure_in_trash(read: &mut Read, item: &MediaItem) -> Result<()> {
    if item.purged_at.is_some() {
        return item.ensure_in_service(read);
    }
    item.ensure_at_rest(read)?;
    item.trashed_at.map(drop).ok_or_else(|| Error::conflict("NOT_TRASHED", "This recording is not in the trash."))
}

fn trashing_of(read: &mut Read, item: &MediaItem, in_trash: &RootPath) -> Result<Operation> {
    let theirs = media_operations::table.filter(media_operations::media_id.eq(&item.key));
    let found =
        read.one(theirs.filter(media_operations::destination_path.eq(in_trash)).select(Operation::as_select()))?;
    found.ok_or_else(|| Error::internal("a trashed item has no operation that put it there"))
}

fn ensure_unowned(read: &mut Read, item: &MediaItem, path: &RootPath) -> Result<()> {
    let problem = match owner(read, path)? {
        None => return Ok(()),
        Some(Owner::Former(key)) if key == item.key => return Ok(()),
        Some(Owner::Current(key)) if key == item.key => "is where this recording is already",
        Some(Owner::Current(_)) => "holds another recording",
        Some(Owner::Former(_)) => "is where another recording was acquired",
        Some(Owner::Operation) => "is part of another recording's move",
    };
    let message = format!("{} {problem}. Free that place, or choose another.", excerpt(path.as_str()));
    Err(Error::conflict("PATH_TAKEN", message).with("path", path.as_str()))
}

fn no_file() -> Error {
    Error::conflict("FILE_MISSING", "No file is at this recording's current path. Put it back, or relink the item.")
}
