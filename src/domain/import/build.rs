//! Writes the stores into a new database. It adds no event of its own.

use std::collections::BTreeMap;

use diesel::{insert_into, prelude::*};
use serde_json::json;

use super::{
    records::State,
    stores::{Catalog, FiledRequest, Stores},
};
use crate::{
    base::{Json, Result, Timestamp},
    domain::{
        db::{Tx, schema::*},
        review::RequestKind,
    },
};

/// Inserts one row of a table, given as `column: value`.
macro_rules! insert {
    ($tx:expr, $table:ident { $($column:ident: $value:expr),+ $(,)? }) => {
        insert_into($table::table).values(($($table::$column.eq($value),)+)).execute($tx.conn())?
    };
}

pub fn fill(tx: &mut Tx, stores: &Stores) -> Result<()> {
    let now = tx.now();
    for (subject, Person { login, first_seen }) in people(stores) {
        let first_seen = first_seen.unwrap_or(now);
        insert!(tx, users { hf_user_id: subject, login_cache: login, first_seen: first_seen, last_seen: now });
    }
    for member in &stores.members {
        insert!(
            tx,
            role_assignments {
                hf_user_id: &member.hf_user_id,
                role: member.role,
                granted_at: member.added_at,
                granted_by: &member.added_by_hf_id,
                revoked_at: member.removed_at,
                revoked_by: &member.removed_by_hf_id,
            }
        );
    }
    add_catalog(tx, &stores.catalog)?;
    stores.states.iter().try_for_each(|state| add_state(tx, state))?;
    stores.requests.iter().try_for_each(|request| add_request(tx, request))?;
    for event in &stores.events {
        insert!(
            tx,
            transitions {
                id: &event.id,
                ts: &event.ts,
                slug: stores.slug_of(event),
                event: &event.event,
                from_state: &event.from_state,
                to_state: &event.to_state,
                actor_id: event.actor_subject(),
                actor_login_snapshot: &event.actor.login_at_time,
                actor_role_snapshot: &event.actor.role,
                reason: &event.reason,
                result: event.result(),
                payload: &event.payload.0,
                content_hash: event.content_hash(),
            }
        );
    }
    for hash in &stores.tombstones {
        insert!(tx, activity_tombstones { audit_content_hash: hash, ts: now });
    }
    Ok(())
}

#[derive(Default)]
pub struct Person<'a> {
    /// The last one that the stores give for them.
    pub login: Option<&'a str>,
    /// Their earliest own grant, claim, request or event.
    pub first_seen: Option<Timestamp>,
}

/// Everyone whom a row refers to, by subject.
pub fn people<'a>(stores: &'a Stores) -> BTreeMap<&'a str, Person<'a>> {
    let mut people = BTreeMap::<_, Person>::new();
    let mut note_person = |subject: &'a str, login: Option<&'a str>, acted_at: Option<Timestamp>| {
        let person = people.entry(subject).or_default();
        person.login = login.filter(|login| !login.is_empty()).or(person.login);
        person.first_seen = person.first_seen.into_iter().chain(acted_at).min();
    };
    for member in &stores.members {
        note_person(&member.hf_user_id, Some(&member.login), Some(member.added_at));
        note_person(&member.added_by_hf_id, None, None);
        member.removed_by_hf_id.iter().for_each(|subject| note_person(subject, None, None));
    }
    for state in &stores.states {
        if let Some((subject, since)) = state.claim() {
            note_person(subject, state.assignee_login.as_deref(), Some(since));
        }
    }
    for FiledRequest { request, .. } in &stores.requests {
        note_person(&request.requester.hf_user_id, Some(&request.requester.login_at_time), Some(request.submitted_at));
        request
            .transitioned_by
            .iter()
            .for_each(|actor| note_person(&actor.hf_user_id, Some(&actor.login_at_time), None));
    }
    for event in &stores.events {
        if let Some(subject) = event.actor_subject() {
            note_person(subject, event.actor.login_at_time.as_deref(), event.ts.parse().ok());
        }
    }
    people
}

