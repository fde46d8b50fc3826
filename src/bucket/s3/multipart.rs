//! Large files, which go up in parts.
//!
//! A store may keep `If-Match` and `If-None-Match` on a single PUT and silently ignore them when an upload in parts is
//! completed. We would then overwrite what another program has written. So both are tried on a scratch key first, and
//! a store that fails the trial gets a single PUT however large the file is.

use std::{ops::Range, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use aws_sdk_s3::{
    primitives::ByteStream,
    types::{CompletedMultipartUpload, CompletedPart},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::Mutex;

use super::{
    MOST_SENDS, S3Bucket,
    file_body::{FileBody, split},
    headers,
};
use crate::{
    base::{Random, release_cached_pages},
    bucket::{Bucket, Condition, ETag, Put, Rejected},
};

/// A store syncs each part as it ends, and a push that comes just then waits behind it.
const PART_SIZE: u64 = 16 << 20;
/// One is on the wire while the one before awaits its answer.
const PARTS_AT_ONCE: usize = 2;
const RETRY_PAUSE: Duration = Duration::from_millis(500);

impl S3Bucket {
    pub(super) async fn put_large(&self, key: &str, file: &Path, size: u64, condition: &Condition) -> Result<Put> {
        if *condition == Condition::Always || self.is_proven_for_parts(file).await {
            return self.put_in_parts(key, file, size, condition).await;
        }
        let whole = self.put_whole_file(key, file, size, condition).await;
        whole.context("the store is not known to keep conditions on an upload in parts, so this was a single PUT")
    }

    /// A trial that fails is made again for the next file.
    async fn is_proven_for_parts(&self, file: &Path) -> bool {
        match self.keeps_multipart_conditions.get_or_try_init(|| self.try_conditions(file)).await {
            Ok(are_kept) => *are_kept,
            Err(cause) => {
                tracing::warn!(%cause, "cannot tell whether the store keeps conditions on an upload in parts");
                false
            }
        }
    }

    /// Tries to replace a scratch object with the first byte of `file`, under two conditions that do not hold.
    async fn try_conditions(&self, file: &Path) -> Result<bool> {
        let key = Random::system().id("db/probe-");
        self.put_bytes(&key, "first".into(), &Condition::Always).await?;
        let stale = ETag(format!("\"{}\"", "0".repeat(32)));
        let trial = async {
            for condition in [Condition::IfAbsent, Condition::IfMatch(stale)] {
                if self.put_in_parts(&key, file, 1, &condition).await? != Put::Refused {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        let are_kept = trial.await;
        if let Err(cause) = self.delete(&key).await {
            tracing::warn!(%cause, "a scratch object stays in the bucket");
        }
        are_kept
    }

    async fn put_in_parts(&self, key: &str, file: &Path, size: u64, condition: &Condition) -> Result<Put> {
        let begun = self.client.create_multipart_upload().bucket(&self.name).key(self.path(key)).send().await;
        let upload =
            begun.map_err(|error| self.failure(key, error))?.upload_id.context("the store gave no upload id")?;
        let outcome = async {
            let parts = self.put_parts(key, &upload, file, size).await?;
            let parts = CompletedMultipartUpload::builder().set_parts(Some(parts));
            let (if_none_match, if_match) = headers(condition);
            let request = self.uploader.complete_multipart_upload().bucket(&self.name).key(self.path(key));
            let request = request.upload_id(&upload).multipart_upload(parts.build());
            let reply = request.set_if_none_match(if_none_match).set_if_match(if_match).send().await;
            self.verdict(key, reply.map(|reply| reply.e_tag))
        }
        .await;
        if !matches!(outcome, Ok(Put::Stored(_))) {
            let abort = self.client.abort_multipart_upload().bucket(&self.name).key(self.path(key)).upload_id(upload);
            if let Err(error) = abort.send().await {
                tracing::warn!(cause = %self.failure(key, error), "an unfinished upload stays in the bucket");
            }
        }
        outcome
    }

    /// Only one part is on the wire at a time. Several would fill the link or the store, and pushes would queue there.
    async fn put_parts(&self, key: &str, upload: &str, file: &Path, size: u64) -> Result<Vec<CompletedPart>> {
        let wire = &Arc::new(Mutex::new(()));
        let send = move |number: i32, range: Range<u64>| async move {
            let wire = wire.clone().lock_owned().await;
            let body = FileBody::open(file, range, &self.right_of_way).await?.holding(wire);
            let request = self.uploader.upload_part().bucket(&self.name).key(self.path(key)).upload_id(upload);
            let request = request.part_number(number).body(ByteStream::from_body_1_x(body));
            request.send().await.map_err(|error| self.failure(key, error))
        };
        let put_part = |(number, range): (i32, Range<u64>)| async move {
            let etag = retrying(|| send(number, range.clone())).await?.e_tag;
            release_cached_pages(file, range);
            Ok(CompletedPart::builder().part_number(number).set_e_tag(etag).build())
        };
        let parts = (1..).zip(split(0..size, PART_SIZE));
        stream::iter(parts).map(put_part).buffered(PARTS_AT_ONCE).try_collect().await
    }
}

/// A part has no condition, so it is safe to send again. One failure among hundreds must not undo them all.
async fn retrying<T, F: Future<Output = Result<T>>>(send: impl Fn() -> F) -> Result<T> {
    for _ in 1..MOST_SENDS {
        match send().await {
            Err(failure) if !failure.is::<Rejected>() => tokio::time::sleep(RETRY_PAUSE).await,
            outcome => return outcome,
        }
    }
    send().await
}
