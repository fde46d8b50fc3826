use async_graphql::{Context, Object, Subscription as subscription};
use futures_util::Stream;

use crate::{
    base::{Id, Result, SafeInt},
    domain::{
        access::Caller,
        activity::{self, ActivityCard},
        audit::{self, Transition},
        catalog::{self, Delivery, DeliveryChange},
        db::{Read, log_end},
        notifications::{self, Notification},
    },
    graphql::runtime::{Sequence, Topic, TopicFinder, caller, db, event_stream, read},
};

const LOG: &str = "log";
const ACTIVITY: &str = "activity";
const DELIVERY_EVENTS: &str = "deliveries";
const PUBLIC_DELIVERY_EVENTS: &str = "public deliveries";

fn delivery_topic(slug: &str) -> Topic {
    Topic(format!("delivery {slug}"))
}

fn inbox_topic(subject: &str) -> Topic {
    Topic(format!("inbox {subject}"))
}

/// Says which of the streams below a commit concerns.
#[derive(Default)]
pub struct ChangedTopics {
    last_card_seq: i64,
}

impl TopicFinder for ChangedTopics {
    fn topics_after(&mut self, read: &mut Read, log_seq: i64) -> Result<Vec<Topic>> {
        let mut topics = if log_end(read)? > log_seq { topics_in_log(read, log_seq)? } else { Vec::new() };
        let recipients = notifications::recipients_after_unchecked(read, self.last_card_seq)?;
        if !recipients.is_empty() {
            self.last_card_seq = notifications::last_card_seq_unchecked(read)?;
            topics.extend(recipients.iter().map(|subject| inbox_topic(subject)));
        }
        Ok(topics)
    }
}

fn topics_in_log(read: &mut Read, seq: i64) -> Result<Vec<Topic>> {
    let touched = catalog::touched_after_unchecked(read, seq)?;
    let general = [
        (LOG, true),
        (ACTIVITY, activity::has_cards_after_unchecked(read, seq)?),
        (DELIVERY_EVENTS, !touched.is_empty()),
        (PUBLIC_DELIVERY_EVENTS, touched.iter().any(|touch| touch.is_public)),
    ];
    let general = general.into_iter().filter(|(_, has_news)| *has_news).map(|(name, _)| Topic(name.into()));
    Ok(general.chain(touched.iter().map(|touch| delivery_topic(&touch.slug))).collect())
}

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
        event_stream(ctx, Topic(LOG.into()), Sequence::LogRows, after_seq, audit::transition_after, |row| row.seq)
    }

    /// Each new card of `activity`. Anyone.
    async fn activity_added(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The row to start after: 0 for all, none for new events.")] after_seq: Option<SafeInt>,
    ) -> impl Stream<Item = Result<ActivityCard>> {
        event_stream(
            ctx,
            Topic(ACTIVITY.into()),
            Sequence::LogRows,
            after_seq,
            |read, seq| Ok(activity::cards_after(read, seq, 1)?.pop()),
            |card| card.seq,
        )
    }

    /// A delivery was added, edited, restored, rated or given new timestamps, its reciter was edited, or its state
    /// changed. Anyone. Its holder and pipelines also hear of marks and send-backs. Maintainers and owners hear of every
    /// event about a delivery.
    async fn delivery_changed(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Only this delivery. NOT_FOUND once the viewer cannot see it.")] id: Option<Id<Delivery>>,
        #[graphql(desc = "The row to start after: 0 for all, none for new events.")] after_seq: Option<SafeInt>,
    ) -> impl Stream<Item = Result<DeliveryChange>> {
        let topic = match id.as_ref().and_then(|id| id.key().ok()) {
            Some(slug) => delivery_topic(&slug),
            None if matches!(caller(ctx), Ok(Caller::Anonymous)) => Topic(PUBLIC_DELIVERY_EVENTS.into()),
            None => Topic(DELIVERY_EVENTS.into()),
        };
        event_stream(
            ctx,
            topic,
            Sequence::LogRows,
            after_seq,
            move |read, seq| catalog::next_change(read, id.as_ref(), seq),
            |change| change.seq,
        )
    }

    /// Each new card of the caller's `notifications`. Anyone who is signed in. Its `seq` counts cards, not log rows.
    async fn notification_added(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The card to start after: 0 for all, none for new ones.")] after_seq: Option<SafeInt>,
    ) -> impl Stream<Item = Result<Notification>> {
        // A caller who cannot be looked up is refused by the stream itself.
        let subject = read(ctx, |read| Ok(read.viewer().actor().map(|actor| actor.subject.clone()))).await;
        let topic = inbox_topic(&subject.ok().flatten().unwrap_or_default());
        let sequence = Sequence::Rows(notifications::last_card_seq_unchecked);
        event_stream(ctx, topic, sequence, after_seq, notifications::card_after, |card| card.seq)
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
