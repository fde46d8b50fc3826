//! Reads the eight documents and the audit log into one checked whole, in today's vocabulary.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::{
    Report,
    events::{self, Event},
    file::{Faults, File, Members, record_name},
    records::*,
};
use crate::{
    base::{Timestamp, text::excerpt},
    domain::review::RequestStatus,
};

const ROLES: &str = "access/inspector_roles.json";
const CATALOG: &str = "catalog/reciter_catalog.json";
const STATES: &str = "state/reciter_state.json";
const ACTIVITY: &str = "activity/state.json";
const REQUESTS: [(&str, RequestStatus); 4] = [
    ("requests/pending.json", RequestStatus::Pending),
    ("requests/completed.json", RequestStatus::Accepted),
    ("requests/returned.json", RequestStatus::Returned),
    ("requests/discarded.json", RequestStatus::Discarded),
];

/// The keys of the documents. The audit log's files are found by listing its folder.
pub const DOCUMENTS: [&str; 8] =
    [ROLES, CATALOG, STATES, REQUESTS[0].0, REQUESTS[1].0, REQUESTS[2].0, REQUESTS[3].0, ACTIVITY];

pub const CATALOG_VERSION: i64 = 2;
/// The channels that the Python service marked when it introduced `gh_release_eligible`.
const FIRST_RELEASE_CHANNELS: [&str; 6] =
    ["mp3quran", "everyayah", "tarteel", "quranicaudio", "tvquran", "archive_org"];

/// The content of each file of the stores, by its key.
pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
pub struct Stores {
    pub members: Vec<Member>,
    pub catalog: Catalog,
    pub states: Vec<State>,
    pub requests: Vec<FiledRequest>,
    pub events: Vec<Event>,
    pub tombstones: Vec<String>,
}

#[derive(Default)]
pub struct Catalog {
    pub generated_at: Option<Timestamp>,
    pub riwayahs: Vec<Term>,
    pub styles: Vec<Term>,
    pub sources: Vec<Source>,
    pub channels: Vec<Channel>,
    pub recording_contexts: Vec<RecordingContext>,
    pub reciters: Vec<Reciter>,
    pub deliveries: Vec<Delivery>,
    pub aliases: Vec<Alias>,
    pub derived: Derived,
    slugs: HashSet<String>,
}

pub struct FiledRequest {
    pub id: String,
    pub status: RequestStatus,
    pub request: RequestRecord,
}

impl Stores {
    fn is_empty(&self) -> bool {
        let Catalog { riwayahs, styles, sources, channels, recording_contexts, reciters, .. } = &self.catalog;
        let terms = riwayahs.len() + styles.len() + sources.len() + channels.len() + recording_contexts.len();
        terms + reciters.len() + self.members.len() + self.events.len() == 0
    }

    /// The event's slug, unless its delivery has left the catalogue.
    pub fn slug_of<'a>(&self, event: &'a Event) -> Option<&'a str> {
        event.slug.as_deref().filter(|slug| self.catalog.slugs.contains(*slug))
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct RolesDocument<'a> {
    #[serde(rename = "schema_version")]
    _version: i64,
    #[serde(borrow)]
    members: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct CatalogDocument<'a> {
    schema_version: Option<i64>,
    generated_at: Option<Timestamp>,
    #[serde(borrow)]
    vocab: Vocabulary<'a>,
    reciters: Vec<&'a RawValue>,
    deliveries: Vec<&'a RawValue>,
    aliases: Vec<&'a RawValue>,
    derived: Derived,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Vocabulary<'a> {
    #[serde(borrow)]
    riwayat: Vec<&'a RawValue>,
    styles: Vec<&'a RawValue>,
    sources: Vec<&'a RawValue>,
    channels: Vec<&'a RawValue>,
    recording_contexts: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct StatesDocument<'a> {
    #[serde(rename = "schema_version")]
    _version: i64,
    #[serde(rename = "writer_version")]
    _writer: String,
    #[serde(borrow)]
    reciters: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct RequestsDocument<'a> {
    #[serde(rename = "schema_version")]
    _version: i64,
    #[serde(borrow)]
    by_slug: Members<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ActivityDocument {
    deleted: Vec<String>,
    dismissals: BTreeMap<String, Vec<IgnoredAny>>,
}

struct Reader<'a> {
    files: &'a Files,
    faults: &'a Faults,
    report: &'a mut Report,
    now: Timestamp,
    /// The slugs that the catalogue gives to deliveries. `None` if it cannot be read.
    deliveries: Option<HashSet<String>>,
    orphans: Vec<String>,
}

