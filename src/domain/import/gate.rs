//! The parity gate: every record of the stores against what queries read back, field by field.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Count, Report,
    build::people,
    events::Event,
    file::naming,
    records::Record,
    served::{Rows, Served},
    stores::{CATALOG_VERSION, FiledRequest, Stores},
};
use crate::{
    base::Result,
    domain::{
        db::Read,
        review::{RequestKind, RequestStatus},
        viewer::is_synthetic,
    },
};

pub fn check(read: &mut Read, stores: &Stores, report: &mut Report) -> Result<()> {
    let (mut served, catalog) = (Served::to_an_owner(read)?, &stores.catalog);
    report.compare_records("riwayahs", &catalog.riwayahs, served.riwayahs()?);
    report.compare_records("styles", &catalog.styles, served.styles()?);
    report.compare_records("sources", &catalog.sources, served.sources()?);
    report.compare_records("channels", &catalog.channels, served.channels()?);
    report.compare_records("recording contexts", &catalog.recording_contexts, served.recording_contexts()?);
    report.compare_records("reciters", &catalog.reciters, served.reciters()?);
    report.compare_records("deliveries", &catalog.deliveries, served.deliveries()?);
    report.compare("aliases", in_order(&catalog.aliases), |alias| json!(alias), served.aliases()?);
    let header =
        json!({ "schema_version": CATALOG_VERSION, "generated_at": catalog.generated_at, "derived": catalog.derived });
    report
        .differences
        .extend(differing_fields(&header, &served.catalog_header()?).map(|it| format!("catalogue: {it}")));

    let users = people(stores).into_iter().map(|(subject, person)| (subject.to_owned(), person));
    report.compare(
        "users",
        users,
        |user| json!({ "login": user.login, "first_seen": user.first_seen }),
        served.users()?,
    );
    let active = stores.members.iter().filter(|member| member.removed_at.is_none() && !is_synthetic(member.key()));
    report.compare("active roles", by_key(active), |member| json!({ "role": member.role }), served.active_roles()?);
    let mut held = HashMap::<_, usize>::new();
    let grants = stores.members.iter().map(|member| {
        let place = held.entry(member.key()).and_modify(|place| *place += 1).or_insert(1);
        (format!("{} {place}", member.key()), member)
    });
    report.compare("role grants", grants, |member| json!(member), served.role_grants()?);

    report.compare_records("states", &stores.states, served.states()?);
    let claimed = by_key(stores.states.iter().filter(|state| state.claim().is_some()));
    report.compare(
        "open claims",
        claimed,
        |state| json!({ "assignee_hf_id": state.assignee_hf_id }),
        served.open_claims()?,
    );
    for status in [RequestStatus::Pending, RequestStatus::Accepted, RequestStatus::Returned, RequestStatus::Discarded] {
        let filed =
            stores.requests.iter().filter(|filed| filed.status == status).map(|filed| (filed.id.clone(), filed));
        report.compare(&format!("{status} requests"), filed, spell_request, served.requests(status)?);
    }

    report.compare("log rows", in_order(&stores.events), |event| spell_event(stores, event), served.log()?);
    let hidden = stores.tombstones.iter().map(|hash| (hash.clone(), ()));
    report.compare("tombstones", hidden, |()| json!({}), served.tombstones()?);
    Ok(())
}

fn by_key<'a, T: Record + 'a>(records: impl IntoIterator<Item = &'a T>) -> impl Iterator<Item = (String, &'a T)> {
    records.into_iter().map(|record| (record.key().to_owned(), record))
}

fn in_order<T>(records: &[T]) -> impl Iterator<Item = (String, &T)> {
    (1_usize..).map(|place| place.to_string()).zip(records)
}

fn spell_request(FiledRequest { request, .. }: &FiledRequest) -> Value {
    let mut record = json!(request);
    record["kind"] = json!(RequestKind::ExistingComboEdit);
    record["requester_id"] = json!(request.requester.hf_user_id);
    record["resolver_id"] = json!(request.transitioned_by.as_ref().map(|resolver| &resolver.hf_user_id));
    record
}

fn spell_event(stores: &Stores, event: &Event) -> Value {
    json!({
        "id": event.id,
        "ts": event.ts,
        "event": event.event,
        "slug": stores.slug_of(event),
        "from_state": event.from_state,
        "to_state": event.to_state,
        "actor": [event.actor_subject(), event.actor.login_at_time, event.actor.role],
        "reason": event.reason,
        "result": event.result(),
        "payload": serde_json::from_str::<Value>(&event.payload.0).ok(),
        "content_hash": event.content_hash(),
    })
}

impl Report {
    fn compare_records<T: Record + Serialize>(&mut self, what: &str, source: &[T], served: Rows) {
        self.compare(what, by_key(source), |record| json!(record), served);
    }

    fn compare<T>(
        &mut self,
        what: &str,
        source: impl Iterator<Item = (String, T)>,
        spell: impl Fn(T) -> Value,
        served: Rows,
    ) {
        let mut unmatched: BTreeMap<_, _> = source.collect();
        let mut count = Count { what: what.to_owned(), in_source: unmatched.len(), in_database: 0 };
        let mut differ = |key: &str, how: &str| self.differences.push(format!("{}: {how}", naming(what, key)));
        for (key, found) in served {
            count.in_database += 1;
            match unmatched.remove(&key) {
                Some(record) => differing_fields(&spell(record), &found).for_each(|how| differ(&key, &how)),
                None => differ(&key, "It is in the database, but not in the stores."),
            }
        }
        unmatched.keys().for_each(|key| differ(key, "It is in the stores, but not in the database."));
        self.counts.push(count);
    }
}

/// It goes by the stores' fields, so one that is not read back at all is a difference too.
fn differing_fields(expected: &Value, found: &Value) -> impl Iterator<Item = String> {
    expected.as_object().into_iter().flatten().filter_map(|(field, value)| match found.get(field) {
        Some(found) if found == value => None,
        Some(found) => Some(format!("`{field}` is {value} in the stores, but {found} in the database.")),
        None => Some(format!("`{field}` is not read back.")),
    })
}
