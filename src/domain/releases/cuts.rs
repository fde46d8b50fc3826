//! Recording a GitHub release.

use std::collections::{HashMap, HashSet};

use async_graphql::{InputObject, SimpleObject};
use diesel::prelude::*;
use serde_json::{Map, Value, json};

use super::{
    Release,
    completions::{LONGEST_JSON, ReleaseJob, ReleaseJobInput},
    editions,
    github::{self, Change, ReleaseMember},
    preview::{Version, preview, releasable},
};
use crate::{
    base::{Error, Id, Json, Result, SafeInt, text},
    domain::{
        access::Policy,
        audience::Audience,
        audit::Entry,
        catalog::{Delivery, get_delivery, get_reciter},
        db::{
            Tx,
            schema::{gh_release_recitations as members, gh_releases},
        },
        notifications::NewNotification,
        staleness::{StaleReason, Track, mark_members_stale_unchecked},
        viewer::RELEASE_JOB,
    },
};

const LONGEST_NOTE: usize = 4000;
const ALL_VERSES: i32 = 6236;

/// A GitHub release that a job has cut.
#[derive(InputObject)]
pub struct ReleaseInput {
    /// Such as `v0.5.3`, and higher than the latest.
    version: String,
    /// The `nextVersion` that the preview showed. If given, the cut is refused once the preview shows another.
    expected_version: Option<String>,
    /// Every delivery in it, changed or not.
    members: Vec<ReleaseMemberInput>,
    /// What the job left out and why, for the card that reviewers get. Up to 4,000 characters in all.
    #[graphql(default)]
    held_back: Vec<String>,
    /// For the record. Up to 4,000 characters.
    operator_note: Option<String>,
    #[graphql(flatten)]
    job: ReleaseJobInput,
}

/// A delivery in a release.
#[derive(InputObject)]
pub struct ReleaseMemberInput {
    /// One of the preview's candidates.
    delivery_id: Id<Delivery>,
    /// The SHA-256 of its archive, as 64 hex digits.
    zip_sha256: String,
    /// The size of its archive: 1 or more.
    zip_bytes: SafeInt,
    /// How many verses it covers: 0 to 6,236.
    coverage_ayahs: i32,
    /// The job's own hash of its content. Up to 200 characters.
    content_hash: Option<String>,
    /// The version that was packed, and the current one if left out. With an earlier one it is stale from the start.
    timestamps_version: Option<String>,
    /// The catalogue's entry as it was packed, as an object. Made from the catalogue if left out.
    catalog_snapshot: Option<async_graphql::Json<Map<String, Value>>>,
}

/// What recording a release returns.
#[derive(SimpleObject)]
#[graphql(name = "ReleaseCutPayload", crate = "crate::base::engine")]
pub struct ReleaseCut {
    /// The release with that version.
    release: Release,
    /// False if the ledger had that version already, and was left as it was.
    recorded: bool,
}

/// A repeat changes nothing.
pub fn record_cut(tx: &mut Tx, input: &ReleaseInput) -> Result<ReleaseCut> {
    tx.viewer().may_run_pipeline()?;
    let job = input.job.checked()?;
    let same_version = gh_releases::table.filter(gh_releases::version.eq(&input.version));
    if let Some(id) = tx.one(same_version.select(gh_releases::id))? {
        return Ok(ReleaseCut { release: github::release_unchecked(tx, id)?, recorded: false });
    }
    check_version(tx, input)?;
    let slugs = input.members.iter().map(|member| member.delivery_id.key()).collect::<Result<HashSet<_>>>()?;
    if slugs.is_empty() || slugs.len() < input.members.len() {
        return Err(Error::invalid("members", "must name at least one delivery, and none twice."));
    }

    let cut = Cut {
        earlier_members: github::current_members(tx)?,
        public: Policy::current(tx)?.public_audience(),
        release_id: insert_release(tx, input, &job)?,
    };
    for member in &input.members {
        cut.add(tx, member)?;
    }
    let payload = json!({ "track": "gh", "version": input.version, "recitation_count": slugs.len(), "job_id": job.id });
    job.log(tx, Entry::new("released").reason(Some("cut_release".into())).payload(payload))?;
    tell_reviewers(tx, input, &job)?;
    Ok(ReleaseCut { release: github::release_unchecked(tx, cut.release_id)?, recorded: true })
}

fn tell_reviewers(tx: &mut Tx, input: &ReleaseInput, job: &ReleaseJob) -> Result<()> {
    let held_back = text::optional("heldBack", Some(&input.held_back.join(", ")), LONGEST_NOTE)?;
    NewNotification::new("release.cut", format!("release:{}", job.id), format!("Release {} was cut", input.version))
        .body(held_back.map(|list| format!("Held back: {list}")))
        .payload(json!({ "version": input.version, "job_id": job.id, "held": input.held_back }))
        .even_to_the_actor()
        .send_to_reviewers(tx)
        .map(drop)
}

