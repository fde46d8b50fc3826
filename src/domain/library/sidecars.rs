//! Finds and reads the YAML file beside a recording.

use std::{fmt::Display, io, sync::Arc};

use super::{
    MediaItem,
    disk::{Disk, Stat, is_absent},
    paths::{CurrentPath, RootPath},
};
use crate::{
    base::{Error, Result, text},
    media::sidecar::{self, Paired, Pairing, Sidecar},
};

pub const SIDECAR_INVALID: &str = "SIDECAR_INVALID";

pub fn sidecar_fault(message: impl Display) -> Error {
    Error::conflict(SIDECAR_INVALID, message.to_string())
}

/// The directory that was listed last. Recordings are asked about in the order of their paths, so one is enough.
#[derive(Clone, Default)]
pub struct Listings(Option<(RootPath, Option<Stat>, Arc<Pairing>)>);

pub struct Sidecars<'a> {
    disk: &'a Disk,
    pub listings: Listings,
}

impl<'a> Sidecars<'a> {
    pub fn new(disk: &'a Disk) -> Self {
        Self { disk, listings: Listings::default() }
    }

    /// Goes on with an earlier listing, unless its directory has changed since.
    pub fn resuming(disk: &'a Disk, earlier: Listings) -> Self {
        let listings = Listings(earlier.0.filter(|(path, stat, _)| disk.directory_stat(path).ok() == *stat));
        Self { disk, listings }
    }

    /// A directory that is absent holds no sidecars.
    pub fn pairing_in(&mut self, directory: &RootPath) -> io::Result<Arc<Pairing>> {
        if let Some((_, _, pairing)) = self.listings.0.as_ref().filter(|(path, ..)| path == directory) {
            return Ok(pairing.clone());
        }
        let stat = self.disk.directory_stat(directory).ok();
        let pairing = Arc::new(match self.disk.list(directory) {
            Ok(entries) => sidecar::pairing(entries.iter().filter_map(|entry| entry.name.to_str())),
            Err(cause) if is_absent(&cause) => Pairing::default(),
            Err(cause) => return Err(cause),
        });
        self.listings.0 = Some((directory.clone(), stat, pairing.clone()));
        Ok(pairing)
    }

    /// The one beside the file or, while that is only in the bucket, the one that was kept with it.
    pub fn of_item(&mut self, item: &MediaItem) -> Result<Option<Sidecar>> {
        let Some(at) = &item.current_path else { return Ok(None) };
        match (self.sidecar_of(at)?, &item.kept_sidecar) {
            (None, Some(kept)) if self.disk.is_missing(at) => sidecar::parse(kept).map(Some).map_err(sidecar_fault),
            (found, _) => Ok(found),
        }
    }

    /// What is nearly right in a recording's sidecar, or in that file's name.
    pub fn warnings(&mut self, at: &CurrentPath, sidecar: Option<&Sidecar>) -> Vec<String> {
        let recording = at.location();
        let misnamed = self.pairing_in(&recording.parent()).ok().and_then(|pairing| pairing.misnamed(recording.name()));
        let advice = |name: String| format!("{} is not read. A sidecar's name ends in .yaml.", text::excerpt(&name));
        sidecar.iter().flat_map(|sidecar| sidecar.warnings()).chain(misnamed.map(advice)).collect()
    }

    /// As they are, faults and all.
    pub fn bytes_beside(&mut self, at: &CurrentPath) -> Result<Option<Vec<u8>>> {
        self.locate(at)?.map(|path| self.read_bytes(&path)).transpose()
    }

    pub fn sidecar_of(&mut self, at: &CurrentPath) -> Result<Option<Sidecar>> {
        self.locate(at)?.map(|path| self.read(&path)).transpose()
    }

    pub fn locate(&mut self, at: &CurrentPath) -> Result<Option<RootPath>> {
        let recording = at.location();
        let unreadable = |cause| sidecar_fault(format!("Its directory cannot be read: {cause}."));
        let pairing = self.pairing_in(&recording.parent()).map_err(unreadable)?;
        match pairing.of(recording.name()) {
            Paired::None => Ok(None),
            Paired::Sidecar(name) => Ok(Some(recording.parent().join(&name))),
            Paired::Ambiguous(name) => Err(sidecar_fault(format!(
                "The sidecar {} could belong to several recordings. Name it after one in full, like {}.",
                text::excerpt(&name),
                text::excerpt(&sidecar::full_name(recording.name())),
            ))),
        }
    }

    pub fn read(&self, path: &RootPath) -> Result<Sidecar> {
        sidecar::parse(&self.read_bytes(path)?).map_err(sidecar_fault)
    }

    fn read_bytes(&self, path: &RootPath) -> Result<Vec<u8>> {
        let unreadable = |cause| sidecar_fault(format!("The sidecar cannot be read: {cause}."));
        let before = self.disk.stat(path).map_err(unreadable)?;
        let bytes = self.disk.read_small_file(path, sidecar::MOST_BYTES as u64 + 1).map_err(unreadable)?;
        if self.disk.stat(path).map_err(unreadable)? != before {
            return Err(sidecar_fault("The sidecar changed while it was being read. Try again."));
        }
        Ok(bytes)
    }
}
