//! Carrying out a move, a trashing or a restore. The origin goes last, once a verified destination is the item's.

use std::{collections::HashMap, io};

use super::{
    attempt::{Attempt, Halt},
    recovery::{Found, Pointer, Seen, Step, next_step},
};
use crate::{
    base::{Code, Error, Result},
    domain::{
        db::Tx,
        library::{
            Library, Membership,
            bucket::fetch_if_absent,
            disk::Disk,
            folder_holding, get_item_unchecked,
            journal::{FileKind, FileStatus, Kind, Operation, OperationFile, State},
            paths::{CurrentPath, RootPath},
        },
    },
    media::sidecar,
};

/// One file's way from one place to another.
#[derive(Clone)]
struct Route {
    origin: RootPath,
    temporary: RootPath,
    destination: RootPath,
    digest: String,
}

pub(super) async fn run(attempt: &mut Attempt) -> Result<(), Halt> {
    let Operation { key, media_id, kind, state, .. } = attempt.operation.clone();
    let route = Route::of(&attempt.operation)?;
    if (kind, state) == (Kind::Move, State::Planned) {
        match fetch_if_absent(&attempt.library, &media_id).await {
            Err(outage) if outage.code != Code::Conflict => return Err(outage.into()),
            _ => {}
        }
    }
    let _caching = attempt.library.caching.take(&media_id).await;
    let item = attempt.library.read(|read| get_item_unchecked(read, &media_id)).await?;
    let pointer = route.pointer(item.current_path.as_ref());
    let can_fetch = attempt.library.can_fetch(&item) && pointer != Pointer::Neither;

    let way = route.clone();
    let reach = move |disk: &Disk, stopped: &dyn Fn() -> bool| {
        // A recording that is only in the bucket moves with its pointer alone.
        if can_fetch && disk.occupant(&way.origin)?.is_none() && disk.occupant(&way.destination)?.is_none() {
            return Ok(Ok(()));
        }
        way.reach_destination(disk, (kind, state, pointer), stopped)
    };
    attempt.on_disk(reach).await??;
    if pointer == Pointer::Origin {
        if state == State::Planned {
            attempt.commit(|tx, operation| operation.enter(tx, State::FsApplied)).await?;
        }
        let way = route.clone();
        attempt.commit(|tx, operation| switch_pointer(tx, operation, way)).await?;
    }

    let origin = OperationFile::pending(&attempt.operation, route.origin.clone(), FileKind::Source);
    let sidecars = attempt.files().await?.into_iter().filter(|file| file.status == FileStatus::Pending);
    let clear_origin = move |disk: &Disk, stopped: &dyn Fn() -> bool| {
        let mut files = Vec::new();
        if !route.leave_origin(disk, stopped)? {
            files.push(origin.settled(Err("it or its copy changed during the move".into())));
        }
        for file in sidecars {
            let moved = move_sidecar(disk, &key, &file.path, &route.destination);
            files.push(file.settled(moved.map_err(|cause| cause.to_string())));
        }
        disk.tidy_after(&route.origin);
        Ok(files)
    };
    let files = attempt.on_disk(clear_origin).await?;
    let complete = move |tx: &mut Tx, operation: &Operation| {
        files.iter().try_for_each(|file| file.save(tx))?;
        operation.enter(tx, State::Completed)
    };
    Ok(attempt.commit(complete).await?)
}

/// Takes back what a cancelled operation has left at its destination, and says where the recording is.
pub(super) async fn abandon(library: &Library, operation: &Operation) -> Result<&'static str> {
    let route = Route::of(operation)?;
    let item = library.read(|read| get_item_unchecked(read, &operation.media_id)).await?;
    if route.pointer(item.current_path.as_ref()) == Pointer::Destination {
        return Ok(
            "It was cancelled after the recording had reached its destination. A copy may remain at the origin.",
        );
    }
    let take_back = move |library: &Library, disk: &Disk| {
        // The fault that held the operation up may hide both ends, and must not also stop its cancelling.
        let Ok(seen) = route.look(disk, &|| library.is_stopping()) else { return library.ensure_running() };
        if seen.origin != Found::Good && [seen.destination, seen.temporary].contains(&Found::Good) {
            let message = "The only good copy is at the destination by now. Retry the operation, so that it finishes.";
            return Err(Error::conflict("OPERATION_APPLIED", message));
        }
        if seen.destination_is_ours {
            disk.unlink(&route.destination).ok();
        }
        disk.unlink(&route.temporary).ok();
        disk.tidy_after(&route.destination);
        Ok(())
    };
    library.on_disk(take_back).await?;
    Ok("It was cancelled, and the recording keeps its path.")
}

impl Route {
    fn pointer(&self, at: Option<&CurrentPath>) -> Pointer {
        match at.map(CurrentPath::location) {
            Some(at) if *at == self.origin => Pointer::Origin,
            Some(at) if *at == self.destination => Pointer::Destination,
            _ => Pointer::Neither,
        }
    }

    fn of(operation: &Operation) -> Result<Self> {
        let ends = operation.destination_path.clone().zip(operation.origin_digest.clone());
        let (destination, digest) = ends.ok_or_else(|| Error::internal("a move has no destination or no digest"))?;
        let temporary = destination.parent().join(&format!(".op-{}.tmp", operation.key));
        Ok(Self { origin: operation.origin_path.clone(), temporary, destination, digest })
    }

