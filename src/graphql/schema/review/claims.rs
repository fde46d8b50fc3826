use std::{cmp::Reverse, sync::Arc};

use async_graphql::{ComplexObject, Context, ID, Object};

use crate::{
    base::{Entity, Id, Result},
    domain::{
        access::{self, User, UserInput},
        catalog::{self, Delivery},
        review::{self, Checklist, Claim, CloseReason, ReadyForm, ReadyInput, SendBack},
    },
    graphql::{
        runtime::{Outcome, PageArguments, batch, batch_required, connection, page_among, read, write},
        schema::catalog::DeliveryPayload,
    },
};

connection!(ClaimConnection, ClaimEdge, Claim);

/// Newest first.
pub fn claim_page(
    ctx: &Context<'_>,
    arguments: PageArguments,
    claims: Option<Arc<Vec<Claim>>>,
) -> Result<ClaimConnection> {
    page_among(ctx, arguments, claims, |claim| Reverse(claim.key))
}

#[ComplexObject]
impl Claim {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.key)
    }

    /// Who holds or held it.
    async fn assignee(&self, ctx: &Context<'_>) -> Result<User> {
        batch_required(ctx, access::users_by_subject, self.subject.clone()).await
    }

    /// What is reviewed. Null only if the delivery's stored row cannot be read.
    async fn delivery(&self, ctx: &Context<'_>) -> Outcome<Arc<Delivery>> {
        batch(ctx, catalog::deliveries_by_slug, self.slug.clone()).await.transpose()
    }

    /// What was handed in on marking it ready. Null if it is not marked, and below maintainer except for pipelines.
    async fn form(&self, ctx: &Context<'_>) -> Outcome<ReadyForm> {
        read(ctx, |read| Ok(self.form_for(read.viewer()))).await.transpose()
    }

    /// Each time that it was sent back, with the reason, newest first.
    async fn send_backs(&self, ctx: &Context<'_>) -> Result<Vec<SendBack>> {
        Ok(batch(ctx, review::notes_by_claim, self.key).await?.unwrap_or_default().send_backs)
    }

    /// How it ended. Null while it is open.
    async fn close_reason(&self) -> Option<CloseReason> {
        self.how_closed()
    }

    /// Why it ended, in the words of whoever ended it. Null if they gave none.
    async fn close_note(&self, ctx: &Context<'_>) -> Outcome<String> {
        batch(ctx, review::notes_by_claim, self.key).await.map(|notes| notes?.close_note).transpose()
    }
}

#[derive(Default)]
pub struct ClaimMutation;

#[Object]
impl ClaimMutation {
    /// Takes a delivery that awaits review. Anyone who is signed in. CONFLICT with ALREADY_CLAIMED, WRONG_STATE
    /// or DISCARDED, or below owner with OTHER_ACTIVE_CLAIM and `blockingSlug` while another is not marked ready.
    async fn delivery_claim(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::claim(tx, &id).map(DeliveryPayload::of)).await
    }

    /// Gives up a claim, which the log calls reciter.released. Its holder only.
    /// CONFLICT with WRONG_STATE or MARKED_READY.
    async fn delivery_unclaim(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::unclaim(tx, &id).map(DeliveryPayload::of)).await
    }

    /// Hands a review in, which frees its holder to claim another. Its holder only.
    /// INVALID lists the `unticked` boxes. CONFLICT with WRONG_STATE, DISCARDED, MARKED_READY or VOUCHER_REQUIRED.
    async fn delivery_mark_ready(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "Every box must be true, except for an owner, who bypasses it.")] checklist: Option<Checklist>,
        #[graphql(desc = "What was checked. Up to 4,000 characters.")] comment_checks: Option<String>,
        #[graphql(desc = "What is still wrong. Up to 4,000 characters.")] comment_issues: Option<String>,
    ) -> Outcome<DeliveryPayload> {
        let input = ReadyInput { checklist, comment_checks, comment_issues };
        write(ctx, move |tx| review::mark_ready(tx, &id, input).map(DeliveryPayload::of)).await
    }

    /// Hands a review in for its holder, on the word of a service that has checked its segments. Pipelines and owners.
    /// It is refused as deliveryMarkReady would be for that person, except that boxes may be false.
    async fn delivery_mark_ready_for(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "The person who asked the service. They must hold the claim.")] user_id: Id<User>,
        #[graphql(desc = "What they ticked. A box that did not apply is false.")] checklist: Checklist,
        #[graphql(desc = "What was checked. Up to 4,000 characters.")] comment_checks: Option<String>,
        #[graphql(desc = "What is still wrong. Up to 4,000 characters.")] comment_issues: Option<String>,
    ) -> Outcome<DeliveryPayload> {
        let input = ReadyInput { checklist: Some(checklist), comment_checks, comment_issues };
        write(ctx, move |tx| review::mark_ready_for(tx, &id, &user_id, input).map(DeliveryPayload::of)).await
    }

    /// Takes a review back, and clears its form. Its holder only. CONFLICT with WRONG_STATE or NOT_MARKED_READY.
    async fn delivery_unmark_ready(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::unmark_ready(tx, &id).map(DeliveryPayload::of)).await
    }

    /// Returns a review to its holder, whose claim stays open. Maintainers and owners.
    /// CONFLICT with WRONG_STATE or NOT_MARKED_READY.
    async fn delivery_send_back(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "What the reviewer should mend: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::send_back(tx, &id, &reason).map(DeliveryPayload::of)).await
    }

    /// Closes anyone's claim, marked ready or not. Owners. CONFLICT with WRONG_STATE.
    async fn delivery_force_unclaim(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "Why, for its holder. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::force_unclaim(tx, &id, reason.as_deref()).map(DeliveryPayload::of)).await
    }

    /// Closes a claim that automation has found idle, and logs that as SYSTEM_AUTOMATION. Pipelines and owners.
    /// CONFLICT with WRONG_STATE or MARKED_READY.
    async fn delivery_expire_claim(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "Why, for its holder. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::expire_claim(tx, &id, reason.as_deref()).map(DeliveryPayload::of)).await
    }

    /// Closes the claim and opens an unmarked one for someone else, whatever else they hold. Owners.
    /// CONFLICT with WRONG_STATE or ALREADY_HOLDER.
    async fn delivery_reassign(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "Who gets it.")] user_id: Option<Id<User>>,
        #[graphql(desc = "Instead of `userId`: someone who need not have signed in.")] user: Option<UserInput>,
        #[graphql(desc = "Why, for its former holder and its new one. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::reassign(tx, &id, (user_id, user), reason.as_deref()).map(DeliveryPayload::of))
            .await
    }
}
