use async_graphql::{ComplexObject, Context, Object};

use crate::{
    base::Id,
    domain::{
        access::{self, User},
        catalog::Delivery,
        review::{self, RequestInput, Revision},
    },
    graphql::{
        runtime::{Outcome, batch, write},
        schema::catalog::DeliveryPayload,
    },
};

#[ComplexObject]
impl Revision {
    /// Who reopened it.
    async fn unlocked_by(&self, ctx: &Context<'_>) -> Outcome<User> {
        batch(ctx, access::users_by_subject, self.unlocked_by_hf_id.clone()?).await.transpose()
    }
}

#[derive(Default)]
pub struct LifecycleMutation;

#[Object]
impl LifecycleMutation {
    /// Asks for a CATALOGUED delivery to be aligned. Anyone who is signed in.
    /// CONFLICT with ALREADY_REQUESTED, WRONG_STATE or DISCARDED. INVALID lists every problem under `problems`.
    async fn delivery_request(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "Corrections, comments and the wish to review it.")] input: Option<RequestInput>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::request_alignment(tx, &id, input.unwrap_or_default()).map(DeliveryPayload::of))
            .await
    }

    /// Hands the pending request back. The delivery is CATALOGUED again, and may be requested afresh. Owners.
    /// CONFLICT with WRONG_STATE.
    async fn delivery_return_request(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "Why, for the requester: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::return_request(tx, &id, &reason).map(DeliveryPayload::of)).await
    }

    /// Refuses the pending request and discards the delivery. Owners. CONFLICT with WRONG_STATE.
    async fn delivery_discard_request(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "Why, for the requester: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::discard_request(tx, &id, &reason).map(DeliveryPayload::of)).await
    }

    /// Opens a requested delivery to review: applies the request's edits, accepts it, and claims for the
    /// requester if they asked for that. Pipelines and owners. CONFLICT with WRONG_STATE.
    async fn delivery_complete_alignment(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::complete_alignment(tx, &id).map(DeliveryPayload::of)).await
    }

    /// Publishes a delivery that is marked ready, and closes its claim. Pipelines, maintainers and owners.
    /// CONFLICT with WRONG_STATE, DISCARDED, NOT_MARKED_READY or OUTDATED_JOB.
    async fn delivery_publish(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "The job that made its timestamps. Up to 200 characters.")] job_id: Option<String>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::publish(tx, &id, job_id.as_deref()).map(DeliveryPayload::of)).await
    }

    /// Notes that a timestamp job was launched. A repeat changes nothing. Pipelines and owners.
    /// CONFLICT with WRONG_STATE for a CATALOGUED delivery.
    async fn delivery_record_job(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "The job's id. Up to 200 characters.")] job_id: String,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::record_job(tx, &id, &job_id).map(DeliveryPayload::of)).await
    }

    /// Reports that a timestamp job succeeded. It publishes a delivery that is marked ready, and gives a
    /// published one new timestamps. Otherwise nothing changes, and `jobOutcome` says why. Pipelines and owners.
    async fn delivery_complete_job(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "The job's id. Up to 200 characters.")] job_id: String,
        #[graphql(desc = "The chapters that differ from the timestamps before.")] affected_chapters: Option<Vec<i32>>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| {
            let (delivery, outcome) = review::complete_job(tx, &id, &job_id, affected_chapters)?;
            Ok(DeliveryPayload { delivery, job_outcome: Some(outcome) })
        })
        .await
    }

    /// Takes a published delivery back to AWAITING_REVIEW. Maintainers and owners. CONFLICT with WRONG_STATE.
    async fn delivery_unpublish(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "Why, for the log: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::unpublish(tx, &id, &reason).map(DeliveryPayload::of)).await
    }

    /// Reopens a published delivery for revision, and sets its `revision`. Maintainers and owners.
    /// CONFLICT with WRONG_STATE.
    async fn delivery_unlock(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::unlock(tx, &id, reason.as_deref()).map(DeliveryPayload::of)).await
    }

    /// Hides a delivery from everyone below maintainer, in any state. A claim on it stays open and blocks nobody.
    /// Maintainers and owners. CONFLICT with DISCARDED.
    async fn delivery_discard(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "Why, for the log: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::discard(tx, &id, &reason).map(DeliveryPayload::of)).await
    }

    /// Makes a discarded delivery public again. Owners. CONFLICT with NOT_DISCARDED or CLEANUP_UNFINISHED.
    async fn delivery_undiscard(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "Why, for the log: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::undiscard(tx, &id, &reason).map(DeliveryPayload::of)).await
    }
}
