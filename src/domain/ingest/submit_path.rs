//! Making an item of a file that is under the root, for a scan or for a request that names its path.

use crate::{
    base::{Digest, Error, Result},
    domain::{
        access::Caller,
        catalog,
        db::Tx,
        library::{
            self, Library, MediaItem, Resolver, Sidecars,
            disk::{Disk, Stat},
            owners::{Owner, owner, paths_by_composed_form},
            paths::{CurrentPath, RootPath},
            sidecar_fault,
        },
        runs::{Beside, ItemSeen, RunOptions, Submitted, freeze, overtaken},
        viewer::Role,
    },
    media::{
        packs::Packs,
        sidecar::{Sidecar, is_media_name},
    },
};

pub(super) const RESPELLED: &str =
    "A missing recording had this name with its letters composed another way. Relink that item to this path.";

/// A file that belongs to no item yet.
pub(super) struct Found {
    pub at: CurrentPath,
    pub stat: Stat,
    pub beside: Beside,
    pub digest: Option<Digest>,
}

impl Found {
    /// The item for it, yet to be inserted. Its settings folder is worked out here, from where the file was found.
    pub fn item(&self, tx: &mut Tx, resolver: &Resolver) -> Result<MediaItem> {
        let path = self.at.location();
        let mut item = MediaItem::new(tx, path);
        item.place_at(path.clone(), library::folder_containing(&resolver.folders, path));
        item.size_bytes = Some(self.stat.size.into());
        item.file_changed_at = Some(self.stat.changed_at);
        if let Some(digest) = &self.digest {
            item.observe(digest);
        }
        if let Some(Sidecar { delivery: Some(slug), chapter, verse, .. }) = &self.beside.sidecar {
            let unknown =
                || sidecar_fault("The sidecar's `delivery` names no known delivery. Correct it, or add the delivery.");
            let delivery = catalog::delivery(tx, slug)?.ok_or_else(unknown)?;
            library::check_passage(Some(&delivery), *chapter, *verse)
                .map_err(|_| sidecar_fault("The sidecar's `verse` is past the end of its chapter. Correct it."))?;
            item.delivery_slug = Some(delivery.slug);
            item.chapter = *chapter;
            item.verse = *verse;
        }
        Ok(item)
    }

    /// Inserts an item and its first run. A refusal writes nothing.
    pub fn submit(
        &self,
        tx: &mut Tx,
        library: &Library,
        resolver: &Resolver,
        options: &RunOptions,
    ) -> Result<Submitted> {
        let mut item = self.item(tx, resolver)?;
        let run = freeze(tx, resolver, &item, &self.beside, options)?;
        item.insert(tx, library)?;
        Ok(Submitted { run: run.insert(tx)?, media_item: item, created: true })
    }
}

/// What was at a path.
pub struct PathSeen(Seen, Packs);

enum Seen {
    Known(Box<ItemSeen>),
    New(Box<Found>),
}

pub async fn look_at_path(library: &Library, caller: &Caller, typed: String) -> Result<PathSeen> {
    library.admit(caller).await?;
    let path = RootPath::typed("path", &typed)?;
    let look_up = library.read(|read| {
        let known = match owner(read, &path)? {
            Some(Owner::Current(key) | Owner::Former(key)) => Some(library::get_item_unchecked(read, &key)?),
            Some(Owner::Operation) => {
                return Err(Error::conflict("IN_OPERATION", "A file is being moved there. Wait for it."));
            }
            None => None,
        };
        let is_ascii = path.as_str().is_ascii();
        let namesakes = if is_ascii { None } else { paths_by_composed_form(read)?.remove(&path.composed()) };
        Ok((known, namesakes.unwrap_or_default()))
    });
    let (known, namesakes) = look_up.await?;
    let look = move |_: &Library, disk: &Disk| {
        let stat = disk.stat(&path);
        let at = CurrentPath::placed_at(path.clone());
        let mut sidecars = Sidecars::new(disk);
        // An item answers to the path that it was acquired at, until another file takes that.
        if let Some(item) = known.filter(|item| stat.is_err() || item.current_path.as_ref() == Some(&at)) {
            return Ok(Seen::Known(Box::new(ItemSeen::of(&mut sidecars, item))));
        }
        RootPath::unreserved("path", &typed)?;
        let absent = |cause| {
            Error::invalid("path", format!("names no file under the media root: {cause}. Links are not followed."))
        };
        let stat = stat.map_err(absent)?;
        if !is_media_name(path.name()) {
            let problem = "does not end as a recording does. Give it a suffix such as .mp3 or .wav.";
            return Err(Error::invalid("path", problem));
        }
        if namesakes.iter().any(|at| disk.is_missing(at)) {
            return Err(Error::conflict("NAME_VARIANT", RESPELLED));
        }
        let sidecar = sidecars.sidecar_of(&at)?;
        let beside = Beside { warnings: sidecars.warnings(&at, sidecar.as_ref()), sidecar };
        Ok(Seen::New(Box::new(Found { at, stat, beside, digest: None })))
    };
    Ok(PathSeen(library.on_disk(look).await?, library.packs().await?))
}

/// A known path gets another run for the item that it has.
pub fn submit_path(
    tx: &mut Tx,
    library: &Library,
    PathSeen(seen, packs): PathSeen,
    options: &RunOptions,
) -> Result<Submitted> {
    tx.viewer().may_act(Role::Maintainer)?;
    let resolver = Resolver::new(tx, packs)?;
    let found = match seen {
        Seen::Known(seen) => return seen.add_run(tx, &resolver, options),
        Seen::New(found) => found,
    };
    match owner(tx, found.at.location())? {
        None | Some(Owner::Former(_)) => found.submit(tx, library, &resolver, options),
        Some(Owner::Current(key)) => {
            ItemSeen { item: library::get_item_unchecked(tx, &key)?, beside: Ok(found.beside) }
                .add_run(tx, &resolver, options)
        }
        Some(Owner::Operation) => Err(overtaken()),
    }
}
