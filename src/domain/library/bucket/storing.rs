//! Puts a recording's bytes in the bucket, unless they are there.

use super::{
    bucket_down,
    objects::{MediaObject, ObjectState, stored_object},
};
use crate::{
    base::{Digest, Error, Result},
    bucket::Condition,
    domain::library::{Library, disk::Receiving, settings, turns::Turn},
};

/// The bucket holds the bytes, and nothing deletes them while this lives. Keep it until their item is committed.
pub struct Stored {
    _turn: Turn,
}

/// `None` without `--media-in-bucket`.
pub async fn store(library: &Library, staged: &Receiving, digest: &Digest) -> Result<Option<Stored>> {
    if !library.flags.media_in_bucket {
        return Ok(None);
    }
    let turn = library.storing.take(&digest.sha256).await;
    let log = library.replica.log();
    // Through the writer, so that it comes after any commit that has doomed the object.
    let sha256 = digest.sha256.clone();
    let known = library.db.write(move |tx| stored_object(tx, &sha256)).await.0?;
    let is_there = match &known {
        Some(object) => log.bucket.peek(&object.key, 1).await.map_err(bucket_down)?.is_some(),
        None => false,
    };
    let key = match known {
        Some(object) if is_there && object.unused_since.is_none() => return Ok(Some(Stored { _turn: turn })),
        Some(object) if is_there => object.key,
        _ => {
            let key = MediaObject::key_for(digest, log.random.bytes());
            let body = staged.as_blob(digest.size).map_err(Error::internal)?;
            log.bucket.put(&key, body, Condition::Always).await.map_err(bucket_down)?;
            key
        }
    };

    let object = MediaObject {
        key,
        sha256: digest.sha256.clone(),
        size_bytes: digest.size.into(),
        state: ObjectState::Stored,
        unused_since: None,
    };
    let noting = library.clone();
    // The commit of the item follows this one, and waits for both.
    let record = library.db.write(move |tx| {
        settings::note_where_root_is(tx, &noting)?;
        object.save(tx)
    });
    record.await.0?;
    library.cache_grew.notify_one();
    Ok(Some(Stored { _turn: turn }))
}
