use std::sync::Arc;

use async_graphql::{ComplexObject, Context, ID};

use crate::{
    base::{Entity, Result, Timestamp, engine::Rows},
    domain::{
        audit,
        catalog::{
            self, Alias, Channel, Coverage, Delivery, DeliveryBucket, DeliveryFilter, DeliveryState, Reciter,
            ReciterSummary, RecordingContext, Riwayah, Source, SourceChannel, Style, Term, Visibility,
        },
        db::Read,
        library::{self, MediaCoverage, MediaItem},
        releases::{self, ReleaseStatus},
        review::{self, BucketEntry, Claim, ContentCleanup, Event, QualityStatus, Request, ReviewContext, Revision},
    },
    graphql::{
        runtime::{Outcome, batch, batch_required, connection, or_refuse, page_among, read},
        schema::{
            audit::{TransitionConnection, trail_page},
            library::MediaItemConnection,
            review::{ClaimConnection, claim_page},
        },
    },
};

connection!(ReciterConnection, ReciterEdge, Reciter);
connection!(DeliveryConnection, DeliveryEdge, Delivery);
connection!(AliasConnection, AliasEdge, Alias);

pub async fn term<T: Term>(ctx: &Context<'_>, slug: &str) -> Result<Arc<T>> {
    read(ctx, |read| catalog::term_unchecked(read, slug)).await
}

async fn deliveries_of(ctx: &Context<'_>, reciter: &Reciter) -> Result<Arc<Vec<Delivery>>> {
    Ok(batch(ctx, catalog::deliveries_by_reciter, reciter.slug.clone()).await?.unwrap_or_default())
}

async fn allows_event(ctx: &Context<'_>, delivery: &Delivery, event: Event) -> Result<bool> {
    let context = batch(ctx, review::contexts_by_delivery, delivery.slug.clone()).await?;
    Ok(context.is_some_and(|context| context.allows(event)))
}

async fn passes_rule(
    ctx: &Context<'_>,
    delivery: &Delivery,
    rule: fn(&ReviewContext, &mut Read) -> bool,
) -> Result<bool> {
    let context = batch(ctx, review::contexts_by_delivery, delivery.slug.clone()).await?;
    read(ctx, |read| Ok(context.is_some_and(|context| rule(&context, read)))).await
}

#[ComplexObject]
impl Reciter {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.slug)
    }

    /// Maintainers' notes. Null for everyone else.
    async fn notes(&self, ctx: &Context<'_>) -> Outcome<&str> {
        read(ctx, |read| Ok(self.notes_for(read.viewer()))).await.transpose()
    }

    /// Their deliveries, by slug. Discarded ones are listed for maintainers and owners only.
    async fn deliveries(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Which of them.")] filter: Option<DeliveryFilter>,
    ) -> Result<Rows<Arc<Vec<Delivery>>>> {
        let theirs = deliveries_of(ctx, self).await?;
        let Some(filter) = filter else { return Ok(Rows(theirs)) };
        read(ctx, |read| catalog::filter_deliveries(read, self, &theirs, &filter)).await.map(Arc::new).map(Rows)
    }

    /// Their public deliveries, summed up. Null if they have none.
    async fn summary(&self, ctx: &Context<'_>) -> Outcome<ReciterSummary> {
        match deliveries_of(ctx, self).await {
            Ok(theirs) => read(ctx, |read| catalog::summarise(read, &theirs)).await.transpose(),
            Err(error) => Some(Err(error)),
        }
    }

    /// Whether they have deliveries and all are discarded. Below maintainer, such a reciter cannot be seen.
    async fn fully_discarded(&self, ctx: &Context<'_>) -> Result<bool> {
        Ok(catalog::is_fully_discarded(&deliveries_of(ctx, self).await?))
    }
}

