//! The database as an owner's queries see it, spelled as the stores spell it. A value that no query
//! serves is read from its table.

use std::collections::HashMap;

use diesel::prelude::*;
use serde_json::{Value, json};

use crate::{
    base::{Json, PageRequest, Result},
    domain::{
        access::{self, Caller},
        activity, audit,
        catalog::{self, Channel, RecordingContext, Riwayah, Source, Style, Term},
        db::{Read, schema},
        review::{self, RequestStatus},
        viewer::{Role, is_synthetic},
    },
};

/// Records by key. Each is spelled out only when it is reached, which saves memory.
pub type Rows = Box<dyn Iterator<Item = (String, Value)>>;

fn rows<T: 'static>(found: Vec<T>, to_record: impl Fn(&T) -> (&str, Value) + 'static) -> Rows {
    Box::new(found.into_iter().map(move |row| {
        let (key, record) = to_record(&row);
        (key.to_owned(), record)
    }))
}

pub struct ReadBack<'a> {
    read: &'a mut Read,
    everything: PageRequest,
}

impl<'a> ReadBack<'a> {
    pub fn to_an_owner(read: &'a mut Read) -> Result<Self> {
        access::identify(read, &Caller::Operator)?;
        Ok(Self { read, everything: PageRequest::new((Some(i32::MAX), None), (None, None), usize::MAX)? })
    }

    fn terms<T: Term>(&mut self, to_record: fn(&T) -> (&str, Value)) -> Result<Rows> {
        Ok(rows(catalog::terms::<T>(self.read)?, move |term| to_record(term)))
    }

    pub fn riwayahs(&mut self) -> Result<Rows> {
        self.terms(|Riwayah { slug, short, name }| (slug, json!({ "slug": slug, "short": short, "name": name })))
    }

    pub fn styles(&mut self) -> Result<Rows> {
        self.terms(|Style { slug, short, name }| (slug, json!({ "slug": slug, "short": short, "name": name })))
    }

    pub fn sources(&mut self) -> Result<Rows> {
        self.terms(|Source { slug, name, url, audio_categories }| {
            (slug, json!({ "slug": slug, "name": name, "url": url, "audio_categories": audio_categories.0 }))
        })
    }

    pub fn channels(&mut self) -> Result<Rows> {
        self.terms(|channel: &Channel| {
            let record = json!({
                "slug": channel.slug, "short": channel.short, "name": channel.name,
                "host_patterns": channel.host_patterns.0, "gh_release_eligible": channel.gh_release_eligible,
            });
            (&channel.slug, record)
        })
    }

    pub fn recording_contexts(&mut self) -> Result<Rows> {
        self.terms(|RecordingContext { slug, name }| (slug, json!({ "slug": slug, "name": name })))
    }

    pub fn reciters(&mut self) -> Result<Rows> {
        let found = catalog::reciters(self.read, &self.everything)?;
        let viewer = self.read.viewer().clone();
        Ok(rows(found.rows, move |reciter| {
            let record = json!({
                "reciter_id": reciter.slug, "name_en": reciter.name_en, "name_ar": reciter.name_ar,
                "country": reciter.country, "notes": reciter.notes_for(&viewer),
            });
            (&reciter.slug, record)
        }))
    }

    fn all_deliveries(&mut self) -> Result<(Vec<catalog::Delivery>, Vec<String>)> {
        let found = catalog::deliveries(self.read, &self.everything)?.rows;
        let slugs = found.iter().map(|delivery| delivery.slug.clone()).collect();
        Ok((found, slugs))
    }

