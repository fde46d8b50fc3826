//! Submitting a run for a file that is under the root. The disk is looked at first, and the
//! transaction then checks that what was seen still holds.

use async_graphql::{InputObject, SimpleObject};

use super::run::{Run, runs_of};
use crate::{
    base::{Error, Id, Json, Result, text},
    domain::{
        access::Caller,
        catalog,
        db::Tx,
        library::{
            self, Library, MediaItem, Resolver, Sidecars,
            disk::Disk,
            owners::{Owner, owner, respelled},
            paths::{CurrentPath, RootPath},
            sidecar_fault,
        },
        viewer::Role,
    },
    media::{
        packs::Packs,
        sidecar::{Sidecar, is_media_name},
    },
};

const LONGEST_NOTES: usize = 10_000;

pub(super) const RETIRED: &str = "Another recording was acquired at this path and has since left it. Rename this file.";
pub(super) const RESPELLED: &str =
    "A missing recording had this name with its letters composed another way. Relink that item to this path.";

/// What a request says about one run. Each field beats the sidecar's.
#[derive(Debug, Clone, Default, InputObject)]
pub struct RunOptions {
    /// A domain pack, whose lists replace those of the project, the folder and the global settings.
    pub pack: Option<String>,
    /// For the worker. Up to 10,000 characters.
    pub notes: Option<String>,
    /// The most people who speak in the recording, from 1 to 20.
    pub max_speakers: Option<i32>,
    /// How many people speak in the recording, from 1 to 20. It wins over `maxSpeakers`.
    pub num_speakers: Option<i32>,
}

/// What submitting a recording returns.
#[derive(SimpleObject)]
#[graphql(name = "MediaSubmitPayload")]
pub struct Submitted {
    /// The recording.
    pub media_item: MediaItem,
    /// Its run.
    pub run: Run,
    /// False if this repeated an earlier request, whose run it returns.
    pub created: bool,
}

/// Resolves the item's configuration and freezes it in a run that is yet to be inserted.
pub(super) fn freeze(
    tx: &Tx,
    resolver: &Resolver,
    item: &MediaItem,
    sidecar: Option<&Sidecar>,
    options: &RunOptions,
) -> Result<Run> {
    for (field, count) in [("maxSpeakers", options.max_speakers), ("numSpeakers", options.num_speakers)] {
        if count.is_some_and(|count| !(1..=20).contains(&count)) {
            return Err(Error::invalid(field, "must be from 1 to 20."));
        }
    }
    let notes = text::optional("notes", options.notes.as_deref(), LONGEST_NOTES)?;
    let (most, exactly) = match (options.max_speakers, options.num_speakers, sidecar) {
        (None, None, Some(sidecar)) => (sidecar.max_speakers, sidecar.num_speakers),
        (most, exactly, _) => (most, exactly),
    };
    let resolved = resolver.resolve(item.media_folder_id.as_deref(), options.pack.as_deref(), sidecar)?;
    Ok(Run {
        provenance: Some(Json(resolved.provenance)),
        sidecar: sidecar.map(serde_json::to_value).transpose()?.map(Json),
        operator_notes: notes.or_else(|| sidecar?.notes.clone()),
        max_speakers: most.filter(|_| exactly.is_none()),
        num_speakers: exactly,
        ..Run::new(tx, item, Some(serde_json::to_string(&resolved.config)?))
    })
}

/// A file that belongs to no item yet.
pub(super) struct Found {
    pub at: CurrentPath,
    pub size: u64,
    pub sidecar: Option<Sidecar>,
}

/// The one moment at which a settings folder is worked out from where a file was found. A refusal writes nothing.
pub(super) fn ingest(
    tx: &mut Tx,
    library: &Library,
    resolver: &Resolver,
    found: &Found,
    options: &RunOptions,
) -> Result<Submitted> {
    let path = found.at.location();
    let mut item = MediaItem {
        current_path: Some(found.at.clone()),
        media_folder_id: library::folder_containing(&resolver.folders, path).map(|folder| folder.key.clone()),
        size_bytes: Some(found.size.into()),
        ..MediaItem::new(tx, path)
    };
    if let Some(Sidecar { delivery: Some(slug), chapter, .. }) = &found.sidecar {
        let unknown =
            || sidecar_fault("The sidecar's `delivery` names no known delivery. Correct it, or add the delivery.");
        (item.delivery_slug, item.chapter) = (Some(catalog::delivery(tx, slug)?.ok_or_else(unknown)?.slug), *chapter);
    }
    let run = freeze(tx, resolver, &item, found.sidecar.as_ref(), options)?;
    item.insert(tx, library)?;
    Ok(Submitted { run: run.insert(tx)?, media_item: item, created: true })
}

/// What lay beside an item's file.
pub struct ItemSeen {
    item: MediaItem,
    sidecar: Result<Option<Sidecar>>,
    packs: Packs,
}

impl ItemSeen {
    fn of(library: &Library, disk: &Disk, item: MediaItem) -> Result<Self> {
        let sidecar = item.current_path.as_ref().map_or(Ok(None), |at| Sidecars::new(disk).sidecar_of(at));
        Ok(Self { item, sidecar, packs: library.packs()? })
    }

