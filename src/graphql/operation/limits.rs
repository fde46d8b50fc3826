use std::{fmt::Display, time::Duration};

use clap::builder::RangedU64ValueParser;

use crate::base::{Code, Error};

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

    /// The most that a request may cost: about the number of fields in its answer, with every page full
    #[arg(long, env = "INSPECTOR_MAX_COST", default_value_t = 1_000_000, value_name = "POINTS")]
    pub max_cost: u64,

    /// How long a query may run. A mutation is never cut off
    #[arg(long, env = "INSPECTOR_QUERY_TIMEOUT", default_value = "30s", value_name = "DURATION")]
    #[arg(value_parser = humantime::parse_duration)]
    pub query_timeout: Duration,

    /// Megabytes for answers that are kept until the data changes; 0 keeps none
    #[arg(long, env = "INSPECTOR_ANSWER_CACHE", default_value_t = 32, value_name = "MB")]
    pub answer_cache: u32,
}

/// A refusal that names the limit and its flag.
pub fn exceeded(flag: &'static str, limit: impl Display, problem: &str) -> Error {
    Error::new(Code::Invalid, format!("{problem} The limit is {limit} ({flag}).")).with("limit", flag)
}

impl QueryLimits {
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

#[cfg(test)]
impl Default for QueryLimits {
    fn default() -> Self {
        use clap::{Args, FromArgMatches};
        Self::from_arg_matches(&Self::augment_args(clap::Command::new("")).get_matches_from([""])).unwrap()
    }
}
