//! Filters on deliveries. Values within one part are alternatives, and all parts must hold for the same delivery.

use std::{collections::HashSet, sync::Arc};

use async_graphql::InputObject;
use diesel::prelude::*;

use super::{
    Coverage, Delivery, DeliveryBucket, DeliveryState, Reciter, Visibility,
    name_search::{FoldedNames, NameSearch},
};
use crate::{
    base::{Error, Result},
    domain::db::{Read, schema::claims},
};

const MOST_VALUES: usize = 100;

/// Narrows deliveries. Every part that is given must hold. A list holds up to 100 alternatives, and an empty
/// one narrows nothing.
#[derive(Debug, Clone, Default, PartialEq, InputObject)]
pub struct DeliveryFilter {
    /// Part of the reciter's English or Arabic name, as in ReciterFilter.
    search: Option<String>,
    /// In one of these states.
    states: Option<Vec<DeliveryState>>,
    /// In one of these buckets.
    buckets: Option<Vec<DeliveryBucket>>,
    /// Riwayahs, by slug.
    riwayahs: Option<Vec<String>>,
    /// Styles, by slug.
    styles: Option<Vec<String>>,
    /// Whole recordings, or partial ones.
    coverages: Option<Vec<Coverage>>,
    /// Recording contexts, by slug.
    recording_contexts: Option<Vec<String>>,
    /// Channels, by slug.
    channels: Option<Vec<String>>,
    /// Public ones, or discarded ones. Below maintainer there are no discarded ones.
    visibility: Option<Visibility>,
    /// Whether it has an open claim that is marked ready. FORBIDDEN below maintainer, except for pipelines.
    marked_ready: Option<bool>,
}

/// A part of the filter that has counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Facet {
    Bucket,
    Riwayah,
    Style,
    Coverage,
    Context,
    Channel,
}

pub(in crate::domain) struct MarkedReady(pub HashSet<String>);

/// The deliveries whose open claim is marked ready, whoever asks.
pub(in crate::domain) fn marked_ready_slugs_unchecked(read: &mut Read) -> Result<Arc<MarkedReady>> {
    read.memo(marked_ready)
}

fn marked_ready(read: &mut Read) -> Result<MarkedReady> {
    let marked = claims::table.filter(claims::released_at.is_null().and(claims::marked_ready_at.is_not_null()));
    Ok(MarkedReady(read.all(marked.select(claims::slug))?.into_iter().collect()))
}

/// A filter that has been checked for this viewer.
pub(super) struct DeliveryMatcher<'a> {
    filter: &'a DeliveryFilter,
    search: NameSearch,
    marked: Option<Arc<MarkedReady>>,
}

impl<'a> DeliveryMatcher<'a> {
    pub fn new(read: &mut Read, filter: &'a DeliveryFilter) -> Result<Self> {
        fn length<T>(list: &Option<Vec<T>>) -> usize {
            list.as_ref().map_or(0, Vec::len)
        }
        let lengths = [
            ("states", length(&filter.states)),
            ("buckets", length(&filter.buckets)),
            ("riwayahs", length(&filter.riwayahs)),
            ("styles", length(&filter.styles)),
            ("coverages", length(&filter.coverages)),
            ("recordingContexts", length(&filter.recording_contexts)),
            ("channels", length(&filter.channels)),
        ];
        if let Some((field, _)) = lengths.iter().find(|(_, length)| *length > MOST_VALUES) {
            return Err(Error::invalid(field, format!("has more than {MOST_VALUES} values. Leave it out for all.")));
        }
        let mut marked = None;
        if filter.marked_ready.is_some() {
            read.viewer().may_read_pipeline_work()?;
            marked = Some(marked_ready_slugs_unchecked(read)?);
        }
        Ok(Self { filter, search: NameSearch::new(filter.search.as_deref())?, marked })
    }

    /// Those of a reciter's deliveries that pass.
    pub fn matching<'d>(
        &self,
        reciter: &Reciter,
        names: &FoldedNames,
        theirs: impl IntoIterator<Item = &'d Delivery>,
    ) -> Vec<&'d Delivery> {
        if !self.search.finds(reciter, names) {
            return Vec::new();
        }
        theirs.into_iter().filter(|delivery| self.matches_ignoring(None, delivery)).collect()
    }

    /// Whether it passes every part but the search and `ignored`.
    pub fn matches_ignoring(&self, ignored: Option<Facet>, delivery: &Delivery) -> bool {
        fn allows<T: PartialEq>(list: &Option<Vec<T>>, value: Option<&T>) -> bool {
            list.as_ref().is_none_or(|list| list.is_empty() || value.is_some_and(|value| list.contains(value)))
        }
        let filter = self.filter;
        let state = delivery.current_state();
        let facets = [
            (Facet::Bucket, allows(&filter.states, Some(&state)) && allows(&filter.buckets, Some(&state.into()))),
            (Facet::Riwayah, allows(&filter.riwayahs, Some(&delivery.riwayah_slug))),
            (Facet::Style, allows(&filter.styles, Some(&delivery.style_slug))),
            (Facet::Coverage, allows(&filter.coverages, Some(&delivery.completeness()))),
            (Facet::Context, allows(&filter.recording_contexts, delivery.context_slug.as_ref())),
            (Facet::Channel, allows(&filter.channels, Some(&delivery.channel_slug))),
        ];
        facets.iter().all(|(facet, passes)| *passes || ignored == Some(*facet))
            && filter.visibility.is_none_or(|wanted| wanted == delivery.current_visibility())
            && filter.marked_ready == self.marked.as_ref().map(|marked| marked.0.contains(&delivery.slug))
    }
}

/// Those of one reciter's deliveries that pass the filter.
pub fn filter_deliveries(
    read: &mut Read,
    reciter: &Reciter,
    theirs: &[Delivery],
    filter: &DeliveryFilter,
) -> Result<Vec<Delivery>> {
    Ok(DeliveryMatcher::new(read, filter)?
        .matching(reciter, &FoldedNames::default(), theirs)
        .into_iter()
        .cloned()
        .collect())
}
