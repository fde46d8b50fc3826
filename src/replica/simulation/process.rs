//! One server or command, which runs the real log code over its own link.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

use super::{
    database::{Database, Files},
    faults::{Dice, Sabotage},
    ledger::{Answer, Event, Violation},
    network::Link,
    site::Shared,
    view::View,
};
use crate::{
    base::{Clock, Random},
    replica::{
        Follower, Installed, Log, Phase, Point, Replica, ReplicaSettings, Retry, backup, publish,
        restore::Unrestorable, take_over,
    },
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Also a command, and a standby while it tries to take over.
    Starting,
    Writer,
    Follower,
}

#[derive(Clone)]
pub struct Process {
    pub log: Log,
    pub link: Link,
    pub is_standby: bool,
    pub view: Arc<Mutex<View>>,
    pub(super) settings: ReplicaSettings,
    pub(super) site: Shared,
    pub(super) seed: u64,
    role: Arc<Mutex<Role>>,
    /// From its last time as the writer.
    replica: Arc<Mutex<Option<Arc<Replica>>>>,
}

impl Process {
    pub fn new(site: &Shared, clock: &Clock, disk: &Path, seed: u64) -> Self {
        let link = Link::new(site, seed);
        let scratch = TempDir::new_in(disk).unwrap();
        let log = Log::new(Arc::new(link.clone()), Arc::new(Files), disk.into(), clock.clone(), Random::seeded(seed));
        let retry = if link.does(Sabotage::NeverRetry) { Retry::Never } else { Retry::For(Duration::from_secs(60)) };
        let check_scale = if link.does(Sabotage::NeverCheckTheLog) { 1000 } else { 1 };
        let settings = ReplicaSettings {
            push_timeout: Duration::from_secs([1, 3, 30, 30][Dice::of((seed, "timeout")).below(4) as usize]),
            mirror_interval: Duration::from_secs(3),
            fence_check_interval: Duration::from_secs(5),
            log_check_interval: Duration::from_secs(4) * check_scale,
            log_verify_interval: Duration::from_secs(8) * check_scale,
            retain: site.lock().retain,
            unfenced: false,
        };
        let log = log.owning(scratch).retrying(retry);
        Self {
            log,
            link,
            is_standby: false,
            view: Arc::default(),
            settings,
            site: site.clone(),
            seed,
            role: Arc::new(Mutex::new(Role::Starting)),
            replica: Arc::default(),
        }
    }

    pub fn standby(self) -> Self {
        Self { is_standby: true, ..self }
    }

    pub fn role(&self) -> Role {
        *self.role.lock()
    }

    pub(super) fn set_role(&self, role: Role) {
        *self.role.lock() = role;
    }

    pub fn replica(&self) -> Option<Arc<Replica>> {
        self.replica.lock().clone()
    }

    pub(super) fn local(&self) -> PathBuf {
        self.log.scratch.join("local.db")
    }

    /// An ordinary `serve`. Once it has been taken over, it is either stopped or left to follow.
    pub async fn serve(self) {
        let installed = match take_over(self.log.clone(), &self.settings, &self.local()).await {
            Ok(installed) => installed,
            Err(error) => {
                let mut site = self.site.lock();
                if !(site.is_harmed && error.is::<Unrestorable>()) {
                    site.ledger.violations.push(Violation::StartFailed(format!("{error:#}")));
                }
                return;
            }
        };
        let follower = self.write_until_stopped(installed).await;
        if let Some(follower) = follower.filter(|_| Dice::of((self.seed, "stays")).chance(15)) {
            self.site.lock().ledger.count(Event::SupersededServerFollowed);
            self.follow_until_takeover(follower).await;
        }
    }

    /// `serve --follow`, with `--take-over-after` for a standby.
    pub async fn follow(self) {
        if !self.is_standby {
            self.link.make_read_only();
        }
        let mut next = Some(Follower::new(self.log.clone(), self.max_lag()));
        while let Some(follower) = next {
            let installed = self.follow_until_takeover(follower).await;
            next = self.write_until_stopped(installed).await;
        }
    }

    /// Returns what it goes on as, if it stopped because it was taken over.
    async fn write_until_stopped(&self, installed: Installed) -> Option<Follower> {
        let (replica, workers) = installed.run();
        *self.replica.lock() = Some(replica.clone());
        self.set_role(Role::Writer);
        self.site.lock().writers.push((replica.clone(), self.link.outages.clone()));
        let mut dice = Dice::of(self.seed);
        let mut database = Database::read(&self.local());
        let mut requests = JoinSet::new();
        while replica.status().phase.stop_reason().is_none() {
            if replica.status().phase == Phase::Writable && !self.site.lock().is_quiet {
                requests.spawn(self.write(&replica, &mut database));
            }
            let longest = if dice.chance(30) { 20 } else { 700 };
            sleep(dice.millis(longest)).await;
        }
        requests.join_all().await;
        if replica.was_taken_over() {
            return Some(workers.into_follower(self.max_lag()).await);
        }
        let mut site = self.site.lock();
        if !site.is_harmed {
            site.ledger.violations.push(Violation::FalseAlarm(format!("{:?}", replica.tenure.loss())));
        }
        None
    }

    /// Commits at once, and returns the wait for the answer.
    fn write(&self, replica: &Arc<Replica>, database: &mut Database) -> impl Future<Output = ()> + use<> {
        let replica = replica.clone();
        let site = self.site.clone();
        let write = site.lock().ledger.answers.len();
        site.lock().ledger.answers.push(Answer::Unknown);
        replica.record(database.commit(write), database.db_seq());
        let db_seq = database.db_seq();
        async move {
            let answer = match replica.confirm(db_seq).await {
                Ok(()) => Answer::Acknowledged,
                Err(_) if replica.status().has_lost(db_seq) => Answer::Unavailable,
                Err(_) => Answer::Unknown,
            };
            let mut site = site.lock();
            site.ledger.answers[write] = answer;
            if answer == Answer::Acknowledged {
                site.acknowledged.push((Instant::now(), write));
            }
        }
    }

    pub async fn roll_back(self) {
        let Ok(backup::Inventory { newest: Some(newest), .. }) = backup::inventory(&self.log).await else { return };
        let point = Point::Seq(newest.db_seq.saturating_sub(1 + Dice::of(self.seed).below(3)));
        let site = self.site.clone();
        let is_trial = Arc::new(AtomicBool::new(true));
        let note_what_goes = move |earlier: &Path, present: &Path| {
            if !is_trial.swap(false, Relaxed) {
                let ledger = &mut site.lock().ledger;
                let [earlier, present] =
                    [earlier, present].map(|file| Database::read(file).writes(ledger.answers.len()));
                ledger.undone.extend(present.difference(&earlier));
            }
            Ok(())
        };
        if backup::roll_back(&self.log, &self.settings, point, false, note_what_goes).await.is_ok() {
            self.site.lock().ledger.count(Event::Rollback);
        }
    }

    /// The file that this server's last message tells the operator to import.
    pub fn file_to_import(&self) -> Option<PathBuf> {
        let status = self.replica()?.status().clone();
        let (_, rest) = status.failure()?.split_once("`inspector import --force --from ")?;
        Some(rest.split_once('`')?.0.trim_matches('\'').into())
    }

    pub async fn import(self, file: &Path) {
        let outcome = publish(&self.log, &self.settings, file, |_, _| Ok(())).await;
        let ledger = &mut self.site.lock().ledger;
        match outcome {
            Ok(_) => ledger.count(Event::StateImported),
            Err(error) => ledger.violations.push(Violation::Damaged(format!("the import failed: {error:#}"))),
        }
    }
}
