//! What concerns a delivery's files, which the editor holds.

use std::sync::Arc;

use async_graphql::{ComplexObject, Context, Object, SimpleObject};

use crate::{
    base::{Id, Result},
    domain::{
        catalog::{self, Delivery},
        review::{self, ContentCleanup, QualityStatus, ReviewSettings, ReviewSettingsPatch, VoiceVerdictInput},
    },
    graphql::{
        runtime::{Outcome, batch, read, write},
        schema::catalog::DeliveryPayload,
    },
};

#[ComplexObject]
impl ContentCleanup {
    /// Whose files they are. Null only if the delivery's stored row cannot be read.
    async fn delivery(&self, ctx: &Context<'_>) -> Outcome<Arc<Delivery>> {
        batch(ctx, catalog::deliveries_by_slug, self.slug.clone()).await.transpose()
    }
}

#[derive(Default)]
pub struct ContentQuery;

#[Object]
impl ContentQuery {
    /// The clean-ups that are pending or failed, by their delivery's slug. Maintainers, owners and pipelines.
    async fn unfinished_cleanups(&self, ctx: &Context<'_>) -> Outcome<Vec<ContentCleanup>> {
        Some(read(ctx, review::unfinished_cleanups).await)
    }

    /// The site's rules for reviews. Anyone.
    async fn review_settings(&self, ctx: &Context<'_>) -> Result<ReviewSettings> {
        read(ctx, review::review_settings).await
    }
}

/// What a change to the site's rules for reviews returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReviewSettingsPayload {
    /// The rules afterwards.
    review_settings: ReviewSettings,
}

#[derive(Default)]
pub struct ContentMutation;

#[Object]
impl ContentMutation {
    /// Rates a delivery that is published or marked ready, or clears its rating in any state. Maintainers and owners.
    /// CONFLICT with WRONG_STATE, or with UNSUPPORTED_LAYOUT in a database below version 35.
    async fn delivery_set_quality(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "Null clears it.")] status: Option<QualityStatus>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::set_quality(tx, &id, status).map(DeliveryPayload::of)).await
    }

    /// Discards an aligned delivery, takes it back to CATALOGUED, and queues the deletion of its files. Calling again
    /// retries a failed clean-up. Owners. CONFLICT with WRONG_STATE, DISCARDED, or UNSUPPORTED_LAYOUT below version 30.
    async fn delivery_discard_content(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "Why, for the log and its holder: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::discard_content(tx, &id, &reason).map(DeliveryPayload::of)).await
    }

    /// Reports that a discarded delivery's files are gone, or could not be deleted. Once they are gone, it changes
    /// nothing. Pipelines and owners. CONFLICT with NO_CLEANUP or UNSUPPORTED_LAYOUT.
    async fn delivery_record_cleanup(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "What went wrong, in up to 2,000 characters. Left out for a success.")] error: Option<String>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::record_cleanup(tx, &id, error.as_deref()).map(DeliveryPayload::of)).await
    }

    /// Logs a verdict on whose voice recites a Basmala. Maintainers and owners.
    async fn delivery_confirm_voice(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "The verdict.")] input: VoiceVerdictInput,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| review::confirm_voice(tx, &id, &input).map(DeliveryPayload::of)).await
    }

    /// Changes the site's rules for reviews. Owners.
    async fn review_settings_update(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "What to change.")] patch: ReviewSettingsPatch,
    ) -> Outcome<ReviewSettingsPayload> {
        write(ctx, move |tx| Ok(ReviewSettingsPayload { review_settings: review::update_review_settings(tx, patch)? }))
            .await
    }
}