fn check_version(tx: &mut Tx, input: &ReleaseInput) -> Result<()> {
    let version = Version::parse(&input.version)
        .ok_or_else(|| Error::invalid("version", "is malformed. Write it as in v0.5.3."))?;
    if let Some(expected) = &input.expected_version {
        let next = preview(tx)?.next_version;
        if next.as_ref() != Some(expected) {
            let message = "The preview no longer shows the expected version. Look at it again.";
            return Err(Error::conflict("VERSION_CHANGED", message).with("nextVersion", next));
        }
    }
    match github::current_version_unchecked(tx)?.as_deref().and_then(Version::parse) {
        Some(latest) if version < latest => {
            Err(Error::invalid("version", format!("is lower than the latest, {latest}. Use a higher one.")))
        }
        _ => Ok(()),
    }
}

/// Supersedes all the others. Returns its id.
fn insert_release(tx: &mut Tx, input: &ReleaseInput, job: &ReleaseJob) -> Result<i64> {
    let current = gh_releases::table.filter(gh_releases::superseded_at.is_null());
    diesel::update(current).set(gh_releases::superseded_at.eq(tx.now())).execute(tx.conn())?;
    let row = (
        gh_releases::version.eq(&input.version),
        gh_releases::produced_at.eq(tx.now()),
        gh_releases::produced_by.eq(RELEASE_JOB),
        gh_releases::produced_by_job_id.eq(&job.id),
        gh_releases::launched_by.eq(&job.launched_by),
        gh_releases::external_uri.eq(&job.external_uri),
        gh_releases::source_catalog_rev.eq(&job.source_catalog_rev),
        gh_releases::operator_note.eq(text::optional("operatorNote", input.operator_note.as_deref(), LONGEST_NOTE)?),
        gh_releases::validation_summary.eq(&job.validation_summary),
    );
    Ok(diesel::insert_into(gh_releases::table).values(row).returning(gh_releases::id).get_result(tx.conn())?)
}

/// A release whose members are being recorded.
struct Cut {
    earlier_members: HashMap<String, ReleaseMember>,
    public: Audience,
    release_id: i64,
}

impl Cut {
    fn add(&self, tx: &mut Tx, member: &ReleaseMemberInput) -> Result<()> {
        let delivery = get_delivery(tx, &member.delivery_id.key()?)?;
        let slugs = [delivery.slug.clone()];
        let timestamps = editions::current_unchecked(tx, Track::Timestamps, &slugs)?;
        let current_version = &releasable(&delivery, timestamps.get(&delivery.slug), &self.public)?.version;
        let packed_version = member.timestamps_version.as_ref().unwrap_or(current_version);
        if !editions::has_version_unchecked(tx, Track::Timestamps, &delivery.slug, packed_version)? {
            let problem = format!("is not one that \"{}\" has had. Use the preview's.", delivery.slug);
            return Err(Error::invalid("timestampsVersion", problem));
        }
        member.check_measures().map_err(|error| error.with("slug", delivery.slug.as_str()))?;
        text::bounded_json("catalogSnapshot", &member.catalog_snapshot, LONGEST_JSON)?;
        let snapshot = match &member.catalog_snapshot {
            Some(given) => given.0.clone().into(),
            None => catalog_snapshot(tx, &delivery)?,
        };
        let row = (
            members::release_id.eq(self.release_id),
            members::slug.eq(&delivery.slug),
            members::catalog_snapshot.eq(Json(snapshot)),
            members::zip_sha256.eq(member.zip_sha256.to_ascii_lowercase()),
            members::zip_bytes.eq(member.zip_bytes),
            members::coverage_ayahs.eq(member.coverage_ayahs),
            members::content_hash.eq(text::optional("contentHash", member.content_hash.as_deref(), text::NAME)?),
            members::ts_version.eq(packed_version),
            members::change_kind.eq(Change::since(self.earlier_members.get(&delivery.slug), packed_version)),
        );
        diesel::insert_into(members::table).values(row).execute(tx.conn())?;
        if packed_version != current_version {
            mark_members_stale_unchecked(tx, &slugs, StaleReason::NewTimestamps)?;
        }
        Ok(())
    }
}

impl ReleaseMemberInput {
    fn check_measures(&self) -> Result<()> {
        if self.zip_sha256.len() != 64 || !self.zip_sha256.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(Error::invalid("zipSha256", "is malformed. Give 64 hex digits."));
        }
        if self.zip_bytes.0 < 1 {
            return Err(Error::invalid("zipBytes", "is too low. Use 1 or more."));
        }
        if !(0..=ALL_VERSES).contains(&self.coverage_ayahs) {
            return Err(Error::invalid("coverageAyahs", format!("is out of range. Use 0 to {ALL_VERSES}.")));
        }
        Ok(())
    }
}

fn catalog_snapshot(tx: &mut Tx, delivery: &Delivery) -> Result<Value> {
    let reciter = get_reciter(tx, &delivery.reciter_slug)?;
    Ok(json!({
        "slug": delivery.slug,
        "reciter_id": reciter.slug,
        "name_en": reciter.name_en,
        "name_ar": reciter.name_ar,
        "country": reciter.country,
        "riwayah": delivery.riwayah_slug,
        "style": delivery.style_slug,
        "source": delivery.source_slug,
        "channel": delivery.channel_slug,
        "recording_context": delivery.context_slug,
        "recording_year": delivery.recording_year,
        "variant_label": delivery.variant_label,
        "audio_category": delivery.audio_category,
        "chapter_count": delivery.chapter_count,
    }))
}