fn add_catalog(tx: &mut Tx, catalog: &Catalog) -> Result<()> {
    for term in &catalog.riwayahs {
        insert!(tx, riwayahs { slug: &term.slug, short: &term.short, name: &term.name });
    }
    for term in &catalog.styles {
        insert!(tx, styles { slug: &term.slug, short: &term.short, name: &term.name });
    }
    for source in &catalog.sources {
        let categories = Json(&source.audio_categories);
        insert!(tx, sources { slug: &source.slug, name: &source.name, url: &source.url, audio_categories: categories });
    }
    for channel in &catalog.channels {
        insert!(
            tx,
            channels {
                slug: &channel.slug,
                short: &channel.short,
                name: &channel.name,
                host_patterns: Json(&channel.host_patterns),
                gh_release_eligible: channel.gh_release_eligible == Some(true),
            }
        );
    }
    for context in &catalog.recording_contexts {
        insert!(tx, recording_contexts { slug: &context.slug, name: &context.name });
    }
    for reciter in &catalog.reciters {
        insert!(
            tx,
            reciters {
                reciter_id: &reciter.reciter_id,
                name_en: &reciter.name_en,
                name_ar: &reciter.name_ar,
                country: &reciter.country,
                notes: &reciter.notes,
            }
        );
    }
    for delivery in &catalog.deliveries {
        insert!(
            tx,
            deliveries {
                slug: &delivery.slug,
                reciter_id: &delivery.reciter_id,
                riwayah: &delivery.riwayah,
                style: &delivery.style,
                source: &delivery.source,
                channel: &delivery.channel,
                recording_context: &delivery.recording_context,
                recording_year: delivery.recording_year,
                variant_label: &delivery.variant_label,
                audio_category: delivery.audio_category,
                chapter_count: delivery.chapter_count,
                codec: &delivery.codec,
                container: &delivery.container,
                sample_rate_hz: delivery.sample_rate_hz,
                channels: delivery.channels,
                bitrate_mode: delivery.bitrate_mode.value,
                bitrate_kbps_nominal: delivery.bitrate_kbps_nominal,
                total_duration_sec: delivery.total_duration_sec,
                added_at: delivery.added_at,
                added_by_hf_id: &delivery.added_by_hf_id,
                source_url: &delivery.source_url,
            }
        );
    }
    for alias in &catalog.aliases {
        insert!(tx, catalog_aliases { kind: alias.kind, old: &alias.old, new: &alias.new, ts: alias.ts });
    }
    let meta = (catalog_meta::generated_at.eq(catalog.generated_at), catalog_meta::derived.eq(Json(&catalog.derived)));
    diesel::update(catalog_meta::table).set(meta).execute(tx.conn())?;
    Ok(())
}

fn add_state(tx: &mut Tx, state: &State) -> Result<()> {
    insert!(
        tx,
        delivery_states {
            slug: &state.slug,
            state: state.state.value,
            state_since: state.state_since,
            visibility: state.visibility,
            visibility_reason: &state.visibility_reason,
            last_save_at: state.last_save_at,
            timestamps_job_ids: Json(&state.timestamps_job_ids),
            revision_in_progress: state.revision_in_progress.as_ref().map(serde_json::to_string).transpose()?,
        }
    );
    if let Some((assignee, since)) = state.claim() {
        insert!(
            tx,
            claims {
                slug: &state.slug,
                assignee_id: assignee,
                assignee_login_snapshot: &state.assignee_login,
                claimed_at: since,
                // The stores did not record when.
                marked_ready_at: state.marked_ready.then_some(since),
            }
        );
    }
    Ok(())
}

fn add_request(tx: &mut Tx, FiledRequest { id, status, request }: &FiledRequest) -> Result<()> {
    let mut payload = json!({ "requester": request.requester, "proposed_edits": request.proposed_edits });
    if let Some(resolver) = &request.transitioned_by {
        payload["transitioned_by"] = json!(resolver);
    }
    insert!(
        tx,
        requests {
            id: id,
            kind: RequestKind::ExistingComboEdit,
            slug: &request.slug,
            requester_id: &request.requester.hf_user_id,
            submitted_at: request.submitted_at,
            status: status,
            resolved_at: request.archived_at,
            resolved_by_id: request.transitioned_by.as_ref().map(|resolver| &resolver.hf_user_id),
            resolution_reason: &request.reason,
            auto_claim: request.auto_claim,
            comments: &request.comments,
            payload: Json(payload),
        }
    );
    Ok(())
}
