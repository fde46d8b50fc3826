//! Checks a bucket's recordings against a restored database, with no server running.

use std::path::Path;

use anyhow::Result;
use diesel::{dsl::sql, prelude::*, sql_types::Bool};
use futures_util::TryStreamExt;
use tokio_util::io::ReaderStream;

use super::objects::ObjectState;
use crate::{
    base::HashingWriter,
    bucket::Bucket,
    domain::db::{
        SqliteFiles,
        schema::{media_items, media_objects},
    },
};

const CHUNK: usize = 1 << 20;

/// Bytes that the database says are in the bucket.
#[derive(Queryable)]
pub struct ExpectedRecording {
    /// Of one item that has them.
    pub source_path: String,
    sha256: String,
    /// `None` if there is not even a row for their object.
    key: Option<String>,
}

/// One for each hash.
pub fn expected_recordings_unchecked(database: &Path) -> Result<Vec<ExpectedRecording>> {
    let connection = &mut SqliteFiles::open_offline(database)?;
    let has_table = sql::<Bool>("EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'media_objects')");
    if !diesel::select(has_table).get_result::<bool>(connection)? {
        return Ok(Vec::new());
    }
    let is_theirs =
        media_objects::sha256.nullable().eq(media_items::sha256).and(media_objects::state.eq(ObjectState::Stored));
    let mut expected: Vec<ExpectedRecording> = media_items::table
        .left_join(media_objects::table.on(is_theirs))
        .filter(media_items::in_bucket.and(media_items::sha256.is_not_null()))
        .order((media_items::sha256, media_items::source_path))
        .select((media_items::source_path, media_items::sha256.assume_not_null(), media_objects::key.nullable()))
        .load(connection)?;
    expected.dedup_by(|later, earlier| later.sha256 == earlier.sha256);
    Ok(expected)
}

impl ExpectedRecording {
    /// Reads the whole object, and says what is wrong with it, if anything.
    pub async fn fault_in(&self, bucket: &dyn Bucket) -> Result<Option<String>> {
        let Some(key) = &self.key else { return Ok(Some("no object is noted for it".into())) };
        let Some(object) = bucket.get(key).await? else { return Ok(Some(format!("{key} is absent"))) };
        let mut chunks = ReaderStream::with_capacity(object.body, CHUNK);
        let mut out = HashingWriter::new(std::io::sink());
        while let Some(chunk) = chunks.try_next().await? {
            out = out.write(chunk).await?;
        }
        let is_intact = out.finish().await?.sha256 == self.sha256;
        Ok((!is_intact).then(|| format!("{key} has other bytes than its hash says")))
    }
}
