//! The operations of one socket. Each runs in a task of its own, so a blocked socket never suspends one that is
//! holding a database connection.

use std::{panic::AssertUnwindSafe, sync::Arc};

use async_graphql::{Data, Executor, Request, Response, Value, parser::types::OperationType};
use futures_util::{
    FutureExt, StreamExt,
    stream::{self, BoxStream},
};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::Instrument;

use crate::{
    base::{Code, Error, Result},
    domain::access::Caller,
    graphql::{Asker, Operation, WriteTerms, error_response},
    http::{
        Services, auth,
        graphql::run,
        guesses,
        traffic::{Places, Visitor},
    },
};

#[derive(Clone)]
pub struct Operations {
    services: Arc<Services>,
    visitor: Visitor,
    places: Arc<Places>,
    /// Queries and mutations whose answers have not been handed over yet.
    unanswered: TaskTracker,
}

impl Operations {
    pub fn new(services: Arc<Services>, visitor: Visitor) -> Self {
        let most = services.traffic.limits.max_subscriptions_per_connection.get();
        let places = Arc::new(Places::new("operations on this socket", "--max-subscriptions-per-connection", most));
        Self { services, visitor, places, unanswered: TaskTracker::new() }
    }

    /// The caller that `connection_init` names, or else the one that the upgrade did.
    pub async fn identify(&self, payload: &serde_json::Value, upgraded: Caller) -> Result<Caller> {
        let Self { services, visitor, .. } = self;
        let mut given = payload.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let Some((_, authorization)) = given.find(|(name, _)| name.eq_ignore_ascii_case("authorization")) else {
            return Ok(upgraded);
        };
        let authorization = authorization.as_str().unwrap_or_default();
        let authorization = guesses::stand_in(services, *visitor, authorization).unwrap_or(authorization);
        let checked = match auth::bearer(services, authorization) {
            Ok(caller) => services.api.authenticate(caller.clone()).await.map(|()| caller),
            refused => refused,
        };
        if checked.as_ref().is_err_and(|refusal| refusal.code == Code::Unauthenticated) {
            guesses::count_failure(services, *visitor)?;
        }
        checked
    }

    /// Refuses further operations, and waits for the answers that are owed.
    pub async fn finish(&self) {
        self.unanswered.close();
        self.unanswered.wait().await;
    }

    fn start(&self, request: Request, caller: Caller) -> Result<BoxStream<'static, Response>> {
        self.services.check_running()?;
        if self.unanswered.is_closed() {
            return Err(Error::unavailable("The server is shutting down. Try again shortly."));
        }
        let place = self.places.take()?;
        let writes = match request.extensions.get("idempotencyKey") {
            None | Some(Value::Null) => WriteTerms::default(),
            Some(Value::String(key)) => WriteTerms::keyed(key, &request)?,
            Some(_) => return Err(Error::invalid("idempotencyKey", "must be a string.")),
        };
        // The stream keeps the debt until it is dropped, unless this turns out to be a subscription.
        let (debt, (owe, owed)) = (self.unanswered.token(), oneshot::channel());
        let (responses, mut received) = mpsc::channel(1);
        let (own, asker) = (self.clone(), Asker { caller, no_cache: false, writes });
        let work = async move {
            let answering = async {
                let prepared = own.services.api.prepare(request).await;
                match &prepared {
                    Ok(operation) if operation.kind() == OperationType::Subscription => drop(debt),
                    _ => drop(owe.send(debt)),
                }
                match prepared {
                    Ok(operation) => own.run(operation, asker, &responses).await?,
                    Err(errors) => drop(responses.send(Response::from_errors(errors)).await),
                }
                Ok(())
            };
            let outcome = AssertUnwindSafe(answering).catch_unwind().await;
            if let Err(error) = outcome.unwrap_or_else(|_| Err(Error::internal("an operation panicked"))) {
                responses.send(error_response(error)).await.ok();
            }
        };
        let held = (AbortOnDropHandle::new(tokio::spawn(Box::pin(work.in_current_span()))), place, owed);
        let responses = stream::poll_fn(move |cx| {
            let _until_the_stream_is_dropped = &held;
            received.poll_recv(cx)
        });
        Ok(responses.boxed())
    }

    async fn run(&self, operation: Operation, asker: Asker, responses: &mpsc::Sender<Response>) -> Result<()> {
        let Self { services, visitor, .. } = self;
        if operation.kind() != OperationType::Subscription {
            let answer = run::once(services, *visitor, operation, asker).await?;
            responses.send(serde_json::from_slice(&answer.body)?).await.ok();
            return Ok(());
        }
        let _place = services.traffic.place_for(OperationType::Subscription)?;
        let mut events = services.api.subscribe(operation, asker.caller);
        // Room first, so that an event is read, and its viewer checked, only when it can be sent.
        while let Ok(room) = responses.reserve().await
            && let Some(event) = events.next().await?
        {
            let event: Response = serde_json::from_slice(&event.body)?;
            let is_last = event.data == Value::Null;
            room.send(event);
            if is_last {
                break;
            }
        }
        Ok(())
    }
}

impl Executor for Operations {
    async fn execute(&self, request: Request) -> Response {
        self.execute_stream(request, None).next().await.unwrap_or_default()
    }

    fn execute_stream(&self, request: Request, connection: Option<Arc<Data>>) -> BoxStream<'static, Response> {
        let caller = connection.and_then(|data| data.get(&std::any::TypeId::of::<Caller>())?.downcast_ref().cloned());
        let started = self.start(request, caller.unwrap_or(Caller::Anonymous));
        started.unwrap_or_else(|refusal| stream::iter([error_response(refusal)]).boxed())
    }
}
