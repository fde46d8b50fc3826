//! From a request's text to an operation that is safe to run. Every transport comes through here, so
//! nothing runs that is too large, too costly or invalid in any part.

mod cost;
mod expansion;
mod flatten;
mod inputs;
mod limits;
mod nesting;
mod persisted;
mod plan;
mod validator;

use std::sync::Arc;

use async_graphql::{
    Positioned, Request, ServerError, Variables,
    parser::types::{OperationType, SelectionSet},
};
use quick_cache::{Weighter, sync::Cache};

pub use limits::QueryLimits;

use self::{persisted::PersistedQueries, plan::Plan, validator::Validator};
use super::{errors::server_error, slow_lane::SlowLane};
use crate::base::{Code, Error};

const PLAN_CAPACITY: u64 = 16 << 20;
/// A document of more bytes may take milliseconds to parse, so it is planned in the slow lane.
const LONG_DOCUMENT: usize = 4096;

fn invalid(message: impl Into<String>) -> Error {
    Error::new(Code::Invalid, message)
}

/// A request that has passed every check that can be made before it runs.
pub struct Operation {
    plan: Arc<Plan>,
    /// The selection for these variables, if the plan's depends on them.
    selected: Option<Positioned<SelectionSet>>,
    variables: Variables,
    cost: u64,
}

impl Operation {
    pub fn kind(&self) -> OperationType {
        self.plan.flat.ty
    }

    pub(super) fn cost(&self) -> u64 {
        self.cost
    }

    /// Equal only for the same operation with the same variables.
    pub(super) fn identity(&self) -> (u64, String) {
        let variables = if self.variables.is_empty() { String::new() } else { self.variables.to_string() };
        (self.plan.id, variables)
    }

    pub(super) fn into_request(self) -> Request {
        let mut request = Request::new("");
        request.set_parsed_query(self.plan.document(self.selected, &self.variables));
        request.variables(self.variables)
    }
}

/// A document's text and the name of the operation in it.
type PlanKey = (String, Option<String>);

#[derive(Clone)]
struct BySize;

impl Weighter<PlanKey, Arc<Plan>> for BySize {
    fn weight(&self, (text, _): &PlanKey, plan: &Arc<Plan>) -> u64 {
        (2 * text.len() + plan.size(text) + 500) as u64
    }
}

pub struct Planner {
    validator: Arc<Validator>,
    slow_lane: Arc<SlowLane>,
    persisted: PersistedQueries,
    plans: Cache<PlanKey, Arc<Plan>, BySize>,
}

impl Planner {
    pub fn new(slow_lane: Arc<SlowLane>) -> Self {
        let plans = Cache::with_weighter(256, PLAN_CAPACITY, BySize);
        Self { validator: Arc::new(Validator::new()), slow_lane, persisted: PersistedQueries::new(), plans }
    }

    pub async fn prepare(&self, mut request: Request, limits: &QueryLimits) -> Result<Operation, Vec<ServerError>> {
        self.persisted.resolve(&mut request)?;
        let key = (request.query, request.operation_name.filter(|name| !name.is_empty()));
        let plan = match self.plans.get(&key) {
            Some(plan) => plan,
            None => {
                let plan = Arc::new(Box::pin(self.plan(key.clone(), limits.clone())).await?);
                self.plans.insert(key, plan.clone());
                plan
            }
        };
        Ok(plan.bind(request.variables, self.validator.types(), limits).map_err(server_error)?)
    }

    async fn plan(&self, (text, name): PlanKey, limits: QueryLimits) -> Result<Plan, Vec<ServerError>> {
        let (is_long, validator) = (text.len() > LONG_DOCUMENT, self.validator.clone());
        let plan = move || Plan::new(&text, name.as_deref(), &validator, &limits);
        if is_long { self.slow_lane.run(async move { Ok(plan()) }).await.map_err(server_error)? } else { plan() }
    }
}
