//! From a request's text and variables to an operation that is safe to run. Every transport comes through here, so
//! nothing runs that is too large or invalid in any part.

mod expansion;
mod literals;
mod persisted;
mod plan;
mod tokens;
mod validation;
mod variables;

use std::sync::Arc;

pub use apollo_compiler::ast::OperationType as OperationKind;
use apollo_compiler::parser::SourceSpan;
use async_graphql::{Request, ServerError, Variables};
use quick_cache::{Weighter, sync::Cache};

pub use self::plan::{FieldId, Plan, PlannedField, ROOT, Selection, Shape};
use self::{
    persisted::PersistedQueries,
    validation::Document,
    variables::{InputSize, VariableState},
};
use super::{QueryLimits, Types, errors, scheduler::Scheduler};
use crate::base::{Client, Code, Error, Share};

/// The bytes for cached documents, and again for cached plans.
const CACHE_SIZE: u64 = 12 << 20;
/// A longer document may take milliseconds to validate, and so may a short one that has fragments.
const LONG_DOCUMENT: usize = 2048;
/// Variables that take more memory than this may take milliseconds to check.
const LARGE_VARIABLES: usize = 64 << 10;
/// Room for the arguments of the largest document to be used a few times over.
const MOST_ARGUMENT_BYTES: usize = 8 << 20;

/// Why a request will not run.
pub enum Rejection {
    /// The `errors` of a response without `data`.
    Invalid(Vec<ServerError>),
    /// It may be valid, but the server cannot take it.
    Refused(Error),
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        if error.code == Code::Invalid { Self::Invalid(vec![errors::entry(error)]) } else { Self::Refused(error) }
    }
}

/// An error, and the byte of the document that it is about.
struct DocumentError {
    error: Error,
    offset: usize,
}

impl DocumentError {
    fn at(span: Option<SourceSpan>, error: Error) -> Self {
        Self { error, offset: span.map_or(0, |span| span.offset()) }
    }

    fn invalid(span: Option<SourceSpan>, message: impl Into<String>) -> Self {
        Self::at(span, Error::new(Code::Invalid, message))
    }

    fn too_many_argument_bytes(span: Option<SourceSpan>) -> Self {
        let megabytes = MOST_ARGUMENT_BYTES >> 20;
        Self::invalid(
            span,
            format!("The arguments come to over {megabytes} MB when each use is counted. Split the request."),
        )
    }
}

fn reject(document: &str, found: Vec<DocumentError>) -> Rejection {
    let locations = errors::locate(document, found.iter().map(|error| error.offset));
    let entry =
        |(error, location): (DocumentError, _)| ServerError { locations: vec![location], ..errors::entry(error.error) };
    Rejection::Invalid(found.into_iter().zip(locations).map(entry).collect())
}

/// A request that has passed every check that can be made before it runs.
pub struct Operation {
    pub(super) plan: Arc<Plan>,
    pub(super) variables: Variables,
    /// The variables as text, which with the plan tells this operation from others.
    pub(super) variables_key: String,
    /// Its arguments, counting each use of a variable.
    input: InputSize,
    /// The memory that is reserved for the plan and the variables for as long as the request lasts.
    pub(super) memory: Share,
}

impl Operation {
    pub fn kind(&self) -> OperationKind {
        self.plan.kind
    }

    /// The bytes of its arguments' values, which is about the most that a mutation can store.
    pub fn argument_bytes(&self) -> usize {
        self.input.content
    }

    /// Whether only reading its arguments may take milliseconds.
    pub(super) fn has_large_arguments(&self) -> bool {
        self.input.memory > LARGE_VARIABLES
    }
}

/// A document's text and the name of the operation in it.
type DocumentKey = (String, Option<String>);
/// A document's id, and what its variables are as far as a plan can depend on them.
type PlanKey = (u64, Vec<VariableState>);

#[derive(Clone)]
struct BySize;

impl Weighter<DocumentKey, Arc<Document>> for BySize {
    fn weight(&self, _: &DocumentKey, document: &Arc<Document>) -> u64 {
        document.size as u64
    }
}

impl Weighter<PlanKey, Arc<Plan>> for BySize {
    fn weight(&self, _: &PlanKey, plan: &Arc<Plan>) -> u64 {
        plan.size as u64
    }
}

