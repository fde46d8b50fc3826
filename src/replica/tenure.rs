//! Whether the log in the bucket is still the one that this process writes.
//!
//! A slot's put succeeds whenever its key is free, so a push does not show that the slots before it are still there.
//! Each check therefore reads the **anchor**, which is the slot that was our newest at the check before, and the slot
//! after our newest. If the anchor is ours, the bucket has been neither swapped nor put back to an older copy. If
//! nobody has the next slot, nobody has taken over. Anything else gets a closer look, since pruning and damage can
//! give the same signs. Checks run beside pushes, so that neither waits for the other.

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};

use super::{
    blocking,
    fence::Fence,
    image::Head,
    log::{Log, slot_key, snapshot_key},
    ltx::Header,
    restore::checked_header,
};
use crate::bucket::Condition;

/// How the log ceased to be ours.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    TakenOver,
    /// It is our log, but it lacks slots that it had confirmed.
    PutBack,
    /// The bucket holds another log, or none.
    Replaced,
    /// The next slot holds something that is neither ours nor, as far as we can tell, a successor's.
    Obstructed,
}

/// What a slot's key holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    Us,
    Another(Header),
    Unreadable,
    Nobody,
}

#[derive(Clone, Copy)]
struct Marks {
    anchor: u64,
    /// The newest slot that the bucket has confirmed.
    head: Head,
    /// Whether the slot after the head may be one of ours.
    is_pushing: bool,
}

pub struct Tenure {
    pub log: Log,
    fence: Fence,
    /// The snapshot that we restored from.
    base: Head,
    marks: Mutex<Marks>,
    loss: SetOnce<Loss>,
    /// Signalled when a check finds a slot of ours missing or unreadable, in a log that is still ours.
    pub suspects_damage: Notify,
}

impl Tenure {
    pub fn new(log: Log, fence: Fence, base: Head, head: Head) -> Self {
        let marks = Mutex::new(Marks { anchor: head.slot, head, is_pushing: false });
        Self { log, fence, base, marks, loss: SetOnce::new(), suspects_damage: Notify::new() }
    }

    pub fn head(&self) -> Head {
        self.marks.lock().head
    }

    pub fn set_pushing(&self, is_pushing: bool) {
        self.marks.lock().is_pushing = is_pushing;
    }

    pub fn advance(&self, head: Head) {
        let mut marks = self.marks.lock();
        marks.head = head;
        marks.is_pushing = false;
    }

    /// The first loss that is reported stands.
    pub fn lose(&self, loss: Loss) {
        self.loss.set(loss).ok();
    }

    pub fn loss(&self) -> Option<Loss> {
        self.loss.get().copied()
    }

    pub async fn lost(&self) -> Loss {
        *self.loss.wait().await
    }

    /// Whether a slot that another process wrote has no place in the log.
    pub fn is_intruder(&self, header: &Header) -> bool {
        header.last_slot >= self.fence.slot && !self.log.wrote(header)
    }

    /// Looks at the bucket once. A loss that it finds is then in [`Self::loss`].
    pub async fn check(&self) -> Result<()> {
        let Marks { anchor, head, .. } = *self.marks.lock();
        let log = &self.log;
        let anchor_key = slot_key(anchor);
        let next_key = slot_key(head.slot + 1);
        // A listing is dearer than a read, so an idle server makes none.
        let has_no_gap = async {
            let written = head.slot - anchor;
            anyhow::Ok(written == 0 || log.slots_after(anchor).await?.range(..=head.slot).count() as u64 == written)
        };
        let (anchor_header, next, has_no_gap) =
            tokio::try_join!(log.header(&anchor_key), log.peek_header(&next_key), has_no_gap)?;

        let is_ours = |header: Option<Header>| header.is_some_and(|header| log.wrote(&header));
        // Only the header has been read, so it takes more than one of its fields to rule out a damaged slot of ours.
        let is_successor = |next: Header| next.fence && next.link == head.link && !log.wrote(&next);
        if next.flatten().is_some_and(is_successor) {
            self.lose(Loss::TakenOver);
        } else if is_ours(anchor_header) && has_no_gap && next.is_none_or(is_ours) {
            self.move_anchor(head.slot);
        } else {
            self.look_closer(anchor, head).await?;
        }
        Ok(())
    }

