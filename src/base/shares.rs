//! Shares out something limited, such as permits or bytes, so that the client who floods is the one who goes without.
//!
//! There are no fixed quotas. A client may take more while what it holds is less than a set multiple of what is still
//! free. One client alone therefore gets most of the whole, each further flood gets a part of the rest, and a client
//! who holds nothing is served for as long as anything is left.

use std::{collections::VecDeque, fmt::Display, net::IpAddr, sync::Arc};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Error;

/// Whom work counts against.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Client {
    /// Whoever calls from this address without a credential.
    Address(IpAddr),
    /// A subject, with all of their tokens and sessions.
    Person(Arc<str>),
}

/// Why a client cannot have more now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shortage {
    /// Too little is left for anyone.
    Exhausted,
    /// What is left is for others.
    OwnShare,
}

/// The `reason` of a refusal that is about one client rather than the server.
pub const RATE_LIMITED: &str = "RATE_LIMITED";

impl Shortage {
    pub fn refusal(self, what: impl Display) -> Error {
        let (reason, message) = match self {
            Self::Exhausted => ("OVERLOADED", format!("There are too many {what}. Try again shortly.")),
            Self::OwnShare => {
                (RATE_LIMITED, format!("You have more than your share of {what}. Try again when some have ended."))
            }
        };
        Error::unavailable(message).with("reason", reason)
    }
}

/// Anonymous clients leave one part in this many for those who are signed in, however many addresses they come from.
const RESERVE_DIVISOR: usize = 16;

pub struct Shares {
    total: usize,
    /// How many times what is free one client may hold.
    multiple: f64,
    state: Mutex<State>,
}

struct State {
    free: usize,
    held: HashMap<Client, usize>,
    /// Each client's waiters, oldest first. No queue is empty.
    waiting: HashMap<Client, VecDeque<Waiter>>,
    arrivals: u64,
}

struct Waiter {
    amount: usize,
    arrival: u64,
    grant: oneshot::Sender<Share>,
}

/// Gives its amount back when it is dropped.
pub struct Share {
    shares: Arc<Shares>,
    client: Client,
    amount: usize,
}

impl Shares {
    pub fn new(total: usize, multiple: f64) -> Arc<Self> {
        let state = State { free: total, held: HashMap::default(), waiting: HashMap::default(), arrivals: 0 };
        Arc::new(Self { total, multiple, state: Mutex::new(state) })
    }

    /// A share of nothing yet, which can grow.
    pub fn empty_share(self: &Arc<Self>, client: &Client) -> Share {
        Share { shares: self.clone(), client: client.clone(), amount: 0 }
    }

    pub fn try_take(self: &Arc<Self>, client: &Client, amount: usize) -> Result<Share, Shortage> {
        let mut share = self.empty_share(client);
        share.try_grow_to(amount).map(|()| share)
    }

    fn reserved_for_others(&self, client: &Client) -> usize {
        match client {
            Client::Address(_) => self.total / RESERVE_DIVISOR,
            Client::Person(_) => 0,
        }
    }

    fn check(&self, state: &State, client: &Client, amount: usize) -> Result<(), Shortage> {
        let free = state.free.saturating_sub(self.reserved_for_others(client));
        let held = state.held.get(client).copied().unwrap_or(0);
        if amount > free {
            Err(Shortage::Exhausted)
        } else if held as f64 >= self.multiple * free as f64 {
            Err(Shortage::OwnShare)
        } else {
            Ok(())
        }
    }

    /// Takes the waiter who should be served next: of those who may be, the one whose client holds least.
    fn next_waiter(&self, state: &mut State) -> Option<(Client, Waiter)> {
        let firsts = state.waiting.iter().filter_map(|(client, queue)| Some((client, queue.front()?)));
        let (client, _) = firsts
            .filter(|(client, first)| first.grant.is_closed() || self.check(state, client, first.amount).is_ok())
            .min_by_key(|(client, first)| (state.held.get(client).copied(), first.arrival))?;
        let client = client.clone();
        let queue = state.waiting.get_mut(&client)?;
        let waiter = queue.pop_front()?;
        if queue.is_empty() {
            state.waiting.remove(&client);
        }
        Some((client, waiter))
    }

