//! What has been made of each delivery on each track. The current row is the one that is not superseded.

use std::collections::HashMap;

use async_graphql::SimpleObject;
use diesel::{dsl::exists, prelude::*};

use crate::{
    base::{Error, Json, Result, Timestamp, quran::CHAPTERS},
    domain::{
        db::{Read, Tx, schema::per_recitation_releases as editions, sql::among},
        staleness::{StaleReason, Track, mark_stale_unchecked},
        viewer::RELEASE_JOB,
    },
};

/// One version of a delivery's timestamps, or of its part of the dataset.
#[derive(Debug, Clone, Queryable, Selectable, SimpleObject)]
#[diesel(table_name = editions)]
#[graphql(crate = "crate::base::engine")]
pub struct Edition {
    #[graphql(skip)]
    pub(super) slug: String,
    /// What it is a version of.
    pub(super) track: Track,
    /// The id of the job or the log row that made it, or the dataset's revision.
    pub(super) version: String,
    /// When it was made.
    produced_at: Timestamp,
    /// The job that made it. Null if none was named.
    #[diesel(column_name = produced_by_job_id)]
    job_id: Option<String>,
    /// Where it is published, if that is known.
    external_uri: Option<String>,
    /// Since when it has not matched the site. Null while it does.
    pub(super) stale_since: Option<Timestamp>,
    /// Why it does not match.
    stale_reason: Option<StaleReason>,
    /// The chapters that differ from the version before, if the job said.
    affected_chapters: Option<Json<Vec<i32>>>,
    /// For timestamps, the version that this one replaced.
    #[diesel(column_name = prior_ts_version)]
    prior_version: Option<String>,
}

#[diesel::dsl::auto_type(no_type_alias)]
pub(super) fn on_track(track: Track) -> _ {
    editions::table.filter(editions::track.eq(track))
}

/// For deliveries that the viewer has been shown.
pub(super) fn current_unchecked(read: &mut Read, track: Track, slugs: &[String]) -> Result<HashMap<String, Edition>> {
    let query = on_track(track).filter(among(editions::slug, slugs)).filter(editions::superseded_at.is_null());
    let found: Vec<Edition> = read.all(query.select(Edition::as_select()))?;
    Ok(found.into_iter().map(|edition| (edition.slug.clone(), edition)).collect())
}

pub(super) fn has_version_unchecked(read: &mut Read, track: Track, slug: &str, version: &str) -> Result<bool> {
    read.value(diesel::select(exists(
        on_track(track).filter(editions::slug.eq(slug).and(editions::version.eq(version))),
    )))
}

pub(in crate::domain) fn has_timestamps_version_unchecked(read: &mut Read, slug: &str, version: &str) -> Result<bool> {
    has_version_unchecked(read, Track::Timestamps, slug, version)
}

/// Returns the version of the row that was current, if there was one.
pub(in crate::domain) fn supersede_unchecked(tx: &mut Tx, track: Track, slug: &str) -> Result<Option<String>> {
    let current = on_track(track).filter(editions::slug.eq(slug)).filter(editions::superseded_at.is_null());
    let update = diesel::update(current).set(editions::superseded_at.eq(tx.now()));
    Ok(update.returning(editions::version).get_result(tx.conn()).optional()?)
}

/// Timestamps that replace a delivery's current ones.
pub(in crate::domain) struct NewTimestamps<'a> {
    pub version: &'a str,
    pub job_id: Option<&'a str>,
    pub produced_at: Timestamp,
    pub chapters: &'a [i32],
}

impl NewTimestamps<'_> {
    /// Sorted, and each once.
    pub fn checked_chapters(field: &str, chapters: Option<Vec<i32>>) -> Result<Vec<i32>> {
        let mut chapters = chapters.unwrap_or_default();
        chapters.sort_unstable();
        chapters.dedup();
        if chapters.iter().any(|chapter| !CHAPTERS.contains(chapter)) {
            return Err(Error::invalid(field, "names a chapter that does not exist. Use 1 to 114."));
        }
        Ok(chapters)
    }

    pub fn record_unchecked(self, tx: &mut Tx, slug: &str) -> Result<()> {
        let prior_version = supersede_unchecked(tx, Track::Timestamps, slug)?;
        let row = (
            editions::track.eq(Track::Timestamps),
            editions::slug.eq(slug),
            editions::version.eq(self.version),
            editions::produced_at.eq(self.produced_at),
            editions::produced_by.eq(RELEASE_JOB),
            editions::produced_by_job_id.eq(self.job_id),
            editions::affected_chapters.eq((!self.chapters.is_empty()).then_some(Json(self.chapters))),
            editions::prior_ts_version.eq(prior_version),
        );
        diesel::insert_into(editions::table).values(row).execute(tx.conn())?;
        mark_stale_unchecked(tx, &[slug.to_owned()], StaleReason::NewTimestamps)
    }
}

/// When each version of the timestamps but the first was made, for deliveries that the viewer has been shown.
pub fn refresh_times_by_delivery_unchecked(
    read: &mut Read,
    slugs: &[String],
) -> Result<HashMap<String, Vec<Timestamp>>> {
    let query = on_track(Track::Timestamps).filter(among(editions::slug, slugs)).order(editions::id);
    let mut refreshes = HashMap::<String, Vec<Timestamp>>::new();
    for (slug, produced_at) in read.all::<(String, Timestamp)>(query.select((editions::slug, editions::produced_at)))? {
        refreshes.entry(slug).and_modify(|times| times.push(produced_at)).or_default();
    }
    refreshes.values_mut().for_each(|times| times.sort_unstable());
    Ok(refreshes)
}
