//! Filtering, sorting and counting, on a copy of the catalogue that is kept in memory until the next commit.

use std::{cmp::Reverse, collections::HashMap};

use async_graphql::{Enum, SimpleObject, resolver_utils::EnumType};
use diesel::prelude::*;

use super::{
    Channel, Coverage, Delivery, DeliveryBucket, DeliveryFilter, Reciter, ReciterFilter, RecordingContext, Riwayah,
    Style, Term, Visibility,
    sieve::{Facet, Needle, Sieve},
    summary::{last_change, most_advanced},
    terms,
};
use crate::{
    base::{Page, PageRequest, Result, Timestamp, search_form},
    domain::db::{
        Read,
        schema::{deliveries, delivery_states, reciters},
    },
};

/// Every reciter with all their deliveries, whoever asks.
struct Roster(Vec<Listed>);

struct Listed {
    reciter: Reciter,
    sort_name: String,
    deliveries: Vec<Delivery>,
}

impl Roster {
    fn load(read: &mut Read) -> Result<Self> {
        let mut theirs = HashMap::<_, Vec<Delivery>>::new();
        for delivery in
            read.all::<Delivery>(deliveries::table.left_join(delivery_states::table).select(Delivery::as_select()))?
        {
            theirs.entry(delivery.reciter_slug.clone()).or_default().push(delivery);
        }
        let listed = |reciter: Reciter| Listed {
            sort_name: search_form(&reciter.name_en),
            deliveries: theirs.remove(&reciter.slug).unwrap_or_default(),
            reciter,
        };
        Ok(Self(read.all(reciters::table.select(Reciter::as_select()))?.into_iter().map(listed).collect()))
    }

    /// The reciters that the viewer may see, each with the deliveries that the viewer may see.
    fn visible(&self, read: &Read) -> Vec<(&Listed, Vec<&Delivery>)> {
        let sees_all = read.viewer().sees_pipeline_work();
        let shown = |delivery: &&Delivery| sees_all || delivery.current_visibility() == Visibility::Public;
        let all = self.0.iter().map(|listed| (listed, listed.deliveries.iter().filter(shown).collect::<Vec<_>>()));
        all.filter(|(_, theirs)| sees_all || !theirs.is_empty()).collect()
    }
}

/// How to sort reciters. Ties go by English name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Enum, strum::IntoStaticStr)]
pub enum ReciterOrder {
    /// By slug.
    #[default]
    Slug,
    /// The most advanced public delivery first.
    Status,
    /// The latest change of state first, and those without one last.
    Recent,
    /// By English name, ignoring case.
    Alphabetical,
    /// The most deliveries that pass the filter first.
    Combinations,
}

/// A page of the reciters that match, and how many do.
pub fn browse_reciters(
    read: &mut Read,
    filter: &ReciterFilter,
    order: ReciterOrder,
    page: &PageRequest,
) -> Result<(Page<Reciter>, usize)> {
    let (roster, needle) = (read.memo(Roster::load)?, Needle::new(filter.search.as_deref())?);
    let sieve = filter.deliveries.as_ref().map(|filter| Sieve::new(read, filter)).transpose()?;
    let mut found = roster.visible(read);
    found.retain_mut(|(listed, theirs)| {
        if let Some(sieve) = &sieve {
            *theirs = sieve.sift(&listed.reciter, theirs.iter().copied());
        }
        (sieve.is_none() || !theirs.is_empty()) && needle.finds(&listed.reciter)
    });
    let key = |(listed, theirs): &(&Listed, Vec<&Delivery>)| {
        let rank = match order {
            ReciterOrder::Slug => return (Reverse(None), String::new(), listed.reciter.slug.clone()),
            ReciterOrder::Status => most_advanced(&listed.deliveries).map(|bucket| bucket as i64),
            ReciterOrder::Recent => last_change(&listed.deliveries).map(Timestamp::millis),
            ReciterOrder::Alphabetical => None,
            ReciterOrder::Combinations => theirs.len().try_into().ok(),
        };
        (Reverse(rank), listed.sort_name.clone(), listed.reciter.slug.clone())
    };
    let total = found.len();
    Ok((page.slice_in_order(order.into(), found, key)?.map(|(listed, _)| listed.reciter.clone()), total))
}

/// How to sort deliveries. Ties go by slug.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Enum, strum::IntoStaticStr)]
pub enum DeliveryOrder {
    /// By slug.
    #[default]
    Slug,
    /// By the reciter's English name, ignoring case.
    Name,
    /// The longest in its state first. One that never changed state counts from when it was added.
    Stalled,
}

