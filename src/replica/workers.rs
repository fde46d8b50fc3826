//! Starts and ends a writer's background tasks: the pusher, the shadow file and upkeep.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail};
use tokio::{sync::mpsc, task::JoinSet, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    Follower, Phase, Replica, Retry, Status, pusher,
    shadow::Shadow,
    start::{Installed, Takeover},
    tenure::Tenure,
    upkeep::Upkeep,
};

/// The background tasks. Dropping this ends them at once, as a crash would.
pub struct Workers {
    replica: Arc<Replica>,
    shadow: Shadow,
    closing: CancellationToken,
    upkeep_task: JoinSet<()>,
    _other_tasks: JoinSet<()>,
}

impl Installed {
    /// Starts pushing and upkeep, and waits for neither.
    pub fn run(self) -> (Arc<Replica>, Workers) {
        let head = self.takeover.head();
        let Takeover { log, settings, state, fence, mirror, .. } = self.takeover;
        let log = log.retrying(Retry::Never);
        let status = Status {
            phase: Phase::Writable,
            durable_seq: head.db_seq,
            doubtful_seq: 0,
            last_upload: Some(log.clock.now()),
            push_error: None,
            slot_bytes: state.slot_bytes,
            mirror_seq: mirror.db_seq(),
            mirror_tried_seq: head.db_seq,
            mirror_behind_since: (mirror.db_seq() < Some(head.db_seq)).then(Instant::now),
            mirror_conflict: mirror.conflict_notice(),
            log_mended: None,
            dead_task: None,
            tried_chores: Default::default(),
            failed_chores: Default::default(),
        };
        let newest_snapshot = state.snapshot;
        let (requests, snapshot_requests) = mpsc::channel(1);
        let tenure = Tenure::new(log.clone(), fence, newest_snapshot, head);
        let replica = Arc::new(Replica::new(settings, status, tenure, self.local, requests));
        let (shadow, shadowing) = Shadow::new(log, state);
        let upkeep = Upkeep { shadow: shadow.clone(), mirror, newest_snapshot, snapshot_requests };
        let closing = CancellationToken::new();

        let mut other_tasks = JoinSet::new();
        other_tasks.spawn(replica.clone().run_shadow(shadowing));
        other_tasks.spawn(replica.clone().run_pusher(shadow.clone()));
        let mut upkeep_task = JoinSet::new();
        upkeep_task.spawn(replica.clone().run_upkeep(upkeep, closing.clone()));
        (replica.clone(), Workers { replica, shadow, closing, upkeep_task, _other_tasks: other_tasks })
    }
}

impl Replica {
    async fn run_pusher(self: Arc<Self>, shadow: Shadow) {
        self.supervise("the pusher", pusher::run(&self, shadow), || false).await;
        // Nothing would ever answer the writers who wait.
        let failure = self.status().failure().unwrap_or_default().to_owned();
        self.enter(Phase::Broken(failure));
    }

    async fn run_upkeep(self: Arc<Self>, upkeep: Upkeep, closing: CancellationToken) {
        let work = self.until_stopped(upkeep.run(&self, &closing));
        self.supervise("the upkeep task", work, || closing.is_cancelled()).await;
    }

    async fn run_shadow(self: Arc<Self>, shadowing: impl Future<Output = ()>) {
        self.supervise("the shadow file's task", shadowing, || false).await;
    }

    async fn until_stopped(&self, work: impl Future<Output = ()>) {
        tokio::select! {
            biased;
            _ = self.when(|status| status.phase.stop_reason().is_some()) => {}
            () = work => {}
        }
    }
}

impl Workers {
    /// Ends them, and goes on from the confirmed state that they kept.
    pub async fn into_follower(self, max_lag: Duration) -> Follower {
        let state = self.shadow.clone().hand_over().await;
        Follower::after_writing(self.replica.log.clone(), max_lag, state)
    }

    /// Pushes what is pending, checks the log and refreshes the mirror. Nothing may be committed meanwhile.
    pub async fn finish(mut self) -> Result<()> {
        if self.replica.confirm(self.replica.backlog().db_seq).await == Err(Phase::Stalled) {
            bail!("the bucket did not confirm the last writes, none of which was acknowledged");
        }
        self.closing.cancel();
        self.upkeep_task.join_next().await;
        // The last check may have found that this server has the only copy, which the pusher then saves.
        if self.replica.tenure.loss().is_some() {
            self.replica.when(|status| status.phase.stop_reason().is_some()).await;
        }
        Ok(())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.replica.enter(Phase::Broken("the server has shut down".into()));
    }
}
