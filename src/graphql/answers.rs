//! Answers to queries, kept until the data changes.

use std::sync::{Arc, OnceLock};

use async_graphql::Response;
use bytes::Bytes;
use quick_cache::{Weighter, sync::Cache};
use sha2::{Digest, Sha256};

use super::errors;
use crate::{
    base::{Code, Result, engine::write_json},
    domain::viewer::Viewer,
};

/// A GraphQL response that has `data`.
#[derive(Clone)]
pub struct Answer {
    /// JSON.
    pub body: Bytes,
    /// The code of each entry in `errors`.
    pub codes: Vec<Code>,
    etag: Arc<OnceLock<String>>,
}

impl Answer {
    pub(super) fn of(mut response: Response) -> Result<Self> {
        let codes = response.errors.iter_mut().map(errors::stamp).collect();
        let mut body = b"{\"data\":".to_vec();
        write_json(&mut body, &response.data);
        if !response.errors.is_empty() {
            body.extend_from_slice(b",\"errors\":");
            serde_json::to_writer(&mut body, &response.errors)?;
        }
        body.push(b'}');
        Ok(Self { body: body.into(), codes, etag: Arc::default() })
    }

    /// A quoted entity tag. It comes from the body, so it outlives restarts and writes to other data.
    pub fn etag(&self) -> &str {
        self.etag.get_or_init(|| format!("\"{}\"", hex::encode(&Sha256::digest(&self.body)[..16])))
    }
}

/// Everything but the data that an answer depends on. The viewer is the whole of who asks, so two
/// people never share an answer.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Question {
    pub operation: (u64, String),
    pub viewer: Viewer,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Question, (u64, Answer)> for BySize {
    fn weight(&self, question: &Question, (_, answer): &(u64, Answer)) -> u64 {
        (answer.body.len() + question.operation.1.len() + 500) as u64
    }
}

/// Each answer is kept with the `db_seq` that it was read at, and is only ever given out at that one.
pub struct Answers(Cache<Question, (u64, Answer), BySize>);

impl Answers {
    pub fn new(megabytes: u32) -> Self {
        // Few expected entries make few shards, and one shard must be able to hold a whole roster.
        Self(Cache::with_weighter(128, u64::from(megabytes) << 20, BySize))
    }

    pub fn get(&self, question: &Question, db_seq: u64) -> Option<Answer> {
        self.0.get(question).filter(|(read_at, _)| *read_at == db_seq).map(|(_, answer)| answer)
    }

    pub fn keep(&self, question: Question, db_seq: u64, answer: &Answer) {
        // Copied, because the buffer that it was written in has room to spare that would not be weighed.
        let body = Bytes::copy_from_slice(&answer.body);
        self.0.insert(question, (db_seq, Answer { body, ..answer.clone() }));
    }
}
