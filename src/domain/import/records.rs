//! The records of the legacy stores, with the defaults that fill them in and the rules that each obeys alone.

use std::{fmt::Display, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};

use crate::{
    base::{Error, Result, Timestamp, text},
    domain::{
        catalog::{AliasKind, AudioCategory, BitrateMode, DeliveryState, Visibility, values},
        viewer::Role,
    },
};

const LONGEST_NOTES: usize = 500;
const LONGEST_COMMENTS: usize = 1000;

pub trait Record: DeserializeOwned {
    /// The field by which messages name a record.
    const KEY: &str;
    /// Whether two records of a list may not share that field's value.
    const IS_UNIQUE: bool = true;

    fn key(&self) -> &str;

    fn check(&self, rules: &mut Rules);
}

/// Gathers every rule that one record breaks.
pub struct Rules {
    now: Timestamp,
    pub broken: Vec<String>,
}

impl Rules {
    pub fn at(now: Timestamp) -> Self {
        Self { now, broken: Vec::new() }
    }

    fn require(&mut self, holds: bool, problem: &str) {
        if !holds {
            self.broken.push(problem.to_owned());
        }
    }

    fn pass<T>(&mut self, outcome: Result<T>) {
        self.broken.extend(outcome.err().map(|error| error.message));
    }

    fn filled<const N: usize>(&mut self, fields: [(&str, &str); N]) {
        for (field, text) in fields {
            self.pass(text::required(field, text, usize::MAX));
        }
    }
}

/// A value of a closed set, which the store may have spelled in a way that has since been retired.
pub struct MaybeRetired<T> {
    pub value: T,
    pub is_retired: bool,
}

impl<'de, T: FromStr + Display> Deserialize<'de> for MaybeRetired<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let value: T = text.parse().map_err(|_| serde::de::Error::custom(format!("unknown value {text:?}")))?;
        Ok(Self { is_retired: value.to_string() != text, value })
    }
}

impl<T: Display> Serialize for MaybeRetired<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.value)
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Member {
    pub hf_user_id: String,
    /// It goes to the user, where a later login replaces it.
    #[serde(skip_serializing)]
    pub login: String,
    pub role: Role,
    pub added_at: Timestamp,
    pub added_by_hf_id: String,
    pub removed_at: Option<Timestamp>,
    pub removed_by_hf_id: Option<String>,
}

impl Record for Member {
    const KEY: &str = "hf_user_id";
    const IS_UNIQUE: bool = false;

    fn key(&self) -> &str {
        &self.hf_user_id
    }

    fn check(&self, rules: &mut Rules) {
        rules.filled([("hf_user_id", self.key()), ("login", &self.login), ("added_by_hf_id", &self.added_by_hf_id)]);
        rules.require(self.role != Role::Contributor, "`role` must be maintainer or owner. Everyone is a contributor.");
    }
}

/// A riwayah or a style.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Term {
    pub slug: String,
    pub short: String,
    pub name: String,
}

impl Record for Term {
    const KEY: &str = "slug";

    fn key(&self) -> &str {
        &self.slug
    }

    fn check(&self, rules: &mut Rules) {
        rules.pass(values::slug("slug", &self.slug));
        rules.filled([("short", &self.short), ("name", &self.name)]);
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub slug: String,
    pub name: String,
    pub url: Option<String>,
    #[serde(default)]
    pub audio_categories: Vec<AudioCategory>,
}

impl Record for Source {
    const KEY: &str = "slug";

    fn key(&self) -> &str {
        &self.slug
    }

    fn check(&self, rules: &mut Rules) {
        rules.pass(values::source_slug("slug", &self.slug));
        rules.filled([("name", &self.name)]);
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    pub slug: String,
    pub short: String,
    pub name: String,
    #[serde(default)]
    pub host_patterns: Vec<String>,
    /// Absent from stores that are older than the flag.
    pub gh_release_eligible: Option<bool>,
}

impl Record for Channel {
    const KEY: &str = "slug";

    fn key(&self) -> &str {
        &self.slug
    }