    /// Follows the recovery table until a good file of ours is at the destination, or the table says to stop.
    fn reach_destination(
        &self,
        disk: &Disk,
        (kind, state, pointer): (Kind, State, Pointer),
        stopped: &dyn Fn() -> bool,
    ) -> io::Result<Result<(), Halt>> {
        let mut seen = self.look(disk, stopped)?;
        // Nothing else writes in a trashing's own directory.
        seen.destination_is_ours |= kind == Kind::Trash;
        let halt = match next_step(state, pointer, seen) {
            Step::Start => return self.publish(disk, stopped).map(Ok),
            Step::PublishTemporary => return disk.give_name(&self.temporary, &self.destination).map(Ok),
            Step::Finish => return disk.sync_name(&self.destination).map(Ok),
            Step::StartLater(fault) => Halt::Retry(State::Planned, fault),
            Step::Fail(fault) => Halt::Fail(fault),
        };
        let is_last_good_copy =
            seen.temporary == Found::Good && ![seen.origin, seen.destination].contains(&Found::Good);
        if pointer == Pointer::Neither || !is_last_good_copy {
            disk.unlink(&self.temporary)?;
        }
        Ok(Err(halt))
    }

    fn look(&self, disk: &Disk, stopped: &dyn Fn() -> bool) -> io::Result<Seen> {
        let mut known = HashMap::new();
        let mut examine = |path| -> io::Result<_> {
            let Some(file) = disk.occupant(path)? else { return Ok((None, Found::Absent)) };
            let found = match known.get(&file) {
                Some(found) => *found,
                None if self.is_good(disk, path, stopped)? => Found::Good,
                None => Found::Bad,
            };
            known.insert(file, found);
            Ok((Some(file), found))
        };
        let origin = examine(&self.origin)?;
        let temporary = examine(&self.temporary)?;
        let (file, destination) = examine(&self.destination)?;
        let destination_is_ours = file.is_some() && [origin.0, temporary.0].contains(&file);
        Ok(Seen { origin: origin.1, destination, temporary: temporary.1, destination_is_ours })
    }

    fn is_good(&self, disk: &Disk, path: &RootPath, stopped: &dyn Fn() -> bool) -> io::Result<bool> {
        Ok(disk.digest_at(path, stopped)?.is_some_and(|digest| digest == self.digest))
    }

    fn publish(&self, disk: &Disk, stopped: &dyn Fn() -> bool) -> io::Result<()> {
        disk.duplicate([&self.origin, &self.temporary, &self.destination], &self.digest, stopped)
    }

    /// Removes the origin if the destination holds the same, and returns whether it is gone.
    fn leave_origin(&self, disk: &Disk, stopped: &dyn Fn() -> bool) -> io::Result<bool> {
        let origin = disk.occupant(&self.origin)?;
        // A push has passed since the last look, which is time enough for either file to change.
        let is_spare = origin.is_none()
            || origin == disk.occupant(&self.destination)?
            || (self.is_good(disk, &self.origin, stopped)? && self.is_good(disk, &self.destination, stopped)?);
        if is_spare {
            disk.unlink(&self.origin)?;
        }
        disk.unlink(&self.temporary)?;
        Ok(is_spare)
    }
}

/// Returns whether there was a sidecar to move. It is safe to repeat after a crash at any point.
fn move_sidecar(disk: &Disk, key: &str, origin: &RootPath, recording: &RootPath) -> io::Result<bool> {
    let never = || false;
    let destination = recording.parent().join(&sidecar::full_name(recording.name()));
    let temporary = recording.parent().join(&format!(".op-{key}.sidecar.tmp"));
    if *origin == destination {
        return Ok(true);
    }
    let Some(digest) = disk.digest_at(origin, &never)? else {
        disk.unlink(&temporary)?;
        return match disk.occupant(origin)? {
            Some(_) => Err(io::Error::other("it is not a regular file")),
            None => Ok(disk.occupant(&destination)?.is_some()),
        };
    };
    let route = Route { origin: origin.clone(), temporary, destination, digest };
    match route.look(disk, &never)? {
        Seen { destination: Found::Absent, .. } => route.publish(disk, &never)?,
        Seen { destination_is_ours: true, .. } => {}
        _ => return Err(io::Error::other(format!("{} is in the way", route.destination))),
    }
    route.leave_origin(disk, &never)?.then_some(true).ok_or_else(|| io::Error::other("it changed during the move"))
}

fn switch_pointer(tx: &mut Tx, operation: &Operation, route: Route) -> Result<Operation> {
    let mut item = get_item_unchecked(tx, &operation.media_id)?;
    if item.current_path.as_ref().map(CurrentPath::location) != Some(&route.origin) {
        return Err(Error::conflict("IN_OPERATION", "The item was pointed elsewhere during its move."));
    }
    if operation.kind != Kind::Move {
        item.trashed_at = (operation.kind == Kind::Trash).then(|| tx.now());
    }
    if operation.rehome {
        item.membership = Membership::Path;
    }
    if operation.kind == Kind::Move {
        let folder = folder_holding(tx, &route.destination)?;
        item.place_at(route.destination, folder.as_ref());
    } else {
        item.current_path = Some(CurrentPath::placed_at(route.destination));
    }
    item.save(tx)?;
    operation.enter(tx, State::DbApplied)
}