    fn add_run(self, tx: &mut Tx, options: &RunOptions, rerun_of: Option<String>) -> Result<Submitted> {
        let item = library::get_item(tx, &self.item.key)?;
        item.ensure_in_service(tx)?;
        if self.item.current_path.is_some() && item.current_path != self.item.current_path {
            return Err(overtaken());
        }
        let resolver = Resolver::new(tx, self.packs)?;
        let run = Run { rerun_of, ..freeze(tx, &resolver, &item, self.sidecar?.as_ref(), options)? };
        Ok(Submitted { run: run.insert(tx)?, media_item: item, created: true })
    }
}

fn overtaken() -> Error {
    Error::conflict("ITEM_MOVED", "The recording was moved while it was being submitted. Try again.")
}

pub async fn look_at_item(library: &Library, caller: &Caller, id: &Id<MediaItem>) -> Result<ItemSeen> {
    library.admit(caller).await?;
    let item = library.read(|read| library::get_item(read, &id.key()?)).await?;
    library.on_disk(|library, disk| ItemSeen::of(library, disk, item)).await
}

/// Adds a run after `latest`. Citing the same run again returns the run that was added then.
pub fn rerun(tx: &mut Tx, seen: ItemSeen, latest: &Id<Run>, options: &RunOptions) -> Result<Submitted> {
    tx.viewer().may_act(Role::Maintainer)?;
    let (cited, runs) = (latest.key()?, runs_of(tx, std::slice::from_ref(&seen.item.key))?);
    if let Some(run) = runs.iter().find(|run| run.rerun_of.as_ref() == Some(&cited)) {
        return Ok(Submitted { media_item: seen.item, run: run.clone(), created: false });
    }
    if runs.last().is_none_or(|run| run.key != cited) {
        return Err(Error::conflict(
            "NOT_LATEST_RUN",
            "That is not this item's latest run. Look it up, and cite that one.",
        ));
    }
    seen.add_run(tx, options, Some(cited))
}

/// What was at a path.
pub struct PathSeen(Seen);

enum Seen {
    Known(Box<ItemSeen>),
    New(Box<Found>, Packs),
}

pub async fn look_at_path(library: &Library, caller: &Caller, typed: String) -> Result<PathSeen> {
    library.admit(caller).await?;
    let path = RootPath::typed("path", &typed)?;
    let look_up = library.read(|read| {
        let known = match owner(read, &path)? {
            Some(Owner::Current(key) | Owner::Former(key)) => Some(library::get_item(read, &key)?),
            Some(Owner::Operation) => {
                return Err(Error::conflict("IN_OPERATION", "A file is being moved there. Wait for it."));
            }
            None => None,
        };
        known.iter().try_for_each(|item| item.ensure_in_service(read))?;
        Ok((known, respelled(read, std::slice::from_ref(&path))?))
    });
    let (known, namesakes) = look_up.await?;
    let look = move |library: &Library, disk: &Disk| {
        let (stat, at) = (disk.stat(&path), CurrentPath::placed_at(path.clone()));
        if let Some(item) = known {
            if stat.is_ok() && item.current_path.as_ref().is_some_and(|current| *current != at) {
                return Err(Error::conflict("PATH_RETIRED", RETIRED));
            }
            return Ok(Seen::Known(Box::new(ItemSeen::of(library, disk, item)?)));
        }
        RootPath::unreserved("path", &typed)?;
        let absent = |cause| {
            Error::invalid("path", format!("names no file under the media root: {cause}. Links are not followed."))
        };
        let size = stat.map_err(absent)?.size;
        if !is_media_name(path.name()) {
            return Err(Error::invalid(
                "path",
                "does not end as a recording does. Give it a suffix such as .mp3 or .wav.",
            ));
        }
        if namesakes.values().flatten().any(|(_, at)| disk.is_missing(at)) {
            return Err(Error::conflict("NAME_VARIANT", RESPELLED));
        }
        let sidecar = Sidecars::new(disk).sidecar_of(&at)?;
        Ok(Seen::New(Box::new(Found { at, size, sidecar }), library.packs()?))
    };
    library.on_disk(look).await.map(PathSeen)
}

/// A known path gets another run for the item that it has.
pub fn submit_path(tx: &mut Tx, library: &Library, seen: PathSeen, options: &RunOptions) -> Result<Submitted> {
    tx.viewer().may_act(Role::Maintainer)?;
    let (found, packs) = match seen.0 {
        Seen::Known(seen) => return seen.add_run(tx, options, None),
        Seen::New(found, packs) => (found, packs),
    };
    match owner(tx, found.at.location())? {
        None => {
            let resolver = Resolver::new(tx, packs)?;
            ingest(tx, library, &resolver, &found, options)
        }
        Some(Owner::Current(key)) => ItemSeen { item: library::get_item(tx, &key)?, sidecar: Ok(found.sidecar), packs }
            .add_run(tx, options, None),
        Some(_) => Err(overtaken()),
    }
}