    async fn look_closer(&self, anchor: u64, head: Head) -> Result<()> {
        // In this order. Pruning follows the snapshot that explains it, and a successor's pruning follows its fence.
        let (at_fence, at_anchor, at_head) =
            tokio::try_join!(self.holder(self.fence.slot), self.holder(anchor), self.holder(head.slot))?;
        let snapshot = self.log.snapshots().await?.pop_last().unwrap_or(0);
        let at_next = self.holder(head.slot + 1).await?;

        if !is_same_log(at_fence, at_anchor) {
            let base = self.log.header(&snapshot_key(self.base.slot)).await?;
            let has_our_past = base.is_some_and(|base| base.link == self.base.link);
            self.lose(if has_our_past { Loss::PutBack } else { Loss::Replaced });
            return Ok(());
        }
        let is_gone = |slot, holder| slot > snapshot && matches!(holder, Holder::Nobody | Holder::Another(_));
        match at_next {
            Holder::Another(next) if next.link == head.link => self.lose(Loss::TakenOver),
            _ if is_gone(anchor, at_anchor) || is_gone(head.slot, at_head) => self.lose(Loss::PutBack),
            // A fence above a damaged log links to nothing.
            Holder::Another(next) if next.fence => self.lose(Loss::TakenOver),
            Holder::Another(_) => self.lose(Loss::PutBack),
            Holder::Unreadable if !self.may_have_written(head.slot + 1) => self.lose(Loss::Obstructed),
            _ => {
                self.move_anchor(head.slot);
                if snapshot < head.slot {
                    self.suspects_damage.notify_one();
                }
            }
        }
        Ok(())
    }

    /// For upkeep to call before it writes or deletes, so that it leaves another site's bucket alone.
    pub async fn ensure_same_log(&self) -> Result<()> {
        let at_fence = self.holder(self.fence.slot).await?;
        if at_fence != Holder::Us {
            let anchor = self.marks.lock().anchor;
            ensure!(is_same_log(at_fence, self.holder(anchor).await?), "the bucket no longer holds this server's log");
        }
        Ok(())
    }

    /// Puts our fence back if it has been removed, since it may be all that stops an earlier writer.
    pub async fn restore_fence(&self) -> Result<()> {
        let key = slot_key(self.fence.slot);
        if self.log.peek_header(&key).await?.is_none() {
            self.ensure_same_log().await?;
            self.log.put(&key, self.fence.object.clone(), Condition::IfAbsent).await?;
            tracing::warn!(key, "this server's fence was missing, and has been put back");
        }
        Ok(())
    }

    /// Removes the slots that we wrote to a bucket that was no longer ours. They would stop its own log from being
    /// restored.
    pub async fn remove_stray_slots(&self) -> Result<()> {
        let anchor = self.marks.lock().anchor;
        for slot in self.log.slots_after(anchor).await? {
            let key = slot_key(slot);
            if self.may_have_written(slot) && self.log.header(&key).await?.is_some_and(|its| self.log.wrote(&its)) {
                self.log.bucket.delete(&key).await?;
            }
        }
        Ok(())
    }

    fn may_have_written(&self, slot: u64) -> bool {
        let marks = self.marks.lock();
        slot <= marks.head.slot + u64::from(marks.is_pushing)
    }

    fn move_anchor(&self, slot: u64) {
        let mut marks = self.marks.lock();
        marks.anchor = marks.anchor.max(slot);
    }

    /// Reads the slot whole, so that a damaged header is not taken for another writer's.
    async fn holder(&self, slot: u64) -> Result<Holder> {
        let Some(object) = self.log.fetch(&slot_key(slot)).await? else { return Ok(Holder::Nobody) };
        Ok(match blocking(move || Ok(checked_header(&object).ok())).await? {
            Some(header) if header.last_slot == slot && self.log.wrote(&header) => Holder::Us,
            Some(header) if header.last_slot == slot => Holder::Another(header),
            _ => Holder::Unreadable,
        })
    }
}

/// A fence that is there but unreadable has been damaged in place.
fn is_same_log(at_fence: Holder, at_anchor: Holder) -> bool {
    matches!(at_fence, Holder::Us | Holder::Unreadable) || at_anchor == Holder::Us
}
