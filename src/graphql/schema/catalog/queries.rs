use std::sync::Arc;

use async_graphql::{Context, Object};

use super::{AliasConnection, DeliveryConnection, ReciterConnection};
use crate::{
    base::Result,
    domain::catalog::{
        self, CatalogMeta, Channel, Delivery, DeliveryFacets, DeliveryFilter, DeliveryOrder, FacetCount, Reciter,
        ReciterFilter, ReciterOrder, RecordingContext, Riwayah, Source, SourceChannel, Style,
    },
    graphql::runtime::{Listing, Outcome, page_request, paged, read},
};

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
        #[graphql(desc = "SLUG if left out.")] order_by: Option<ReciterOrder>,
    ) -> Result<ReciterConnection> {
        let filter = filter.unwrap_or_default();
        let order = order_by.unwrap_or_default();
        paged(ctx, (first, after, last, before), |read, page| {
            Ok(if filter != ReciterFilter::default() || order != ReciterOrder::Slug {
                Listing::counted(catalog::browse_reciters(read, &filter, order, page)?)
            } else {
                Listing::new(catalog::reciters(read, page)?, catalog::count_reciters)
            })
        })
        .await
    }

    /// Reciters whose names are most like this text, best first: for a search box, or for "did you mean". It forgives
    /// other transliterations and typing slips. Empty if no name is close. Only those that `reciters` would list.
    async fn reciter_suggestions(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "A name or part of one, in Latin or Arabic letters. Up to 200 characters.")] text: String,
        #[graphql(default = 10, desc = "The most to return. There are never more than 50.")] first: i32,
    ) -> Result<Vec<Reciter>> {
        let most = page_request(ctx, (Some(first), None, None, None))?.size();
        read(ctx, |read| catalog::suggest_reciters(read, &text, most)).await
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
        #[graphql(desc = "Which deliveries.")] filter: Option<DeliveryFilter>,
        #[graphql(desc = "SLUG if left out.")] order_by: Option<DeliveryOrder>,
    ) -> Result<DeliveryConnection> {
        let filter = filter.unwrap_or_default();
        let order = order_by.unwrap_or_default();
        paged(ctx, (first, after, last, before), |read, page| {
            Ok(if filter != DeliveryFilter::default() || order != DeliveryOrder::Slug {
                Listing::counted(catalog::browse_deliveries(read, &filter, order, page)?)
            } else {
                Listing::new(catalog::deliveries(read, page)?, catalog::count_deliveries)
            })
        })
        .await
    }

    /// How many deliveries each choice of a filter would have.
    async fn delivery_facets(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "What is chosen now.")] filter: Option<DeliveryFilter>,
    ) -> Result<DeliveryFacets> {
        read(ctx, |read| catalog::delivery_facets(read, &filter.unwrap_or_default())).await
    }

    /// How many reciters have their most advanced public delivery in each bucket.
    async fn reciters_per_bucket(&self, ctx: &Context<'_>) -> Result<Vec<FacetCount>> {
        read(ctx, catalog::reciters_per_bucket).await
    }

    /// The header of a catalogue export.
    async fn catalog_meta(&self, ctx: &Context<'_>) -> Result<CatalogMeta> {
        read(ctx, catalog::catalog_meta).await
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

    /// Every channel, by slug. Those that are for owners only are left out for everyone else.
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
