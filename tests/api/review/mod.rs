//! The review workflow, from roles to screens, and the means to bring a delivery to any stage of it.

mod audiences;
mod capabilities;
mod claims;
mod commands;
mod content;
mod dashboard;
mod events;
mod intake;
mod leaks;
mod lifecycle;
mod notifications;
mod permissions;
mod pipelines;
mod privacy;
mod races;
mod random_play;
mod refusals;
pub mod releases;
mod requests;
mod roles;
mod round_trips;
pub mod screens;
mod search;

use crate::{reports::layouts::VERSION_35, support::*};

pub const REASON: &str = r#"reason: "A reason that is long enough""#;
pub const CHECKLIST: &str = "checklist: { failedAlignments: true, missingWords: true, lowConfidence: true,
    repetitions: true, splitsWaslWaqf: true, basmalaAminIntros: true }";
pub const NEW_RECITER: &str = r#"input: {
    kind: NEW_RECITER, edits: { riwayah: "hafs", style: "murattal", nameEn: "A Newcomer" },
    source: { method: PLAYLIST, playlistUrl: "youtube.com/playlist?list=1" },
    attestations: { distributionRights: true, linksVerified: true, storageRights: true, playlistPublic: true } }"#;

pub const SET_CAPABILITY: &str = "mutation($capability: String!, $tier: Tier!, $allowed: Boolean) {
    capabilitySet(capability: $capability, tier: $tier, allowed: $allowed) {
        capability { tiers { tier applies allowed isDefault } } } }";

/// What versions 30 and 35 added for reviews.
pub const LATER_REVIEW_TABLES: &str = "ALTER TABLE delivery_states ADD quality_status TEXT;
    CREATE TABLE recitation_discard_cleanup (slug TEXT PRIMARY KEY REFERENCES deliveries (slug), status TEXT NOT NULL,
        requested_at TEXT NOT NULL, requested_by TEXT NOT NULL REFERENCES users (hf_user_id), reason TEXT NOT NULL,
        completed_at TEXT, last_error TEXT)";

/// The `input` of an ingest that adds the delivery `slug`.
pub fn ingest_input(slug: &str) -> String {
    format!(
        r#"input: {{ delivery: {{ slug: "{slug}", riwayah: "hafs", style: "murattal", source: "archive-site",
            channel: "cdn", audioCategory: BY_SURAH, chapterCount: 114 }} }}"#
    )
}

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Stage {
    Catalogued,
    Requested,
    Aligned,
    Claimed,
    Marked,
    Published,
}

/// A mutation on the thing with this id, as a document.
pub fn on(id: &Value, mutation: &str, arguments: &str) -> String {
    let key = if mutation.starts_with("role") { "userId" } else { "id" };
    format!("mutation {{ {mutation}({key}: {id} {arguments}) {{ __typename }} }}")
}

impl Client {
    /// `ok`, a conflict's reason, or any other error's code.
    pub async fn outcome(&self, document: &str) -> String {
        let reply = self.send(document, json!({})).await;
        reply.body["errors"][0]["extensions"]["reason"].as_str().unwrap_or(reply.code()).to_owned()
    }

    pub async fn attempt(&self, id: &Value, mutation: &str, arguments: &str) -> String {
        self.outcome(&on(id, mutation, arguments)).await
    }

    pub async fn perform(&self, id: &Value, mutation: &str, arguments: &str) {
        self.query(&on(id, mutation, arguments)).await;
    }

