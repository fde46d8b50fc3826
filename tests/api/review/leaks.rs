//! Walks the whole schema as each kind of viewer, under random overrides and hidden channels.
//!
//! The queries are made from introspection, so a new field is covered without being listed. All that must be hidden
//! carries a telltale word, which may appear in no answer. Counts and orders carry no words, so each walk is repeated
//! after an owner has been busy out of everyone's sight, and must give the very same answers.

use std::collections::{HashMap, HashSet, VecDeque};

use inspector::internals::Random;

use super::*;

const INTROSPECTION: &str = "{ __schema { types { name
    fields { name args { name defaultValue type { kind } } type { name ofType { name ofType { name ofType { name } } } } } } } }";
/// They move with every write, or describe the server rather than its data.
const UNWALKED: [&str; 3] = ["dbSeq", "logSeq", "backupStatus"];
const TIERS: [&str; 3] = ["ANONYMOUS", "CONTRIBUTOR", "MAINTAINER"];

struct Schema(HashMap<String, Value>);

fn type_of(field: &Value) -> &str {
    let mut wrapped = std::iter::successors(Some(&field["type"]), |kind| kind.get("ofType"));
    wrapped.find_map(|kind| kind["name"].as_str()).unwrap()
}

impl Schema {
    async fn of(client: &Client) -> Self {
        let types = client.query(INTROSPECTION).await["__schema"]["types"].take();
        Self(
            types
                .as_array()
                .unwrap()
                .iter()
                .map(|kind| (kind["name"].as_str().unwrap().into(), kind.clone()))
                .collect(),
        )
    }

