//! S3, and the stores that speak its protocol.

mod config;
mod file_body;
mod multipart;

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, anyhow};
use aws_sdk_s3::{
    Client,
    config::{
        Builder, RequestChecksumCalculation, ResponseChecksumValidation,
        interceptors::InterceptorContext,
        retry::{ClassifyRetry, RetryAction, RetryConfig},
        timeout::TimeoutConfig,
    },
    error::{ProvideErrorMetadata, SdkError},
    primitives::ByteStream,
};
use bytes::Bytes;
use tokio::{io::AsyncReadExt, sync::OnceCell};
use tokio_util::io::SyncIoBridge;

pub use config::S3Endpoint;

use self::file_body::FileBody;
use super::{Blob, Bucket, Condition, ETag, Entry, Object, Put, Rejected, RightOfWay, blob::digest};

const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// Uploads get time for their size at this many bytes a second.
const SLOWEST_UPLOAD: u64 = 128 << 10;
/// Some stores keep a condition only on a single PUT, so a conditional one goes up in parts only beyond this size.
const LARGEST_SINGLE_PUT: u64 = 2_000_000_000;
/// A put without a condition goes up in parts beyond this size.
const LARGEST_UNCONDITIONAL_PUT: u64 = 64 << 20;
/// How often a put is sent when its connections keep breaking, and a part when it keeps failing.
const MOST_SENDS: u32 = 3;

/// A connection broke before an answer was read. The store may have taken the request, or refused it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Disconnected(String);

/// A store may refuse a put without reading its body, and then close the connection unannounced. The SDK
/// discards the connection after an error that it takes for transient, so every refusal is called that.
#[derive(Debug)]
struct DiscardConnectionAfterRefusal;

impl ClassifyRetry for DiscardConnectionAfterRefusal {
    fn classify_retry(&self, exchange: &InterceptorContext) -> RetryAction {
        match exchange.response() {
            Some(response) if !response.status().is_success() => RetryAction::transient_error(),
            _ => RetryAction::NoActionIndicated,
        }
    }

    fn name(&self) -> &'static str {
        "discard the connection after a refusal"
    }
}

pub struct S3Bucket {
    client: Client,
    /// Never retries: a hidden second try would turn our own success into a refusal.
    uploader: Client,
    name: String,
    prefix: String,
    largest_single_put: u64,
    /// Whether the store keeps conditions on an upload in parts, once that has been tried.
    keeps_multipart_conditions: OnceCell<bool>,
    /// Slots are put from memory and take it. Recordings and copies of the database are put from files and give way.
    right_of_way: RightOfWay,
}

impl S3Bucket {
    /// Uses the standard `AWS_*` variables and files.
    pub async fn from_environment(name: &str, prefix: &str) -> Result<Self> {
        Ok(Self::new(config::from_environment().await?, name, prefix))
    }

    pub fn at(endpoint: &S3Endpoint, name: &str, prefix: &str) -> Self {
        Self::new(config::for_endpoint(endpoint), name, prefix)
    }

    /// Lets a test reach uploads in parts without gigabytes.
    pub fn with_largest_single_put(self, largest_single_put: u64) -> Self {
        Self { largest_single_put, ..self }
    }

