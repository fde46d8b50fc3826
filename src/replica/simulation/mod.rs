//! Servers, followers and commands share one bucket, through the real log code, under seeded faults. Time is
//! tokio's paused clock. [`schedule`] says what happens in a run, and [`ledger::Violation`] what must not.
//!
//! `INSPECTOR_SIMULATION_SEEDS=5000` runs that many seeds, and `17..18` runs that one.

mod database;
mod faults;
mod following;
mod history;
mod ledger;
mod network;
mod process;
mod schedule;
mod site;
mod view;

use std::{collections::BTreeMap, ops::Range};

use strum::IntoEnumIterator;
use tempfile::TempDir;
use tokio::task::LocalSet;

use self::{
    faults::Sabotage,
    ledger::{Event, Ledger, Violation},
};

const DEFAULT_SEEDS: Range<u64> = 0..200;
/// The search for a seed that notices a sabotage ends at the first.
const SEEDS_TO_NOTICE: Range<u64> = 0..2000;

fn run(seed: u64, sabotage: Option<Sabotage>) -> Ledger {
    // A run is mostly calls on small files, which are several times quicker in memory.
    let disk = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    LocalSet::new().block_on(&runtime, schedule::simulate(seed, sabotage, disk.path()))
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("INSPECTOR_SIMULATION_SEEDS") else { return DEFAULT_SEEDS };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    let number = |text: &str| text.parse().expect("INSPECTOR_SIMULATION_SEEDS is a count, or a range such as 17..18");
    number(first)..number(end)
}

#[test]
fn every_promise_is_kept() {
    let mut seen = BTreeMap::from_iter(Event::iter().map(|event| (event, 0)));
    let mut broken = Vec::new();
    for seed in seeds() {
        let ledger = run(seed, None);
        if let Some(violation) = ledger.violations.first() {
            // At once, so that a long run need not end first.
            println!("seed {seed}: {violation:?}");
            broken.push(seed);
        }
        for (event, count) in ledger.events {
            *seen.entry(event).or_default() += count;
        }
    }
    println!("seeds {:?}: {seen:?}", seeds());
    assert!(broken.is_empty(), "these seeds broke a promise: {broken:?}");
    let is_thorough = seen.values().all(|count| *count > 0);
    assert!(is_thorough || seeds().count() < DEFAULT_SEEDS.count(), "something never happened: {seen:?}");
}

/// With these seeds a standby's next slot is pruned, and its restore passes over the fence of the standby that won.
#[test]
fn a_standby_that_restores_past_a_fence_does_not_take_its_turn() {
    for seed in [1111, 1221, 1531, 2120] {
        assert_eq!(run(seed, None).violations, []);
    }
}

/// With these seeds a server starts while the clock is 60 days behind, and comes to prune just after it is set right.
#[test]
fn a_server_that_doubts_its_clock_prunes_nothing() {
    for seed in [7233, 9011] {
        assert_eq!(run(seed, None).violations, []);
    }
}

/// With these seeds a slot lands unseen, and is damaged before its writer tries again. With the first, a successor has
/// read it by then. With the second, its pages still decompress as they were.
#[test]
fn a_damaged_slot_is_not_taken_for_anothers() {
    for seed in [12841, 66002] {
        assert_eq!(run(seed, None).violations, []);
    }
}

#[test]
fn a_seed_gives_the_same_run_again() {
    for seed in 0..3 {
        assert_eq!(run(seed, None), run(seed, None));
    }
}

fn assert_caught(sabotage: Sabotage, by: fn(&Violation) -> bool) {
    let caught = SEEDS_TO_NOTICE.into_iter().find(|seed| run(*seed, Some(sabotage)).violations.iter().any(by));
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

#[test]
fn not_retrying_fails_a_start() {
    assert_caught(Sabotage::NeverRetry, |violation| matches!(violation, Violation::StartFailed(_)));
}

#[test]
fn not_checking_the_log_leaves_it_damaged() {
    assert_caught(Sabotage::NeverCheckTheLog, |violation| matches!(violation, Violation::Damaged(_)));
}

#[test]
fn trusting_a_free_slot_lets_a_follower_fall_behind() {
    assert_caught(Sabotage::TrustAFreeSlot, |violation| matches!(violation, Violation::AnsweredWithout(_)));
}

#[test]
fn reading_refused_slots_shows_a_state_that_the_log_never_held() {
    assert_caught(Sabotage::ShowRefusedSlots, |violation| matches!(violation, Violation::ShownButNeverHeld(_)));
}

#[test]
fn succeeding_any_writer_makes_standbys_take_turns() {
    assert_caught(Sabotage::SucceedAnyWriter, |violation| matches!(violation, Violation::Takeovers { seen: 2.., .. }));
}
