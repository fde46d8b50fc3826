use std::sync::Arc;

use async_graphql::{ComplexObject, Context, ID, Json, Object, SimpleObject};
use serde_json::{Map, Value};

use crate::{
    base::{Entity, Id, Result},
    domain::{
        access::{self, User},
        audit::FieldChange,
        catalog::{self, Delivery, Reciter},
        review::{
            self, IngestInput, Ingested, IntakeInput, ProbeResult, Request, RequestCounts, RequestFilter, Submitted,
        },
    },
    graphql::runtime::{Listing, Outcome, batch, connection, paged, read, write},
};

connection!(RequestConnection, RequestEdge, Request);

#[ComplexObject]
impl Request {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.key)
    }

    /// What it is about. Null for an intake until it is ingested, and below maintainer once that is discarded.
    async fn delivery(&self, ctx: &Context<'_>) -> Outcome<Arc<Delivery>> {
        batch(ctx, catalog::deliveries_by_slug, self.slug.clone()?).await.transpose()
    }

    /// Who recites. Null for a new reciter until the ingest.
    async fn reciter(&self, ctx: &Context<'_>) -> Outcome<Arc<Reciter>> {
        batch(ctx, review::impact_by_request, self.key.clone()).await.map(|impact| impact?.reciter).transpose()
    }

    /// The English name of its delivery's reciter, also once that is discarded. Null for an intake until it is ingested.
    async fn reciter_name(&self, ctx: &Context<'_>) -> Outcome<String> {
        batch(ctx, review::reciter_names_by_requested_delivery_unchecked, self.slug.clone()?).await.transpose()
    }

    /// Where its edits differ from today's catalogue.
    async fn changes(&self, ctx: &Context<'_>) -> Result<Vec<FieldChange>> {
        Ok(batch(ctx, review::impact_by_request, self.key.clone()).await?.unwrap_or_default().changes)
    }

    /// Another of the reciter's deliveries that has the riwayah and style which its edits lead to. It blocks nothing.
    async fn clash(&self, ctx: &Context<'_>) -> Outcome<Arc<Delivery>> {
        batch(ctx, review::impact_by_request, self.key.clone()).await.map(|impact| impact?.clash).transpose()
    }

    /// Who asked. For themselves and owners.
    async fn requester(&self, ctx: &Context<'_>) -> Outcome<User> {
        batch(ctx, access::users_by_subject, self.requester_subject.clone()?).await.transpose()
    }

    /// Who decided it. For owners.
    async fn resolver(&self, ctx: &Context<'_>) -> Outcome<User> {
        batch(ctx, access::users_by_subject, self.resolver_subject.clone()?).await.transpose()
    }

    /// Whether intakeAccept is open to the caller now, and with it intakeReturn and intakeDiscard.
    async fn viewer_can_decide(&self, ctx: &Context<'_>) -> Result<bool> {
        read(ctx, |read| Ok(review::may_decide_intake(read.viewer(), self.kind, self.status).is_ok())).await
    }

    /// Whether intakeReturn and intakeDiscard are open to the caller now. They stay so from an acceptance to the ingest.
    async fn viewer_can_refuse(&self, ctx: &Context<'_>) -> Result<bool> {
        read(ctx, |read| {
            Ok(review::may_refuse_intake(read.viewer(), self.kind, self.status, self.slug.is_some()).is_ok())
        })
        .await
    }

    /// Whether intakeIngest is open to the caller now. Once it has a delivery, an ingest changes nothing.
    async fn viewer_can_ingest(&self, ctx: &Context<'_>) -> Result<bool> {
        read(ctx, |read| Ok(review::may_ingest(read.viewer(), self.kind, self.status).is_ok())).await
    }
}

#[derive(Default)]
pub struct RequestQuery;

#[Object]
impl RequestQuery {
    /// The queue: pending requests oldest first, then the others with the latest resolved first.
    /// Maintainers, owners and pipelines. One's own are under `viewer`.
    async fn requests(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
        #[graphql(desc = "Which requests.")] filter: Option<RequestFilter>,
    ) -> Outcome<RequestConnection> {
        let filter = filter.unwrap_or_default();
        let list = |read: &mut _, page: &_| review::requests(read, filter, page).map(Listing::counted);
        Some(paged(ctx, (first, after, last, before), list).await)
    }

