//! Which deliveries may be released, and what the next GitHub release would be.

use std::{fmt, sync::Arc};

use async_graphql::SimpleObject;
use diesel::prelude::*;

use super::{
    editions::{self, Edition},
    github::{self, Change},
};
use crate::{
    base::{Error, Result},
    domain::{
        access::Policy,
        audience::Audience,
        capability::Capability,
        catalog::{self, Delivery, DeliveryState},
        db::{Read, schema::per_recitation_releases},
        staleness::Track,
    },
};

/// A release's version, such as `v0.5.3`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version([u32; 3]);

impl Version {
    const FIRST: Self = Self([0, 1, 0]);

    pub fn parse(text: &str) -> Option<Self> {
        let numbers: Vec<u32> =
            text.strip_prefix('v')?.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        Some(Self(numbers.try_into().ok()?)).filter(|version| version.to_string() == text)
    }

    /// `None` if nothing has changed.
    fn next(latest: Option<Self>, changes: &[Change]) -> Option<Self> {
        let Some(Self([major, minor, patch])) = latest else { return (!changes.is_empty()).then_some(Self::FIRST) };
        if changes.contains(&Change::Added) {
            return Some(Self([major, minor.checked_add(1)?, 0]));
        }
        changes.contains(&Change::Refresh).then_some(Self([major, minor, patch.checked_add(1)?]))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(out, "v{major}.{minor}.{patch}")
    }
}

/// The one rule for the dataset and for GitHub. Returns the timestamps that would go out.
pub(super) fn releasable<'a>(
    delivery: &Delivery,
    timestamps: Option<&'a Edition>,
    public: &Audience,
) -> Result<&'a Edition> {
    let problem = match timestamps {
        _ if !delivery.is_seen_by(public) => "is discarded, or its channel is for owners only",
        _ if delivery.current_state() != DeliveryState::Released => "is not published",
        None => "has no timestamps in the ledger",
        Some(timestamps) => return Ok(timestamps),
    };
    let message = format!("\"{}\" {problem}, so it cannot be released. Leave it out.", delivery.slug);
    Err(Error::conflict("NOT_RELEASABLE", message).with("slug", delivery.slug.as_str()))
}

/// A delivery that the next release would hold.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReleaseCandidate {
    /// The delivery.
    delivery: Arc<Delivery>,
    /// The version of its current timestamps.
    timestamps_version: String,
    /// How it compares with the latest release.
    change: Change,
}

/// What a GitHub release that was cut now would be.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ReleasePreview {
    /// The next minor version if a delivery is added, else the next patch if one is refreshed, else null.
    pub(super) next_version: Option<String>,
    /// Every published, public delivery that has timestamps, by slug.
    candidates: Vec<ReleaseCandidate>,
    /// The members of the latest release that are no longer candidates, by slug.
    dropped: Vec<Arc<Delivery>>,
}

pub fn preview(read: &mut Read) -> Result<ReleasePreview> {
    read.viewer().require_to_read(Capability::ReleaseCutGh)?;
    let public = Policy::current(read)?.public_audience();
    let mut members = github::current_members(read)?;
    let with_timestamps =
        editions::on_track(Track::Timestamps).filter(per_recitation_releases::superseded_at.is_null());
    let mut slugs: Vec<String> = read.all(with_timestamps.select(per_recitation_releases::slug))?;
    slugs.extend(members.keys().cloned());
    let timestamps = editions::current_unchecked(read, Track::Timestamps, &slugs)?;
    let mut deliveries = Vec::from_iter(catalog::deliveries_by_slug(read, &slugs)?.into_values());
    deliveries.sort_unstable_by(|a, b| a.slug.cmp(&b.slug));

    let mut candidates = Vec::new();
    let mut dropped = Vec::new();
    for delivery in deliveries {
        let member = members.remove(&delivery.slug);
        match releasable(&delivery, timestamps.get(&delivery.slug), &public) {
            Ok(Edition { version, .. }) => {
                let change = Change::since(member.as_ref(), version);
                candidates.push(ReleaseCandidate { delivery, timestamps_version: version.clone(), change });
            }
            Err(_) => dropped.extend(member.map(|_| delivery)),
        }
    }
    let changes: Vec<_> = candidates.iter().map(|candidate| candidate.change).collect();
    let next_version = match github::current_version_unchecked(read)? {
        None => Version::next(None, &changes),
        // After a version that was named in some other way, whoever cuts must choose the next.
        Some(latest) => Version::parse(&latest).and_then(|latest| Version::next(Some(latest), &changes)),
    };
    Ok(ReleasePreview { next_version: next_version.map(|version| version.to_string()), candidates, dropped })
}