/// The stores, or every fault in them. What is changed or left out on the way is noted in `report`.
pub fn read(files: &Files, allow_orphans: bool, now: Timestamp, report: &mut Report) -> Result<Stores, Vec<String>> {
    let faults = Faults::default();
    let deliveries = (!files.contains_key(CATALOG)).then(HashSet::new);
    let mut reader = Reader { files, faults: &faults, report, now, deliveries, orphans: Vec::new() };
    let mut stores = Stores {
        members: reader.members().unwrap_or_default(),
        catalog: reader.catalog().unwrap_or_default(),
        states: reader.states().unwrap_or_default(),
        requests: REQUESTS.into_iter().filter_map(|(key, status)| reader.requests(key, status)).flatten().collect(),
        events: reader.events(),
        tombstones: reader.tombstones().unwrap_or_default(),
    };
    let Reader { orphans, .. } = reader;
    let mut faults = faults.into_list();
    if !orphans.is_empty() && !files.contains_key(CATALOG) {
        faults.push(format!("{CATALOG}: It is missing, and the states and requests need its deliveries."));
    } else if allow_orphans {
        report.notes.extend(orphans.into_iter().map(|orphan| format!("{orphan} It is left out.")));
    } else {
        faults.extend(orphans.into_iter().map(|orphan| format!("{orphan} Pass --allow-orphans to leave it out.")));
    }
    if faults.is_empty() && stores.is_empty() {
        faults.push("They hold no role, catalogue entry or event. Check --from.".into());
    }
    if !faults.is_empty() {
        return Err(faults);
    }
    replace_retired_values(&mut stores, report);
    assign_ids(&mut stores, report);
    let unlinked = stores.events.iter().filter(|event| event.slug.is_some() && stores.slug_of(event).is_none());
    report.note("Events kept without their slug, which is no longer a delivery's", unlinked.count());
    Ok(stores)
}

impl<'a> Reader<'a> {
    fn document<T: Deserialize<'a>>(&mut self, key: &'a str) -> Option<(File<'a>, T)> {
        let Some(bytes) = self.files.get(key) else {
            self.report.notes.push(format!("{key} is missing, and counts as empty."));
            return None;
        };
        let file = File::open(key, bytes, self.faults)?;
        let document = file.object(file.text, String::new)?;
        Some((file, document))
    }

    fn members(&mut self) -> Option<Vec<Member>> {
        let (file, document) = self.document::<RolesDocument>(ROLES)?;
        let members = file.list::<Member>("members", &document.members, self.now);
        let mut active = HashSet::new();
        for (member, text) in &members.records {
            if member.removed_at.is_none() && !active.insert(member.key()) {
                let problem = "They hold an earlier role that has no `removed_at`, and one person holds one role.";
                file.fault(file.line_of(text), &record_name("members", member.key()), problem);
            }
        }
        Some(members.into_records())
    }

    fn catalog(&mut self) -> Option<Catalog> {
        let (file, document) = self.document::<CatalogDocument>(CATALOG)?;
        if let Some(version) = document.schema_version.filter(|version| *version != CATALOG_VERSION) {
            file.fault(1, "", format!("`schema_version` is {version}, and only {CATALOG_VERSION} can be read."));
        }
        let vocab = &document.vocab;
        let now = self.now;
        let riwayahs = file.list("vocab.riwayat", &vocab.riwayat, now);
        let styles = file.list("vocab.styles", &vocab.styles, now);
        let sources = file.list("vocab.sources", &vocab.sources, now);
        let channels = file.list("vocab.channels", &vocab.channels, now);
        let contexts = file.list("vocab.recording_contexts", &vocab.recording_contexts, now);
        let reciters = file.list("reciters", &document.reciters, now);
        let deliveries = file.list::<Delivery>("deliveries", &document.deliveries, now);
        for (delivery, text) in &deliveries.records {
            let references = [
                ("reciter_id", Some(&delivery.reciter_id), "reciters", &reciters.keys),
                ("riwayah", Some(&delivery.riwayah), "vocab.riwayat", &riwayahs.keys),
                ("style", Some(&delivery.style), "vocab.styles", &styles.keys),
                ("source", Some(&delivery.source), "vocab.sources", &sources.keys),
                ("channel", Some(&delivery.channel), "vocab.channels", &channels.keys),
                ("recording_context", delivery.recording_context.as_ref(), "vocab.recording_contexts", &contexts.keys),
            ];
            for (field, key, list, known) in references {
                if let Some(key) = key.filter(|key| !known.contains(*key)) {
                    let problem = format!("`{field}` {} is not in `{list}`.", excerpt(key));
                    file.fault(file.line_of(text), &record_name("deliveries", &delivery.slug), problem);
                }
            }
        }
        self.deliveries = Some(deliveries.keys.clone());
        Some(Catalog {
            generated_at: document.generated_at,
            riwayahs: riwayahs.into_records(),
            styles: styles.into_records(),
            sources: sources.into_records(),
            channels: channels.into_records(),
            recording_contexts: contexts.into_records(),
            reciters: reciters.into_records(),
            slugs: deliveries.keys.clone(),
            deliveries: deliveries.into_records(),
            aliases: file.list("aliases", &document.aliases, now).into_records(),
            derived: document.derived,
        })
    }

    /// Notes the record at `text` as an orphan unless `slug` is a delivery's.
    fn has_delivery(&mut self, file: &File, text: &str, list: &str, slug: &str) -> bool {
        let is_known = self.deliveries.as_ref().is_none_or(|slugs| slugs.contains(slug));
        if !is_known {
            self.orphans.push(file.describe(
                file.line_of(text),
                &record_name(list, slug),
                "No delivery has this slug.",
            ));
        }
        is_known
    }

    fn states(&mut self) -> Option<Vec<State>> {
        let (file, document) = self.document::<StatesDocument>(STATES)?;
        let mut states = file.list::<State>("reciters", &document.reciters, self.now);
        states.records.retain(|(state, text)| self.has_delivery(&file, text, "reciters", &state.slug));
        Some(states.into_records())
    }

    fn requests(&mut self, key: &'a str, status: RequestStatus) -> Option<Vec<FiledRequest>> {
        let (file, RequestsDocument { by_slug: Members(mut by_slug), .. }) = self.document(key)?;
        // The order of an object's keys means nothing, so it must not show in the result.
        by_slug.sort_by(|(a, _), (b, _)| a.cmp(b));
        let is_pending = status == RequestStatus::Pending;
        let mut filed = Vec::new();
        let mut slugs = HashSet::new();
        for (slug, value) in &by_slug {
            let subject = record_name("by_slug", slug);
            let line = file.line_of(value.get());
            if is_pending && !slugs.insert(slug) {
                file.fault(line, &subject, "An earlier pending request has the same slug.");
            }
            let items = if is_pending { Ok(vec![*value]) } else { serde_json::from_str::<Vec<&RawValue>>(value.get()) };
            let items = items.inspect_err(|_| file.fault(line, &subject, "Expected a list of requests."));
            for text in items.into_iter().flatten().map(RawValue::get) {
                let Some(request) = file.object::<RequestRecord>(text, || subject.clone()) else { continue };
                let mut rules = Rules::at(self.now);
                request.check(is_pending, &mut rules);
                rules.broken.into_iter().for_each(|problem| file.fault(file.line_of(text), &subject, problem));
                if self.has_delivery(&file, text, "by_slug", slug) {
                    let request = RequestRecord { slug: slug.clone(), ..request };
                    filed.push(FiledRequest { id: String::new(), status, request });
                }
            }
        }
        Some(filed)
    }

    fn events(&mut self) -> Vec<Event> {
        if !self.files.keys().any(|key| events::is_month(key)) {
            self.report.notes.push(format!("{}YYYY-MM.jsonl is missing, and the log counts as empty.", events::FOLDER));
        }
        let mut all = Vec::new();
        for (key, bytes) in self.files.iter().filter(|(key, _)| events::is_month(key)) {
            if let Some(file) = File::open(key, bytes, self.faults) {
                events::read_month(&file, &mut all);
            }
        }
        all
    }

    fn tombstones(&mut self) -> Option<Vec<String>> {
        let (_, ActivityDocument { mut deleted, dismissals }) = self.document(ACTIVITY)?;
        self.report.note("Dismissed activity cards, which are dropped", dismissals.values().map(Vec::len).sum());
        deleted.sort();
        deleted.dedup();
        Some(deleted)
    }
}

