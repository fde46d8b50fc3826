//! What uploads and downloads share: a submission id, and a place under `incoming/` that is filled once.

use std::io;

use async_graphql::InputObject;

use crate::{
    base::{Digest, Error, Id, Result},
    domain::{
        db::{Read, Tx},
        library::{
            self, Folder, Library, MediaItem, Membership, PacksSeen, Resolver,
            disk::{Disk, Receiving, is_absent},
            owners::owner,
            paths::{CurrentPath, RootPath},
        },
        runs::{Beside, RunOptions, Submitted, freeze, runs_of_unchecked},
        viewer::Role,
    },
    media::download::check_url,
};

const DOWNLOAD_NAME: &str = "source";

/// A submission id in its one spelling, and the place that it gives a file.
#[derive(Clone)]
pub(super) struct Submission {
    pub id: String,
    pub path: RootPath,
}

impl Submission {
    pub fn new(id: &str, name: &str) -> Result<Self> {
        let malformed = |_| Error::invalid("submissionId", "is not a UUID. Make a new one for each recording.");
        let id = uuid::Uuid::try_parse(id).map_err(malformed)?.to_string();
        Ok(Self { path: RootPath::incoming(&id, name)?, id })
    }

    pub fn of_download(id: &str) -> Result<Self> {
        Self::new(id, DOWNLOAD_NAME)
    }

    /// The item and run that this id has made, if any. It is a conflict unless the item `is_same` as what is sent now.
    pub fn replay(&self, read: &mut Read, is_same: impl FnOnce(&MediaItem) -> bool) -> Result<Option<Submitted>> {
        let Some(item) = library::item_submitted_as(read, &self.id)? else {
            return if owner(read, &self.path)?.is_some() { Err(id_taken()) } else { Ok(None) };
        };
        if item.source_path.to_string() != self.path.as_str() || !is_same(&item) {
            return Err(id_taken());
        }
        let run = runs_of_unchecked(read, std::slice::from_ref(&item.key))?.into_iter().next().ok_or_else(id_taken)?;
        Ok(Some(Submitted { media_item: item, run, created: false }))
    }

    /// Inserts the item, as `describe` completes it, and its first run.
    pub fn create(
        &self,
        tx: &mut Tx,
        library: &Library,
        packs: PacksSeen,
        folder: Option<&Id<Folder>>,
        options: &RunOptions,
        describe: impl FnOnce(&mut MediaItem),
    ) -> Result<Submitted> {
        let mut item = MediaItem { submission_id: Some(self.id.clone()), ..MediaItem::new(tx, &self.path) };
        if let Some(folder) = folder {
            item.media_folder_id = Some(library::get_folder_unchecked(tx, &folder.key()?)?.key);
            item.membership = Membership::Explicit;
        }
        describe(&mut item);
        let resolver = Resolver::new(tx, packs.get()?)?;
        let run = freeze(tx, &resolver, &item, &Beside::default(), options)?;
        item.insert(tx, library)?;
        Ok(Submitted { run: run.insert(tx)?, media_item: item, created: true })
    }

    /// Where the bytes are once they have been published.
    pub fn landed(&self) -> CurrentPath {
        CurrentPath::placed_at(self.path.clone())
    }

    /// Publishes `staged`, unless a file is there from an attempt whose row was lost: then that one
    /// stays, and its digest is returned. The caller holds [`Library`]'s `acquiring` lock.
    pub fn publish(&self, disk: &Disk, staged: Receiving) -> io::Result<Option<Digest>> {
        let staged = staged.into_staged(disk);
        match disk.open_recording(&self.landed()) {
            Ok(earlier) => Digest::of(earlier, &|| false).map(Some),
            Err(cause) if is_absent(&cause) => disk.publish(staged, &self.path).map(|()| None),
            Err(cause) => Err(cause),
        }
    }
}

pub(super) fn id_taken() -> Error {
    Error::conflict(
        "SUBMISSION_TAKEN",
        "This submission id was used for another recording. Send this one under a new id.",
    )
}

/// A recording to fetch.
#[derive(InputObject)]
#[graphql(name = "MediaUrlInput")]
pub struct UrlInput {
    /// A UUID of the caller's making. Sending it again with the same URL returns the first item and run.
    pub submission_id: String,
    /// The http or https address of a file, of up to 2,048 bytes and without credentials. Its host must be public.
    pub url: String,
    /// The folder whose settings apply. The file is not put there.
    pub settings_folder_id: Option<Id<Folder>>,
}

/// The file is fetched when the run is prepared.
pub fn submit_url(
    tx: &mut Tx,
    library: &Library,
    packs: PacksSeen,
    input: UrlInput,
    options: &RunOptions,
) -> Result<Submitted> {
    tx.viewer().may_act(Role::Maintainer)?;
    let submission = Submission::of_download(&input.submission_id)?;
    check_url("url", &input.url)?;
    let url = Some(input.url);
    match submission.replay(tx, |item| item.source_url == url)? {
        Some(earlier) => Ok(earlier),
        None => submission
            .create(tx, library, packs, input.settings_folder_id.as_ref(), options, |item| item.source_url = url),
    }
}
