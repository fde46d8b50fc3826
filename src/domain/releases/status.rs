//! Where each delivery stands on its way into the dataset and a release.

use std::{collections::HashMap, sync::Arc};

use async_graphql::{Enum, SimpleObject};
use diesel::prelude::*;

use super::{
    editions::{self, Edition},
    github::{self, ReleaseMember},
};
use crate::{
    base::{Page, PageRequest, Result},
    domain::{
        access::Policy,
        catalog::{self, Delivery, DeliveryState, Visibility},
        db::{
            Read,
            schema::{deliveries, delivery_states, per_recitation_releases},
            sql::among,
        },
        staleness::{StaleReason, Track},
    },
};

/// What a delivery needs next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum ReleaseSection {
    /// It is marked ready, in a first review or a later one, and waits for a timestamps job.
    ReadyToGenerate,
    /// It is published, but the ledger has no timestamps for it. A new job records some.
    MissingTimestamps,
    /// It is not in the dataset.
    Publish,
    /// Its part of the dataset is stale.
    Republish,
    /// Its part of the dataset is up to date.
    Current,
}

/// A delivery's place in the release ledger.
#[derive(Clone, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReleaseStatus {
    /// The delivery.
    delivery: Arc<Delivery>,
    /// Null if it is discarded, is neither marked nor published, or has timestamps and is for owners only.
    section: Option<ReleaseSection>,
    /// Its current timestamps.
    timestamps: Option<Edition>,
    /// Its current part of the dataset.
    dataset: Option<Edition>,
    /// Its part of the latest GitHub release.
    member: Option<ReleaseMember>,
}

impl ReleaseStatus {
    fn next_step(&self, is_marked: bool, may_go_out: bool) -> Option<ReleaseSection> {
        match (&self.timestamps, &self.dataset) {
            _ if self.delivery.current_visibility() == Visibility::Discarded => None,
            _ if is_marked => Some(ReleaseSection::ReadyToGenerate),
            _ if self.delivery.current_state() != DeliveryState::Released => None,
            (None, _) => Some(ReleaseSection::MissingTimestamps),
            _ if !may_go_out => None,
            (_, None) => Some(ReleaseSection::Publish),
            (_, Some(dataset)) if dataset.stale_since.is_some() => Some(ReleaseSection::Republish),
            _ => Some(ReleaseSection::Current),
        }
    }
}

/// Empty for a viewer who may not read the ledger.
pub fn statuses_by_delivery(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, Arc<ReleaseStatus>>> {
    if !read.viewer().sees_pipeline_work() {
        return Ok(HashMap::new());
    }
    let public = Policy::current(read)?.public_audience();
    let marked = catalog::marked_ready_slugs_unchecked(read)?;
    let mut timestamps = editions::current_unchecked(read, Track::Timestamps, slugs)?;
    let mut datasets = editions::current_unchecked(read, Track::Dataset, slugs)?;
    let mut members = github::current_members(read)?;
    let status = |(slug, delivery): (String, Arc<Delivery>)| {
        let may_go_out = delivery.is_seen_by(&public);
        let mut status = ReleaseStatus {
            delivery,
            section: None,
            timestamps: timestamps.remove(&slug),
            dataset: datasets.remove(&slug),
            member: members.remove(&slug),
        };
        status.section = status.next_step(marked.0.contains(&slug), may_go_out);
        (slug, Arc::new(status))
    };
    Ok(catalog::deliveries_by_slug(read, slugs)?.into_iter().map(status).collect())
}

/// A page of the deliveries in that section or in any, by slug, and how many there are.
pub fn statuses(
    read: &mut Read,
    section: Option<ReleaseSection>,
    page: &PageRequest,
) -> Result<(Page<ReleaseStatus>, usize)> {
    read.viewer().may_read_pipeline_work()?;
    // `completed` is a retired spelling of `released`.
    let advanced = among(delivery_states::state, &["under_review", "released", "completed"]);
    let slugs: Vec<String> = read.all(catalog::visible_deliveries(read).filter(advanced).select(deliveries::slug))?;
    let mut found = Vec::from_iter(statuses_by_delivery(read, &slugs)?.into_values());
    found.retain(|status| status.section.is_some_and(|own| section.is_none_or(|wanted| wanted == own)));
    let total = found.len();
    Ok((page.slice(found, |status| status.delivery.slug.clone())?.map(Arc::unwrap_or_clone), total))
}

/// How many rows of the dataset a refresh of its catalogue would bring up to date.
pub fn count_catalog_edits(read: &mut Read) -> Result<i64> {
    read.viewer().may_read_pipeline_work()?;
    let edited = editions::on_track(Track::Dataset)
        .filter(per_recitation_releases::superseded_at.is_null())
        .filter(per_recitation_releases::stale_reason.eq(StaleReason::CatalogEdit))
        .filter(read.viewer().audience().admits_delivery(per_recitation_releases::slug));
    read.value(edited.count())
}
