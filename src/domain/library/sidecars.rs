//! Finds and reads the YAML file beside a recording.

use std::{
    collections::{HashMap, hash_map::Entry},
    fmt::Display,
    io,
};

use super::{
    disk::{Disk, is_absent},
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

/// A directory that is absent holds no sidecars.
pub(super) fn pairing_in(disk: &Disk, directory: &RootPath) -> io::Result<Pairing> {
    match disk.list(directory) {
        Ok(entries) => Ok(sidecar::pairing(entries.iter().filter_map(|entry| entry.name.to_str()))),
        Err(cause) if is_absent(&cause) => Ok(Pairing::default()),
        Err(cause) => Err(cause),
    }
}

/// Lists each directory once, however many of its recordings are asked about.
pub struct Sidecars<'a> {
    disk: &'a Disk,
    pairings: HashMap<RootPath, Pairing>,
}

impl<'a> Sidecars<'a> {
    pub fn new(disk: &'a Disk) -> Self {
        Self { disk, pairings: HashMap::new() }
    }

    pub fn sidecar_of(&mut self, at: &CurrentPath) -> Result<Option<Sidecar>> {
        self.locate(at)?.map(|path| self.read(&path)).transpose()
    }

    pub fn locate(&mut self, at: &CurrentPath) -> Result<Option<RootPath>> {
        let recording = at.location();
        let pairing = match self.pairings.entry(recording.parent()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let unreadable = |cause| sidecar_fault(format!("Its directory cannot be read: {cause}."));
                let pairing = pairing_in(self.disk, unknown.key()).map_err(unreadable)?;
                unknown.insert(pairing)
            }
        };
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
        let unreadable = |cause| sidecar_fault(format!("The sidecar cannot be read: {cause}."));
        let before = self.disk.stat(path).map_err(unreadable)?;
        let bytes = self.disk.read_sidecar(path, sidecar::MOST_BYTES as u64 + 1).map_err(unreadable)?;
        if self.disk.stat(path).map_err(unreadable)? != before {
            return Err(sidecar_fault("The sidecar changed while it was being read. Try again."));
        }
        sidecar::parse(&bytes).map_err(sidecar_fault)
    }
}
