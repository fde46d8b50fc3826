//! Values that readers work out from the tables and share, such as the vocabulary. There is one of each type.

use std::{
    any::{Any, TypeId},
    sync::Arc,
};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::changes::{Dependencies, TableChanges};

#[derive(Clone)]
pub struct Memo {
    pub value: Arc<dyn Any + Send + Sync>,
    pub dependencies: Dependencies,
}

pub struct Memos {
    shared: Arc<SharedMemos>,
    /// Those that the open transaction has used. They hold for all of it, whatever is committed meanwhile.
    in_use: Vec<(TypeId, Memo)>,
}

pub struct SharedMemos {
    changes: Arc<TableChanges>,
    by_type: Mutex<HashMap<TypeId, Memo>>,
}

impl SharedMemos {
    pub fn new(changes: Arc<TableChanges>) -> Arc<Self> {
        Arc::new(Self { changes, by_type: Mutex::default() })
    }
}

impl Memos {
    pub fn new(shared: Arc<SharedMemos>) -> Self {
        Self { shared, in_use: Vec::new() }
    }

    pub fn end_transaction(&mut self) {
        self.in_use.clear();
    }

    /// The memo of that type, if it is what a transaction that sees `db_seq` would work out.
    pub fn find(&mut self, kind: TypeId, db_seq: u64) -> Option<&Memo> {
        if let Some(index) = self.in_use.iter().rposition(|(used, _)| *used == kind) {
            return Some(&self.in_use[index].1);
        }
        let memo = self.shared.by_type.lock().get(&kind)?.clone();
        // The transaction may be older than the memo, so the tables must have stood still since the older of the two.
        let since = Dependencies { db_seq: db_seq.min(memo.dependencies.db_seq), ..memo.dependencies };
        if !self.shared.changes.are_current(since) {
            return None;
        }
        self.in_use.push((kind, memo));
        self.in_use.last().map(|(_, memo)| memo)
    }

    pub fn keep(&mut self, kind: TypeId, memo: Memo) {
        self.in_use.retain(|(used, _)| *used != kind);
        self.in_use.push((kind, memo.clone()));
        let mut by_type = self.shared.by_type.lock();
        if by_type.get(&kind).is_none_or(|kept| kept.dependencies.db_seq <= memo.dependencies.db_seq) {
            let replaced = by_type.insert(kind, memo);
            // A large memo takes a while to free, and other readers need not wait for that.
            drop(by_type);
            drop(replaced);
        }
    }
}