    pub fn deliveries(&mut self) -> Result<Rows> {
        let (found, slugs) = self.all_deliveries()?;
        let adders = catalog::adders_by_delivery(self.read, &slugs)?;
        Ok(rows(found, move |delivery| {
            let record = json!({
                "slug": delivery.slug,
                "reciter_id": delivery.reciter_slug,
                "riwayah": delivery.riwayah_slug,
                "style": delivery.style_slug,
                "recording_context": delivery.context_slug,
                "recording_year": delivery.recording_year,
                "variant_label": delivery.variant_label,
                "source": delivery.source_slug,
                "channel": delivery.channel_slug,
                "source_url": delivery.source_url,
                "audio_category": delivery.audio_category,
                "chapter_count": delivery.chapter_count,
                "codec": delivery.codec,
                "container": delivery.container,
                "sample_rate_hz": delivery.sample_rate_hz,
                "channels": delivery.channels,
                "bitrate_mode": delivery.bitrate_mode,
                "bitrate_kbps_nominal": delivery.nominal_bitrate(),
                "total_duration_sec": delivery.total_duration_sec,
                "added_at": delivery.added_at,
                "added_by_hf_id": adders.get(&delivery.slug),
            });
            (&delivery.slug, record)
        }))
    }

    /// By their place in the list, from 1.
    pub fn aliases(&mut self) -> Result<Rows> {
        let found = catalog::aliases(self.read, &self.everything)?.rows;
        let to_record =
            |alias: catalog::Alias| json!({ "kind": alias.kind, "old": alias.old, "new": alias.new, "ts": alias.ts });
        Ok(Box::new((1_usize..).map(|place| place.to_string()).zip(found.into_iter().map(to_record))))
    }

    pub fn catalog_header(&mut self) -> Result<Value> {
        let derived: Json<Value> =
            self.read.value(schema::catalog_meta::table.select(schema::catalog_meta::derived))?;
        let meta = catalog::catalog_meta(self.read)?;
        Ok(json!({ "schema_version": meta.schema_version, "generated_at": meta.generated_at, "derived": derived.0 }))
    }

    fn all_users(&mut self) -> Result<Vec<access::User>> {
        Ok(access::users(self.read, &self.everything)?.rows)
    }

    pub fn users(&mut self) -> Result<Rows> {
        Ok(rows(self.all_users()?, |user| {
            // One who never acted was first seen by the import, which is also when all were last seen.
            let first_act = user.first_seen.filter(|first| Some(*first) != user.last_seen);
            (&user.subject, json!({ "login": user.login, "first_seen": first_act }))
        }))
    }

    pub fn active_roles(&mut self) -> Result<Rows> {
        let mut holders = self.all_users()?;
        holders.retain(|user| user.role != Role::Contributor && !is_synthetic(&user.subject));
        Ok(rows(holders, |user| (&user.subject, json!({ "role": user.role }))))
    }

    /// By the person and the grant's place among theirs, from 1.
    pub fn role_grants(&mut self) -> Result<Rows> {
        let subjects: Vec<_> = self.all_users()?.into_iter().map(|user| user.subject).collect();
        let mut spelled = Vec::new();
        for (subject, newest_first) in access::grants_by_user(self.read, &subjects)? {
            for (place, grant) in (1..).zip(newest_first.iter().rev()) {
                let record = json!({
                    "hf_user_id": subject, "role": grant.role,
                    "added_at": grant.granted_at, "added_by_hf_id": grant.granter_subject,
                    "removed_at": grant.revoked_at, "removed_by_hf_id": grant.revoker_subject,
                });
                spelled.push((format!("{subject} {place}"), record));
            }
        }
        Ok(Box::new(spelled.into_iter()))
    }

