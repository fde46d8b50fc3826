use std::sync::Arc;

use async_graphql::{ComplexObject, Context, ID, Json, Object, SimpleObject};
use serde_json::Value;

use crate::{
    base::{Entity, Id, Result},
    domain::{
        catalog::{self, Delivery},
        notifications::{self, Notification, NotificationInput},
    },
    graphql::runtime::{Listing, Outcome, batch, connection, paged, read, write},
};

connection!(NotificationConnection, NotificationEdge, Notification);

#[ComplexObject]
impl Notification {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.seq.0)
    }

    /// The delivery that it is about. Null if there is none, and below maintainer once that is discarded.
    async fn delivery(&self, ctx: &Context<'_>) -> Outcome<Arc<Delivery>> {
        batch(ctx, catalog::deliveries_by_slug, self.slug.clone()?).await.transpose()
    }

    /// Details for a client, which differ by event. Who filed a report is left out for everyone but owners.
    async fn payload(&self, ctx: &Context<'_>) -> Outcome<Json<Value>> {
        read(ctx, |read| Ok(self.payload_for(read.viewer()).map(Json))).await.transpose()
    }
}

#[derive(Default)]
pub struct NotificationQuery;

#[Object]
impl NotificationQuery {
    /// The caller's own cards, newest first. Anyone who is signed in. Reading them marks none as seen.
    async fn notifications(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
        #[graphql(default, desc = "The dismissed ones instead, last dismissed first.")] archived: bool,
    ) -> Outcome<NotificationConnection> {
        let list = |read: &mut _, page: &_| notifications::notifications(read, archived, page).map(Listing::counted);
        Some(paged(ctx, (first, after, last, before), list).await)
    }

    /// How many of the caller's active cards have not been marked as seen. Zero if anonymous.
    async fn unread_notification_count(&self, ctx: &Context<'_>) -> Result<i64> {
        read(ctx, notifications::count_unread).await
    }
}

/// What a change to a card returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct NotificationPayload {
    /// The card afterwards.
    notification: Notification,
}

/// What marking cards as seen returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct NotificationsSeenPayload {
    /// How many are still unread.
    unread_count: i64,
}

/// What a service's change to other people's cards returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct NotificationCountPayload {
    /// How many cards it wrote or dismissed.
    count: usize,
}

#[derive(Default)]
pub struct NotificationMutation;

#[Object]
impl NotificationMutation {
    /// Marks the caller's cards as seen. It passes over those that are seen, dismissed or someone else's.
    async fn notifications_mark_seen(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Up to 1,000 cards that were shown. All of them, if left out.")] ids: Option<
            Vec<Id<Notification>>,
        >,
    ) -> Outcome<NotificationsSeenPayload> {
        write(ctx, move |tx| {
            Ok(NotificationsSeenPayload { unread_count: notifications::mark_seen(tx, ids.as_deref())? })
        })
        .await
    }

    /// Moves one of the caller's cards to their archive, which keeps the last 200.
    async fn notification_dismiss(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The card.")] id: Id<Notification>,
    ) -> Outcome<NotificationPayload> {
        write(ctx, move |tx| Ok(NotificationPayload { notification: notifications::dismiss(tx, &id)? })).await
    }

    /// Makes one of the caller's archived cards active again.
    async fn notification_restore(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The card.")] id: Id<Notification>,
    ) -> Outcome<NotificationPayload> {
        write(ctx, move |tx| Ok(NotificationPayload { notification: notifications::restore(tx, &id)? })).await
    }

    /// Sends a card on something that happened in another service. A repeat changes nothing. Pipelines and owners.
    async fn notification_post(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The card, and who gets it.")] input: NotificationInput,
    ) -> Outcome<NotificationCountPayload> {
        write(ctx, move |tx| Ok(NotificationCountPayload { count: notifications::post(tx, input)? })).await
    }

    /// Dismisses everyone's cards whose cause is gone. Pipelines and owners.
    async fn notifications_dismiss_by_key(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Up to 1,000 keys that cards were posted with.")] source_keys: Vec<String>,
    ) -> Outcome<NotificationCountPayload> {
        write(ctx, move |tx| Ok(NotificationCountPayload { count: notifications::dismiss_by_key(tx, &source_keys)? }))
            .await
    }
}
