//! Reading the current GitHub release and its members.

use std::collections::HashMap;

use async_graphql::SimpleObject;
use diesel::prelude::*;

use crate::{
    base::{Result, SafeInt, Timestamp, stored_enum},
    domain::{
        db::{
            Read,
            schema::{gh_release_recitations, gh_releases},
        },
        staleness::{StaleReason, current_release_id_unchecked},
    },
};

stored_enum! {
    /// How a delivery in a release compares with the release before.
    #[graphql(name = "ReleaseChange")]
    pub enum Change {
        /// It was not in it.
        Added,
        /// It had other timestamps.
        Refresh,
        /// It had the same timestamps.
        Unchanged,
    }
}

impl Change {
    pub(super) fn since(earlier: Option<&ReleaseMember>, timestamps_version: &str) -> Self {
        match earlier {
            None => Self::Added,
            Some(member) if member.timestamps_version != timestamps_version => Self::Refresh,
            Some(_) => Self::Unchanged,
        }
    }
}

/// A delivery as a GitHub release holds it.
#[derive(Debug, Clone, Queryable, Selectable, SimpleObject)]
#[diesel(table_name = gh_release_recitations)]
#[graphql(crate = "crate::base::engine")]
pub struct ReleaseMember {
    #[graphql(skip)]
    slug: String,
    /// The version of the timestamps in it.
    #[diesel(column_name = ts_version)]
    timestamps_version: String,
    /// How it compares with the release before.
    #[diesel(column_name = change_kind)]
    change: Change,
    /// The SHA-256 of its archive, in hex.
    zip_sha256: String,
    /// The size of its archive.
    zip_bytes: SafeInt,
    /// How many verses it covers.
    coverage_ayahs: i32,
    /// Since when it has not matched the site. Null while it does.
    stale_since: Option<Timestamp>,
    /// Why it does not match.
    stale_reason: Option<StaleReason>,
}

/// A GitHub release.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct Release {
    /// Such as `v0.5.3`.
    version: String,
    /// When it was recorded.
    produced_at: Timestamp,
    /// Where it is published, if that is known.
    external_uri: Option<String>,
    /// What whoever cut it wrote.
    operator_note: Option<String>,
    /// How many deliveries it holds.
    member_count: usize,
    /// The size of all their archives.
    zip_bytes: SafeInt,
}

/// Those that the viewer can see, by slug.
fn members(read: &mut Read, release_id: i64) -> Result<HashMap<String, ReleaseMember>> {
    let query = gh_release_recitations::table
        .filter(gh_release_recitations::release_id.eq(release_id))
        .filter(read.viewer().audience().admits_delivery(gh_release_recitations::slug));
    let found: Vec<ReleaseMember> = read.all(query.select(ReleaseMember::as_select()))?;
    Ok(found.into_iter().map(|member| (member.slug.clone(), member)).collect())
}

pub(super) fn current_members(read: &mut Read) -> Result<HashMap<String, ReleaseMember>> {
    current_release_id_unchecked(read)?.map_or_else(|| Ok(HashMap::new()), |id| members(read, id))
}

pub(super) fn current_version_unchecked(read: &mut Read) -> Result<Option<String>> {
    let Some(id) = current_release_id_unchecked(read)? else { return Ok(None) };
    read.one(gh_releases::table.find(id).select(gh_releases::version))
}

pub(super) fn release_unchecked(read: &mut Read, id: i64) -> Result<Release> {
    let columns =
        (gh_releases::version, gh_releases::produced_at, gh_releases::external_uri, gh_releases::operator_note);
    let (version, produced_at, external_uri, operator_note) =
        read.value(gh_releases::table.find(id).select(columns))?;
    let members = members(read, id)?;
    let zip_bytes = SafeInt(members.values().map(|member| member.zip_bytes.0).fold(0, i64::saturating_add));
    Ok(Release { version, produced_at, external_uri, operator_note, member_count: members.len(), zip_bytes })
}

/// `None` before the first.
pub fn latest_release(read: &mut Read) -> Result<Option<Release>> {
    read.viewer().may_read_pipeline_work()?;
    current_release_id_unchecked(read)?.map(|id| release_unchecked(read, id)).transpose()
}
