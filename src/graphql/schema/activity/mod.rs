use async_graphql::{ComplexObject, Context, Object, SimpleObject};

use crate::{
    base::{Result, Timestamp},
    domain::{
        access::{self, User},
        activity::{self, ActivityCard, Tombstone},
        audit::{self, Transition},
    },
    graphql::runtime::{Listing, Outcome, batch, connection, paged, write},
};

connection!(ActivityCardConnection, ActivityCardEdge, ActivityCard);
connection!(ActivityTombstoneConnection, ActivityTombstoneEdge, Tombstone);

#[ComplexObject]
impl Tombstone {
    /// Who hid the card. Null if it was imported.
    async fn hidden_by(&self, ctx: &Context<'_>) -> Outcome<User> {
        batch(ctx, access::users_by_subject, self.hider.clone()?).await.transpose()
    }

    /// The log row behind the card. Null if no row has this hash.
    async fn transition(&self, ctx: &Context<'_>) -> Outcome<Transition> {
        batch(ctx, audit::rows_by_hash, self.audit_id.clone()).await.transpose()
    }
}

#[derive(Default)]
pub struct ActivityQuery;

#[Object]
impl ActivityQuery {
    /// News of public deliveries, newest first. Anyone.
    async fn activity(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
        #[graphql(desc = "The earliest time to include. By default, the first day of the previous UTC month.")]
        since: Option<Timestamp>,
    ) -> Result<ActivityCardConnection> {
        paged(ctx, (first, after, last, before), |read, page| {
            let since = since.map_or_else(|| activity::default_since(read), Ok)?;
            Ok(Listing::new(activity::cards(read, since, page)?, move |read| activity::count_cards(read, since)))
        })
        .await
    }

    /// The cards that are hidden, in the order of their hiding. Owners.
    async fn activity_tombstones(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Outcome<ActivityTombstoneConnection> {
        let list =
            |read: &mut _, page: &_| Ok(Listing::new(activity::tombstones(read, page)?, activity::count_tombstones));
        Some(paged(ctx, (first, after, last, before), list).await)
    }
}

/// What hiding or restoring a card returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ActivityTombstonePayload {
    /// The tombstone that now hides the card, or the one that was removed.
    tombstone: Tombstone,
}

#[derive(Default)]
pub struct ActivityMutation;

#[Object]
impl ActivityMutation {
    /// Hides a card from everyone; its log row stays. Owners. Hiding it again changes nothing.
    async fn activity_card_hide(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The card's `auditId`.")] audit_id: String,
        #[graphql(desc = "Why, for the log: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<ActivityTombstonePayload> {
        write(ctx, move |tx| Ok(ActivityTombstonePayload { tombstone: activity::hide_card(tx, &audit_id, &reason)? }))
            .await
    }

    /// Shows a hidden card again. Owners. NOT_FOUND if it is not hidden.
    async fn activity_card_restore(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The tombstone's `auditId`.")] audit_id: String,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<ActivityTombstonePayload> {
        write(ctx, move |tx| {
            Ok(ActivityTombstonePayload { tombstone: activity::restore_card(tx, &audit_id, reason.as_deref())? })
        })
        .await
    }
}
