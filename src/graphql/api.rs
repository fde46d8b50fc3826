//! Runs requests against the schema.

use std::sync::Arc;

use async_graphql::{Request, Response, ServerError, ValidationMode, parser::types::OperationType};
use tokio::time::Instant;

use super::{
    Answer, Operation, QueryLimits,
    answers::{Answers, Question},
    errors,
    operation::Planner,
    roots::{self, Schema},
    session::Session,
    slow_lane::{self, SlowLane},
};
use crate::{
    base::{Error, Result, engine::Meter},
    domain::{access::Caller, db::Db, library::Library},
};

/// Who asks, and on what terms.
pub struct Asker {
    pub caller: Caller,
    /// Execute the query even if its answer has been kept.
    pub no_cache: bool,
    pub writes: super::WriteTerms,
}

pub struct Api {
    pub(super) schema: Schema,
    pub(super) db: Db,
    planner: Planner,
    runner: Arc<Runner>,
    slow_lane: Arc<SlowLane>,
}

/// What goes with a query to whichever thread runs it.
struct Runner {
    schema: Schema,
    limits: QueryLimits,
    answers: Answers,
    too_costly: Arc<Error>,
}

impl Api {
    pub fn new(db: Db, library: Library, limits: QueryLimits) -> Self {
        // Every operation has been validated by the time that it runs.
        let schema = roots::builder().validation_mode(ValidationMode::Fast).data(limits.clone()).data(library).finish();
        let (answers, too_costly) = (Answers::new(limits.answer_cache), Arc::new(limits.too_costly()));
        let runner = Arc::new(Runner { schema: schema.clone(), limits, answers, too_costly });
        let slow_lane = Arc::new(SlowLane::new());
        Self { schema, db, planner: Planner::new(slow_lane.clone()), runner, slow_lane }
    }

    /// Parses, bounds and validates a request. `Err` holds the `errors` of a response without `data`.
    pub async fn prepare(&self, request: Request) -> Result<Operation, Vec<ServerError>> {
        self.planner.prepare(request, &self.runner.limits).await.map_err(|mut refusals| {
            for refusal in &mut refusals {
                errors::stamp(refusal);
            }
            refusals
        })
    }

    /// Runs a query in one read transaction, or a mutation's fields in one transaction each, and then
    /// waits for the bucket. `Err` refuses the request as a whole.
    pub async fn execute(&self, operation: Operation, asker: Asker) -> Result<Answer> {
        let session = Arc::new(Session::new(self.db.clone(), asker.caller).on_terms(asker.writes));
        if operation.kind() != OperationType::Query {
            session.authenticate().await?;
            let mut response = Box::pin(self.runner.resolve(operation, &session)).await;
            session.finish().await?;
            errors::mark_payload_failures(&mut response);
            return Answer::of(response);
        }
        let limits = &self.runner.limits;
        let deadline = Instant::now() + limits.query_timeout;
        let answer = tokio::time::timeout_at(deadline, self.query(operation, session, !asker.no_cache, deadline)).await;
        answer.map_err(|_| limits.timed_out())?
    }

    async fn query(
        &self,
        operation: Operation,
        session: Arc<Session>,
        reuse: bool,
        deadline: Instant,
    ) -> Result<Answer> {
        let runner = self.runner.clone();
        if operation.cost() < slow_lane::LEAST_COST {
            return runner.answer(operation, session, reuse, deadline).await;
        }
        if reuse {
            let (question, db_seq) = question(&operation, &session, deadline).await?;
            if let Some(kept) = runner.answers.get(&question, db_seq) {
                return Ok(kept);
            }
            session.finish().await?;
        }
        Box::pin(self.slow_lane.run(runner.answer(operation, session, reuse, deadline))).await
    }
}

/// Begins the query's read transaction, and returns what is being asked of which state.
async fn question(operation: &Operation, session: &Session, deadline: Instant) -> Result<(Question, u64)> {
    session
        .read(|read| {
            read.begin_answer(deadline.into_std());
            Ok((Question { operation: operation.identity(), viewer: read.viewer().clone() }, read.db_seq()))
        })
        .await
}

impl Runner {
    async fn answer(
        self: Arc<Self>,
        operation: Operation,
        session: Arc<Session>,
        reuse: bool,
        deadline: Instant,
    ) -> Result<Answer> {
        let (question, db_seq) = question(&operation, &session, deadline).await?;
        if let Some(kept) = reuse.then(|| self.answers.get(&question, db_seq)).flatten() {
            return Ok(kept);
        }
        let response = Box::pin(self.resolve(operation, &session)).await;
        let is_reusable = session.read(|read| Ok(read.answer_is_reusable())).await.unwrap_or(false);
        session.finish().await?;
        if Instant::now() >= deadline {
            return Err(self.limits.timed_out());
        }
        let answer = Answer::of(response)?;
        if reuse && is_reusable && answer.codes.is_empty() {
            self.answers.keep(question, db_seq, &answer);
        }
        Ok(answer)
    }

    async fn resolve(&self, operation: Operation, session: &Arc<Session>) -> Response {
        let meter = Meter::new(self.limits.max_cost, self.too_costly.clone());
        let request = operation.into_request().data(session.clone()).data(meter);
        // Unconstrained, because a forced yield in the middle of a list would split a loader's batch.
        tokio::task::unconstrained(self.schema.execute(request)).await
    }
}
