//! A process's time as a follower or a standby, and the promises that are checked meanwhile.
//!
//! It polls and takes over as the server does. Only the contact with the writer is a model.

use std::{convert::Infallible, path::Path, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    database::Database,
    faults::{Dice, Sabotage},
    ledger::{Event, Violation},
    process::{Process, Role},
    view::View,
};
use crate::replica::{Change, Follower, Installed, Phase, WriterContact};

const TAKE_OVER_AFTER: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(200);

impl Process {
    pub(super) fn max_lag(&self) -> Duration {
        Duration::from_secs([3, 10][Dice::of((self.seed, "lag")).below(2) as usize])
    }

    /// Returns only for a standby.
    pub(super) async fn follow_until_takeover(&self, follower: Follower) -> Installed {
        *self.view.lock() = View::default();
        self.set_role(Role::Follower);
        tokio::select! {
            biased;
            installed = self.keep_polling(follower) => installed,
            never = self.keep_watch() => match never {},
        }
    }

    async fn keep_polling(&self, mut follower: Follower) -> Installed {
        let local = self.local();
        loop {
            let next_poll = Instant::now() + follower.freshness().poll_interval();
            let expected_slot = self.view.lock().expected_slot;
            follower.catch_up(expected_slot).await.ok();
            if let Some((change, file)) = follower.take_change().zip(follower.file()) {
                self.show(change, file);
            }
            self.view.lock().freshness = Some(follower.freshness());
            self.view.lock().writer = follower.writer();
            if self.is_standby {
                follower.prepare_takeover(&local).await;
            }
            loop {
                if self.should_take_over(&follower) {
                    self.set_role(Role::Starting);
                    if let Ok(Some(installed)) = follower.try_take_over(&self.settings, &local).await {
                        self.site.lock().ledger.count(Event::StandbyTookOver);
                        return installed;
                    }
                    self.site.lock().ledger.count(Event::StandbyLost);
                    self.set_role(Role::Follower);
                    break;
                }
                if Instant::now() >= next_poll {
                    break;
                }
                sleep(TICK).await;
            }
        }
    }

    fn should_take_over(&self, follower: &Follower) -> bool {
        let mut contact = self.view.lock().contact.clone();
        if self.link.does(Sabotage::SucceedAnyWriter) {
            contact.last_reached = follower.writer();
        }
        self.is_standby && self.site.lock().standbys_may_act && follower.is_writer_gone(&contact, TAKE_OVER_AFTER)
    }

    fn show(&self, change: Change, file: &Path) {
        let mut view = self.view.lock();
        let mut site = self.site.lock();
        let earlier_db_seq = view.database.as_ref().map(Database::db_seq);
        let database = match (change, view.database.take()) {
            (Change::Pages(pages), Some(shown)) => shown.with_pages_of(&Database::read(file), &pages),
            (_, shown) => {
                if shown.is_some() {
                    site.ledger.count(Event::FollowerReopened);
                }
                Database::read(file)
            }
        };
        let db_seq = database.db_seq();
        let writes = database.writes(site.ledger.answers.len());
        if !site.history.has_held(database.bytes()) {
            site.ledger.violations.push(Violation::ShownButNeverHeld(db_seq));
        }
        let has_dropped_write = view.writes.difference(&writes).any(|write| !site.ledger.undone.contains(write));
        if earlier_db_seq > Some(db_seq) || (has_dropped_write && !site.is_harmed) {
            site.ledger.violations.push(Violation::WentBack(db_seq));
        }
        site.ledger.shown.extend(writes.difference(&view.writes));
        view.writes = writes;
        view.database = Some(database);
    }

    /// Goes on while a poll is held up, as a server's requests and its link to the writer do.
    async fn keep_watch(&self) -> Infallible {
        let mut checked = 0;
        loop {
            self.ask_writer();
            checked = self.check_lag(checked);
            sleep(TICK).await;
        }
    }

    fn ask_writer(&self) {
        let mut view = self.view.lock();
        let site = self.site.lock();
        let writer = site.writers.iter().find(|(replica, outages)| {
            let is_reachable =
                !site.are_servers_apart && outages.reaches_servers() && self.link.outages.reaches_servers();
            is_reachable && replica.status().phase == Phase::Writable && Some(replica.nonce()) == view.writer
        });
        match writer {
            Some((replica, _)) => {
                view.contact = WriterContact { last_reached: Some(replica.nonce()), unreachable_since: None };
                view.expected_slot = replica.last_slot();
            }
            None => view.contact.unreachable_since = view.contact.unreachable_since.or(Some(Instant::now())),
        }
    }

    /// A follower that answers must have each write that was acknowledged over `--max-lag` ago. The first `checked` of
    /// those are known to be there. Returns how many are now.
    fn check_lag(&self, checked: usize) -> usize {
        let view = self.view.lock();
        let site = &mut *self.site.lock();
        if !view.is_answering() {
            if view.database.is_some() {
                site.ledger.count(Event::FollowerRefused);
            }
            return checked;
        }
        let max_lag = self.max_lag();
        let due = site.acknowledged.partition_point(|(at, _)| at.elapsed() > max_lag);
        for (_, write) in &site.acknowledged[checked..due] {
            if !view.writes.contains(write) && !site.ledger.undone.contains(write) && !site.is_harmed {
                site.ledger.violations.push(Violation::AnsweredWithout(*write));
            }
        }
        due
    }
}
