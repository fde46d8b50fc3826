//! One seed's run, in four acts.
//!
//! In the **race**, servers, followers, standbys and rollbacks start, crash, pause and are cut off on links that fail,
//! and the clock is wrong once. A calendar day passes each second, so that snapshots and pruning happen while a process
//! is held up. In the **calm** those faults have passed, and whoever fenced last must serve. In the **failover** the
//! standbys lose sight of the writer, and exactly as many take over as should. On the **bad day** an object is damaged,
//! or the bucket is put back to an older copy, and an operator does only what the server's message says.

use std::{collections::BTreeSet, path::Path, sync::Arc, time::Duration};

use jiff::SignedDuration;
use parking_lot::Mutex;
use tokio::{
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep},
};

use super::{
    database::Database,
    faults::{Dice, Sabotage},
    ledger::{Answer, Event, Ledger, Violation},
    process::{Process, Role},
    site::{DAY, Objects, Shared, Site},
};
use crate::{
    base::Clock,
    replica::{
        log::{SLOTS, SNAPSHOTS, slot_key},
        ltx::Header,
        restore,
    },
};

const EVENTS: u64 = 9;
const LONGEST_PAUSE_MILLIS: u64 = 8000;
/// Once faults have passed, what has not happened by then never will.
const LONGEST_RECOVERY: Duration = Duration::from_secs(120);
/// Long enough for a standby to take over several times.
const TIME_TO_FAIL_OVER: Duration = Duration::from_secs(12);
/// Long enough for a check of each kind to begin and end.
const TIME_TO_NOTICE: Duration = Duration::from_secs(20);

struct Running {
    process: Process,
    task: AbortHandle,
    is_server: bool,
    has_crashed: bool,
}

impl Running {
    fn is(&self, role: Role) -> bool {
        self.process.role() == role && !self.task.is_finished()
    }

    fn crash(&mut self) {
        self.has_crashed = true;
        self.task.abort();
    }

    fn wrote(&self, header: &Header) -> bool {
        self.process.log.wrote(header) || self.process.replica().is_some_and(|replica| replica.log.wrote(header))
    }
}

struct Schedule<'a> {
    site: Shared,
    clock: Clock,
    dice: Dice,
    disk: &'a Path,
    tasks: JoinSet<()>,
    processes: Vec<Running>,
    older_copy: Objects,
}

pub async fn simulate(seed: u64, sabotage: Option<Sabotage>, disk: &Path) -> Ledger {
    let mut dice = Dice::of(seed);
    let began = "2026-01-05T09:00:00Z".parse().unwrap();
    let retain = DAY * [0, 0, 1, 5][dice.below(4) as usize];
    let site = Arc::new(Mutex::new(Site::new(sabotage, retain, began)));
    let mut schedule = Schedule {
        site: site.clone(),
        clock: Clock::stopped_at(began),
        dice,
        disk,
        tasks: JoinSet::new(),
        processes: Vec::new(),
        older_copy: Objects::new(),
    };
    schedule.race().await;
    schedule.calm().await;
    // The search for a seed that notices a sabotage leaves out the acts that have no bearing on it.
    let is_played = |needed_by| site.lock().ledger.violations.is_empty() && sabotage.is_none_or(|it| it == needed_by);
    if is_played(Sabotage::SucceedAnyWriter) {
        schedule.failover().await;
        schedule.judge_what_was_shown().await;
    }
    if is_played(Sabotage::NeverCheckTheLog) {
        schedule.bad_day().await;
    }
    schedule.judge().await;
    // The writers' logs lead back to the site.
    site.lock().writers.clear();
    std::mem::take(&mut site.lock().ledger)
}