/// Does what the Python service's migrations did to its database after it had imported the stores.
fn replace_retired_values(stores: &mut Stores, report: &mut Report) {
    let retired: Vec<_> = stores.catalog.deliveries.iter_mut().filter(|row| row.bitrate_mode.is_retired).collect();
    report.note("Retired bitrate modes that became mixed, with no nominal rate", retired.len());
    for delivery in retired {
        delivery.bitrate_kbps_nominal = None;
    }
    for channel in &mut stores.catalog.channels {
        channel.gh_release_eligible.get_or_insert(FIRST_RELEASE_CHANNELS.contains(&&*channel.slug));
    }
    let states = || stores.states.iter();
    report.note("Retired states that were replaced", states().filter(|row| row.state.is_retired).count());
    report.note("Prefetch purge times, which are dropped", states().filter_map(|row| row.prefetch_purge_at).count());
}

/// New ids come from the content, so that importing the same stores again gives the same ids.
fn assign_ids(stores: &mut Stores, report: &mut Report) {
    let mut taken = HashSet::new();
    let lacking = |event: &&mut Event| event.id.is_empty() || !taken.insert(event.id.clone());
    let lacking: Vec<_> = stores.events.iter_mut().filter(lacking).collect();
    report.note("Events given a new id, because theirs was missing or repeated", lacking.len());
    let mut number = 0_u64;
    let mut new_id = |prefix: &str, content: &str| loop {
        number += 1;
        let id = format!("{prefix}{}", hex::encode(&Sha256::digest(format!("{number}|{content}"))[..6]));
        if taken.insert(id.clone()) {
            return id;
        }
    };
    for event in lacking {
        event.id = new_id("req_", &event.content_hash());
    }
    for FiledRequest { id, request, .. } in &mut stores.requests {
        *id = new_id("rq_", &format!("{}|{}", request.slug, request.submitted_at));
    }
}