    fn fields(&self, kind: &str) -> &[Value] {
        self.0[kind]["fields"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The fields that need no argument.
    fn plain_fields(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.fields(kind).iter().filter(|field| required_arguments(field).is_empty())
    }

    /// Selects every field of every type that can be reached from `root`, each type in full at its nearest place.
    fn selection(&self, root: &str) -> String {
        let mut nearest_edges = HashSet::new();
        let mut reached = HashSet::from([root]);
        let mut queue = VecDeque::from([root]);
        while let Some(kind) = queue.pop_front() {
            for field in self.plain_fields(kind).filter(|field| reached.insert(type_of(field))) {
                nearest_edges.insert(format!("{kind}.{}", field["name"]));
                queue.push_back(type_of(field));
            }
        }
        self.select(root, &nearest_edges)
    }

    fn select(&self, kind: &str, nearest_edges: &HashSet<String>) -> String {
        if self.fields(kind).is_empty() {
            return String::new();
        }
        let select_field = |field: &Value| {
            let inner = match nearest_edges.contains(&format!("{kind}.{}", field["name"])) {
                true => self.select(type_of(field), nearest_edges),
                false => self.identify(type_of(field)),
            };
            format!("{} {inner} ", field["name"].as_str().unwrap())
        };
        format!("{{ {} }}", self.plain_fields(kind).map(select_field).collect::<String>())
    }

    /// Just enough of an object to tell which one it is, or which ones a connection holds.
    fn identify(&self, kind: &str) -> String {
        let is_telling =
            |field: &&Value| ["id", "slug", "totalCount", "nodes"].iter().any(|name| field["name"] == *name);
        let select_field =
            |field: &Value| format!("{} {} ", field["name"].as_str().unwrap(), self.identify(type_of(field)));
        match self.fields(kind) {
            [] => String::new(),
            fields => {
                format!("{{ __typename {} }}", fields.iter().filter(is_telling).map(select_field).collect::<String>())
            }
        }
    }

    /// One query for each root field, and for a look-up one for each thing that it might find.
    fn queries(&self, slugs: &[&str], ids: &[Value]) -> Vec<String> {
        let mut queries = Vec::new();
        for field in self.fields("Query").iter().filter(|field| UNWALKED.iter().all(|name| field["name"] != *name)) {
            let name = field["name"].as_str().unwrap();
            let selection = if name == "node" { "{ __typename }".into() } else { self.selection(type_of(field)) };
            let calls: Vec<String> = match required_arguments(field)[..] {
                [] => vec![String::new()],
                ["id"] => ids.iter().map(|id| format!("(id: {id})")).collect(),
                ["subject"] => vec![r#"(subject: "operator")"#.into()],
                ["json"] => vec![r#"(json: "[]")"#.into()],
                [argument] => slugs.iter().map(|slug| format!(r#"({argument}: "{slug}")"#)).collect(),
                _ => panic!("teach this test the arguments of {name}"),
            };
            queries.extend(calls.iter().map(|call| format!("{{ {name}{call} {selection} }}")));
        }
        let narrowed = [
            r#"reciters(filter: { search: "e" }, orderBy: STATUS) { totalCount nodes { slug } }"#,
            r#"reciters(filter: { search: "secret" }) { totalCount }"#,
            r#"deliveries(filter: { channels: ["secret_host"] }, orderBy: STALLED) { totalCount }"#,
            r#"reports(filter: { slug: "secret_first" }) { totalCount }"#,
            r#"requests(filter: { slug: "secret_first" }) { totalCount }"#,
            r#"transitions(filter: { slug: "secret_first" }) { totalCount }"#,
        ];
        queries.extend(narrowed.map(|field| format!("{{ {field} }}")));
        queries
    }
}

fn required_arguments(field: &Value) -> Vec<&str> {
    let is_required = |argument: &&Value| argument["type"]["kind"] == "NON_NULL" && argument["defaultValue"].is_null();
    field["args"]
        .as_array()
        .unwrap()
        .iter()
        .filter(is_required)
        .map(|argument| argument["name"].as_str().unwrap())
        .collect()
}

async fn file_report(client: &Client, delivery: &Value, category: &str, comment: &str) -> Value {
    let input = json!({
        "deliveryId": delivery, "verseKey": "1:1", "category": category, "comment": comment,
        "target": { "kind": "SOUND", "readingId": "r1", "targetId": "1" },
    });
    client.ok(crate::reports::FILE, json!({ "input": input })).await["reportFile"]["report"]["id"].take()
}

/// Takes a new delivery in the hidden channel from request to publication. Returns the ids of all that it made.
async fn work_in_secret(site: &Site, slug: &str, reciter: &Value, reviewer: &Client) -> Vec<Value> {
    let operator = &site.operator;
    let mut input = delivery_input(slug, reciter);
    input["input"]["channel"] = "secret_host".into();
    let id = operator.ok(ADD_DELIVERY, input).await["deliveryAdd"]["delivery"]["id"].take();
    reviewer.perform(&id, "deliveryRequest", r#"input: { comments: "A secret wish" }"#).await;
    let request = operator.look(slug, "pendingRequest { id }").await["pendingRequest"]["id"].take();
    operator.perform(&id, "deliveryCompleteAlignment", "").await;
    reviewer.perform(&id, "deliveryClaim", "").await;
    reviewer.perform(&id, "deliveryMarkReady", &format!(r#"{CHECKLIST} commentIssues: "A secret flaw""#)).await;
    let mut seen = operator.look(slug, "claim { id } transitions(first: 1) { nodes { id } }").await;
    operator.perform(&id, "deliveryCompleteJob", r#"jobId: "secret-job""#).await;
    operator.perform(&id, "deliverySetQuality", "status: CLEAN").await;
    let report = file_report(reviewer, &id, "OTHER", "A secret fault").await;
    let alias = format!(r#"input: {{ kind: DELIVERY, old: "old_{slug}", new: "{slug}" }}"#);
    operator.query(&format!("mutation {{ aliasAdd({alias}) {{ __typename }} }}")).await;
    vec![id, request, report, seen["claim"]["id"].take(), seen["transitions"]["nodes"][0]["id"].take()]
}

async fn set_random_overrides(site: &Site, random: &Random) {
    let matrix = site.operator.query("{ capabilities { id tiers { applies allowed } } }").await;
    let mut fields = String::new();
    for (row, capability) in matrix["capabilities"].as_array().unwrap().iter().enumerate() {
        for (column, tier) in TIERS.iter().enumerate() {
            let cell = &capability["tiers"][column];
            if cell["applies"] == true && random.number().is_multiple_of(3) {
                let arguments =
                    format!("capability: {}, tier: {tier}, allowed: {}", capability["id"], cell["allowed"] == false);
                fields += &format!("set_{row}_{column}: capabilitySet({arguments}) {{ __typename }} ");
            }
        }
    }
    site.operator.query(&format!("mutation {{ {fields} }}")).await;
}

/// The words that may appear in none of this viewer's answers.
async fn telltales(viewer: &Client) -> Vec<&'static str> {
    let held = viewer.query("{ viewerCapabilities }").await["viewerCapabilities"].take();
    let lacks = |ids: &[&str]| ids.iter().all(|id| !held.as_array().unwrap().contains(&json!(id)));
    let rules = [
        ("secret", true),
        ("husary", lacks(&["view.catalog"])),
        ("binned", lacks(&["reviews.view", "request.review", "reciter.undiscard"])),
        ("confidential", lacks(&["timestamps.view_nonpublic_reports"])),
    ];
    rules.into_iter().filter(|(_, is_hidden)| *is_hidden).map(|(word, _)| word).collect()
}

async fn walk(viewer: &Client, queries: &[String]) -> Vec<String> {
    let mut answers = Vec::new();
    for query in queries {
        let reply = viewer.send(query, json!({})).await;
        let errors = reply.body["errors"].as_array().into_iter().flatten();
        let mut codes = errors.map(|error| error["extensions"]["code"].as_str().unwrap());
        assert!(
            codes.all(|code| ["FORBIDDEN", "UNAUTHENTICATED", "NOT_FOUND", "INVALID"].contains(&code)),
            "{query:.80}: {reply:?}"
        );
        let mut errors = reply.body["errors"].to_string();
        if query.contains("secret_first") {
            // An error may repeat what was asked for.
            errors = errors.replace("secret_first", "");
        }
        assert!(!errors.contains("secret"), "{query:.80}: {reply:?}");
        answers.push(reply.body["data"].to_string());
    }
    answers
}

/// Seed 0 keeps the default capabilities.
async fn check(seed: u64) {
    let random = Random::seeded(seed);
    let site = Site::at_version_35().await;
    let operator = &site.operator;
    let amina = site.user("amina").await;
    let bilal = site.maintainer("bilal").await;
    let bilal_id = site.user_id("bilal").await;
    let scoped = async |scope| site.token(json!({ "name": "scoped", "scope": scope, "userId": bilal_id })).await;
    let viewers = [site.anonymous(), amina.clone(), bilal, scoped("WORKER").await, scoped("READ_ONLY").await];

    let open = site.reviewed_by(&amina, "husary_cdn", Stage::Published).await;
    file_report(operator, &open, "PHONEMES", "A confidential remark").await;
    let binned = operator.add_delivery("binned", &operator.add_reciter("binned").await).await;
    file_report(operator, &binned, "OTHER", "A binned remark").await;
    operator.perform(&binned, "deliveryDiscard", REASON).await;
    operator.set_capability("notifications.receive_review_alerts", "MAINTAINER", Some(true)).await;
    site.add_channel("secret_host").await;
    let reciter = operator.add_reciter("secret_first").await;
    let mut ids = work_in_secret(&site, "secret_first", &reciter, &amina).await;
    operator.perform(&ids[0], "deliveryRecordDatasetPublish", r#"input: { jobId: "secret-dataset" }"#).await;
    operator.query(&releases::cut("v0.1.0", &[&open, &ids[0]])).await;
    operator.perform(&reciter, "reciterUpdate", r#"patch: { nameEn: "A secret name" }"#).await;
    ids.push(reciter);
    operator.keep_for_owners("secret_host", true).await;
    if seed > 0 {
        site.add_channel("spare").await;
        operator.keep_for_owners("spare", random.number().is_multiple_of(2)).await;
        operator.keep_for_owners("cdn", random.number().is_multiple_of(4)).await;
        set_random_overrides(&site, &random).await;
    }

    let queries = Schema::of(operator).await.queries(&["secret_first", "binned"], &ids);
    if seed == 0 {
        let everything = walk(operator, &queries).await.concat();
        assert!(
            ["secret wish", "secret flaw", "secret fault", "binned", "confidential"]
                .iter()
                .all(|word| everything.contains(word))
        );
    }
    let mut first_walks = Vec::new();
    for (number, viewer) in viewers.iter().enumerate() {
        let answers = walk(viewer, &queries).await;
        let telltales = telltales(viewer).await;
        for (query, answer) in queries.iter().zip(&answers) {
            let leaked = telltales.iter().find(|word| answer.contains(**word));
            assert_eq!(leaked, None, "seed {seed}, viewer {number}: {query:.60} gave {answer}");
            assert!(
                !query.starts_with("{ node(") || answer == r#"{"node":null}"#,
                "seed {seed}: {query} gave {answer}"
            );
        }
        first_walks.push(answers);
    }

    site.advance(std::time::Duration::from_secs(1));
    let second = work_in_secret(&site, "secret_second", &site.husary, operator).await;
    operator.perform(&second[0], "deliveryDiscardContent", REASON).await;
    operator.perform(&ids[0], "deliveryCompleteJob", r#"jobId: "secret-again""#).await;
    work_in_secret(&site, "secret_third", &operator.add_reciter("secret_third").await, operator).await;
    for (number, (viewer, first_walk)) in viewers.iter().zip(first_walks).enumerate() {
        for ((query, before), after) in queries.iter().zip(first_walk).zip(walk(viewer, &queries).await) {
            assert_eq!(after, before, "seed {seed}, viewer {number}: {query:.60}");
        }
    }
}

#[tokio::test]
async fn nothing_hidden_can_be_reached_by_default() {
    check(0).await;
}

#[tokio::test]
async fn nothing_hidden_can_be_reached_under_random_overrides() {
    for seed in 1..=3 {
        check(seed).await;
    }
}