#[ComplexObject]
impl Delivery {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.slug)
    }

    /// Who recites.
    async fn reciter(&self, ctx: &Context<'_>) -> Result<Arc<Reciter>> {
        batch_required(ctx, catalog::reciters_of_deliveries, self.reciter_key()).await
    }

    /// The transmission that is recited.
    async fn riwayah(&self, ctx: &Context<'_>) -> Result<Arc<Riwayah>> {
        term(ctx, &self.riwayah_slug).await
    }

    /// The manner of reciting.
    async fn style(&self, ctx: &Context<'_>) -> Result<Arc<Style>> {
        term(ctx, &self.style_slug).await
    }

    /// Where it was found.
    async fn source(&self, ctx: &Context<'_>) -> Result<Arc<Source>> {
        term(ctx, &self.source_slug).await
    }

    /// The host that serves it.
    async fn channel(&self, ctx: &Context<'_>) -> Result<Arc<Channel>> {
        term(ctx, &self.channel_slug).await
    }

    /// The setting that it was recorded in. Null if unknown.
    async fn recording_context(&self, ctx: &Context<'_>) -> Outcome<Arc<RecordingContext>> {
        Some(term(ctx, self.context_slug.as_ref()?).await)
    }

    /// Kilobits a second. Null if unknown, and always when the mode is MIXED.
    async fn bitrate_kbps_nominal(&self) -> Option<i32> {
        self.nominal_bitrate()
    }

    /// CATALOGUED when it has no lifecycle row.
    async fn state(&self) -> DeliveryState {
        self.current_state()
    }

    /// Who can see it.
    async fn visibility(&self) -> Visibility {
        self.current_visibility()
    }

    /// Why it was discarded. Null while it is public.
    async fn visibility_reason(&self) -> Option<&str> {
        self.why_discarded()
    }

    /// The public name of its state.
    async fn bucket(&self) -> DeliveryBucket {
        self.current_state().into()
    }

    /// Each time that it entered a bucket, oldest first, replayed from the log.
    async fn bucket_history(&self, ctx: &Context<'_>) -> Result<Arc<Vec<BucketEntry>>> {
        Ok(batch(ctx, review::bucket_history_by_delivery_unchecked, self.slug.clone()).await?.unwrap_or_default())
    }

    /// Whether it holds the whole Quran.
    async fn coverage(&self) -> Coverage {
        self.completeness()
    }

    /// The subject of whoever added it, which need not be a user's. Null below maintainer.
    async fn added_by_subject(&self, ctx: &Context<'_>) -> Outcome<String> {
        batch(ctx, catalog::adders_by_delivery, self.slug.clone()).await.transpose()
    }

    /// The open claim, for its holder, maintainers and owners, and once it is marked ready for pipelines.
    async fn claim(&self, ctx: &Context<'_>) -> Outcome<Arc<Claim>> {
        batch(ctx, review::open_claims_by_delivery, self.slug.clone()).await.transpose()
    }

    /// Its claims, open and closed, newest first. Below maintainer: only one's own.
    async fn claims(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Result<ClaimConnection> {
        let claims = batch(ctx, review::claims_by_delivery, self.slug.clone()).await?;
        claim_page(ctx, (first, after, last, before), claims)
    }

    /// The request that waits for its alignment, for the requester, maintainers, owners and pipelines.
    async fn pending_request(&self, ctx: &Context<'_>) -> Outcome<Arc<Request>> {
        batch(ctx, review::pending_requests_by_delivery, self.slug.clone()).await.transpose()
    }

    /// Its log rows, newest first. Empty below maintainer.
    async fn transitions(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Result<TransitionConnection> {
        let trail = batch(ctx, audit::trails_by_delivery, self.slug.clone()).await;
        trail_page(ctx, (first, after, last, before), trail).await
    }

    /// The ids of its timestamp jobs, newest first. Empty below maintainer, except for pipelines.
    async fn job_ids(&self, ctx: &Context<'_>) -> Result<Vec<String>> {
        let record = batch(ctx, review::lifecycle_details_by_delivery, self.slug.clone()).await?;
        Ok(record.iter().flat_map(|record| record.timestamps_job_ids.0.iter().rev().cloned()).collect())
    }

    /// Set from deliveryUnlock until it is published again. Null below maintainer.
    async fn revision(&self, ctx: &Context<'_>) -> Outcome<Revision> {
        let record = batch(ctx, review::lifecycle_details_by_delivery, self.slug.clone()).await;
        record.map(|record| record?.revision_in_progress.clone()?.0).transpose()
    }

    /// When its segments were last saved, if an adopted database says so. Null below maintainer.
    async fn last_save_at(&self, ctx: &Context<'_>) -> Outcome<Timestamp> {
        batch(ctx, review::lifecycle_details_by_delivery, self.slug.clone())
            .await
            .map(|record| record?.last_save_at)
            .transpose()
    }

    /// Whether its review has been handed in, and waits to be published.
    async fn marked_ready(&self, ctx: &Context<'_>) -> Result<bool> {
        read(ctx, |read| review::is_marked_ready_unchecked(read, &self.slug)).await
    }

    /// When its alignment last completed. Null if it never did.
    async fn aligned_at(&self, ctx: &Context<'_>) -> Outcome<Timestamp> {
        batch(ctx, review::aligned_at_by_delivery_unchecked, self.slug.clone()).await.transpose()
    }

    /// A maintainer's rating of its timestamps. Null if it has none, and always in a database below version 35.
    async fn quality_status(&self, ctx: &Context<'_>) -> Outcome<QualityStatus> {
        batch(ctx, review::quality_by_delivery_unchecked, self.slug.clone()).await.transpose()
    }

    /// The deletion of its files, if its content was ever discarded. Null below maintainer, except for pipelines.
    async fn content_cleanup(&self, ctx: &Context<'_>) -> Outcome<Arc<ContentCleanup>> {
        batch(ctx, review::cleanups_by_delivery, self.slug.clone()).await.transpose()
    }

    /// Its place in the release ledger. Null below maintainer, except for pipelines.
    async fn release_status(&self, ctx: &Context<'_>) -> Outcome<Arc<ReleaseStatus>> {
        batch(ctx, releases::statuses_by_delivery, self.slug.clone()).await.transpose()
    }

    /// Each time that its timestamps were made anew after the first, oldest first.
    async fn timestamps_refreshed_at(&self, ctx: &Context<'_>) -> Result<Vec<Timestamp>> {
        Ok(batch(ctx, releases::refresh_times_by_delivery_unchecked, self.slug.clone()).await?.unwrap_or_default())
    }

    /// Whether the caller may save its segments, which another service keeps.
    async fn viewer_can_edit(&self, ctx: &Context<'_>) -> Result<bool> {
        let context = batch(ctx, review::contexts_by_delivery, self.slug.clone()).await?;
        Ok(context.is_some_and(|context| context.allows_editing()))
    }

    /// Whether deliveryRequest is open to the caller now.
    async fn viewer_can_request(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::Requested).await
    }

    /// Whether deliveryReturnRequest is open to the caller now.
    async fn viewer_can_return_request(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::RequestReturned).await
    }

    /// Whether deliveryDiscardRequest is open to the caller now.
    async fn viewer_can_discard_request(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::RequestDiscarded).await
    }

    /// Whether deliveryCompleteAlignment is open to the caller now.
    async fn viewer_can_complete_alignment(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::Aligned).await
    }

    /// Whether deliveryClaim is open to the caller now.
    async fn viewer_can_claim(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::Claimed).await
    }

    /// Whether deliveryUnclaim is open to the caller now.
    async fn viewer_can_unclaim(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::Unclaimed).await
    }

    /// Whether deliveryMarkReady is open to the caller now.
    async fn viewer_can_mark_ready(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::MarkedReady).await
    }

    /// Whether a service could mark it ready for the caller now, with deliveryMarkReadyFor.
    async fn viewer_can_mark_ready_through_service(&self, ctx: &Context<'_>) -> Result<bool> {
        passes_rule(ctx, self, |context, _| context.vouched_for().allows(Event::MarkedReady)).await
    }

    /// Whether deliveryUnmarkReady is open to the caller now.
    async fn viewer_can_unmark_ready(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::UnmarkedReady).await
    }

    /// Whether deliverySendBack is open to the caller now.
    async fn viewer_can_send_back(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::SentBack).await
    }

    /// Whether deliveryForceUnclaim is open to the caller now.
    async fn viewer_can_force_unclaim(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::ForceUnclaimed).await
    }

    /// The recordings that are linked to it, by chapter and verse, without those that are in the trash, purged or
    /// retired. Maintainers and owners.
    async fn media_items(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Outcome<MediaItemConnection> {
        let items = or_refuse!(batch(ctx, library::items_by_delivery, self.slug.clone()).await);
        let place = |item: &MediaItem| (item.chapter, item.verse, item.source_path.to_string());
        Some(page_among(ctx, (first, after, last, before), items, place))
    }

    /// Which of its chapters or verses have no recording, or several. Maintainers and owners.
    async fn media_coverage(&self, ctx: &Context<'_>) -> Outcome<MediaCoverage> {
        let holdings = batch_required(ctx, library::coverage_by_delivery, self.slug.clone()).await;
        Some(holdings.map(|holdings| holdings.coverage(self.audio_category)))
    }

    /// Whether deliveryReassign is open to the caller now.
    async fn viewer_can_reassign(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::Reassigned).await
    }

    /// Whether deliveryPublish is open to the caller now.
    async fn viewer_can_publish(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::Published).await
    }

    /// Whether deliveryUnpublish is open to the caller now.
    async fn viewer_can_unpublish(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::Unpublished).await
    }

    /// Whether deliveryUnlock is open to the caller now.
    async fn viewer_can_unlock(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::Unlocked).await
    }

    /// Whether deliveryDiscard is open to the caller now.
    async fn viewer_can_discard(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::Discarded).await
    }

    /// Whether deliveryDiscardContent is open to the caller now.
    async fn viewer_can_discard_content(&self, ctx: &Context<'_>) -> Result<bool> {
        passes_rule(ctx, self, |context, read| context.may_discard_content(read).is_ok()).await
    }

    /// Whether deliverySetQuality is open to the caller now, to give it a rating.
    async fn viewer_can_set_quality(&self, ctx: &Context<'_>) -> Result<bool> {
        passes_rule(ctx, self, |context, read| context.may_set_quality(read).is_ok()).await
    }

    /// Whether deliverySetQuality is open to the caller now, to clear its rating.
    async fn viewer_can_clear_quality(&self, ctx: &Context<'_>) -> Result<bool> {
        passes_rule(ctx, self, |context, read| context.may_clear_quality(read).is_ok()).await
    }

    /// Whether deliveryUndiscard is open to the caller now.
    async fn viewer_can_undiscard(&self, ctx: &Context<'_>) -> Result<bool> {
        allows_event(ctx, self, Event::Undiscarded).await
    }
}

#[ComplexObject]
impl SourceChannel {
    /// Where the deliveries were found.
    async fn source(&self, ctx: &Context<'_>) -> Result<Arc<Source>> {
        term(ctx, &self.source_slug).await
    }

    /// The host that serves them.
    async fn channel(&self, ctx: &Context<'_>) -> Result<Arc<Channel>> {
        term(ctx, &self.channel_slug).await
    }
}
