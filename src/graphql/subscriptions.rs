use async_graphql::{Context, Object, Subscription as subscription};
use futures_util::Stream;

use super::{
    feed::follow,
    session::{db, read},
};
use crate::{
    base::{Id, Result, SafeInt},
    domain::{
        activity::{self, ActivityCard},
        audit::{self, Transition},
        catalog::{self, Delivery, DeliveryChange},
        db::log_end,
    },
};

pub struct Subscription;

/// Events come over graphql-transport-ws, in the log's order, once the bucket holds them. To miss nothing, reconnect
/// with the last `seq` received as `afterSeq`. A stream ends in an error when its token or role no longer allows it.
#[subscription]
impl Subscription {
    /// Every log row. Maintainers and owners.
    async fn transition_added(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The row to start after: 0 for all, none for new events.")] after_seq: Option<SafeInt>,
    ) -> impl Stream<Item = Result<Transition>> {
        follow(ctx, after_seq, audit::transition_after, |row| row.seq)
    }

    /// Each new card of `activity`. Anyone.
    async fn activity_added(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The row to start after: 0 for all, none for new events.")] after_seq: Option<SafeInt>,
    ) -> impl Stream<Item = Result<ActivityCard>> {
        follow(ctx, after_seq, |read, seq| Ok(activity::cards_after(read, seq, 1)?.pop()), |card| card.seq)
    }

    /// A delivery was added, edited or restored, or its state changed. Anyone. Maintainers and owners also hear of
    /// every other event about a delivery, and of discarded deliveries.
    async fn delivery_changed(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Only this delivery. NOT_FOUND once the viewer cannot see it.")] id: Option<Id<Delivery>>,
        #[graphql(desc = "The row to start after: 0 for all, none for new events.")] after_seq: Option<SafeInt>,
    ) -> impl Stream<Item = Result<DeliveryChange>> {
        follow(ctx, after_seq, move |read, seq| catalog::next_change(read, id.as_ref(), seq), |change| change.seq)
    }
}

#[derive(Default)]
pub struct SubscriptionQuery;

#[Object]
impl SubscriptionQuery {
    /// The last durable log row that this answer reflects. Subscribe with it as `afterSeq` to miss nothing. Anyone.
    async fn log_seq(&self, ctx: &Context<'_>) -> Result<SafeInt> {
        let durable = db(ctx)?.durable_log_end();
        read(ctx, |read| {
            let end = log_end(read)?;
            if durable < end {
                // It will move with the bucket rather than with `db_seq`.
                read.forbid_reuse();
            }
            Ok(SafeInt(end.min(durable)))
        })
        .await
    }
}
