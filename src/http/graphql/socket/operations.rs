//! The operations of one socket. Each runs in a task of its own, so a blocked socket never suspends one that is
//! holding a database connection.

use std::{panic::AssertUnwindSafe, sync::Arc};

use async_graphql::{Data, Executor, Request, Response, Value};
use axum::http::header::AUTHORIZATION;
use futures_util::{
    FutureExt, StreamExt,
    stream::{self, BoxStream},
};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::Instrument;

use super::protocol::{ProtocolState, Reply};
use crate::{
    base::{Code, Error, Result},
    domain::access::Caller,
    graphql::{MutationGuards, OperationKind, Rejection},
    http::{
        Services, auth,
        following::Credentials,
        graphql::run::{self, Admitted, Answered, Options},
        guesses,
        headers::IDEMPOTENCY_KEY,
        traffic::{FixedLimit, Visitor},
    },
};

/// Who a socket's operations are from, and the headers that would show it to the writer.
#[derive(Clone)]
pub struct SocketCaller {
    pub caller: Caller,
    pub credentials: Credentials,
}

#[derive(Clone)]
pub struct Operations {
    services: Arc<Services>,
    visitor: Visitor,
    protocol_state: Arc<ProtocolState>,
    permits: Arc<FixedLimit>,
    /// Queries and mutations whose answers have not been handed over yet.
    unanswered: TaskTracker,
}

impl Operations {
    pub fn new(services: Arc<Services>, visitor: Visitor, protocol_state: Arc<ProtocolState>) -> Self {
        let most = services.traffic.limits.max_subscriptions_per_connection;
        let permits =
            Arc::new(FixedLimit::new("operations on this socket", "--max-subscriptions-per-connection", most));
        Self { services, visitor, protocol_state, permits, unanswered: TaskTracker::new() }
    }

    /// The caller that `connection_init` names, or else the one that the upgrade did.
    pub async fn identify(&self, payload: &serde_json::Value, upgraded: SocketCaller) -> Result<SocketCaller> {
        let Self { services, visitor, .. } = self;
        // Several clients send it under `headers`.
        let objects = [Some(payload), entry(payload, "headers")];
        let Some(authorization) = objects.into_iter().find_map(|object| entry(object?, "authorization")) else {
            return Ok(upgraded);
        };
        let authorization = authorization.as_str().unwrap_or_default();
        let authorization = guesses::mask_operator_token(services, *visitor, authorization).unwrap_or(authorization);
        let checked = match auth::bearer(services, authorization) {
            Ok(caller) => services.api.identify(caller, visitor.address()).await.map(|requester| requester.caller),
            refused => refused,
        };
        if checked.as_ref().is_err_and(|refusal| refusal.code == Code::Unauthenticated) {
            guesses::count_failure(services, *visitor)?;
        }
        Ok(SocketCaller {
            caller: checked?,
            credentials: upgraded.credentials.with(AUTHORIZATION, Some(authorization))?,
        })
    }

    /// Refuses further operations, and waits for the answers to those that have begun.
    pub async fn finish(&self) {
        self.unanswered.close();
        self.unanswered.wait().await;
    }

    fn start(&self, request: Request, socket_caller: SocketCaller) -> Result<BoxStream<'static, Reply>> {
        self.services.check_running()?;
        if self.unanswered.is_closed() {
            return Err(Error::unavailable("The server is shutting down. Try again shortly."));
        }
        let permit = self.permits.take()?;
        let key = match request.extensions.get("idempotencyKey") {
            None | Some(Value::Null) => None,
            Some(Value::String(key)) => Some(key.clone()),
            Some(_) => return Err(Error::invalid("idempotencyKey", "must be a string.")),
        };
        let guards = key.as_ref().map(|key| MutationGuards::keyed(key, &request)).transpose()?.unwrap_or_default();
        // Shutdown waits while this token lives. The stream keeps it, unless this turns out to be a subscription.
        let in_flight = self.unanswered.token();
        let (hand_to_stream, kept_by_stream) = oneshot::channel();
        let (replies, mut received) = mpsc::channel(1);
        let operations = self.clone();
        let work = async move {
            let answering = async {
                let admitted = operations.admit(request, socket_caller, key).await;
                match &admitted {
                    Ok(admitted) if admitted.operation.kind() == OperationKind::Subscription => drop(in_flight),
                    _ => drop(hand_to_stream.send(in_flight)),
                }
                operations.run(admitted?, guards, &replies).await
            };
            let outcome = AssertUnwindSafe(answering).catch_unwind().await;
            if let Err(rejection) = outcome.unwrap_or_else(|_| Err(Error::internal("an operation panicked").into())) {
                replies.send(Box::new(Reply::rejecting(rejection))).await.ok();
            }
        };
        let held = (AbortOnDropHandle::new(tokio::spawn(Box::pin(work.in_current_span()))), permit, kept_by_stream);
        let replies = stream::poll_fn(move |cx| {
            let _until_the_stream_is_dropped = &held;
            received.poll_recv(cx)
        });
        Ok(replies.map(|reply| *reply).boxed())
    }

    async fn admit(
        &self,
        request: Request,
        socket_caller: SocketCaller,
        key: Option<String>,
    ) -> Result<Admitted, Rejection> {
        let requester = self.services.api.identify(socket_caller.caller, self.visitor.address()).await?;
        let credentials = || socket_caller.credentials.with(IDEMPOTENCY_KEY, key.as_deref());
        run::admit(&self.services, self.visitor, requester, request, credentials).await
    }

    /// Replies are boxed because a channel sets aside room for 32 of them.
    async fn run(
        &self,
        admitted: Admitted,
        guards: MutationGuards,
        replies: &mpsc::Sender<Box<Reply>>,
    ) -> Result<(), Rejection> {
        if admitted.operation.kind() != OperationKind::Subscription {
            let Answered { answer, permit, .. } =
                Box::pin(run::query_or_mutate(&self.services, admitted, Options { may_reuse: true, guards })).await?;
            replies.send(Box::new(Reply::answering(answer, Some(permit)))).await.ok();
            return Ok(());
        }
        let Admitted { operation, requester, permit: _permit, .. } = admitted;
        let mut events = self.services.api.subscribe(operation, requester);
        // Room first, so that an event is read, and its viewer checked, only when it can be sent.
        while let Ok(room) = replies.reserve().await
            && let Some(event) = events.next().await
        {
            room.send(Box::new(Reply::answering(event, None)));
        }
        Ok(())
    }
}

/// The value under `name`, in any case, unless it is null.
fn entry<'a>(object: &'a serde_json::Value, name: &str) -> Option<&'a serde_json::Value> {
    let mut entries = object.as_object()?.iter();
    entries.find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_null()).map(|(_, value)| value)
}

impl Executor for Operations {
    async fn execute(&self, request: Request) -> Response {
        self.execute_stream(request, None).next().await.unwrap_or_default()
    }

    fn execute_stream(&self, request: Request, connection: Option<Arc<Data>>) -> BoxStream<'static, Response> {
        let socket_caller =
            connection.and_then(|data| data.get(&std::any::TypeId::of::<SocketCaller>())?.downcast_ref().cloned());
        let socket_caller = socket_caller.ok_or_else(|| Error::internal("an operation came before connection_init"));
        let started = socket_caller.and_then(|socket_caller| self.start(request, socket_caller));
        let replies = started.unwrap_or_else(|refusal| stream::iter([Reply::rejecting(refusal.into())]).boxed());
        let protocol_state = self.protocol_state.clone();
        replies.map(move |reply| protocol_state.placeholder_for(reply)).boxed()
    }
}
