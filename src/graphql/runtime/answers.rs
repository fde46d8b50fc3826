//! The cache of answers. An answer stays cached until a table that it read changes, and equal queries that arrive
//! together share one execution: the first is the [`Leader`], and the others wait for its result.
//!
//! Either way a client gets what its own execution could have given. The state is never older than the last commit
//! before its request arrived.

use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use quick_cache::{Weighter, sync::Cache};
use sha2::{Digest, Sha256};
use tokio::sync::watch;

use crate::{
    base::{Client, Code, Share, WRITER_ONLY},
    domain::{
        db::{Db, Dependencies},
        viewer::Viewer,
    },
};

/// A GraphQL response that has `data`.
pub struct AnswerBody {
    json: Bytes,
    codes: Vec<Code>,
    /// The bytes of memory that the JSON takes.
    pub size: usize,
    etag: OnceLock<String>,
}

impl AnswerBody {
    pub fn new(json: Vec<u8>, codes: Vec<Code>) -> Arc<Self> {
        Arc::new(Self { size: json.capacity(), json: json.into(), codes, etag: OnceLock::new() })
    }
}

/// A body on its way to one client, whose share of memory it counts against until this is dropped.
pub struct Answer {
    pub(super) body: Arc<AnswerBody>,
    _memory: Share,
}

impl Answer {
    pub(super) fn new(body: Arc<AnswerBody>, memory: Share) -> Self {
        Self { body, _memory: memory }
    }

    /// The code of each entry in `errors`.
    pub fn codes(&self) -> &[Code] {
        &self.body.codes
    }

    /// Whether this server is a follower, and refused a field that only the writer can answer.
    pub fn needs_writer(&self) -> bool {
        let names_reason = || str::from_utf8(&self.body.json).is_ok_and(|json| json.contains(WRITER_ONLY));
        self.codes().contains(&Code::Unavailable) && names_reason()
    }

    /// A quoted entity tag. It comes from the body, so it outlives restarts and writes to other data.
    pub fn etag(&self) -> &str {
        self.body.etag.get_or_init(|| format!("\"{}\"", hex::encode(&Sha256::digest(&self.body.json)[..16])))
    }
}

/// The answer's JSON.
impl AsRef<[u8]> for Answer {
    fn as_ref(&self) -> &[u8] {
        &self.body.json
    }
}

/// All that an answer depends on, apart from the contents of the database.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CacheKey {
    pub plan: u64,
    pub variables: String,
    pub viewer_key: ViewerKey,
}

/// Who asked. Two people never share a cached answer.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum ViewerKey {
    Anonymous,
    Operator,
    /// With the role and capabilities that they had when the request arrived.
    Person(Viewer),
}

/// The result of one execution.
#[derive(Clone)]
pub struct QueryResult {
    pub body: Arc<AnswerBody>,
    /// `None` if it depends on more than the tables, such as the clock.
    pub dependencies: Option<Dependencies>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<CacheKey, QueryResult> for BySize {
    fn weight(&self, key: &CacheKey, result: &QueryResult) -> u64 {
        (result.body.size + key.variables.len() + 500) as u64
    }
}

/// An execution that others can wait for.
#[derive(Clone)]
struct RunningQuery {
    began: Instant,
    leader: Client,
    progress: watch::Receiver<Progress>,
}

#[derive(Clone)]
enum Progress {
    Running,
    /// The leader's client has used up its share of threads or memory. Other clients must not wait behind that.
    Queued,
    Done(QueryResult),
}

pub struct AnswerCache {
    db: Db,
    cached: Cache<CacheKey, QueryResult, BySize>,
    running: Mutex<HashMap<CacheKey, RunningQuery>>,
}

pub enum Lookup<'a> {
    Hit(Arc<AnswerBody>),
    /// The caller must execute the query.
    Miss(Leader<'a>),
}

impl AnswerCache {
    pub fn new(db: Db, megabytes: u32) -> Self {
        // Few expected entries make few shards, and one shard must be able to hold a whole roster.
        Self { db, cached: Cache::with_weighter(128, u64::from(megabytes) << 20, BySize), running: Mutex::default() }
    }

    fn is_current(&self, result: &QueryResult) -> bool {
        result.dependencies.is_some_and(|dependencies| self.db.is_current(dependencies))
    }

    pub fn cached(&self, key: &CacheKey) -> Option<Arc<AnswerBody>> {
        self.cached.get(key).filter(|cached| self.is_current(cached)).map(|cached| cached.body)
    }

    /// On a miss, waits for an equal query that is running. If that one read an older state than the caller may get,
    /// it looks again.
    pub async fn find<'a>(&'a self, key: &'a CacheKey, client: &Client) -> Lookup<'a> {
        let arrived = Instant::now();
        let newest_commit = self.db.newest_commit();
        loop {
            if let Some(body) = self.cached(key) {
                return Lookup::Hit(body);
            }
            let mut query = match self.join_or_lead(key, client) {
                Ok(query) => query,
                Err(leader) => return Lookup::Miss(leader),
            };
            let is_own = query.leader == *client;
            let ended = query.progress.wait_for(|progress| !progress.is_worth_waiting_for(is_own)).await;
            if let Ok(Progress::Done(result)) = ended.as_deref()
                && (query.began > arrived
                    || result.dependencies.is_some_and(|dependencies| dependencies.db_seq >= newest_commit)
                    || self.is_current(result))
            {
                return Lookup::Hit(result.body.clone());
            }
        }
    }

    fn join_or_lead<'a>(&'a self, key: &'a CacheKey, client: &Client) -> Result<RunningQuery, Leader<'a>> {
        let mut running = self.running.lock();
        let is_open = |query: &&RunningQuery| query.progress.borrow().is_worth_waiting_for(query.leader == *client);
        if let Some(query) = running.get(key).filter(is_open) {
            return Ok(query.clone());
        }
        let (progress, watched) = watch::channel(Progress::Running);
        running.insert(key.clone(), RunningQuery { began: Instant::now(), leader: client.clone(), progress: watched });
        Err(Leader { answers: self, key, progress })
    }
}

impl Progress {
    fn is_worth_waiting_for(&self, is_own: bool) -> bool {
        match self {
            Self::Running => true,
            Self::Queued => is_own,
            Self::Done(_) => false,
        }
    }
}

/// Held by the request that executes a query for all who wait. If it is dropped unfinished, one of them leads instead.
pub struct Leader<'a> {
    answers: &'a AnswerCache,
    key: &'a CacheKey,
    progress: watch::Sender<Progress>,
}

impl Leader<'_> {
    pub fn queued(&self) {
        self.progress.send_replace(Progress::Queued);
    }

    pub fn finish(self, result: QueryResult) {
        if result.dependencies.is_some() && result.body.codes.is_empty() {
            self.answers.cached.insert(self.key.clone(), result.clone());
        }
        self.progress.send_replace(Progress::Done(result));
    }
}

impl Drop for Leader<'_> {
    fn drop(&mut self) {
        let mut running = self.answers.running.lock();
        if running.get(self.key).is_some_and(|query| query.progress.same_channel(&self.progress.subscribe())) {
            running.remove(self.key);
        }
    }
}