    /// How many requests have each status. Maintainers, owners and pipelines.
    async fn request_counts(&self, ctx: &Context<'_>) -> Outcome<RequestCounts> {
        Some(read(ctx, review::request_counts).await)
    }
}

/// What a change to a request returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct RequestPayload {
    /// The request afterwards.
    request: Request,
}

#[derive(Default)]
pub struct IntakeMutation;

#[Object]
impl IntakeMutation {
    /// Offers audio that the catalogue lacks. Anyone who is signed in. INVALID lists every problem under `problems`.
    async fn intake_submit(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The audio, and what is known of it.")] input: IntakeInput,
    ) -> Outcome<Submitted> {
        write(ctx, move |tx| review::submit_intake(tx, input)).await
    }

    /// Keeps what was found at a pending intake's addresses, in place of any earlier probe. Pipelines and owners.
    /// CONFLICT with NOT_AN_INTAKE or WRONG_STATUS.
    async fn intake_record_probe(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The intake.")] id: Id<Request>,
        #[graphql(desc = "Up to 500.")] results: Vec<ProbeResult>,
    ) -> Outcome<RequestPayload> {
        write(ctx, move |tx| Ok(RequestPayload { request: review::record_probe(tx, &id, results)? })).await
    }

    /// Keeps a pipeline's own notes on an intake, in place of any earlier ones. Pipelines and owners.
    /// CONFLICT with NOT_AN_INTAKE, or with WRONG_STATUS once it is returned or discarded.
    async fn intake_record_plan(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The intake.")] id: Id<Request>,
        #[graphql(desc = "Any object of up to 200,000 characters.")] plan: Json<Map<String, Value>>,
    ) -> Outcome<RequestPayload> {
        write(ctx, move |tx| Ok(RequestPayload { request: review::record_plan(tx, &id, &plan.0)? })).await
    }

    /// Approves a pending intake, and leaves the catalogue alone until intakeIngest. Owners.
    /// CONFLICT with NOT_AN_INTAKE or WRONG_STATUS.
    async fn intake_accept(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The intake.")] id: Id<Request>,
        #[graphql(desc = "For NEW_RECITER: the slug that they will have.")] reciter_slug: Option<String>,
    ) -> Outcome<RequestPayload> {
        write(ctx, move |tx| Ok(RequestPayload { request: review::accept_intake(tx, &id, reciter_slug.as_deref())? }))
            .await
    }

    /// Hands an intake back, also an accepted one until its ingest. Owners.
    /// CONFLICT with NOT_AN_INTAKE or WRONG_STATUS.
    async fn intake_return(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The intake.")] id: Id<Request>,
        #[graphql(desc = "Why, for the requester: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<RequestPayload> {
        write(ctx, move |tx| Ok(RequestPayload { request: review::return_intake(tx, &id, &reason)? })).await
    }

    /// Refuses an intake, also an accepted one until its ingest. Owners.
    /// CONFLICT with NOT_AN_INTAKE or WRONG_STATUS.
    async fn intake_discard(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The intake.")] id: Id<Request>,
        #[graphql(desc = "Why, for the requester: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<RequestPayload> {
        write(ctx, move |tx| Ok(RequestPayload { request: review::discard_intake(tx, &id, &reason)? })).await
    }

    /// Adds an intake's delivery and requests its alignment in the requester's name. A pending intake is accepted by it.
    /// A repeat changes nothing.
    /// Pipelines and owners. CONFLICT with NOT_AN_INTAKE, WRONG_STATUS or ALREADY_EXISTS.
    async fn intake_ingest(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The intake.")] id: Id<Request>,
        #[graphql(desc = "What to add to the catalogue.")] input: IngestInput,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<Ingested> {
        write(ctx, move |tx| review::ingest(tx, &id, input, reason.as_deref())).await
    }
}
