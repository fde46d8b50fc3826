//! Filtering, sorting and counting, on a copy of the catalogue that is kept in memory until it changes.

use std::{cmp::Reverse, collections::HashMap};

use async_graphql::{Enum, EnumType, SimpleObject};
use diesel::prelude::*;

use super::{
    Channel, Coverage, Delivery, DeliveryBucket, DeliveryFilter, Reciter, ReciterFilter, RecordingContext, Riwayah,
    Style, Term,
    delivery_filter::{DeliveryMatcher, Facet},
    name_search::{FoldedNames, NameSearch},
    summary::{last_change, most_advanced},
    terms,
};
use crate::{
    base::{Page, PageRequest, Result, Timestamp, engine::enum_values, name_form},
    domain::audience::Audience,
    domain::db::{
        Read,
        schema::{deliveries, delivery_states, reciters},
    },
};

/// Every reciter with all their deliveries, whoever asks.
pub(super) struct Roster(Vec<Listed>);

struct Listed {
    reciter: Reciter,
    names: FoldedNames,
    sort_name: String,
    deliveries: Vec<Delivery>,
}

impl Listed {
    fn seen_by<'a>(&'a self, audience: &Audience) -> impl Iterator<Item = &'a Delivery> {
        self.deliveries.iter().filter(|delivery| delivery.is_seen_by(audience))
    }

    fn is_seen_by(&self, audience: &Audience) -> bool {
        match self.deliveries.is_empty() {
            true => audience.admits_reciter_without_deliveries(),
            false => self.seen_by(audience).next().is_some(),
        }
    }
}

impl Roster {
    pub fn load_unchecked(read: &mut Read) -> Result<Self> {
        let mut theirs = HashMap::<_, Vec<Delivery>>::new();
        for delivery in
            read.all::<Delivery>(deliveries::table.left_join(delivery_states::table).select(Delivery::as_select()))?
        {
            theirs.entry(delivery.reciter_slug.clone()).or_default().push(delivery);
        }
        let listed = |reciter: Reciter| Listed {
            names: FoldedNames::default(),
            sort_name: name_form(&reciter.name_en),
            deliveries: theirs.remove(&reciter.slug).unwrap_or_default(),
            reciter,
        };
        Ok(Self(read.all(reciters::table.select(Reciter::as_select()))?.into_iter().map(listed).collect()))
    }

    /// The reciters that the viewer may see, each with the deliveries that the viewer may see.
    fn visible(&self, read: &Read) -> Vec<(&Listed, Vec<&Delivery>)> {
        let audience = read.viewer().audience();
        let visible = self.0.iter().filter(|listed| listed.is_seen_by(&audience));
        visible.map(|listed| (listed, listed.seen_by(&audience).collect())).collect()
    }

    pub fn visible_reciters<'a>(&'a self, read: &Read) -> impl Iterator<Item = &'a Reciter> + use<'a> {
        let audience = read.viewer().audience();
        self.0.iter().filter(move |listed| listed.is_seen_by(&audience)).map(|listed| &listed.reciter)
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
    /// By English name, ignoring what a search ignores.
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
    let search = NameSearch::new(filter.search.as_deref())?;
    let roster = read.memo(Roster::load_unchecked)?;
    let matcher = filter.deliveries.as_ref().map(|filter| DeliveryMatcher::new(read, filter)).transpose()?;
    let audience = read.viewer().audience();
    let mut found = roster.visible(read);
    found.retain_mut(|(listed, theirs)| {
        if let Some(matcher) = &matcher {
            *theirs = matcher.matching(&listed.reciter, &listed.names, theirs.iter().copied());
        }
        (matcher.is_none() || !theirs.is_empty()) && search.finds(&listed.reciter, &listed.names)
    });
    let key = |(listed, theirs): &(&Listed, Vec<&Delivery>)| {
        let rank = match order {
            ReciterOrder::Slug => return (Reverse(None), String::new(), listed.reciter.slug.clone()),
            ReciterOrder::Status => most_advanced(listed.seen_by(&audience)).map(|bucket| bucket as i64),
            ReciterOrder::Recent => last_change(listed.seen_by(&audience)).map(Timestamp::millis),
            ReciterOrder::Alphabetical => None,
            ReciterOrder::Combinations => theirs.len().try_into().ok(),
        };
        (Reverse(rank), listed.sort_name.clone(), listed.reciter.slug.clone())
    };
    let total = found.len();
    let page = if order == ReciterOrder::Slug && matcher.is_none() {
        // These cursors are those of the list without a search.
        page.slice(found, |(listed, _)| listed.reciter.slug.clone())?
    } else {
        page.slice_in_order(order.into(), found, key)?
    };
    Ok((page.map(|(listed, _)| listed.reciter.clone()), total))
}

/// How to sort deliveries. Ties go by slug.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Enum, strum::IntoStaticStr)]
pub enum DeliveryOrder {
    /// By slug.
    #[default]
    Slug,
    /// By the reciter's English name, ignoring what a search ignores.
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
    let matcher = DeliveryMatcher::new(read, filter)?;
    let roster = read.memo(Roster::load_unchecked)?;
    let mut found = Vec::new();
    for (listed, theirs) in roster.visible(read) {
        found.extend(
            matcher.matching(&listed.reciter, &listed.names, theirs).into_iter().map(|delivery| (listed, delivery)),
        );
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
#[graphql(crate = "crate::base::engine")]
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
#[graphql(crate = "crate::base::engine")]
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
    let matcher = DeliveryMatcher::new(read, filter)?;
    let roster = read.memo(Roster::load_unchecked)?;
    let all: Vec<&Delivery> = roster.visible(read).into_iter().flat_map(|(_, theirs)| theirs).collect();
    let matcher = &matcher;
    let all = &all;
    let passing = |facet| all.iter().copied().filter(move |delivery| matcher.matches_ignoring(Some(facet), delivery));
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
    let audience = read.viewer().audience();
    let roster = read.memo(Roster::load_unchecked)?;
    Ok(count_values(roster.0.iter().filter_map(|listed| most_advanced(listed.seen_by(&audience)))))
}

fn count_values<T: EnumType>(values: impl Iterator<Item = T>) -> Vec<FacetCount> {
    let values: Vec<T> = values.collect();
    let count = |wanted: T| values.iter().filter(|value| **value == wanted).count();
    enum_values().map(|(name, value)| FacetCount { value: name.into(), name: None, count: count(value) }).collect()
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