    pub fn states(&mut self) -> Result<Rows> {
        let (mut found, slugs) = self.all_deliveries()?;
        found.retain(|delivery| delivery.stored_state.is_some());
        let records = review::lifecycle_details_by_delivery(self.read, &slugs)?;
        let claims = review::open_claims_by_delivery(self.read, &slugs)?;
        Ok(rows(found, move |delivery| {
            let record = records.get(&delivery.slug);
            let claim = claims.get(&delivery.slug);
            let record = json!({
                "slug": delivery.slug,
                "state": delivery.current_state(),
                "state_since": delivery.state_since,
                "assignee_hf_id": claim.map(|claim| &claim.subject),
                "assignee_login": claim.map(|claim| &claim.assignee_login),
                "assignee_since": claim.map(|claim| claim.claimed_at),
                "marked_ready": claim.is_some_and(|claim| claim.marked_ready_at.is_some()),
                "visibility": delivery.current_visibility(),
                "visibility_reason": delivery.visibility_reason,
                "last_save_at": record.map(|record| record.last_save_at),
                "timestamps_job_ids": record.map(|record| &record.timestamps_job_ids.0),
                "revision_in_progress": record.and_then(|record| record.revision_in_progress.as_ref()).map(|note| &note.0),
            });
            (&delivery.slug, record)
        }))
    }

    pub fn open_claims(&mut self) -> Result<Rows> {
        let (_, slugs) = self.all_deliveries()?;
        let claims = review::open_claims_by_delivery(self.read, &slugs)?.into_values().collect();
        Ok(rows(claims, |claim| (&claim.slug, json!({ "assignee_hf_id": claim.subject }))))
    }

    pub fn requests(&mut self, status: RequestStatus) -> Result<Rows> {
        use schema::requests;

        let filter = review::RequestFilter { status: Some(status), ..Default::default() };
        let (found, _) = review::requests(self.read, filter, &self.everything)?;
        // Queries serve people as they are now. Who they were at the time is in the payload alone.
        let payloads = requests::table.filter(requests::status.eq(status)).select((requests::id, requests::payload));
        let payloads: HashMap<String, Json<Value>> = self.read.all(payloads)?.into_iter().collect();
        Ok(rows(found.rows, move |request| {
            let frozen = |key| payloads.get(&request.key).map(|payload| &payload.0[key]);
            let record = json!({
                "kind": request.kind,
                "slug": request.slug,
                "submitted_at": request.submitted_at,
                "requester_id": request.requester_subject,
                "requester": frozen("requester"),
                "proposed_edits": request.edits,
                "comments": request.comments,
                "auto_claim": request.auto_claim,
                "archived_at": request.resolved_at,
                "resolver_id": request.resolver_subject,
                "transitioned_by": frozen("transitioned_by"),
                "reason": request.resolution_reason,
            });
            (&request.key, record)
        }))
    }

    /// By `seq`.
    pub fn log(&mut self) -> Result<Rows> {
        let found = audit::transitions(self.read, &Default::default(), &self.everything)?.rows;
        Ok(Box::new(found.into_iter().map(|row| {
            let record = json!({
                "id": row.event_id,
                "ts": row.ts.0,
                "event": row.event,
                "slug": row.slug,
                "from_state": row.from_state,
                "to_state": row.to_state,
                "actor": [row.actor_subject, row.actor_login, row.actor_role],
                "reason": row.reason,
                "result": row.result,
                "payload": row.payload.0,
                "content_hash": row.content_hash,
            });
            (row.seq.0.to_string(), record)
        })))
    }

    pub fn tombstones(&mut self) -> Result<Rows> {
        Ok(rows(activity::tombstones(self.read, &self.everything)?.rows, |tombstone| (&tombstone.audit_id, json!({}))))
    }

    /// How many rows queries can read from each of the tables whose values they interpret.
    pub fn readable_rows(&mut self) -> Result<[(&'static str, usize); 7]> {
        let (_, slugs) = self.all_deliveries()?;
        let claims = review::claims_by_delivery(self.read, &slugs)?;
        Ok([
            ("deliveries", slugs.len()),
            ("delivery_states", self.states()?.count()),
            ("catalog_aliases", self.aliases()?.count()),
            ("role_assignments", self.role_grants()?.count()),
            ("claims", claims.values().map(|claims| claims.len()).sum()),
            ("requests", review::requests(self.read, Default::default(), &self.everything)?.0.rows.len()),
            ("activity_tombstones", self.tombstones()?.count()),
        ])
    }
}
