//! The flags that bound a request, and the refusals that name them.

use std::{
    fmt::Display,
    num::NonZeroU32,
    time::{Duration, Instant},
};

use clap::builder::RangedU64ValueParser;

use crate::base::{Code, Error, Result, Share, Shortage};

/// Stands in for a timeout that is too long to add to the time.
const A_YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Query limits")]
pub struct QueryLimits {
    /// How deep brackets and fragments may nest in a document
    #[arg(long, env = "INSPECTOR_MAX_NESTING", default_value_t = 48, value_name = "LEVELS")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::from(1..=64))]
    pub max_nesting: usize,

    /// The most names, values and marks that a document may hold
    #[arg(long, env = "INSPECTOR_MAX_TOKENS", default_value_t = 40_000, value_name = "COUNT")]
    pub max_tokens: usize,

    /// How deep fields may nest
    #[arg(long, env = "INSPECTOR_MAX_DEPTH", default_value_t = 20, value_name = "LEVELS")]
    pub max_depth: usize,

    /// The most fields and fragment spreads that a document may hold once its fragments are expanded
    #[arg(long, env = "INSPECTOR_MAX_FIELDS", default_value_t = 10_000, value_name = "COUNT")]
    pub max_fields: usize,

    /// The most rows that one page may hold
    #[arg(long, env = "INSPECTOR_MAX_PAGE_SIZE", default_value_t = 1000, value_name = "ROWS")]
    pub max_page_size: usize,

    /// The most that an answer may cost, counted as it is written: 1 for a field, 5 for an object, 500 for a root field
    #[arg(long, env = "INSPECTOR_MAX_COST", default_value_t = 30_000_000, value_name = "POINTS")]
    pub max_cost: u64,

    /// Megabytes that one answer may have
    #[arg(long, env = "INSPECTOR_MAX_ANSWER_SIZE", default_value = "32", value_name = "MB")]
    pub max_answer_size: NonZeroU32,

    /// Megabytes for all answers that are being written or waiting to be read
    #[arg(long, env = "INSPECTOR_ANSWER_MEMORY", default_value = "160", value_name = "MB")]
    pub answer_memory: NonZeroU32,

    /// How long a query may hold one of the threads that serve connections before it moves to another
    #[arg(long, env = "INSPECTOR_WORKER_TIME", default_value = "2ms", value_name = "DURATION")]
    #[arg(value_parser = worker_time)]
    pub worker_time: Duration,

    /// How long a query may run. A mutation is never cut off
    #[arg(long, env = "INSPECTOR_QUERY_TIMEOUT", default_value = "30s", value_name = "DURATION")]
    #[arg(value_parser = humantime::parse_duration)]
    pub query_timeout: Duration,

    /// Megabytes for answers that are kept until their data changes; 0 keeps none
    #[arg(long, env = "INSPECTOR_ANSWER_CACHE", default_value_t = 32, value_name = "MB")]
    pub answer_cache: u32,
}

fn worker_time(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|cause| cause.to_string())?;
    if duration > Duration::from_secs(60) { Err("it must be 1m or less".into()) } else { Ok(duration) }
}

/// A refusal that names the limit and its flag.
pub fn exceeded(flag: &'static str, limit: impl Display, problem: &str) -> Error {
    Error::new(Code::Invalid, format!("{problem} The limit is {limit} ({flag}).")).with("limit", flag)
}

impl QueryLimits {
    pub fn answer_memory_bytes(&self) -> usize {
        (self.answer_memory.get() as usize) << 20
    }

    pub fn max_answer_bytes(&self) -> usize {
        (self.max_answer_size.min(self.answer_memory).get() as usize) << 20
    }

    pub fn deadline_from(&self, start: Instant) -> Instant {
        start + self.query_timeout.min(A_YEAR)
    }

    /// Waits for something that a query needs, unless its time runs out first.
    pub async fn before<T>(&self, deadline: Instant, wait: impl Future<Output = T>) -> Result<T> {
        tokio::time::timeout_at(deadline.into(), wait).await.map_err(|_| self.timed_out())
    }

    pub async fn wait_for_memory(&self, deadline: Instant, memory: &mut Share, bytes: usize) -> Result<()> {
        let what = format!("large answers waiting to be read: --answer-memory is {} MB", self.answer_memory);
        let refusal = |_| Shortage::Exhausted.refusal(what).with("limit", "--answer-memory");
        self.before(deadline, memory.grow_to(bytes)).await.map_err(refusal)
    }

    pub fn too_large(&self) -> Error {
        let limit = format!("{} MB", self.max_answer_bytes() >> 20);
        exceeded("--max-answer-size", limit, "The answer is too large. Ask for smaller pages or fewer fields.")
    }

    pub fn too_costly(&self) -> Error {
        exceeded("--max-cost", self.max_cost, "The request costs too much. Ask for smaller pages or fewer fields.")
    }

    pub fn timed_out(&self) -> Error {
        let limit = humantime::format_duration(self.query_timeout);
        Error {
            code: Code::Unavailable,
            ..exceeded("--query-timeout", limit, "The query ran too long. Ask for less at once.")
        }
    }
}
