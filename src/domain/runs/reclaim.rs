//! Frees the space that the audio of long-finished runs takes.

use diesel::{
    dsl::{exists, not},
    prelude::*,
};

use super::{Artifact, ArtifactKind, RunStatus, artifacts::stamp_reclaimed};
use crate::{
    base::{Result, Timestamp},
    domain::{
        db::{
            schema::{media_artifacts, media_items, media_runs},
            sql::among,
        },
        library::{
            Library,
            disk::{Disk, is_absent},
        },
    },
};

const MOST_A_PASS: usize = 500;

/// One pass. Returns how many artifacts it stamped.
pub async fn reclaim(library: &Library) -> Result<usize> {
    let idle_for = library.flags.reclaim_after.and_then(|idle| i64::try_from(idle.as_millis()).ok());
    let Some(cutoff) = idle_for.and_then(|idle| Timestamp::from_millis(library.clock.now().millis() - idle)) else {
        return Ok(0);
    };
    // Read through the writer, so that the bucket holds the state that the deletions rest on.
    let due = library.write(move |tx| {
        let is_a_recording =
            exists(media_items::table.filter(media_items::current_path.eq(media_artifacts::path.nullable())));
        let due = media_artifacts::table
            .inner_join(media_runs::table.on(media_runs::id.eq(media_artifacts::run_id)))
            .filter(media_artifacts::kind.eq(ArtifactKind::PreprocessedAudio))
            .filter(media_artifacts::reclaimed_at.is_null())
            .filter(among(media_runs::status, &[RunStatus::Completed, RunStatus::Cancelled]))
            .filter(media_runs::updated_at.le(cutoff))
            .filter(not(is_a_recording));
        tx.first::<Artifact>(MOST_A_PASS, due.select(Artifact::as_select()))
    });
    let due = due.await?;
    let delete = move |_: &Library, disk: &Disk| {
        let freed = due.into_iter().filter_map(|artifact| match disk.remove_artifact(&artifact.path) {
            Ok(bytes) => Some((artifact.key, bytes)),
            Err(cause) if is_absent(&cause) => Some((artifact.key, 0)),
            Err(cause) => {
                tracing::warn!(path = ?artifact.path.as_str(), %cause, "cannot reclaim an artifact");
                None
            }
        });
        Ok(freed.collect::<Vec<_>>())
    };
    let freed = library.on_disk(delete).await?;
    let count = freed.len();
    library.write(move |tx| freed.iter().try_for_each(|(key, bytes)| stamp_reclaimed(tx, key, *bytes))).await?;
    Ok(count)
}