pub struct Planner {
    types: &'static Types,
    limits: QueryLimits,
    persisted: PersistedQueries,
    documents: Cache<DocumentKey, Arc<Document>, BySize>,
    plans: Cache<PlanKey, Arc<Plan>, BySize>,
}

/// Where a step is running.
#[derive(Clone, Copy, PartialEq)]
enum RunsOn {
    AsyncWorker,
    Thread,
}

/// A request on its way to being an operation.
struct PendingRequest {
    key: DocumentKey,
    variables: Variables,
    /// The memory that the variables take.
    variables_size: usize,
}

impl Planner {
    pub fn new(types: &'static Types, limits: QueryLimits) -> Arc<Self> {
        let documents = Cache::with_weighter(128, CACHE_SIZE, BySize);
        let plans = Cache::with_weighter(128, CACHE_SIZE, BySize);
        Arc::new(Self { types, limits, persisted: PersistedQueries::new(), documents, plans })
    }

    pub fn expand(&self, request: &mut Request) -> Result<(), Rejection> {
        self.persisted.resolve(request).map_err(|error| Rejection::Invalid(vec![errors::entry(error)]))
    }

    pub async fn prepare(
        self: &Arc<Self>,
        mut request: Request,
        scheduler: &Scheduler,
        client: &Client,
    ) -> Result<Operation, Rejection> {
        self.expand(&mut request)?;
        let variables_size = request.variables.values().map(|value| InputSize::of_value(value).memory).sum();
        let mut memory = scheduler.request_memory(client);
        scheduler.reserve_for_request(&mut memory, request.query.len() + variables_size)?;
        let key = (request.query, request.operation_name.filter(|name| !name.is_empty()));
        let pending = PendingRequest { key, variables: request.variables, variables_size };

        let bound = match self.bind(&pending, RunsOn::AsyncWorker)? {
            Some(bound) => Some(bound),
            None => {
                let planner = self.clone();
                let bind = move || planner.bind(&pending, RunsOn::Thread);
                Box::pin(scheduler.on_thread(scheduler.thread_permit(client).await, bind)).await??
            }
        };
        let BoundPlan { plan, variables, variables_key, input } =
            bound.ok_or_else(|| Error::internal("no plan was made"))?;
        scheduler.reserve_for_request(&mut memory, plan.size + variables_size)?;
        Ok(Operation { plan, variables, variables_key, input, memory })
    }

    /// Finds or makes the plan, and checks the variables. On an async worker it returns `None` rather than take a step
    /// that may be slow, and the caller repeats it on a thread.
    fn bind(&self, pending: &PendingRequest, runs_on: RunsOn) -> Result<Option<BoundPlan>, Rejection> {
        let (text, name) = &pending.key;
        let must_move = || runs_on == RunsOn::AsyncWorker && (text.len() > LONG_DOCUMENT || text.contains("fragment"));
        if runs_on == RunsOn::AsyncWorker && pending.variables_size > LARGE_VARIABLES {
            return Ok(None);
        }
        let document = match self.documents.get(&pending.key) {
            Some(document) => document,
            None if must_move() => return Ok(None),
            None => {
                let document = Document::new(text, name.as_deref(), self.types, &self.limits);
                let document = Arc::new(document.map_err(|found| reject(text, found))?);
                self.documents.insert(pending.key.clone(), document.clone());
                document
            }
        };

        let reject_one = |error| reject(text, vec![error]);
        let variables = variables::coerce(self.types, &document.operation, &pending.variables).map_err(reject_one)?;
        let key = (document.id, variables::states(&document.operation, &variables));
        let plan = match self.plans.get(&key) {
            Some(plan) => plan,
            None if must_move() => return Ok(None),
            None => {
                let plan = Arc::new(Plan::new(&document, &key.1, self.types, &self.limits).map_err(reject_one)?);
                self.plans.insert(key, plan.clone());
                plan
            }
        };
        let input = plan.input_size(&variables);
        if input.memory > MOST_ARGUMENT_BYTES {
            return Err(reject_one(DocumentError::too_many_argument_bytes(document.operation.location())));
        }
        let variables_key = if variables.is_empty() { String::new() } else { variables.to_string() };
        Ok(Some(BoundPlan { plan, variables, variables_key, input }))
    }
}

/// A plan, with one request's variables.
struct BoundPlan {
    plan: Arc<Plan>,
    variables: Variables,
    variables_key: String,
    input: InputSize,
}