    fn new(config: Builder, name: &str, prefix: &str) -> Self {
        let config = config
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        let connecting = TimeoutConfig::builder().connect_timeout(Duration::from_secs(5));
        let uploader = config.clone().retry_config(RetryConfig::disabled()).timeout_config(connecting.clone().build());
        let client = config
            .retry_config(RetryConfig::standard())
            .timeout_config(connecting.operation_attempt_timeout(CALL_TIMEOUT).build());
        Self {
            client: Client::from_conf(client.build()),
            uploader: Client::from_conf(uploader.retry_classifier(DiscardConnectionAfterRefusal).build()),
            name: name.to_owned(),
            prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}/") },
            largest_single_put: LARGEST_SINGLE_PUT,
            keeps_multipart_conditions: OnceCell::new(),
            right_of_way: RightOfWay::default(),
        }
    }

    fn path(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    /// One line that names the object and the store's own reason.
    fn failure<E>(&self, key: &str, error: SdkError<E>) -> anyhow::Error
    where
        E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static,
    {
        let disconnected = matches!(&error, SdkError::DispatchFailure(failure) if !failure.is_timeout());
        let rejected =
            error.raw_response().is_some_and(|reply| [301, 401, 403, 404, 501].contains(&reply.status().as_u16()));
        let cause = match (error.code(), error.raw_response()) {
            (Some(code), _) => format!("{code} ({})", error.message().unwrap_or("no message")),
            (None, Some(response)) => format!("status {}", response.status()),
            (None, None) => anyhow::Error::new(error).root_cause().to_string(),
        };
        let message = format!("s3://{}/{}: {cause}", self.name, self.path(key));
        if rejected {
            return Rejected(message).into();
        }
        if disconnected { Disconnected(message).into() } else { anyhow!(message) }
    }

    fn verdict<E>(&self, key: &str, reply: Result<Option<String>, SdkError<E>>) -> Result<Put>
    where
        E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static,
    {
        match reply {
            Ok(etag) => Ok(Put::Stored(ETag(etag.unwrap_or_default()))),
            Err(error) if error.raw_response().is_some_and(|reply| reply.status().as_u16() == 412) => Ok(Put::Refused),
            // AWS's answer to `If-Match` on a missing key.
            Err(error) if error.code() == Some("NoSuchKey") => Ok(Put::Refused),
            Err(error) => Err(self.failure(key, error)),
        }
    }

    fn goes_in_parts(&self, size: u64, condition: &Condition) -> bool {
        size > self.largest_single_put || (*condition == Condition::Always && size > LARGEST_UNCONDITIONAL_PUT)
    }

    async fn send(&self, key: &str, body: &Blob, condition: &Condition) -> Result<Put> {
        let upload = async {
            match body {
                Blob::Memory(bytes) => self.put_bytes(key, bytes.clone(), condition).await,
                Blob::File { path, size } if self.goes_in_parts(*size, condition) => {
                    self.put_large(key, path, *size, condition).await
                }
                Blob::File { path, size } => self.put_whole_file(key, path, *size, condition).await,
            }
        };
        let allowed = CALL_TIMEOUT + Duration::from_secs(body.size() / SLOWEST_UPLOAD);
        tokio::time::timeout(allowed, upload).await.with_context(|| format!("the upload of {key} took too long"))?
    }

    /// What became of a put whose answer was lost, going by the object. `None` if it is yet to happen.
    async fn outcome_of(&self, key: &str, body: &Blob, condition: &Condition) -> Result<Option<Put>> {
        let current = match self.client.get_object().bucket(&self.name).key(self.path(key)).send().await {
            Ok(object) => {
                let etag = ETag(object.e_tag.unwrap_or_default());
                if object.content_length.is_none_or(|size| size.unsigned_abs() == body.size()) {
                    let stored = SyncIoBridge::new(Box::pin(object.body.into_async_read()));
                    let body = body.clone();
                    if tokio::task::spawn_blocking(move || anyhow::Ok(digest(stored)? == body.digest()?)).await?? {
                        return Ok(Some(Put::Stored(etag)));
                    }
                }
                Some(etag)
            }
            Err(error) if error.code() == Some("NoSuchKey") => None,
            Err(error) => return Err(self.failure(key, error)),
        };
        Ok((![Condition::Always, Condition::unchanged(current)].contains(condition)).then_some(Put::Refused))
    }

    async fn put_bytes(&self, key: &str, bytes: Bytes, condition: &Condition) -> Result<Put> {
        let _right_of_way = self.right_of_way.take();
        self.put_whole(key, bytes.into(), condition).await
    }

    async fn put_whole_file(&self, key: &str, file: &Path, size: u64, condition: &Condition) -> Result<Put> {
        let body = FileBody::open(file, 0..size, &self.right_of_way).await?;
        self.put_whole(key, ByteStream::from_body_1_x(body), condition).await
    }

    async fn put_whole(&self, key: &str, body: ByteStream, condition: &Condition) -> Result<Put> {
        let (if_none_match, if_match) = headers(condition);
        let request = self.uploader.put_object().bucket(&self.name).key(self.path(key)).body(body);
        let reply = request.set_if_none_match(if_none_match).set_if_match(if_match).send().await;
        self.verdict(key, reply.map(|reply| reply.e_tag))
    }
}

