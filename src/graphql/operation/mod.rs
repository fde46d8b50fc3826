//! From a request's text to an operation that is safe to run. Every transport comes through here.

use async_graphql::{Request, ServerError, parser::types::OperationType};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Query limits")]
pub struct QueryLimits {
    /// The most rows that one page may hold
    #[arg(long, env = "INSPECTOR_MAX_PAGE_SIZE", default_value_t = 1000, value_name = "ROWS")]
    pub max_page_size: usize,
}

/// A request that has passed every check that can be made before it runs.
pub struct Operation {
    request: Request,
    kind: OperationType,
}

impl Operation {
    pub(super) fn prepare(mut request: Request) -> Result<Self, Vec<ServerError>> {
        let name = request.operation_name.clone();
        let mut operations = request.parsed_query()?.operations.iter();
        let chosen =
            operations.find(|(found, _)| name.is_none() || found.map(|found| found.as_str()) == name.as_deref());
        let kind = chosen.ok_or_else(|| ServerError::new("The document has no such operation.", None))?.1.node.ty;
        Ok(Self { request, kind })
    }

    pub fn kind(&self) -> OperationType {
        self.kind
    }

    pub(super) fn into_request(self) -> Request {
        self.request
    }
}