impl Schedule<'_> {
    async fn race(&mut self) {
        let clocks = [self.clock.clone(), self.site.lock().true_clock.clone()];
        let calendar = self.tasks.spawn(async move {
            loop {
                sleep(Duration::from_millis(250)).await;
                clocks.iter().for_each(|clock| clock.advance(DAY / 4));
            }
        });
        let jump_at = self.dice.below(EVENTS + 3);
        let copy_at = self.dice.below(EVENTS);
        for turn in 0..EVENTS {
            // A new log has no earlier date to hold its first one against.
            if turn == jump_at && !self.site.lock().keys(SLOTS).is_empty() {
                self.set_clock_wrong();
            }
            if turn == copy_at {
                self.older_copy = self.site.lock().objects.clone();
            }
            let back = self.dice.below(2) as usize;
            let is_or_was_writer = |running: &&mut Running| running.is_server || running.process.replica().is_some();
            let recent = self.processes.iter_mut().rev().filter(is_or_was_writer).nth(back);
            match (self.dice.below(10), recent) {
                (0, Some(_)) => self.spawn(false, Process::roll_back),
                (1, Some(server)) => server.crash(),
                (2 | 3, Some(server)) => {
                    server.process.link.outages.pause.begin(self.dice.millis(LONGEST_PAUSE_MILLIS))
                }
                _ => self.spawn(true, Process::serve),
            }
            self.upset_followers();
            sleep(self.dice.millis(3500)).await;
        }
        calendar.abort();
    }

    fn upset_followers(&mut self) {
        let length = self.dice.millis(LONGEST_PAUSE_MILLIS);
        let mut followers: Vec<_> = self.processes.iter_mut().filter(|running| running.is(Role::Follower)).collect();
        let chosen = self.dice.below(followers.len().max(1) as u64) as usize;
        match (self.dice.below(16), followers.get_mut(chosen)) {
            (0 | 1, _) => self.spawn(false, Process::follow),
            (2..=4, _) => {
                let standby = self.new_process().standby();
                self.start(standby, false, Process::follow);
            }
            (5 | 6, Some(follower)) => follower.process.link.outages.pause.begin(length),
            (7 | 8, Some(follower)) => follower.process.link.outages.bucket.begin(length),
            (9 | 10, Some(follower)) => follower.process.link.outages.servers.begin(length),
            (11, Some(follower)) => follower.crash(),
            (12, _) => self.writers().for_each(|writer| writer.process.link.outages.bucket.begin(length)),
            (13, _) => self.writers().for_each(|writer| writer.process.link.outages.servers.begin(length)),
            _ => {}
        }
    }

    fn writers(&self) -> impl Iterator<Item = &Running> {
        self.processes.iter().filter(|running| running.is(Role::Writer))
    }

    fn standbys(&self) -> impl Iterator<Item = &Running> {
        self.processes.iter().filter(|running| running.is(Role::Follower) && running.process.is_standby)
    }

    /// The writer's nonce, once no other believes that it writes and none is about to.
    fn only_writer(&self) -> Option<String> {
        let is_settled = self.writers().count() == 1 && !self.processes.iter().any(|it| it.is(Role::Starting));
        Some(self.writers().next().filter(|_| is_settled)?.process.replica()?.nonce())
    }

    /// For less than a calendar day.
    fn set_clock_wrong(&mut self) {
        let minutes = [10, 60 * 24 * 60, 60 * 24 * 60, -60 * 24 * 60][self.dice.below(4) as usize];
        let error = SignedDuration::from_mins(minutes);
        let length = self.dice.millis(700);
        let clock = self.clock.clone();
        clock.jump(error);
        self.site.lock().ledger.count(Event::ClockJump);
        self.tasks.spawn(async move {
            sleep(length).await;
            clock.jump(-error);
        });
    }

    async fn calm(&mut self) {
        self.let_faults_pass().await;
        let last_fence = {
            let site = self.site.lock();
            site.keys(SLOTS).iter().rev().filter_map(|key| site.header(key)).find(|header| header.fence)
        };
        let must_serve = |running: &Running| {
            let may_write = running.is_server || running.process.is_standby;
            may_write && !running.has_crashed && last_fence.is_some_and(|its| running.wrote(&its))
        };
        // After a crash or a rollback, starting a server is up to the operator.
        if !self.processes.iter().any(must_serve) {
            self.spawn(true, Process::serve);
        }
        self.expect_service("after the race").await;
    }

    async fn failover(&mut self) {
        self.wait_for("every standby finds the one writer", |schedule| {
            let is_found =
                |writer: String| schedule.standbys().all(|it| it.process.view.lock().is_in_touch_with(&writer));
            schedule.only_writer().is_some_and(is_found)
        })
        .await;
        if self.standbys().count() == 0 {
            return;
        }
        let before = self.site.lock().ledger.times(Event::StandbyTookOver);
        let is_quiet = self.dice.chance(50);
        self.site.lock().is_quiet = is_quiet;
        self.site.lock().are_servers_apart = self.dice.chance(60);
        let Some(writer) = self.processes.iter_mut().find(|running| running.is(Role::Writer)) else { return };
        let mut expected = 1;
        match self.dice.below(4) {
            0 => writer.crash(),
            1 => writer.process.link.outages.pause.begin(TIME_TO_FAIL_OVER),
            _ => {
                writer.process.link.outages.servers.begin(TIME_TO_FAIL_OVER);
                // A writer that nobody can reach stays for as long as its log goes on.
                expected = usize::from(is_quiet);
            }
        }
        sleep(TIME_TO_FAIL_OVER).await;
        self.site.lock().are_servers_apart = false;
        let seen = self.site.lock().ledger.times(Event::StandbyTookOver) - before;
        if seen != expected {
            self.site.lock().ledger.violations.push(Violation::Takeovers { expected, seen });
        }
        self.expect_service("after the failover").await;
    }

    /// Before the bucket is harmed, which may cost it a write that a follower saw and its writer never did.
    async fn judge_what_was_shown(&mut self) {
        let shown = self.site.lock().ledger.shown.clone();
        let Some(kept) = self.restore_writes().await else { return };
        let ledger = &mut self.site.lock().ledger;
        let is_broken = |write: &usize| {
            ledger.answers[*write] == Answer::Unavailable || !(kept.contains(write) || ledger.undone.contains(write))
        };
        let broken = shown.into_iter().find(is_broken);
        ledger.violations.extend(broken.map(Violation::ShownButNotKept));
    }

    /// Standbys only follow here. One that took over on an older copy would be a start on it, which can lose writes.
    async fn bad_day(&mut self) {
        self.site.lock().standbys_may_act = false;
        self.wait_for("the superseded servers stop", |schedule| schedule.only_writer().is_some()).await;
        self.site.lock().is_calm = false;
        if self.dice.chance(60) {
            self.older_copy = self.site.lock().objects.clone();
        }
        sleep(self.dice.millis(6000)).await;
        self.site.lock().is_quiet = self.dice.chance(30);

        match self.dice.below(5) {
            0 | 1 => {
                let mut site = self.site.lock();
                site.objects = std::mem::take(&mut self.older_copy);
                site.is_harmed = true;
                site.ledger.count(Event::OlderCopy);
            }
            2 => self.damage(|_, _| None),
            harm => {
                // Only where the harm shows. A newcomer cannot know of slots that are gone from the end of the log.
                if self.dice.chance(40) {
                    self.spawn(true, Process::serve);
                    sleep(self.dice.millis(600)).await;
                }
                self.damage(if harm == 3 { cut_short } else { flip_a_bit });
            }
        }
        sleep(self.dice.millis(3000)).await;
        self.let_faults_pass().await;
        sleep(TIME_TO_NOTICE).await;

        if self.writers().count() == 0
            && let Some(file) = self.processes.iter().rev().find_map(|running| running.process.file_to_import())
        {
            self.new_process().import(&file).await;
            self.spawn(true, Process::serve);
        }
        self.expect_service("after the bad day").await;

        let newest = self.site.lock().acknowledged.last().map(|(_, write)| *write);
        self.wait_for("every follower catches up", |schedule| {
            let mut views =
                schedule.processes.iter().filter(|it| it.is(Role::Follower)).map(|it| it.process.view.lock());
            views.all(|view| view.is_answering() && newest.is_some_and(|write| view.writes.contains(&write)))
        })
        .await;
    }

    /// Harms the newest snapshot or a slot after it, which are what a start needs. `None` removes the object.
    fn damage(&mut self, harm: fn(Vec<u8>, &mut Dice) -> Option<Vec<u8>>) {
        let mut site = self.site.lock();
        let snapshot = site.keys(SNAPSHOTS).pop().unwrap();
        let covered = slot_key(site.header(&snapshot).unwrap().last_slot);
        let mut needed = site.keys(SLOTS);
        // A newcomer cannot tell its own unconfirmed fence, once that is damaged, from a lost write, and rightly stops.
        let is_unconfirmed_fence =
            |header| self.processes.iter().any(|it| it.is(Role::Starting) && it.process.log.wrote(&header));
        needed.retain(|key| *key > covered && !site.header(key).is_some_and(is_unconfirmed_fence));
        let is_slot = !needed.is_empty() && self.dice.chance(80);
        let key = if is_slot { needed.swap_remove(self.dice.below(needed.len() as u64) as usize) } else { snapshot };
        let (bytes, etag) = site.objects.remove(&key).unwrap();
        if let Some(harmed) = harm(bytes.to_vec(), &mut self.dice) {
            site.objects.insert(key, (harmed.into(), etag));
        }
        site.is_harmed = true;
        site.ledger.count(Event::ObjectDamaged);
    }

    /// The bucket alone must now hold every write that was promised.
    async fn judge(&mut self) {
        let is_mended =
            |running: &Running| running.process.replica().is_some_and(|it| it.status().log_mended.is_some());
        if self.processes.iter().any(is_mended) {
            self.site.lock().ledger.count(Event::LogMended);
        }
        self.tasks.shutdown().await;
        // Requests that are still on their way arrive.
        sleep(Duration::from_secs(60)).await;
        if let Some(kept) = self.restore_writes().await {
            self.site.lock().ledger.judge(&kept);
        }
    }

    async fn restore_writes(&mut self) -> Option<BTreeSet<usize>> {
        let process = self.new_process();
        let restored = restore::newest(&process.log).await;
        let ledger = &mut self.site.lock().ledger;
        let restored = restored.map_err(|error| ledger.violations.push(Violation::Damaged(error.to_string()))).ok()?;
        Some(Database::read(restored.image.path()).writes(ledger.answers.len()))
    }

    fn new_process(&mut self) -> Process {
        Process::new(&self.site, &self.clock, self.disk, self.dice.below(u64::MAX))
    }

    fn spawn<F: Future<Output = ()> + 'static>(&mut self, is_server: bool, run: fn(Process) -> F) {
        let process = self.new_process();
        self.start(process, is_server, run);
    }

    fn start<F: Future<Output = ()> + 'static>(&mut self, process: Process, is_server: bool, run: fn(Process) -> F) {
        let task = self.tasks.spawn_local(run(process.clone()));
        self.processes.push(Running { process, task, is_server, has_crashed: false });
    }

    /// Stops faults and writes, and waits until every pause and every start is over.
    async fn let_faults_pass(&mut self) {
        self.site.lock().is_calm = true;
        self.site.lock().is_quiet = true;
        // A request that is on its way may still draw a pause.
        sleep(Duration::from_millis(100)).await;
        self.wait_for("every start ends", |schedule| {
            schedule
                .processes
                .iter()
                .all(|running| !running.is(Role::Starting) && running.process.link.outages.are_over())
        })
        .await;
        sleep(Duration::from_millis(100)).await;
    }

    async fn expect_service(&mut self, when: &'static str) {
        self.site.lock().is_quiet = false;
        let issued = self.site.lock().ledger.answers.len();
        self.wait_for(when, |schedule| schedule.site.lock().ledger.answers[issued..].contains(&Answer::Acknowledged))
            .await;
    }

    async fn wait_for(&self, what: &'static str, has_happened: impl Fn(&Self) -> bool) {
        let began = Instant::now();
        while !has_happened(self) {
            if began.elapsed() > LONGEST_RECOVERY {
                let loss = |running: &Running| running.process.replica().map(|replica| replica.tenure.loss());
                let losses: Vec<_> = self.processes.iter().map(loss).collect();
                return self.site.lock().ledger.violations.push(Violation::NobodyServes(format!("{what}: {losses:?}")));
            }
            sleep(Duration::from_millis(200)).await;
        }
    }
}

fn cut_short(mut bytes: Vec<u8>, dice: &mut Dice) -> Option<Vec<u8>> {
    bytes.truncate(dice.below(bytes.len() as u64) as usize);
    Some(bytes)
}

fn flip_a_bit(mut bytes: Vec<u8>, dice: &mut Dice) -> Option<Vec<u8>> {
    let index = dice.below(bytes.len() as u64) as usize;
    bytes[index] ^= 1 << dice.below(8);
    Some(bytes)
}
