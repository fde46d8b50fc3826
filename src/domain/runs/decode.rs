//! Makes a run's audio and peaks from an open recording.

use std::{
    fs::File,
    io::{self, Seek, Write},
};

use super::{ArtifactKind, Failure};
use crate::{
    base::Digest,
    domain::library::{Library, disk::Disk, paths::ARTIFACTS},
    media::audio,
};

#[derive(Clone)]
pub(super) struct Decoded {
    pub frames: u64,
    pub seconds: f64,
    pub warnings: Vec<String>,
}

/// Leaves the handle at its start, so that the hash is of the very file that is then decoded.
pub(super) fn hash_and_rewind(library: &Library, mut source: &File) -> io::Result<Digest> {
    source.rewind()?;
    let digest = Digest::of(source, &|| library.stop.is_cancelled())?;
    source.rewind()?;
    Ok(digest)
}

pub(super) fn write_artifacts(library: &Library, disk: &Disk, run: &str, source: File) -> Result<Decoded, Failure> {
    let unwritable = |cause| Failure::new("write_failed", format!("The prepared audio could not be written: {cause}."));
    let mut wav = disk.stage(ARTIFACTS).map_err(unwritable)?;
    let mut peaks = disk.stage(ARTIFACTS).map_err(unwritable)?;
    let prepared = audio::prepare(&*library.decoder, source, &mut wav.file, &|| library.stop.is_cancelled())
        .map_err(|cause| Failure::new(cause.code(), cause.message))?;
    peaks.file.write_all(&prepared.peaks_json).map_err(unwritable)?;
    disk.publish(wav, &ArtifactKind::PreprocessedAudio.path_for(run)).map_err(unwritable)?;
    disk.publish(peaks, &ArtifactKind::WaveformPeaks.path_for(run)).map_err(unwritable)?;
    library.cache_grew.notify_one();
    Ok(Decoded { frames: prepared.frames, seconds: prepared.duration_seconds, warnings: prepared.warnings })
}
