use std::sync::Arc;

use async_graphql::{ComplexObject, Context, ID, Object};

use super::{
    connection::{Listing, connection, paged},
    session::{Outcome, batch, batch_required, read},
};
use crate::{
    base::{Entity, Result},
    domain::catalog::{
        self, Alias, Channel, Delivery, DeliveryState, Reciter, ReciterFilter, RecordingContext, Riwayah, Source,
        SourceChannel, Style, Term, Visibility,
    },
};

connection!(ReciterConnection, ReciterEdge, Reciter);
connection!(DeliveryConnection, DeliveryEdge, Delivery);
connection!(AliasConnection, AliasEdge, Alias);

pub async fn term<T: Term>(ctx: &Context<'_>, slug: &str) -> Result<Arc<T>> {
    read(ctx, |read| catalog::term(read, slug)).await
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
    async fn deliveries(&self, ctx: &Context<'_>) -> Result<Arc<Vec<Delivery>>> {
        Ok(batch(ctx, catalog::deliveries_by_reciter, self.slug.clone()).await?.unwrap_or_default())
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
        batch_required(ctx, catalog::reciters_by_slug, self.reciter_slug.clone()).await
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

#[derive(Default)]
pub struct CatalogQuery;

#[Object]
impl CatalogQuery {
    /// One reciter. Null on a miss, and below maintainer for one without a public delivery.
    async fn reciter(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Their slug, or one that they used to have.")] slug: String,
    ) -> Outcome<Reciter> {
        read(ctx, |read| catalog::reciter(read, &slug)).await.transpose()
    }

    /// By slug unless another order is asked for. Below maintainer: only those with a public delivery.
    async fn reciters(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
        #[graphql(desc = "Which reciters.")] filter: Option<ReciterFilter>,
    ) -> Result<ReciterConnection> {
        let filter = filter.unwrap_or_default();
        paged(ctx, (first, after, last, before), |read, page| {
            let page = catalog::reciters(read, &filter, page)?;
            Ok(Listing::new(page, move |read| catalog::count_reciters(read, &filter)))
        })
        .await
    }

    /// One delivery. Null on a miss, and below maintainer for a discarded one.
    async fn delivery(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Its slug, or one that it used to have.")] slug: String,
    ) -> Outcome<Delivery> {
        read(ctx, |read| catalog::delivery(read, &slug)).await.transpose()
    }

    /// By slug unless another order is asked for. Below maintainer: only public ones.
    async fn deliveries(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Result<DeliveryConnection> {
        paged(ctx, (first, after, last, before), |read, page| {
            Ok(Listing::new(catalog::deliveries(read, page)?, catalog::count_deliveries))
        })
        .await
    }

    /// Every riwayah, by slug.
    async fn riwayahs(&self, ctx: &Context<'_>) -> Result<Vec<Arc<Riwayah>>> {
        read(ctx, catalog::terms).await
    }

    /// Every style, by slug.
    async fn styles(&self, ctx: &Context<'_>) -> Result<Vec<Arc<Style>>> {
        read(ctx, catalog::terms).await
    }

    /// Every source, by slug.
    async fn sources(&self, ctx: &Context<'_>) -> Result<Vec<Arc<Source>>> {
        read(ctx, catalog::terms).await
    }

    /// Every channel, by slug.
    async fn channels(&self, ctx: &Context<'_>) -> Result<Vec<Arc<Channel>>> {
        read(ctx, catalog::terms).await
    }

    /// Every recording context, by slug.
    async fn recording_contexts(&self, ctx: &Context<'_>) -> Result<Vec<Arc<RecordingContext>>> {
        read(ctx, catalog::terms).await
    }

    /// Each pair of source and channel that is in use, by source and then channel.
    async fn source_channels(&self, ctx: &Context<'_>) -> Result<Vec<SourceChannel>> {
        read(ctx, catalog::source_channels).await
    }

    /// Retired slugs, oldest first. Maintainers and owners.
    async fn aliases(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Outcome<AliasConnection> {
        let list = |read: &mut _, page: &_| Ok(Listing::new(catalog::aliases(read, page)?, catalog::count_aliases));
        Some(paged(ctx, (first, after, last, before), list).await)
    }
}
