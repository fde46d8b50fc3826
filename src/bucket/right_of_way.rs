//! Lets mutations and their pushes pass large transfers, which would otherwise fill the link, the store and the processor.

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

/// A push that takes longer is waiting for something else.
const LONGEST_WAIT: Duration = Duration::from_millis(50);
/// After a wait, transfers run for this many times as long. However busy the database, they keep most of their speed.
const RUN_PER_WAIT: u32 = 3;

#[derive(Default)]
struct State {
    taken_at: Option<Instant>,
    free_at: Option<Instant>,
}

#[derive(Clone, Default)]
pub struct RightOfWay(watch::Sender<State>);

/// Transfers wait while this lives, up to [`LONGEST_WAIT`].
pub struct RightOfWayGuard {
    way: RightOfWay,
    since: Instant,
}

impl RightOfWay {
    /// `None` if another has it, or if it is the transfers' turn. The caller goes ahead either way.
    pub fn take(&self) -> Option<RightOfWayGuard> {
        let now = Instant::now();
        let is_granted = self.0.send_if_modified(|state| {
            let is_free = state.free_at <= Some(now);
            if is_free {
                *state = State { taken_at: Some(now), free_at: Some(end_of_turn(now, LONGEST_WAIT)) };
            }
            is_free
        });
        is_granted.then(|| RightOfWayGuard { way: self.clone(), since: now })
    }

    /// A transfer calls this before each chunk.
    pub async fn give_way(&self) {
        let Some(since) = self.0.borrow().taken_at else { return };
        let mut changes = self.0.subscribe();
        timeout_at(since + LONGEST_WAIT, changes.wait_for(|state| state.taken_at != Some(since))).await.ok();
    }
}

impl Drop for RightOfWayGuard {
    fn drop(&mut self) {
        let wait = self.since.elapsed().min(LONGEST_WAIT);
        self.way.0.send_if_modified(|state| {
            let is_current = state.taken_at == Some(self.since);
            if is_current {
                *state = State { taken_at: None, free_at: Some(end_of_turn(self.since, wait)) };
            }
            is_current
        });
    }
}

/// When transfers that began to wait at `since` have had their turn after it.
fn end_of_turn(since: Instant, wait: Duration) -> Instant {
    since + wait + wait * RUN_PER_WAIT
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    const MILLISECOND: Duration = Duration::from_millis(1);

    async fn push(way: &RightOfWay, length: Duration) {
        let _guard = way.take();
        sleep(length).await;
    }

    async fn time_given(way: &RightOfWay) -> Duration {
        let began = Instant::now();
        way.give_way().await;
        began.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_transfer_waits_until_the_push_ends_but_not_for_one_that_hangs() {
        for (length, expected) in [(7 * MILLISECOND, 7 * MILLISECOND), (Duration::from_secs(20), LONGEST_WAIT)] {
            let way = RightOfWay::default();
            assert_eq!(time_given(&way).await, Duration::ZERO);
            let waits = async { [time_given(&way).await, time_given(&way).await] };
            let ((), waits) = tokio::join!(biased; push(&way, length), waits);
            assert_eq!(waits, [expected, Duration::ZERO]);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_mutation_neither_keeps_it_from_others_nor_ends_their_hold_on_it() {
        let way = RightOfWay::default();
        let long = way.take();
        sleep(Duration::from_secs(1)).await;
        let meanwhile = async {
            drop(long);
            time_given(&way).await
        };
        let ((), waited) = tokio::join!(biased; push(&way, 7 * MILLISECOND), meanwhile);
        assert_eq!(waited, 7 * MILLISECOND);
    }

    #[tokio::test(start_paused = true)]
    async fn pushes_without_a_break_take_at_most_a_quarter_of_a_transfers_time() {
        for length in [2, 30, 120, 900].map(Duration::from_millis) {
            let way = RightOfWay::default();
            let pushes = async {
                loop {
                    push(&way, length).await;
                }
            };
            let transfer = async {
                let mut waited = Duration::ZERO;
                for _ in 0..3000 {
                    waited += time_given(&way).await;
                    sleep(MILLISECOND).await;
                }
                waited
            };
            let waited = tokio::select! { biased; waited = pushes => waited, waited = transfer => waited };
            assert!(waited > LONGEST_WAIT && waited <= 1000 * MILLISECOND + LONGEST_WAIT, "{waited:?} at {length:?}");
        }
    }
}
