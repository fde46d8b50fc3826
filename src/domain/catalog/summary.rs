//! The names that the public dashboard uses, and a reciter's deliveries summed up in them.

use std::{collections::BTreeSet, sync::Arc};

use async_graphql::{Enum, SimpleObject};

use super::{
    AudioCategory, Channel, Delivery, DeliveryState, RecordingContext, Riwayah, Source, Style, Term, Visibility,
    term_unchecked,
};
use crate::{
    base::{Result, Timestamp},
    domain::db::Read,
};

/// The public name of a state, from least to most advanced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Enum)]
pub enum DeliveryBucket {
    /// The state CATALOGUED.
    AvailableForRequest,
    /// The state AWAITING_ALIGNMENT.
    Requested,
    /// The state AWAITING_REVIEW.
    AvailableForReview,
    /// The state UNDER_REVIEW, marked ready or not.
    UnderReview,
    /// The state RELEASED.
    Published,
}

impl From<DeliveryState> for DeliveryBucket {
    fn from(state: DeliveryState) -> Self {
        match state {
            DeliveryState::Catalogued => Self::AvailableForRequest,
            DeliveryState::AwaitingAlignment => Self::Requested,
            DeliveryState::AwaitingReview => Self::AvailableForReview,
            DeliveryState::UnderReview => Self::UnderReview,
            DeliveryState::Released => Self::Published,
        }
    }
}

/// How much of the Quran a delivery holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Enum)]
pub enum Coverage {
    /// All 114 chapters, or all 6,236 verses.
    Full,
    /// Fewer.
    Partial,
}

/// How much of the Quran a reciter's deliveries hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum ReciterCoverage {
    /// Each is whole.
    Full,
    /// None is whole.
    Partial,
    /// Some are whole.
    Mixed,
}

impl Delivery {
    pub fn completeness(&self) -> Coverage {
        let whole = match self.audio_category {
            AudioCategory::BySurah => 114,
            AudioCategory::ByAyah => 6236,
        };
        if self.chapter_count >= whole { Coverage::Full } else { Coverage::Partial }
    }
}

pub(super) fn public<'a>(deliveries: impl IntoIterator<Item = &'a Delivery>) -> impl Iterator<Item = &'a Delivery> {
    deliveries.into_iter().filter(|delivery| delivery.current_visibility() == Visibility::Public)
}

pub(super) fn most_advanced<'a>(deliveries: impl IntoIterator<Item = &'a Delivery>) -> Option<DeliveryBucket> {
    public(deliveries).map(|delivery| delivery.current_state().into()).max()
}

pub(super) fn last_change<'a>(deliveries: impl IntoIterator<Item = &'a Delivery>) -> Option<Timestamp> {
    public(deliveries).filter_map(|delivery| delivery.state_since).max()
}

pub fn is_fully_discarded(deliveries: &[Delivery]) -> bool {
    !deliveries.is_empty() && public(deliveries).next().is_none()
}

/// A reciter's public deliveries, summed up.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReciterSummary {
    /// The bucket of the most advanced.
    bucket: DeliveryBucket,
    /// The latest time at which one changed state. Null if none ever did.
    state_since: Option<Timestamp>,
    /// How many there are.
    delivery_count: usize,
    /// The sum of their `chapterCount`s.
    chapter_count: i32,
    /// Whether they are whole.
    coverage: ReciterCoverage,
    /// Their riwayahs, by slug.
    riwayahs: Vec<Arc<Riwayah>>,
    /// Their styles, by slug.
    styles: Vec<Arc<Style>>,
    /// Their recording contexts, by slug.
    recording_contexts: Vec<Arc<RecordingContext>>,
    /// Their sources, by slug.
    sources: Vec<Arc<Source>>,
    /// Their channels, by slug.
    channels: Vec<Arc<Channel>>,
}

/// `None` if none is public.
pub fn summarise(read: &mut Read, theirs: &[Delivery]) -> Result<Option<ReciterSummary>> {
    let Some(bucket) = most_advanced(theirs) else { return Ok(None) };
    let has = |coverage| public(theirs).any(|delivery| delivery.completeness() == coverage);
    Ok(Some(ReciterSummary {
        bucket,
        state_since: last_change(theirs),
        delivery_count: public(theirs).count(),
        chapter_count: public(theirs).map(|delivery| delivery.chapter_count).fold(0, i32::saturating_add),
        coverage: match (has(Coverage::Full), has(Coverage::Partial)) {
            (true, true) => ReciterCoverage::Mixed,
            (true, false) => ReciterCoverage::Full,
            (false, _) => ReciterCoverage::Partial,
        },
        riwayahs: distinct(read, theirs, |delivery| Some(&delivery.riwayah_slug))?,
        styles: distinct(read, theirs, |delivery| Some(&delivery.style_slug))?,
        recording_contexts: distinct(read, theirs, |delivery| delivery.context_slug.as_ref())?,
        sources: distinct(read, theirs, |delivery| Some(&delivery.source_slug))?,
        channels: distinct(read, theirs, |delivery| Some(&delivery.channel_slug))?,
    }))
}

fn distinct<T: Term>(
    read: &mut Read,
    theirs: &[Delivery],
    slug: fn(&Delivery) -> Option<&String>,
) -> Result<Vec<Arc<T>>> {
    public(theirs)
        .filter_map(slug)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(|slug| term_unchecked(read, slug))
        .collect()
}
