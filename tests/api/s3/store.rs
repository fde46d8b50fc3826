//! As much of S3 as the server uses, under a path as Hugging Face serves it. `interop` has the real stores.

use std::{
    collections::{BTreeMap, HashMap},
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, Path, Query, State},
    http::{HeaderMap, Method, StatusCode},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use parking_lot::Mutex;
use tokio::{net::TcpListener, task::JoinSet};

#[derive(Default)]
pub struct Contents {
    /// Each with its ETag.
    pub objects: BTreeMap<String, (Bytes, String)>,
    /// The key of each upload in parts that was stored.
    pub completed: Vec<String>,
    pub ignores_multipart_conditions: bool,
    /// Answers 429 to a second write to a key within a second, as R2 does by its documentation.
    pub throttles_writes: bool,
    pub throttled_count: usize,
    /// How many more times a second part is answered with 500.
    pub second_part_failures: usize,
    /// How long a put waits for its answer once its body has come.
    pub put_delay: Duration,
    written_at: HashMap<String, Instant>,
    /// The unfinished uploads, each with its parts by number.
    pub parts: HashMap<String, BTreeMap<u32, Bytes>>,
    versions: u64,
}

type Shared = Arc<Mutex<Contents>>;
type Parameters = Query<HashMap<String, String>>;

/// The bucket `site` at the endpoint `/namespace`.
pub struct Store {
    pub address: SocketAddr,
    pub contents: Shared,
    _serving: JoinSet<()>,
}

impl Store {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let contents = Shared::default();
        let routes = Router::new()
            .route("/namespace/site", get(list))
            .route("/namespace/site/", get(list))
            .route("/namespace/site/{*key}", any(object))
            .layer(DefaultBodyLimit::disable())
            .with_state(contents.clone());
        let mut serving = JoinSet::new();
        serving.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { address, contents, _serving: serving }
    }

    pub fn url(&self) -> String {
        format!("http://{}/namespace", self.address)
    }
}

async fn list(State(contents): State<Shared>, Query(query): Parameters) -> String {
    let mut listed = String::new();
    for (key, (bytes, _)) in &contents.lock().objects {
        if key.starts_with(&query["prefix"]) && Some(key) > query.get("start-after") {
            listed += &format!("<Contents><Key>{key}</Key><Size>{}</Size></Contents>", bytes.len());
        }
    }
    format!("<ListBucketResult>{listed}</ListBucketResult>")
}

async fn object(
    State(contents): State<Shared>,
    method: Method,
    Path(key): Path<String>,
    Query(query): Parameters,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if method == Method::PUT {
        if headers.get("content-length") != Some(&body.len().into()) {
            return refusal(StatusCode::LENGTH_REQUIRED, "MissingContentLength");
        }
        let delay = contents.lock().put_delay;
        tokio::time::sleep(delay).await;
    }
    let mut contents = contents.lock();
    if method == Method::PUT && contents.throttle(&key) {
        return refusal(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests");
    }
    let stored = contents.objects.get(&key).cloned();
    let etag = stored.as_ref().map(|(_, etag)| etag.as_bytes());
    let holds = headers.get("if-match").is_none_or(|wanted| Some(wanted.as_bytes()) == etag)
        && !(headers.contains_key("if-none-match") && stored.is_some());
    match (method.as_str(), query.contains_key("uploadId")) {
        ("GET", _) => match stored {
            Some((bytes, etag)) => ([("etag", etag)], bytes).into_response(),
            None => refusal(StatusCode::NOT_FOUND, "NoSuchKey"),
        },
        ("PUT", false) if holds => [("etag", contents.store(key, body))].into_response(),
        ("DELETE", false) => {
            contents.objects.remove(&key);
            StatusCode::NO_CONTENT.into_response()
        }
        ("POST", false) => {
            contents.parts.insert(key, BTreeMap::new());
            "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>".into_response()
        }
        ("PUT", true) => {
            let number = query["partNumber"].parse().unwrap();
            if number == 2 && contents.second_part_failures > 0 {
                contents.second_part_failures -= 1;
                return refusal(StatusCode::INTERNAL_SERVER_ERROR, "InternalError");
            }
            let Some(parts) = contents.parts.get_mut(&key) else {
                return refusal(StatusCode::NOT_FOUND, "NoSuchUpload");
            };
            parts.insert(number, body);
            [("etag", format!("part{number}"))].into_response()
        }
        ("POST", true) if holds || contents.ignores_multipart_conditions => {
            let parts = contents.parts.remove(&key).unwrap();
            let entry = |number| format!("<Part><ETag>part{number}</ETag><PartNumber>{number}</PartNumber></Part>");
            if !String::from_utf8_lossy(&body).contains(&String::from_iter(parts.keys().map(entry))) {
                return refusal(StatusCode::BAD_REQUEST, "InvalidPart");
            }
            let whole = Vec::from_iter(parts.into_values()).concat();
            contents.completed.push(key.clone());
            let etag = contents.store(key, whole.into());
            format!("<CompleteMultipartUploadResult><ETag>{etag}</ETag></CompleteMultipartUploadResult>")
                .into_response()
        }
        ("DELETE", true) => {
            contents.parts.remove(&key);
            StatusCode::NO_CONTENT.into_response()
        }
        _ => refusal(StatusCode::PRECONDITION_FAILED, "PreconditionFailed"),
    }
}

impl Contents {
    /// Returns whether a write to `key` comes too soon.
    fn throttle(&mut self, key: &str) -> bool {
        let is_recent = self.written_at.get(key).is_some_and(|at| at.elapsed() < Duration::from_secs(1));
        let is_throttled = self.throttles_writes && is_recent;
        self.throttled_count += usize::from(is_throttled);
        is_throttled
    }

    pub fn store(&mut self, key: String, bytes: Bytes) -> String {
        self.versions += 1;
        self.written_at.insert(key.clone(), Instant::now());
        let etag = format!("\"{}\"", self.versions);
        self.objects.insert(key, (bytes, etag.clone()));
        etag
    }
}

fn refusal(status: StatusCode, code: &str) -> Response {
    (status, format!("<Error><Code>{code}</Code></Error>")).into_response()
}
