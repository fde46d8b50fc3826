//! Filters on deliveries. Values within one part are alternatives, and all parts must hold for the same delivery.

use std::{collections::HashSet, sync::Arc};

use async_graphql::InputObject;
use diesel::prelude::*;

use super::{Coverage, Delivery, DeliveryBucket, DeliveryState, Reciter, Visibility};
use crate::{
    base::{Error, Result, search_form, text},
    domain::{
        db::{Read, schema::claims},
        viewer::Role,
    },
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
    /// Whether it has an open claim that is marked ready. FORBIDDEN below maintainer.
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

/// A search, ready to be matched.
pub(super) struct Needle(Option<String>);

impl Needle {
    pub fn new(search: Option<&str>) -> Result<Self> {
        Ok(Self(text::optional("search", search, text::NAME)?.as_deref().map(search_form)))
    }

    pub fn finds(&self, reciter: &Reciter) -> bool {
        let mut names = std::iter::once(&reciter.name_en).chain(&reciter.name_ar);
        self.0.as_ref().is_none_or(|needle| names.any(|name| search_form(name).contains(needle)))
    }
}

struct MarkedReady(HashSet<String>);

fn marked_ready(read: &mut Read) -> Result<MarkedReady> {
    let marked = claims::table.filter(claims::released_at.is_null().and(claims::marked_ready_at.is_not_null()));
    Ok(MarkedReady(read.all(marked.select(claims::slug))?.into_iter().collect()))
}

/// A filter that has been checked for this viewer.
pub(super) struct Sieve<'a> {
    filter: &'a DeliveryFilter,
    pub needle: Needle,
    marked: Option<Arc<MarkedReady>>,
}

impl<'a> Sieve<'a> {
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
            read.viewer().may_read(Role::Maintainer)?;
            marked = Some(read.memo(marked_ready)?);
        }
        Ok(Self { filter, needle: Needle::new(filter.search.as_deref())?, marked })
    }

    /// Those of a reciter's deliveries that pass.
    pub fn sift<'d>(&self, reciter: &Reciter, theirs: impl IntoIterator<Item = &'d Delivery>) -> Vec<&'d Delivery> {
        if !self.needle.finds(reciter) {
            return Vec::new();
        }
        theirs.into_iter().filter(|delivery| self.passes_but(None, delivery)).collect()
    }

    /// Whether it passes every part but the search and `ignored`.
    pub fn passes_but(&self, ignored: Option<Facet>, delivery: &Delivery) -> bool {
        fn allows<T: PartialEq>(list: &Option<Vec<T>>, value: Option<&T>) -> bool {
            list.as_ref().is_none_or(|list| list.is_empty() || value.is_some_and(|value| list.contains(value)))
        }
        let (filter, state) = (self.filter, delivery.current_state());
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
pub fn sift_deliveries(
    read: &mut Read,
    reciter: &Reciter,
    theirs: &[Delivery],
    filter: &DeliveryFilter,
) -> Result<Vec<Delivery>> {
    Ok(Sieve::new(read, filter)?.sift(reciter, theirs).into_iter().cloned().collect())
}