/// A page of the deliveries that match, and how many do.
pub fn browse_deliveries(
    read: &mut Read,
    filter: &DeliveryFilter,
    order: DeliveryOrder,
    page: &PageRequest,
) -> Result<(Page<Delivery>, usize)> {
    let (sieve, roster) = (Sieve::new(read, filter)?, read.memo(Roster::load)?);
    let mut found = Vec::new();
    for (listed, theirs) in roster.visible(read) {
        found.extend(sieve.sift(&listed.reciter, theirs).into_iter().map(|delivery| (listed, delivery)));
    }
    let key = |(listed, delivery): &(&Listed, &Delivery)| {
        let since = (order == DeliveryOrder::Stalled).then(|| delivery.state_since.unwrap_or(delivery.added_at));
        (since, (order == DeliveryOrder::Name).then(|| listed.sort_name.clone()), delivery.slug.clone())
    };
    let total = found.len();
    Ok((page.slice_in_order(order.into(), found, key)?.map(|(_, delivery)| delivery.clone()), total))
}

/// One choice of a filter, and how many rows it has.
#[derive(SimpleObject)]
pub struct FacetCount {
    /// What the filter takes: a slug, or the name of an enum value.
    value: String,
    /// The vocabulary's name for it. Null for an enum value.
    name: Option<String>,
    /// Zero is listed too.
    count: usize,
}

/// For each part of a filter, the deliveries that pass all its other parts. The search is ignored.
#[derive(SimpleObject)]
pub struct DeliveryFacets {
    /// From least to most advanced.
    buckets: Vec<FacetCount>,
    /// By slug.
    riwayahs: Vec<FacetCount>,
    /// By slug.
    styles: Vec<FacetCount>,
    /// FULL, then PARTIAL.
    coverages: Vec<FacetCount>,
    /// By slug.
    recording_contexts: Vec<FacetCount>,
    /// By slug.
    channels: Vec<FacetCount>,
}

pub fn delivery_facets(read: &mut Read, filter: &DeliveryFilter) -> Result<DeliveryFacets> {
    let (sieve, roster) = (Sieve::new(read, filter)?, read.memo(Roster::load)?);
    let all: Vec<&Delivery> = roster.visible(read).into_iter().flat_map(|(_, theirs)| theirs).collect();
    let (sieve, all) = (&sieve, &all);
    let passing = |facet| all.iter().copied().filter(move |delivery| sieve.passes_but(Some(facet), delivery));
    Ok(DeliveryFacets {
        buckets: count_values(passing(Facet::Bucket).map(|delivery| DeliveryBucket::from(delivery.current_state()))),
        riwayahs: count_terms::<Riwayah>(read, passing(Facet::Riwayah).map(|delivery| &delivery.riwayah_slug))?,
        styles: count_terms::<Style>(read, passing(Facet::Style).map(|delivery| &delivery.style_slug))?,
        coverages: count_values::<Coverage>(passing(Facet::Coverage).map(Delivery::completeness)),
        recording_contexts: count_terms::<RecordingContext>(
            read,
            passing(Facet::Context).filter_map(|delivery| delivery.context_slug.as_ref()),
        )?,
        channels: count_terms::<Channel>(read, passing(Facet::Channel).map(|delivery| &delivery.channel_slug))?,
    })
}

/// Each reciter counts once, in the bucket of their most advanced public delivery.
pub fn reciters_per_bucket(read: &mut Read) -> Result<Vec<FacetCount>> {
    Ok(count_values(read.memo(Roster::load)?.0.iter().filter_map(|listed| most_advanced(&listed.deliveries))))
}

fn count_values<T: EnumType>(values: impl Iterator<Item = T>) -> Vec<FacetCount> {
    let values: Vec<T> = values.collect();
    let count = |wanted: T| values.iter().filter(|value| **value == wanted).count();
    T::items().iter().map(|item| FacetCount { value: item.name.into(), name: None, count: count(item.value) }).collect()
}

fn count_terms<'a, T: Term>(read: &mut Read, slugs: impl Iterator<Item = &'a String>) -> Result<Vec<FacetCount>> {
    let mut counts = HashMap::<&str, usize>::new();
    slugs.for_each(|slug| *counts.entry(slug).or_default() += 1);
    let count = |(slug, name): (&str, &str)| FacetCount {
        value: slug.into(),
        name: Some(name.into()),
        count: counts.get(slug).copied().unwrap_or(0),
    };
    Ok(terms::<T>(read)?.iter().map(|term| count(term.slug_and_name())).collect())
}
