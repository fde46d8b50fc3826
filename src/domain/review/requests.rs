//! A request as it is stored. It starts pending and ends once.

use diesel::prelude::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::proposals::ProposedEdits;
use crate::{
    base::{Json, Result, Timestamp, stored_enum},
    domain::{
        db::{Read, Tx, schema::requests},
        viewer::{Actor, Role},
    },
};

pub const COMMENTS: usize = 1000;

stored_enum! {
    /// What a request asks for. The last two are intakes: they bring audio that the catalogue lacks.
    pub enum RequestKind {
        /// Aligning a delivery that is in the catalogue, perhaps with corrections.
        ExistingComboEdit,
        /// New audio of a known reciter.
        ExistingReciterNewCombo,
        /// New audio of a new reciter.
        NewReciter,
    }
}

stored_enum! {
    /// Where a request stands.
    pub enum RequestStatus {
        /// Not decided yet.
        Pending,
        /// Aligned, or for an intake approved by an owner.
        Accepted,
        /// Handed back. It may be filed afresh.
        Returned,
        /// Refused.
        Discarded,
    }
}

#[derive(Debug, Clone, Queryable, Selectable, Insertable, AsChangeset)]
#[diesel(table_name = requests, treat_none_as_null = true, treat_none_as_default_value = false)]
pub struct Filed {
    pub id: String,
    pub kind: RequestKind,
    pub slug: Option<String>,
    pub requester_id: String,
    #[diesel(skip_update)]
    pub submitted_at: Timestamp,
    pub status: RequestStatus,
    pub resolved_at: Option<Timestamp>,
    pub resolved_by_id: Option<String>,
    pub resolution_reason: Option<String>,
    pub auto_claim: bool,
    pub comments: Option<String>,
    /// Kept as a map, so that keys which we do not know survive a rewrite.
    payload: Json<Map<String, Value>>,
}

/// A person as a payload freezes them.
#[derive(Deserialize)]
struct Party {
    login_at_time: Option<String>,
    role: Role,
}

fn party(actor: &Actor) -> Value {
    json!({ "hf_user_id": actor.subject, "login_at_time": actor.login, "role": actor.role })
}

impl Filed {
    /// A pending request by the viewer, not yet stored.
    pub fn new(tx: &Tx, kind: RequestKind, edits: &ProposedEdits, comments: Option<String>) -> Result<Self> {
        let requester = tx.viewer().may_act(Role::Contributor)?;
        let mut filed = Self {
            id: tx.random().id("rq_"),
            kind,
            slug: None,
            requester_id: requester.subject.clone(),
            submitted_at: tx.now(),
            status: RequestStatus::Pending,
            resolved_at: None,
            resolved_by_id: None,
            resolution_reason: None,
            auto_claim: false,
            comments,
            payload: Json::default(),
        };
        filed.put("requester", party(requester));
        filed.put("proposed_edits", edits);
        Ok(filed)
    }

    pub fn find(read: &mut Read, id: &str) -> Result<Option<Self>> {
        read.one(requests::table.find(id).select(Self::as_select()))
    }

    pub fn pending_for(read: &mut Read, slug: &str) -> Result<Option<Self>> {
        let pending = requests::table.filter(requests::slug.eq(slug).and(requests::status.eq(RequestStatus::Pending)));
        read.one(pending.select(Self::as_select()))
    }

    pub fn insert(&self, tx: &mut Tx) -> Result<()> {
        diesel::insert_into(requests::table).values(self).execute(tx.conn())?;
        Ok(())
    }

    pub fn save(&self, tx: &mut Tx) -> Result<()> {
        diesel::update(requests::table.find(&self.id)).set(self).execute(tx.conn())?;
        Ok(())
    }

    /// Ends it in the viewer's name, and saves it.
    pub fn resolve(&mut self, tx: &mut Tx, status: RequestStatus, reason: Option<String>) -> Result<()> {
        (self.status, self.resolution_reason) = (status, reason);
        (self.resolved_at, self.resolved_by_id) = (Some(tx.now()), tx.viewer().subject());
        self.put("transitioned_by", tx.viewer().actor().map(party));
        self.save(tx)
    }

    /// `None` for a part of the payload that is absent or does not fit.
    pub fn part<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        T::deserialize(self.payload.0.get(key)?).ok()
    }

    pub fn put(&mut self, key: &str, value: impl Serialize) {
        self.payload.0.insert(key.into(), json!(value));
    }

    pub fn edits(&self) -> ProposedEdits {
        self.part("proposed_edits").unwrap_or_default()
    }

    /// As they were when they asked.
    pub fn requester(&self) -> Actor {
        let Party { login_at_time, role } =
            self.part("requester").unwrap_or(Party { login_at_time: None, role: Role::Contributor });
        Actor { subject: self.requester_id.clone(), login: login_at_time, role }
    }

    pub fn resolver_role(&self) -> Option<Role> {
        self.part::<Party>("transitioned_by").map(|party| party.role)
    }
}