    /// Fields of the delivery with this slug.
    pub async fn look(&self, slug: &str, fields: &str) -> Value {
        self.query(&format!(r#"{{ delivery(slug: "{slug}") {{ {fields} }} }}"#)).await["delivery"].take()
    }

    /// Without `allowed`, goes back to the default.
    pub async fn set_capability(&self, capability: &str, tier: &str, allowed: Option<bool>) {
        self.ok(SET_CAPABILITY, json!({ "capability": capability, "tier": tier, "allowed": allowed })).await;
    }

    pub async fn keep_for_owners(&self, channel: &str, owners_only: bool) {
        let patch = format!("{{ ownersOnly: {owners_only} }}");
        self.query(&format!(r#"mutation {{ channelUpdate(slug: "{channel}", patch: {patch}) {{ __typename }} }}"#))
            .await;
    }

    /// Returns the pending intake's id.
    pub async fn submit_intake(&self, input: &str) -> Value {
        let submit = format!("mutation {{ intakeSubmit({input}) {{ request {{ id }} }} }}");
        self.query(&submit).await["intakeSubmit"]["request"]["id"].take()
    }
}

/// A server with the vocabulary and the reciter `husary`.
pub struct Site {
    pub app: TestApp,
    pub operator: Client,
    pub husary: Value,
}

impl std::ops::Deref for Site {
    type Target = TestApp;

    fn deref(&self) -> &TestApp {
        &self.app
    }
}

impl Site {
    pub async fn start() -> Self {
        Self::start_with(TestApp::builder()).await
    }

    /// On a file that has the tables and columns of version 35.
    pub async fn at_version_35() -> Self {
        Self::start_with(
            TestApp::builder().adopting(&SqliteFile::version_25().with(VERSION_35).with(LATER_REVIEW_TABLES)),
        )
        .await
    }

    pub async fn start_with(builder: Builder) -> Self {
        let app = builder.start().await;
        let operator = app.operator();
        operator.add_vocabulary().await;
        Self { husary: operator.add_reciter("husary").await, app, operator }
    }

    /// A new delivery of `husary` that the operator brought to `stage`. Returns its id.
    pub async fn delivery(&self, slug: &str, stage: Stage) -> Value {
        self.reviewed_by(&self.operator, slug, stage).await
    }

    /// As [`Self::delivery`], but `reviewer` claims and marks it.
    pub async fn reviewed_by(&self, reviewer: &Client, slug: &str, stage: Stage) -> Value {
        let id = self.operator.add_delivery(slug, &self.husary).await;
        let steps = [
            (Stage::Requested, &self.operator, "deliveryRequest", ""),
            (Stage::Aligned, &self.operator, "deliveryCompleteAlignment", ""),
            (Stage::Claimed, reviewer, "deliveryClaim", ""),
            (Stage::Marked, reviewer, "deliveryMarkReady", CHECKLIST),
            (Stage::Published, &self.operator, "deliveryPublish", ""),
        ];
        for (_, client, mutation, arguments) in steps.iter().filter(|step| step.0 <= stage) {
            client.perform(&id, mutation, arguments).await;
        }
        id
    }

    pub async fn add_channel(&self, slug: &str) {
        let input = format!(r#"{{ slug: "{slug}", short: "{slug}", name: "{slug}" }}"#);
        self.operator.query(&format!("mutation {{ channelAdd(input: {input}) {{ __typename }} }}")).await;
    }

    pub async fn move_to_channel(&self, id: &Value, channel: &str) {
        self.operator.perform(id, "deliveryUpdate", &format!(r#"patch: {{ channel: "{channel}" }}"#)).await;
    }

    pub async fn pipeline(&self) -> Client {
        self.token(json!({ "name": "aligner", "scope": "PIPELINE" })).await
    }

    /// The `extensions` of a refusal that must leave no trace.
    pub async fn refusal(&self, client: &Client, document: &str) -> Value {
        self.refused(client, document, json!({})).await["extensions"].take()
    }

    /// The newest stored log rows, oldest first, one a line.
    pub fn log(&self, count: usize) -> Vec<String> {
        self.stored(&format!(
            "SELECT concat_ws(' | ', event, slug, from_state, to_state, actor_id, actor_role_snapshot, reason, payload)
             FROM transitions WHERE seq > (SELECT max(seq) FROM transitions) - {count} ORDER BY seq"
        ))
    }
}

/// Rows of cells as aligned text.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column)));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
