//! Runs a query or a mutation under the traffic limits, for HTTP and WebSockets alike.

use std::{sync::Arc, time::Instant};

use async_graphql::parser::types::OperationType;
use tracing::Instrument;

use crate::{
    base::{Error, Result},
    domain::access::Caller,
    graphql::{Answer, Asker, Operation},
    http::{Services, traffic::Visitor},
};

pub async fn once(services: &Arc<Services>, visitor: Visitor, operation: Operation, asker: Asker) -> Result<Answer> {
    let kind = if operation.kind() == OperationType::Query { "query" } else { "mutation" };
    let (metrics, began) = (services.db.replica().metrics(), Instant::now());
    let outcome = within_limits(services, visitor, operation, asker).await;
    metrics.operation(kind, began.elapsed());
    outcome.iter().flat_map(|answer| &answer.codes).for_each(|code| metrics.error(*code));
    outcome
}

async fn within_limits(
    services: &Arc<Services>,
    visitor: Visitor,
    operation: Operation,
    mut asker: Asker,
) -> Result<Answer> {
    let place = services.traffic.place_for(operation.kind())?;
    if operation.kind() == OperationType::Query {
        return services.api.execute(operation, asker).await;
    }
    if matches!(asker.caller, Caller::Anonymous) {
        let traffic = services.traffic.clone();
        asker.writes.charge(move || traffic.anonymous_writes.spend(visitor))?;
    }
    // In a task of its own, so that a client that goes away cannot stop it between two fields.
    let own = services.clone();
    let mutation = async move {
        let _place = place;
        own.api.execute(operation, asker).await
    };
    services.traffic.tasks.spawn(Box::pin(mutation.in_current_span())).await.map_err(Error::internal)?
}
