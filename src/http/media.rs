//! Bytes: uploads in, and prepared audio and its peaks out.

use std::{io::SeekFrom, ops::Range, sync::Arc};

use axum::{
    Json, Router,
    body::Body,
    extract::{Path, RawQuery, State, rejection::PathRejection},
    http::{HeaderMap, HeaderName, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, put},
};
use futures_util::TryStreamExt;
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio_util::io::ReaderStream;

use super::{Services, Shared};
use crate::{
    base::{Code, Entity, Error, Id, Result},
    domain::{
        access::Caller,
        ingest::{self, UploadRequest},
        library::MediaItem,
        runs::{self, ArtifactKind, Run, Served, Submitted},
    },
};

const CHUNK: usize = 128 << 10;

pub fn routes() -> Router<Arc<Services>> {
    Router::new()
        .route("/media/uploads/{submission_id}/{*name}", put(upload))
        .route("/media/{run}", get(audio))
        .route("/media/{run}/peaks", get(peaks))
}

type Captured<T> = Result<Path<T>, PathRejection>;

fn captured<T>(path: Captured<T>) -> Result<T> {
    path.map(|Path(parts)| parts).map_err(|_| Error::invalid("path", "is not UTF-8. Percent-encode its UTF-8 bytes."))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UploadQuery {
    folder: Option<String>,
}

async fn upload(
    State(services): Shared,
    caller: Caller,
    path: Captured<(String, String)>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (submission_id, name) = captured(path)?;
    let query: UploadQuery = serde_urlencoded::from_str(&query.unwrap_or_default())
        .map_err(|_| Error::invalid("query", "may hold only `folder`. Write a `?` in the name as %3F."))?;
    let length = text(&headers, header::CONTENT_LENGTH).and_then(|length| length.parse().ok());
    let request = UploadRequest { submission_id, name, folder: query.folder.map(Id::from_text), length };
    let bytes =
        body.into_data_stream().map_err(|_| Error::invalid("body", "broke off. Send it again under the same id."));
    let Submitted { media_item: item, run, created } =
        match ingest::upload(services.library()?, caller, request, bytes).await {
            Err(refusal) if refusal.has_reason("TOO_LARGE") => {
                return Ok((StatusCode::PAYLOAD_TOO_LARGE, refusal).into_response());
            }
            outcome => outcome?,
        };
    let answer = json!({
        "mediaItem": { "id": MediaItem::id_of(&item.key), "sourcePath": item.source_path, "sha256": item.sha256 },
        "run": { "id": Run::id_of(&run.key) },
    });
    Ok((if created { StatusCode::CREATED } else { StatusCode::OK }, Json(answer)).into_response())
}

async fn audio(State(services): Shared, caller: Caller, run: Captured<String>, headers: HeaderMap) -> Result<Response> {
    serve(&services, &caller, &captured(run)?, ArtifactKind::PreprocessedAudio, &headers).await
}

async fn peaks(State(services): Shared, caller: Caller, run: Captured<String>, headers: HeaderMap) -> Result<Response> {
    serve(&services, &caller, &captured(run)?, ArtifactKind::WaveformPeaks, &headers).await
}

async fn serve(
    services: &Services,
    caller: &Caller,
    run: &str,
    kind: ArtifactKind,
    headers: &HeaderMap,
) -> Result<Response> {
    let gone = |message| (StatusCode::GONE, Error::new(Code::NotFound, message));
    let (file, size, etag) = match runs::open_artifact(services.library()?, caller, run, kind).await? {
        Served::File { file, size, version } => (file, size, format!("\"{version}\"")),
        Served::Gone => return Ok(gone("This run's audio is gone from the disk. Rerun its item.").into_response()),
        Served::Reclaimed => {
            return Ok(gone("This run's audio was deleted to free space. Rerun its item.").into_response());
        }
        Served::Purged => return Ok(([("x-media-purged", "true")], gone("This recording was purged.")).into_response()),
    };
    let validators = [(header::ETAG, etag.as_str()), (header::CACHE_CONTROL, "private, no-cache")];
    let is_current = |tag: &str| tag.trim() == "*" || tag.trim().trim_start_matches("W/") == etag;
    if text(headers, header::IF_NONE_MATCH).is_some_and(|tags| tags.split(',').any(is_current)) {
        return Ok((StatusCode::NOT_MODIFIED, validators).into_response());
    }
    let asked = text(headers, header::RANGE).filter(|_| text(headers, header::IF_RANGE).is_none_or(|tag| tag == etag));
    let (status, range, content_range) = match asked.and_then(|asked| byte_range(asked, size)) {
        None => (StatusCode::OK, 0..size, None),
        Some(range) if range.is_empty() => {
            return Ok((StatusCode::RANGE_NOT_SATISFIABLE, [(header::CONTENT_RANGE, format!("bytes */{size}"))])
                .into_response());
        }
        Some(range) => {
            let content_range = [(header::CONTENT_RANGE, format!("bytes {}-{}/{size}", range.start, range.end - 1))];
            (StatusCode::PARTIAL_CONTENT, range, Some(content_range))
        }
    };
    let (mut file, length) = (tokio::fs::File::from_std(file), range.end - range.start);
    file.seek(SeekFrom::Start(range.start)).await.map_err(Error::internal)?;
    let content_type = if kind == ArtifactKind::WaveformPeaks { "application/json" } else { "audio/wav" };
    let length_text = length.to_string();
    let described = [
        (header::CONTENT_TYPE, content_type),
        (header::ACCEPT_RANGES, "bytes"),
        (header::CONTENT_LENGTH, &length_text),
    ];
    let body = Body::from_stream(ReaderStream::with_capacity(file.take(length), CHUNK));
    Ok((status, validators, described, content_range, body).into_response())
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// The bytes that a `Range` header asks for, which are none if it starts past the end. `None` if it is
/// malformed or holds several ranges: the whole file answers those.
fn byte_range(asked: &str, size: u64) -> Option<Range<u64>> {
    let number = |digits: &str| {
        (!digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit()))
            .then(|| digits.parse().unwrap_or(u64::MAX))
    };
    match asked.trim().strip_prefix("bytes=")?.split_once('-')? {
        ("", tail) => Some(size.saturating_sub(number(tail)?)..size),
        (first, "") => Some(number(first)?..size),
        (first, last) => {
            let (first, last) = (number(first)?, number(last)?);
            (first <= last).then(|| first..size.min(last.saturating_add(1)))
        }
    }
}
