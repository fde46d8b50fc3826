use async_graphql::{Context, Object, SimpleObject};

use crate::{
    base::Id,
    domain::catalog::{
        self, Alias, AliasInput, CatalogMeta, CatalogMetaPatch, Channel, ChannelInput, ChannelPatch, Delivery,
        DeliveryInput, DeliveryPatch, Reciter, ReciterInput, ReciterPatch, RecordingContext, RecordingContextInput,
        Riwayah, Source, SourceInput, Style, TermInput,
    },
    domain::review::JobOutcome,
    graphql::runtime::{Outcome, write},
};

/// What adding a riwayah returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct RiwayahPayload {
    /// The riwayah as stored.
    pub riwayah: Riwayah,
}

/// What adding a style returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct StylePayload {
    /// The style as stored.
    pub style: Style,
}

/// What adding a source returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct SourcePayload {
    /// The source as stored.
    pub source: Source,
}

/// What adding or editing a channel returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ChannelPayload {
    /// The channel as stored.
    pub channel: Channel,
}

/// What adding a recording context returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct RecordingContextPayload {
    /// The recording context as stored.
    pub recording_context: RecordingContext,
}

/// What a change to a reciter returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReciterPayload {
    /// The reciter afterwards.
    pub reciter: Reciter,
}

/// What a change to a delivery returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct DeliveryPayload {
    /// The delivery afterwards.
    pub delivery: Delivery,
    /// What deliveryCompleteJob did. Null for every other mutation.
    pub job_outcome: Option<JobOutcome>,
}

impl DeliveryPayload {
    pub fn of(delivery: Delivery) -> Self {
        Self { delivery, job_outcome: None }
    }
}

/// What adding an alias returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct AliasPayload {
    /// The alias as stored.
    pub alias: Alias,
}

/// What a change to the catalogue's header returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct CatalogMetaPayload {
    /// The header afterwards.
    pub catalog_meta: CatalogMeta,
}

#[derive(Default)]
pub struct CatalogMutation;

#[Object]
impl CatalogMutation {
    /// Adds a riwayah. Maintainers and owners.
    /// CONFLICT with ALREADY_EXISTS if the slug is in use.
    async fn riwayah_add(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The riwayah to add.")] input: TermInput,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<RiwayahPayload> {
        write(ctx, move |tx| Ok(RiwayahPayload { riwayah: catalog::add_riwayah(tx, &input, reason.as_deref())? })).await
    }

    /// Adds a style. Maintainers and owners.
    /// CONFLICT with ALREADY_EXISTS if the slug is in use.
    async fn style_add(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The style to add.")] input: TermInput,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<StylePayload> {
        write(ctx, move |tx| Ok(StylePayload { style: catalog::add_style(tx, &input, reason.as_deref())? })).await
    }

    /// Adds a source. Maintainers and owners.
    /// CONFLICT with ALREADY_EXISTS if the slug is in use.
    async fn source_add(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The source to add.")] input: SourceInput,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<SourcePayload> {
        write(ctx, move |tx| Ok(SourcePayload { source: catalog::add_source(tx, &input, reason.as_deref())? })).await
    }

    /// Adds a channel. Maintainers and owners.
    /// CONFLICT with ALREADY_EXISTS if the slug is in use.
    async fn channel_add(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The channel to add.")] input: ChannelInput,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<ChannelPayload> {
        write(ctx, move |tx| Ok(ChannelPayload { channel: catalog::add_channel(tx, &input, reason.as_deref())? })).await
    }

    /// Keeps a channel and its deliveries for owners, or opens it again. Owners.
    async fn channel_update(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The channel's slug.")] slug: String,
        #[graphql(desc = "What to change.")] patch: ChannelPatch,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<ChannelPayload> {
        write(ctx, move |tx| {
            Ok(ChannelPayload { channel: catalog::update_channel(tx, &slug, patch, reason.as_deref())? })
        })
        .await
    }

    /// Adds a recording context. Maintainers and owners.
    /// CONFLICT with ALREADY_EXISTS if the slug is in use.
    async fn recording_context_add(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The recording context to add.")] input: RecordingContextInput,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<RecordingContextPayload> {
        write(ctx, move |tx| {
            Ok(RecordingContextPayload {
                recording_context: catalog::add_recording_context(tx, &input, reason.as_deref())?,
            })
        })
        .await
    }

    /// Adds a reciter. Maintainers and owners.
    /// CONFLICT with ALREADY_EXISTS if the slug is in use.
    async fn reciter_add(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The reciter to add.")] input: ReciterInput,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<ReciterPayload> {
        write(ctx, move |tx| Ok(ReciterPayload { reciter: catalog::add_reciter(tx, input, reason.as_deref())? })).await
    }

    /// Edits a reciter. An edit that changes nothing logs nothing. Maintainers and owners.
    async fn reciter_update(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The reciter.")] id: Id<Reciter>,
        #[graphql(desc = "What to change.")] patch: ReciterPatch,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<ReciterPayload> {
        write(ctx, move |tx| {
            Ok(ReciterPayload { reciter: catalog::update_reciter(tx, &id, patch, reason.as_deref())? })
        })
        .await
    }

    /// Adds a delivery, in the state CATALOGUED. Maintainers and owners.
    /// CONFLICT with ALREADY_EXISTS if the slug is in use.
    async fn delivery_add(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery to add.")] input: DeliveryInput,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| catalog::add_delivery(tx, input, reason.as_deref()).map(DeliveryPayload::of)).await
    }

    /// Edits a delivery. An edit that changes nothing logs nothing. Maintainers and owners. A pipeline may set what it
    /// measures: the chapter count, the codec, the container, the sample rate, `channels`, the bitrate and the duration.
    async fn delivery_update(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "What to change.")] patch: DeliveryPatch,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<DeliveryPayload> {
        write(ctx, move |tx| catalog::update_delivery(tx, &id, patch, reason.as_deref()).map(DeliveryPayload::of)).await
    }

    /// Edits the header of a catalogue export. Maintainers and owners.
    async fn catalog_meta_update(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "What to change.")] patch: CatalogMetaPatch,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<CatalogMetaPayload> {
        write(ctx, move |tx| {
            Ok(CatalogMetaPayload { catalog_meta: catalog::update_catalog_meta(tx, patch, reason.as_deref())? })
        })
        .await
    }

    /// Makes look-ups by a retired slug find its successor. Maintainers and owners.
    /// CONFLICT with ALREADY_EXISTS if the slug is in use.
    async fn alias_add(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The alias to add.")] input: AliasInput,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<AliasPayload> {
        write(ctx, move |tx| Ok(AliasPayload { alias: catalog::add_alias(tx, &input, reason.as_deref())? })).await
    }
}
