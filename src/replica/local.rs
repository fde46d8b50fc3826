//! The server's own database file, and the files that are kept beside it.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempPath};

use super::{Identity, image::Head, log::Log, seed::holds_data, wal::beside};

/// An empty file beside `local`, to be filled and renamed to it. Its name is fixed, so that a crash leaves only one.
pub fn incoming(local: &Path) -> Result<NamedTempFile> {
    let path = beside(local, ".incoming");
    match fs::remove_file(&path) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause.into()),
        _ => {}
    }
    let (folder, name) = path.parent().zip(path.file_name()).context("it has no folder")?;
    Ok(tempfile::Builder::new().prefix(name).rand_bytes(0).tempfile_in(folder)?)
}

/// Removes a local file that is only a cache of the log that has reached `head`. Any other is moved aside for good.
pub fn remove_or_set_aside(log: &Log, local: &Path, ours: &Identity, head: Head) -> Result<()> {
    let is_cache = |found: Identity| found.log_id == ours.log_id && found.db_seq <= head.db_seq;
    if !holds_data(local) || log.files.identify(local).is_ok_and(is_cache) {
        return remove(local);
    }
    let aside = dated_name(log, local, "aside");
    for (file, suffix) in files_of(local) {
        fs::rename(file, beside(&aside, suffix))?;
    }
    tracing::warn!(
        "the local database is not a copy of the bucket's, so it was moved aside. If the bucket has lost writes that \
         it holds, run {}",
        import_command(&aside)
    );
    Ok(())
}

pub fn remove(local: &Path) -> Result<()> {
    Ok(files_of(local).try_for_each(|(file, _)| fs::remove_file(file))?)
}

/// The database file and SQLite's own files beside it, as far as they exist, each with its suffix.
fn files_of(local: &Path) -> impl Iterator<Item = (PathBuf, &'static str)> {
    let files = ["", "-wal", "-shm", "-journal"].map(|suffix| (beside(local, suffix), suffix));
    files.into_iter().filter(|(file, _)| file.exists())
}

/// Stores `copy` beside `local` for good, and returns its path.
pub fn keep(log: &Log, local: &Path, copy: TempPath) -> Result<PathBuf> {
    let kept = dated_name(log, local, "kept");
    let folder = local.parent().context("it has no folder")?;
    // The scratch folder may be on another file system.
    if let Err(refused) = copy.persist(&kept) {
        let mut staged = NamedTempFile::new_in(folder)?;
        io::copy(&mut File::open(&refused.path)?, staged.as_file_mut())?;
        staged.persist(&kept)?;
    }
    File::open(&kept)?.sync_all()?;
    File::open(folder)?.sync_all()?;
    Ok(kept)
}

/// The command that makes `file` the bucket's database, in backticks and ready for a shell.
pub fn import_command(file: &Path) -> String {
    let path = file.display().to_string();
    let is_plain = path.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-".contains(letter));
    let quoted = if is_plain { path } else { format!("'{}'", path.replace('\'', r"'\''")) };
    format!("`inspector import --force --from {quoted}`")
}

fn dated_name(log: &Log, local: &Path, label: &str) -> PathBuf {
    let moment = log.now().civil().strftime("%Y%m%dT%H%M%SZ");
    beside(local, &format!(".{label}-{moment}-{}", log.nonce()))
}
