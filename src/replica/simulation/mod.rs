//! Servers and rollbacks race on one bucket, through the real log code, under seeded pauses, crashes, errors
//! and lost replies. Time is tokio's paused clock, and a calendar day passes each second, so that snapshots
//! and pruning happen while a process is held up.
//!
//! `INSPECTOR_SIMULATION_SEEDS=5000` runs that many seeds, and `17..18` runs that one.

mod database;
mod network;

use std::{collections::BTreeSet, ops::Range, path::Path, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::{
    task::{JoinSet, LocalSet},
    time::sleep,
};

use self::{
    database::{Database, Files},
    network::{Dice, Link, Sabotage, Store},
};
use super::{
    Log, Phase, Point, ReplicaSettings, backup,
    restore::{self, Unrestorable},
    take_over,
};
use crate::base::{Clock, Random};

const DEFAULT_SEEDS: Range<u64> = 0..200;
const EVENTS: u64 = 9;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Answer {
    Acknowledged,
    Unavailable,
    /// `NOT_DURABLE`, or none at all.
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
enum Violation {
    Lost(usize),
    KeptThoughUnavailable(usize),
    Damaged(String),
}

#[derive(Debug, Default, PartialEq, Eq)]
struct Ledger {
    answers: Vec<Answer>,
    /// The writes that a rollback set out to remove.
    undone: BTreeSet<usize>,
    rollbacks: usize,
    slots_pruned: usize,
    violations: Vec<Violation>,
}

#[derive(Clone)]
struct Process {
    log: Log,
    settings: ReplicaSettings,
    ledger: Arc<Mutex<Ledger>>,
}

impl Process {
    async fn serve(self, mut dice: Dice) {
        let local = self.log.scratch.join("local.db");
        let (replica, _workers) = match take_over(self.log, &self.settings, &local).await {
            Ok(takeover) => takeover.run().await,
            Err(error) => {
                let damage = error.is::<Unrestorable>().then(|| Violation::Damaged(error.to_string()));
                return self.ledger.lock().violations.extend(damage);
            }
        };
        let (mut database, mut requests) = (Database::read(&local), JoinSet::new());
        while replica.status().phase.stop_reason().is_none() {
            if replica.status().phase == Phase::Writable {
                let (replica, ledger) = (replica.clone(), self.ledger.clone());
                let write = ledger.lock().answers.len();
                ledger.lock().answers.push(Answer::Unknown);
                replica.record(database.commit(write), database.db_seq());
                let db_seq = database.db_seq();
                requests.spawn(async move {
                    let answer = match replica.confirm(db_seq).await {
                        Ok(()) => Answer::Acknowledged,
                        Err(_) if replica.status().has_lost(db_seq) => Answer::Unavailable,
                        Err(_) => Answer::Unknown,
                    };
                    ledger.lock().answers[write] = answer;
                });
            }
            let longest = if dice.chance(30) { 20 } else { 700 };
            sleep(dice.millis(longest)).await;
        }
        requests.join_all().await;
    }

    async fn roll_back(self, mut dice: Dice) {
        let Ok(backup::Inventory { newest: Some(newest), .. }) = backup::inventory(&self.log).await else { return };
        let (point, ledger) = (Point::Seq(newest.db_seq.saturating_sub(1 + dice.below(3))), self.ledger.clone());
        let trial = Arc::new(Mutex::new(true));
        let note_what_goes = move |earlier: &Path, present: &Path| {
            if !std::mem::take(&mut *trial.lock()) {
                let mut ledger = ledger.lock();
                let [earlier, present] =
                    [earlier, present].map(|file| Database::read(file).writes(ledger.answers.len()));
                ledger.undone.extend(present.difference(&earlier));
            }
            Ok(())
        };
        if backup::roll_back(&self.log, &self.settings, point, false, note_what_goes).await.is_ok() {
            self.ledger.lock().rollbacks += 1;
        }
    }
}

async fn simulate(seed: u64, sabotage: Option<Sabotage>, disk: &Path) -> Ledger {
    let (store, ledger) = (Arc::<Mutex<Store>>::default(), Arc::<Mutex<Ledger>>::default());
    let (mut dice, clock) = (Dice::of(seed), Clock::stopped_at("2026-01-05T09:00:00Z".parse().unwrap()));
    let open = |link: Link, seed| {
        let log = Log::new(Arc::new(link), Arc::new(Files), disk.into(), clock.clone(), Random::seeded(seed));
        log.owning(TempDir::new_in(disk).unwrap())
    };
    let (mut tasks, calendar) = (JoinSet::new(), clock.clone());
    tasks.spawn(async move {
        loop {
            sleep(Duration::from_millis(250)).await;
            calendar.advance(Duration::from_secs(6 * 60 * 60));
        }
    });

    let mut processes = Vec::new();
    for _ in 0..EVENTS {
        let (own_seed, event) = (dice.below(u64::MAX), dice.below(10));
        let link = Link::new(&store, Some(own_seed), sabotage);
        let settings = ReplicaSettings {
            push_timeout: Duration::from_secs([1, 3, 30, 30][dice.below(4) as usize]),
            mirror_interval: Duration::from_secs(3),
            fence_check_interval: Duration::from_secs(5),
            retain: Duration::from_secs(dice.below(2) * 24 * 60 * 60),
            unfenced: false,
        };
        let process = Process { log: open(link.clone(), own_seed), settings, ledger: ledger.clone() };
        let recent = processes.len().checked_sub(1 + dice.below(2) as usize).map(|index| &processes[index]);
        match (event, recent) {
            (0, Some(_)) => drop(tasks.spawn_local(process.roll_back(Dice::of(own_seed)))),
            (1, Some((_, server))) => tokio::task::AbortHandle::abort(server),
            (2 | 3, Some((link, _))) => Link::pause(link, dice.millis(8000)),
            _ => processes.push((link, tasks.spawn_local(process.serve(Dice::of(own_seed))))),
        }
        sleep(dice.millis(3500)).await;
    }
    tasks.shutdown().await;
    // Requests that are still on their way arrive.
    sleep(Duration::from_secs(60)).await;

    let log = open(Link::new(&store, None, None), 0);
    let restored = restore::newest(&log).await;
    let mut ledger = std::mem::take(&mut *ledger.lock());
    ledger.slots_pruned = store.lock().slots_pruned;
    match restored {
        Ok(restored) => {
            let kept = Database::read(&restored.image.into_file()).writes(ledger.answers.len());
            let judge = |(write, answer): (usize, &Answer)| match (answer, kept.contains(&write)) {
                (Answer::Acknowledged, false) if !ledger.undone.contains(&write) => Some(Violation::Lost(write)),
                (Answer::Unavailable, true) => Some(Violation::KeptThoughUnavailable(write)),
                _ => None,
            };
            ledger.violations.extend(ledger.answers.iter().enumerate().filter_map(judge));
        }
        // No server got as far as seeding the log.
        Err(_) if !store.lock().objects.keys().any(|key| key.starts_with("db/log/")) && ledger.answers.is_empty() => {}
        Err(error) => ledger.violations.push(Violation::Damaged(error.to_string())),
    }
    ledger
}

fn run(seed: u64, sabotage: Option<Sabotage>) -> Ledger {
    let disk = TempDir::new().unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    LocalSet::new().block_on(&runtime, simulate(seed, sabotage, disk.path()))
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("INSPECTOR_SIMULATION_SEEDS") else { return DEFAULT_SEEDS };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    let number = |text: &str| text.parse().expect("INSPECTOR_SIMULATION_SEEDS is a count, or a range such as 17..18");
    number(first)..number(end)
}

#[test]
fn every_acknowledged_write_is_kept_and_no_unavailable_one_is() {
    let mut seen = [0; 5];
    for seed in seeds() {
        let ledger = run(seed, None);
        assert_eq!(ledger.violations, [], "seed {seed}");
        let count = |answer| ledger.answers.iter().filter(|given| **given == answer).count();
        let [acknowledged, unavailable, unknown] =
            [Answer::Acknowledged, Answer::Unavailable, Answer::Unknown].map(count);
        for (total, more) in
            seen.iter_mut().zip([acknowledged, unavailable, unknown, ledger.rollbacks, ledger.slots_pruned])
        {
            *total += more;
        }
    }
    println!("acknowledged, unavailable, unknown, rollbacks, slots pruned: {seen:?}");
    assert!(seeds().count() < DEFAULT_SEEDS.count() || !seen.contains(&0), "something never happened: {seen:?}");
}

#[test]
fn a_seed_gives_the_same_run_again() {
    for seed in 0..3 {
        assert_eq!(run(seed, None), run(seed, None));
    }
}

fn assert_caught(sabotage: Sabotage, by: fn(&Violation) -> bool) {
    let caught = DEFAULT_SEEDS.into_iter().find(|seed| run(*seed, Some(sabotage)).violations.iter().any(by));
    println!("{sabotage:?} is caught by seed {}", caught.expect("no seed noticed the sabotage"));
}

#[test]
fn pruning_fences_loses_a_write() {
    assert_caught(Sabotage::PruneFences, |violation| matches!(violation, Violation::Lost(_)));
}

#[test]
fn not_listing_snapshots_after_the_fence_loses_a_write() {
    assert_caught(Sabotage::SkipTheListingAfterTheFence, |violation| matches!(violation, Violation::Lost(_)));
}

#[test]
fn not_comparing_after_a_refusal_breaks_one_promise_or_the_other() {
    assert_caught(Sabotage::TakeRefusalsForOurs, |violation| matches!(violation, Violation::Lost(_)));
    assert_caught(Sabotage::TakeRefusalsForForeign, |violation| {
        matches!(violation, Violation::KeptThoughUnavailable(_))
    });
}