/// `If-None-Match` and `If-Match`.
fn headers(condition: &Condition) -> (Option<String>, Option<String>) {
    match condition {
        Condition::Always => (None, None),
        Condition::IfAbsent => (Some("*".into()), None),
        Condition::IfMatch(etag) => (None, Some(etag.0.clone())),
    }
}

#[async_trait::async_trait]
impl Bucket for S3Bucket {
    async fn get(&self, key: &str) -> Result<Option<Object>> {
        match self.client.get_object().bucket(&self.name).key(self.path(key)).send().await {
            Ok(object) => Ok(Some(Object {
                etag: ETag(object.e_tag.unwrap_or_default()),
                body: Box::pin(object.body.into_async_read()),
            })),
            Err(error) if error.code() == Some("NoSuchKey") => Ok(None),
            Err(error) => Err(self.failure(key, error)),
        }
    }

    async fn peek(&self, key: &str, length: u64) -> Result<Option<Vec<u8>>> {
        let request = self.client.get_object().bucket(&self.name).key(self.path(key));
        match request.range(format!("bytes=0-{}", length.saturating_sub(1))).send().await {
            Ok(object) => {
                let mut start = Vec::new();
                object.body.into_async_read().take(length).read_to_end(&mut start).await?;
                Ok(Some(start))
            }
            Err(error) if error.code() == Some("NoSuchKey") => Ok(None),
            // An empty object has no first byte.
            Err(error) if error.code() == Some("InvalidRange") => Ok(Some(Vec::new())),
            Err(error) => Err(self.failure(key, error)),
        }
    }

    /// A connection breaks when it had gone stale, or when the store refuses a large body and hangs up
    /// while we are still sending. Either way the object tells what happened.
    async fn put(&self, key: &str, body: Blob, condition: Condition) -> Result<Put> {
        let mut sends = 0;
        loop {
            sends += 1;
            let failure = match self.send(key, &body, &condition).await {
                Err(failure) if failure.is::<Disconnected>() => failure,
                // The refusal may be about our own earlier send.
                Ok(Put::Refused) if sends > 1 => anyhow!("{key} was refused without cause"),
                answered => return answered,
            };
            match self.outcome_of(key, &body, &condition).await? {
                Some(put) => return Ok(put),
                None if sends == MOST_SENDS => return Err(failure),
                None => {}
            }
        }
    }

    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<Entry>> {
        let request = self.client.list_objects_v2().bucket(&self.name).prefix(self.path(prefix));
        let mut pages = request.set_start_after(after.map(|key| self.path(key))).into_paginator().send();
        let mut found = Vec::new();
        while let Some(page) = pages.next().await {
            let objects = page.map_err(|error| self.failure(prefix, error))?.contents.unwrap_or_default();
            found.extend(objects.iter().filter_map(|object| {
                let key = object.key()?.strip_prefix(&self.prefix)?.to_owned();
                Some(Entry { key, size: object.size().unwrap_or(0).unsigned_abs() })
            }));
        }
        found.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(found)
    }

    async fn delete(&self, key: &str) -> Result<()> {
        let reply = self.client.delete_object().bucket(&self.name).key(self.path(key)).send().await;
        reply.map(drop).map_err(|error| self.failure(key, error))
    }

    fn right_of_way(&self) -> RightOfWay {
        self.right_of_way.clone()
    }
}
