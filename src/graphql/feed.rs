//! Runs subscriptions. Each pulls one event at a time from the log, in a read transaction of its own, so a slow
//! client holds no memory and no connection, and every event passes the checks that a query would.

use std::{sync::Arc, time::Duration};

use async_graphql::{Context, Response};
use futures_util::{Stream, StreamExt, stream, stream::BoxStream};

use super::{
    Answer, Api, Operation,
    session::{Session, db, read, release},
};
use crate::{
    base::{Code, Error, Result, SafeInt, engine::Meter},
    domain::{access::Caller, db::Read},
};

/// How often an idle stream looks at its credential, which can expire without any commit.
const RECHECK: Duration = Duration::from_secs(2);
/// One commit can wake every subscription at once, so an event may cost far less than a query.
const MOST_FIELDS: u64 = 5_000;

/// The responses of one subscription.
pub struct Events {
    responses: BoxStream<'static, Response>,
    session: Arc<Session>,
}

impl Api {
    /// Refuses a credential that is not live.
    pub async fn authenticate(&self, caller: Caller) -> Result<()> {
        Session::new(self.db.clone(), caller).authenticate().await
    }

    pub fn subscribe(&self, operation: Operation, caller: Caller) -> Events {
        let session = Arc::new(Session::new(self.db.clone(), caller));
        let too_large = format!("An event has more than {MOST_FIELDS} fields. Select fewer, and query for the rest.");
        let meter = Meter::new(MOST_FIELDS, Arc::new(Error::new(Code::Invalid, too_large)));
        let responses = self.schema.execute_stream(operation.into_request().data(session.clone()).data(meter));
        Events { responses, session }
    }
}

impl Events {
    pub async fn next(&mut self) -> Result<Option<Answer>> {
        // Unconstrained, because a forced yield in the middle of a list would split a loader's batch.
        let response = tokio::task::unconstrained(self.responses.next()).await;
        self.session.finish().await?;
        response.map(Answer::of).transpose()
    }
}

/// `first_after` finds the viewer's first event after a log row, and refuses a viewer who may have none.
pub fn follow<T>(
    ctx: &Context<'_>,
    after: Option<SafeInt>,
    first_after: impl Fn(&mut Read, i64) -> Result<Option<T>>,
    seq_of: fn(&T) -> SafeInt,
) -> impl Stream<Item = Result<T>> {
    let feed = Feed { first_after, seq_of, position: after.map(|seq| seq.0) };
    stream::try_unfold(feed, move |mut feed| async move { Ok(Some((feed.next(ctx).await?, feed))) })
}

struct Feed<F, T> {
    first_after: F,
    seq_of: fn(&T) -> SafeInt,
    /// Every log row up to this one has been dealt with.
    position: Option<i64>,
}

impl<T, F: Fn(&mut Read, i64) -> Result<Option<T>>> Feed<F, T> {
    /// Leaves the transaction open, for the event's edges to be read in.
    async fn next(&mut self, ctx: &Context<'_>) -> Result<T> {
        let db = db(ctx)?;
        loop {
            let durable_seq = db.replica().status().durable_seq;
            let end = db.durable_log_end();
            let position = self.position.unwrap_or(end);
            let first_after = &self.first_after;
            let look = |read: &mut Read| Ok((first_after(read, position)?, read.viewer().actor().is_none()));
            let (event, is_anonymous) = read(ctx, look).await?;
            if let Some(event) = event.filter(|event| (self.seq_of)(event).0 <= end) {
                self.position = Some((self.seq_of)(&event).0);
                ctx.data_opt::<Meter>().inspect(|meter| meter.refill(MOST_FIELDS));
                return Ok(event);
            }
            self.position = Some(position.max(end));
            release(ctx).await;

            let pushed = db.replica().when(|status| status.durable_seq > durable_seq);
            if is_anonymous {
                pushed.await;
            } else {
                tokio::time::timeout(RECHECK, pushed).await.ok();
            }
        }
    }
}