    fn give_back(self: &Arc<Self>, client: &Client, amount: usize) {
        let mut state = self.state.lock();
        state.remove(client, amount);
        while let Some((client, Waiter { amount, grant, .. })) = self.next_waiter(&mut state) {
            if grant.is_closed() {
                continue;
            }
            state.add(&client, amount);
            // Sending may drop the share, which takes the lock.
            parking_lot::MutexGuard::unlocked(&mut state, || {
                drop(grant.send(Share { shares: self.clone(), client, amount }))
            });
        }
    }
}

impl State {
    fn add(&mut self, client: &Client, amount: usize) {
        self.free -= amount;
        *self.held.entry(client.clone()).or_default() += amount;
    }

    fn remove(&mut self, client: &Client, amount: usize) {
        self.free += amount;
        if let Some(held) = self.held.get_mut(client) {
            *held -= amount;
            if *held == 0 {
                self.held.remove(client);
            }
        }
    }
}

impl Share {
    /// How much more it needs to cover `amount`. What is more than could ever be had counts as all that can.
    fn shortfall(&self, amount: usize) -> usize {
        amount.min(self.shares.total - self.shares.reserved_for_others(&self.client)).saturating_sub(self.amount)
    }

    pub fn try_grow_to(&mut self, amount: usize) -> Result<(), Shortage> {
        let more = self.shortfall(amount);
        if more > 0 {
            let mut state = self.shares.state.lock();
            self.shares.check(&state, &self.client, more)?;
            state.add(&self.client, more);
            self.amount += more;
        }
        Ok(())
    }

    /// Takes it at once if it can. Those who wait are served in their client's order, and the client who holds least first.
    pub async fn grow_to(&mut self, amount: usize) {
        let more = self.shortfall(amount);
        if more == 0 {
            return;
        }
        let (grant, granted) = oneshot::channel();
        {
            let mut state = self.shares.state.lock();
            if self.shares.check(&state, &self.client, more).is_ok() {
                state.add(&self.client, more);
                self.amount += more;
                return;
            }
            state.arrivals += 1;
            let arrival = state.arrivals;
            let queue = state.waiting.entry(self.client.clone()).or_default();
            queue.retain(|waiter| !waiter.grant.is_closed());
            queue.push_back(Waiter { amount: more, arrival, grant });
        }
        if let Ok(mut share) = granted.await {
            self.amount += std::mem::take(&mut share.amount);
        }
    }

    pub fn shrink_to(&mut self, amount: usize) {
        if amount < self.amount {
            let surplus = self.amount - amount;
            self.amount = amount;
            self.shares.give_back(&self.client, surplus);
        }
    }

    /// Moves all of it to a new share, and leaves this one with nothing.
    pub fn take(&mut self) -> Self {
        let empty = self.shares.empty_share(&self.client);
        std::mem::replace(self, empty)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::poll;

    use super::*;

    fn address(last: u8) -> Client {
        Client::Address([192, 0, 2, last].into())
    }

    fn flood(shares: &Arc<Shares>, client: &Client) -> Vec<Share> {
        std::iter::from_fn(|| shares.try_take(client, 1).ok()).collect()
    }

    #[test]
    fn each_flood_leaves_something_for_the_next_and_all_leave_a_part_for_people() {
        let shares = Shares::new(1024, 3.0);
        let floods: Vec<_> = (0..7).map(|last| flood(&shares, &address(last))).collect();
        assert_eq!(floods.iter().map(Vec::len).collect::<Vec<_>>(), [720, 180, 45, 12, 3, 0, 0]);
        assert_eq!(flood(&shares, &Client::Person("operator".into())).len(), 48);
        drop(floods);
        assert_eq!(flood(&shares, &address(0)).len(), 720);
    }

    #[tokio::test]
    async fn what_comes_free_goes_to_the_waiter_who_holds_least_and_not_to_one_who_has_left() {
        let shares = Shares::new(2, 3.0);
        let mut held = flood(&shares, &address(0));
        let [mut flooder, mut leaver, mut visitor] = [0, 1, 2].map(|last| shares.empty_share(&address(last)));
        let mut flooder_waits = pin!(flooder.grow_to(1));
        assert!(poll!(&mut flooder_waits).is_pending());
        assert!(poll!(Box::pin(leaver.grow_to(1))).is_pending());
        let mut visitor_waits = pin!(visitor.grow_to(1));
        assert!(poll!(&mut visitor_waits).is_pending());

        held.pop();
        assert!(poll!(&mut visitor_waits).is_ready());
        assert!(poll!(&mut flooder_waits).is_pending());
        held.pop();
        assert!(poll!(&mut flooder_waits).is_ready());
    }
}
