//! Random people do random things, and what must always hold is checked after each.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use inspector::internals::Random;
use sha1::{Digest, Sha1};

use super::{events::events, *};

const STEPS: usize = 200;
const EVERYTHING: &str = "query($seen: SafeInt!) {
    deliveries { nodes { slug state visibility claims(first: 200) { nodes { closedAt } } } }
    requests(filter: { status: PENDING }) { nodes { delivery { slug } } }
    users(filter: { roles: [OWNER] }) { nodes { subject } }
    transitions(filter: { afterSeq: $seen }) { nodes { seq ts event slug actorSubject result contentHash fromState toState } }
}";

fn pick<'a, T>(random: &Random, choices: &'a [T]) -> &'a T {
    &choices[random.number() as usize % choices.len()]
}

/// What the log alone says.
#[derive(Default)]
struct Replay {
    seen: u64,
    states: HashMap<String, String>,
    discarded: BTreeSet<String>,
    events: BTreeSet<String>,
}

impl Replay {
    fn state(&self, slug: &str) -> &str {
        self.states.get(slug).map_or("catalogued", String::as_str)
    }

    fn apply(&mut self, row: &Value) {
        let text = |field: &str| row[field].as_str().unwrap_or_default();
        let hashed = ["ts", "event", "slug", "actorSubject", "result"].map(text).join("|");
        assert_eq!(text("contentHash"), &hex::encode(Sha1::digest(hashed))[..16]);
        if let Some(state) = row["toState"].as_str() {
            assert_eq!(row["fromState"].as_str().unwrap_or("catalogued"), self.state(text("slug")), "{row}");
            self.states.insert(text("slug").into(), state.into());
        }
        match text("event") {
            "reciter.discarded" | "reciter.request_rejected_hard" => self.discarded.insert(text("slug").into()),
            "reciter.undiscarded" => self.discarded.remove(text("slug")),
            _ => false,
        };
        self.events.insert(text("event").into());
        self.seen = row["seq"].as_u64().unwrap();
    }

    async fn check(&mut self, operator: &Client) {
        let now = operator.ok(EVERYTHING, json!({ "seen": self.seen })).await;
        let nodes = |list: &Value| list["nodes"].as_array().unwrap().clone();
        nodes(&now["transitions"]).iter().for_each(|row| self.apply(row));
        for delivery in nodes(&now["deliveries"]) {
            let slug = delivery["slug"].as_str().unwrap();
            let state = delivery["state"].as_str().unwrap();
            let open = nodes(&delivery["claims"]).iter().filter(|claim| claim["closedAt"].is_null()).count();
            let pending = nodes(&now["requests"]).iter().filter(|request| request["delivery"]["slug"] == slug).count();
            assert_eq!(open, usize::from(state == "UNDER_REVIEW"), "{delivery}");
            assert_eq!(pending, usize::from(state == "AWAITING_ALIGNMENT"), "{delivery}");
            assert_eq!(state.to_lowercase(), self.state(slug));
            assert_eq!(delivery["visibility"] == "DISCARDED", self.discarded.contains(slug), "{delivery}");
        }
        let owners = texts(&now["users"]["nodes"], "subject");
        assert!(owners.iter().any(|subject| subject.starts_with("person")), "no owner is left: {owners:?}");
    }
}

/// Returns the events that it saw.
async fn play(seed: u64) -> BTreeSet<String> {
    use Stage::*;
    let site = Site::start().await;
    let random = Random::seeded(seed);
    let names = ["person0", "person1", "person2", "person3"];
    let mut callers = vec![site.owner(names[0]).await, site.owner(names[1]).await, site.maintainer(names[2]).await];
    callers.extend([site.user(names[3]).await, site.pipeline().await, site.anonymous()]);
    let mut people = Vec::new();
    let mut deliveries = Vec::new();
    for name in names {
        people.push(site.user_id(name).await);
    }
    for (number, stage) in [Catalogued, Requested, Aligned, Marked, Published].into_iter().enumerate() {
        let slug = format!("delivery_{number}");
        deliveries.push((site.reviewed_by(pick(&random, &callers[..4]), &slug, stage).await, slug));
    }
    let mut replay = Replay::default();
    replay.check(&site.operator).await;
    replay.events.clear();

    for step in 0..STEPS {
        site.advance(Duration::from_micros(random.number() % 3 * 500_000));
        let (caller, person, (id, slug)) =
            (pick(&random, &callers), pick(&random, &people), pick(&random, &deliveries));
        let mut actions = events(person);
        actions[0].1 = format!(r#"input: {{ autoClaim: {}, edits: {{ riwayah: "warsh" }} }}"#, step % 2 == 0);
        let fields: Vec<_> = actions.iter().map(|(verb, _)| format!("{verb}: viewerCan{verb}")).collect();
        let offered = caller.look(slug, &fields.join(" ")).await;
        let is_offered = |verb: &str| offered[verb] == true;
        // Blind choices are mostly refused, and discarding is nearly always open: both would stall the play.
        let open: Vec<_> = actions.iter().filter(|(verb, _)| is_offered(verb) && *verb != "Discard").collect();
        let role = format!("role: {}", pick(&random, &["CONTRIBUTOR", "MAINTAINER", "OWNER", "OWNER"]));

        let before = site.db_seq().await;
        let outcome = match random.number() % 16 {
            0 => caller.attempt(person, "roleRevoke", REASON).await,
            1 | 2 => caller.attempt(person, "roleSet", &role).await,
            3 => caller.attempt(id, "deliveryCompleteJob", &format!(r#"jobId: "{step}""#)).await,
            roll => {
                let (verb, arguments) =
                    if roll < 7 || open.is_empty() { pick(&random, &actions) } else { *pick(&random, &open) };
                let outcome = caller.attempt(id, &format!("delivery{verb}"), arguments).await;
                let was_open = ["ok", "ALREADY_HOLDER"].contains(&outcome.as_str());
                assert_eq!(is_offered(verb), was_open, "seed {seed}, step {step}: {verb} gave {outcome}");
                outcome
            }
        };
        assert!(outcome == "ok" || site.db_seq().await == before, "seed {seed}, step {step}: a refusal left a trace");
        assert_ne!(outcome, "INTERNAL", "seed {seed}, step {step}");
        replay.check(&site.operator).await;
    }
    replay.events
}

#[tokio::test]
async fn the_invariants_hold_whoever_does_whatever() {
    let mut seen = BTreeSet::new();
    for seed in 1..=2 {
        seen.append(&mut play(seed).await);
    }
    snapshot_text!("events_that_were_played", Vec::from_iter(seen).join("\n"));
}
