//! Admits and runs an operation under the traffic limits, for HTTP and WebSockets alike.

use std::{sync::Arc, time::Instant};

use async_graphql::Request;
use tracing::Instrument;

use crate::{
    base::{Error, Result, Share},
    domain::access::Caller,
    graphql::{Answer, MutationGuards, Operation, OperationKind, Rejection, Requester},
    http::{
        Services,
        following::{Credentials, Forwardable, Relayed},
        traffic::Visitor,
    },
};

/// A valid operation that has its permit to run.
pub struct Admitted {
    pub operation: Operation,
    pub requester: Requester,
    pub visitor: Visitor,
    pub permit: Share,
    /// Kept by a follower that may have to pass the request on.
    original: Option<Forwardable>,
}

pub struct Answered {
    pub answer: Answer,
    /// To be held until the answer has been passed on.
    pub permit: Share,
    /// Set if this server is a follower, and had the answer from the writer.
    pub relayed: Option<Relayed>,
}

pub async fn admit(
    services: &Services,
    visitor: Visitor,
    requester: Requester,
    mut request: Request,
    credentials: impl FnOnce() -> Result<Credentials>,
) -> Result<Admitted, Rejection> {
    // A long document may have to wait before its kind is known, so it starts with a query's permit.
    let query_permit = services.traffic.permit_for(OperationKind::Query, &requester.client)?;
    let mut original = None;
    if services.following().is_some_and(|following| following.forwards()) {
        services.api.expand(&mut request)?;
        original = Some(Forwardable::new(&request, credentials()?));
    }
    let operation = services.api.prepare(request, &requester).await?;
    let permit = match operation.kind() {
        OperationKind::Query => query_permit,
        kind => services.traffic.permit_for(kind, &requester.client)?,
    };
    Ok(Admitted { operation, requester, visitor, permit, original })
}

/// What a transport has read from a request besides the operation.
pub struct Options {
    /// Whether a query may get a cached or shared answer.
    pub may_reuse: bool,
    pub guards: MutationGuards,
}

/// Runs a query or a mutation, here or on the writer.
pub async fn query_or_mutate(services: &Arc<Services>, admitted: Admitted, options: Options) -> Result<Answered> {
    let kind = admitted.operation.kind();
    let began = Instant::now();
    let outcome = if kind == OperationKind::Query {
        query(services, admitted, options.may_reuse).await
    } else {
        Box::pin(mutate(services, admitted, options.guards)).await
    };
    let metrics = &services.metrics;
    metrics.operation(kind.name(), began.elapsed());
    outcome.iter().flat_map(|answered| answered.answer.codes()).for_each(|code| metrics.error(*code));
    outcome
}

async fn query(services: &Services, admitted: Admitted, may_reuse: bool) -> Result<Answered> {
    let Admitted { operation, requester, visitor, permit, original } = admitted;
    let client = requester.client.clone();
    let answer = services.api.query(operation, requester, may_reuse).await?;
    if let Some((following, original)) = services.following().zip(original)
        && answer.needs_writer()
        // If the writer cannot be asked, the fields that a follower has are still worth having.
        && let Ok((answer, relayed)) =
            Box::pin(following.forward_graphql(&services.api, original, false, visitor, &client)).await
    {
        return Ok(Answered { answer, permit, relayed: Some(relayed) });
    }
    Ok(Answered { answer, permit, relayed: None })
}

async fn mutate(services: &Arc<Services>, admitted: Admitted, mut guards: MutationGuards) -> Result<Answered> {
    let Admitted { operation, requester, visitor, permit, original } = admitted;
    if let Some(following) = services.following() {
        let original = original.ok_or_else(Error::writer_only)?;
        let forwarded = following.forward_graphql(&services.api, original, true, visitor, &requester.client);
        let (answer, relayed) = forwarded.await?;
        return Ok(Answered { answer, permit, relayed: Some(relayed) });
    }
    if matches!(requester.caller, Caller::Anonymous) {
        let traffic = services.traffic.clone();
        guards.limit_rate(move || traffic.anonymous_writes.spend(visitor))?;
        services.traffic.anonymous_bytes.spend_many(visitor, operation.argument_bytes())?;
    }
    // In a task of its own, so that a client that goes away cannot stop it between two fields.
    let task_services = services.clone();
    let mutation = async move {
        let answer = task_services.api.mutate(operation, requester, guards).await?;
        Ok(Answered { answer, permit, relayed: None })
    };
    services.traffic.tasks.spawn(Box::pin(mutation.in_current_span())).await.map_err(Error::internal)?
}
