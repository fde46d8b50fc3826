//! The parity gate: every record of the stores against what queries read back, field by field.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Count, Report,
    build::people,
    events::Event,
    file::record_name,
    read_back::{ReadBack, Rows},
    records::Record,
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
    let mut read_back = ReadBack::to_an_owner(read)?;
    let catalog = &stores.catalog;
    report.compare_records("riwayahs", &catalog.riwayahs, read_back.riwayahs()?);
    report.compare_records("styles", &catalog.styles, read_back.styles()?);
    report.compare_records("sources", &catalog.sources, read_back.sources()?);
    report.compare_records("channels", &catalog.channels, read_back.channels()?);
    report.compare_records("recording contexts", &catalog.recording_contexts, read_back.recording_contexts()?);
    report.compare_records("reciters", &catalog.reciters, read_back.reciters()?);
    report.compare_records("deliveries", &catalog.deliveries, read_back.deliveries()?);
    report.compare("aliases", in_order(&catalog.aliases), |alias| json!(alias), read_back.aliases()?);
    let header =
        json!({ "schema_version": CATALOG_VERSION, "generated_at": catalog.generated_at, "derived": catalog.derived });
    report
        .differences
        .extend(differing_fields(&header, &read_back.catalog_header()?).map(|it| format!("catalogue: {it}")));

    let users = people(stores).into_iter().map(|(subject, person)| (subject.to_owned(), person));
    report.compare(
        "users",
        users,
        |user| json!({ "login": user.login, "first_seen": user.first_seen }),
        read_back.users()?,
    );
    let active = stores.members.iter().filter(|member| member.removed_at.is_none() && !is_synthetic(member.key()));
    report.compare("active roles", by_key(active), |member| json!({ "role": member.role }), read_back.active_roles()?);
    let mut held = HashMap::<_, usize>::new();
    let grants = stores.members.iter().map(|member| {
        let place = held.entry(member.key()).and_modify(|place| *place += 1).or_insert(1);
        (format!("{} {place}", member.key()), member)
    });
    report.compare("role grants", grants, |member| json!(member), read_back.role_grants()?);

    report.compare_records("states", &stores.states, read_back.states()?);
    let claimed = by_key(stores.states.iter().filter(|state| state.claim().is_some()));
    report.compare(
        "open claims",
        claimed,
        |state| json!({ "assignee_hf_id": state.assignee_hf_id }),
        read_back.open_claims()?,
    );
    for status in [RequestStatus::Pending, RequestStatus::Accepted, RequestStatus::Returned, RequestStatus::Discarded] {
        let filed =
            stores.requests.iter().filter(|filed| filed.status == status).map(|filed| (filed.id.clone(), filed));
        report.compare(&format!("{status} requests"), filed, request_record, read_back.requests(status)?);
    }

    report.compare("log rows", in_order(&stores.events), |event| event_record(stores, event), read_back.log()?);
    let hidden = stores.tombstones.iter().map(|hash| (hash.clone(), ()));
    report.compare("tombstones", hidden, |()| json!({}), read_back.tombstones()?);
    Ok(())
}

fn by_key<'a, T: Record + 'a>(records: impl IntoIterator<Item = &'a T>) -> impl Iterator<Item = (String, &'a T)> {
    records.into_iter().map(|record| (record.key().to_owned(), record))
}

fn in_order<T>(records: &[T]) -> impl Iterator<Item = (String, &T)> {
    (1_usize..).map(|place| place.to_string()).zip(records)
}

fn request_record(FiledRequest { request, .. }: &FiledRequest) -> Value {
    let mut record = json!(request);
    record["kind"] = json!(RequestKind::ExistingComboEdit);
    record["requester_id"] = json!(request.requester.hf_user_id);
    record["resolver_id"] = json!(request.transitioned_by.as_ref().map(|resolver| &resolver.hf_user_id));
    record
}

fn event_record(stores: &Stores, event: &Event) -> Value {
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
    fn compare_records<T: Record + Serialize>(&mut self, what: &str, source: &[T], read_back: Rows) {
        self.compare(what, by_key(source), |record| json!(record), read_back);
    }

    fn compare<T>(
        &mut self,
        what: &str,
        source: impl Iterator<Item = (String, T)>,
        to_record: impl Fn(T) -> Value,
        read_back: Rows,
    ) {
        let mut unmatched: BTreeMap<_, _> = source.collect();
        let mut count = Count { what: what.to_owned(), in_source: unmatched.len(), in_database: 0 };
        let mut differ = |key: &str, how: &str| self.differences.push(format!("{}: {how}", record_name(what, key)));
        for (key, found) in read_back {
            count.in_database += 1;
            match unmatched.remove(&key) {
                Some(record) => differing_fields(&to_record(record), &found).for_each(|how| differ(&key, &how)),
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