    fn check(&self, rules: &mut Rules) {
        rules.pass(values::slug("slug", &self.slug));
        rules.filled([("short", &self.short), ("name", &self.name)]);
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct RecordingContext {
    pub slug: String,
    pub name: String,
}

impl Record for RecordingContext {
    const KEY: &str = "slug";

    fn key(&self) -> &str {
        &self.slug
    }

    fn check(&self, rules: &mut Rules) {
        rules.pass(values::slug("slug", &self.slug));
        rules.filled([("name", &self.name)]);
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Reciter {
    pub reciter_id: String,
    pub name_en: String,
    pub name_ar: Option<String>,
    pub country: Option<String>,
    pub notes: Option<String>,
}

impl Record for Reciter {
    const KEY: &str = "reciter_id";

    fn key(&self) -> &str {
        &self.reciter_id
    }

    fn check(&self, rules: &mut Rules) {
        rules.pass(values::slug("reciter_id", &self.reciter_id));
        rules.filled([("name_en", &self.name_en)]);
        rules.pass(text::bounded("notes", self.notes.as_deref().unwrap_or_default(), LONGEST_NOTES));
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Delivery {
    pub slug: String,
    pub reciter_id: String,
    pub riwayah: String,
    pub style: String,
    pub recording_context: Option<String>,
    pub recording_year: Option<i32>,
    pub variant_label: Option<String>,
    pub source: String,
    pub channel: String,
    pub source_url: Option<String>,
    pub audio_category: AudioCategory,
    pub chapter_count: i32,
    #[serde(default = "mp3")]
    pub codec: String,
    #[serde(default = "mp3")]
    pub container: String,
    pub sample_rate_hz: Option<i32>,
    pub channels: Option<i32>,
    #[serde(default = "unmeasured")]
    pub bitrate_mode: MaybeRetired<BitrateMode>,
    pub bitrate_kbps_nominal: Option<i32>,
    pub total_duration_sec: Option<i32>,
    pub added_at: Timestamp,
    pub added_by_hf_id: String,
}

fn mp3() -> String {
    "mp3".into()
}

fn unmeasured() -> MaybeRetired<BitrateMode> {
    MaybeRetired { value: BitrateMode::Unknown, is_retired: false }
}

impl Record for Delivery {
    const KEY: &str = "slug";

    fn key(&self) -> &str {
        &self.slug
    }

    fn check(&self, rules: &mut Rules) {
        rules.pass(values::slug("slug", &self.slug));
        rules.filled([("added_by_hf_id", &self.added_by_hf_id)]);
        rules.pass(values::at_least("chapter_count", 0, Some(self.chapter_count)));
        rules.pass(values::audio_channels(self.channels));
        let is_mixed = self.bitrate_mode.value == BitrateMode::Mixed && !self.bitrate_mode.is_retired;
        rules.require(
            !is_mixed || self.bitrate_kbps_nominal.is_none(),
            "`bitrate_kbps_nominal` must be null when `bitrate_mode` is mixed.",
        );
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Alias {
    pub kind: AliasKind,
    pub old: String,
    pub new: String,
    pub ts: Timestamp,
}

impl Record for Alias {
    const KEY: &str = "old";
    const IS_UNIQUE: bool = false;

    fn key(&self) -> &str {
        &self.old
    }

    fn check(&self, rules: &mut Rules) {
        rules.filled([("old", &self.old), ("new", &self.new)]);
    }
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct Derived {
    source_channels: Vec<SourceChannel>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct SourceChannel {
    source: String,
    channel: String,
    delivery_count: u64,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    pub slug: String,
    pub state: MaybeRetired<DeliveryState>,
    pub state_since: Timestamp,
    pub assignee_hf_id: Option<String>,
    pub assignee_login: Option<String>,
    pub assignee_since: Option<Timestamp>,
    #[serde(default)]
    pub marked_ready: bool,
    #[serde(default = "public")]
    pub visibility: Visibility,
    pub visibility_reason: Option<String>,
    pub last_save_at: Option<Timestamp>,
    #[serde(default)]
    pub timestamps_job_ids: Vec<String>,
    pub revision_in_progress: Option<Revision>,
    /// Retired, and dropped.
    #[serde(skip_serializing)]
    pub prefetch_purge_at: Option<Timestamp>,
}

fn public() -> Visibility {
    Visibility::Public
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Revision {
    unlocked_from_state: DeliveryState,
    unlocked_at: Timestamp,
    unlocked_by_hf_id: String,
    original_assignee_hf_id: Option<String>,
}

impl State {
    /// Who holds the open claim, and since when.
    pub fn claim(&self) -> Option<(&str, Timestamp)> {
        self.assignee_hf_id.as_deref().filter(|subject| !subject.trim().is_empty()).zip(self.assignee_since)
    }
}

impl Record for State {
    const KEY: &str = "slug";

    fn key(&self) -> &str {
        &self.slug
    }

    fn check(&self, rules: &mut Rules) {
        rules.pass(values::slug("slug", &self.slug));
        let state = self.state.value;
        if state == DeliveryState::UnderReview {
            rules.require(self.claim().is_some(), "under_review needs `assignee_hf_id` and `assignee_since`.");
        } else {
            let named = self.assignee_hf_id.is_some() || self.assignee_login.is_some() || self.assignee_since.is_some();
            rules.require(!named, "Only under_review may have an assignee.");
            rules.require(!self.marked_ready, "Only under_review may be `marked_ready`.");
        }
        if let Some(revision) = &self.revision_in_progress {
            let is_in_review = matches!(state, DeliveryState::AwaitingReview | DeliveryState::UnderReview);
            rules.require(is_in_review, "Only awaiting_review and under_review may have a `revision_in_progress`.");
            rules.filled([("revision_in_progress.unlocked_by_hf_id", &revision.unlocked_by_hf_id)]);
        }
        let is_explained = self.visibility == Visibility::Public || self.visibility_reason.is_some();
        rules.require(is_explained, "A discarded delivery needs a `visibility_reason`.");
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Actor {
    pub hf_user_id: String,
    pub login_at_time: String,
    role: ActorRole,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum ActorRole {
    Contributor,
    Maintainer,
    Owner,
    Pipeline,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ProposedEdits {
    riwayah: Option<String>,
    style: Option<String>,
    name_en: Option<String>,
    name_ar: Option<String>,
    country: Option<String>,
    recording_context: Option<String>,
    recording_year: Option<i32>,
}

/// A request. The last three fields are for archived ones.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct RequestRecord {
    pub slug: String,
    pub submitted_at: Timestamp,
    pub requester: Actor,
    #[serde(default)]
    pub proposed_edits: ProposedEdits,
    pub comments: Option<String>,
    #[serde(default)]
    pub auto_claim: bool,
    pub archived_at: Option<Timestamp>,
    pub transitioned_by: Option<Actor>,
    pub reason: Option<String>,
}

impl RequestRecord {
    pub fn check(&self, is_pending: bool, rules: &mut Rules) {
        let Actor { hf_user_id, login_at_time, .. } = &self.requester;
        rules.filled([("requester.hf_user_id", hf_user_id), ("requester.login_at_time", login_at_time)]);
        if let Some(Actor { hf_user_id, login_at_time, .. }) = &self.transitioned_by {
            rules
                .filled([("transitioned_by.hf_user_id", hf_user_id), ("transitioned_by.login_at_time", login_at_time)]);
        }
        rules.pass(text::bounded("comments", self.comments.as_deref().unwrap_or_default(), LONGEST_COMMENTS));
        let year = values::recording_year(self.proposed_edits.recording_year, rules.now);
        rules.pass(year.map_err(|_| Error::invalid("proposed_edits.recording_year", "is out of range.")));
        let resolution = [self.archived_at.is_some(), self.transitioned_by.is_some()];
        if is_pending {
            let problem = "A pending request may not have `archived_at`, `transitioned_by` or `reason`.";
            rules.require(resolution == [false; 2] && self.reason.is_none(), problem);
        } else {
            rules.require(resolution == [true; 2], "An archived request needs `archived_at` and `transitioned_by`.");
        }
    }
}
