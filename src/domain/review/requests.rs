//! A request as it is stored. It starts pending and ends once.

use diesel::prelude::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::proposals::ProposedEdits;
use crate::{
    base::{Json, Result, Timestamp, stored_enum},
    domain::{
        db::{Read, Tx, schema::requests, unreadable_row, update_changed_columns},
        viewer::{Actor, Role},
    },
};

pub const LONGEST_COMMENTS: usize = 1000;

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

#[derive(Debug, Clone, Queryable, Selectable, Insertable)]
#[diesel(table_name = requests, treat_none_as_default_value = false)]
pub struct StoredRequest {
    pub id: String,
    pub kind: RequestKind,
    pub slug: Option<String>,
    pub requester_id: String,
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

/// A person, with the login and the role that they had when the payload was written.
#[derive(Deserialize)]
struct Party {
    login_at_time: Option<String>,
    role: Role,
}

fn party(actor: &Actor) -> Value {
    json!({ "hf_user_id": actor.subject, "login_at_time": actor.login, "role": actor.role })
}

impl StoredRequest {
    /// A pending request by the viewer, not yet stored.
    pub fn new(tx: &Tx, kind: RequestKind, edits: &ProposedEdits, comments: Option<String>) -> Result<Self> {
        let requester = tx.viewer().may_act(Role::Contributor)?;
        let mut stored = Self {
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
        stored.put("requester", party(requester));
        stored.put("proposed_edits", edits);
        Ok(stored)
    }

    pub fn pending_for_unchecked(read: &mut Read, slug: &str) -> Result<Option<Self>> {
        let pending = requests::table.filter(requests::slug.eq(slug).and(requests::status.eq(RequestStatus::Pending)));
        read.one(pending.select(Self::as_select()))
    }

    pub fn insert_unchecked(&self, tx: &mut Tx) -> Result<()> {
        diesel::insert_into(requests::table).values(self).execute(tx.conn())?;
        Ok(())
    }

    pub fn save_unchecked(&self, tx: &mut Tx) -> Result<()> {
        let stored: Self = tx.value(requests::table.find(&self.id).select(Self::as_select()))?;
        update_changed_columns!(
            tx, requests.find(&self.id), &stored => self,
            StoredRequest { slug, status, resolved_at, resolved_by_id, resolution_reason, auto_claim, comments, payload }
            never { id, kind, requester_id, submitted_at }
        )
    }

    /// Ends it in the viewer's name, and saves it.
    pub fn resolve_unchecked(&mut self, tx: &mut Tx, status: RequestStatus, reason: Option<String>) -> Result<()> {
        self.status = status;
        self.resolution_reason = reason;
        self.resolved_at = Some(tx.now());
        self.resolved_by_id = tx.viewer().subject();
        self.put("transitioned_by", tx.viewer().actor().map(party));
        self.save_unchecked(tx)
    }

    /// `None` for a part of the payload that is absent or does not fit.
    pub fn part<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        T::deserialize(self.payload.0.get(key)?).ok()
    }

    /// For a mutation that acts on the edits or the reciter, which [`Self::part`] would pass over if they did not fit.
    pub fn ensure_proposal_is_readable(&self) -> Result<()> {
        let is_given = |key| self.payload.0.get(key).is_some_and(|part| !part.is_null());
        let has_odd_edits = is_given("proposed_edits") && self.part::<ProposedEdits>("proposed_edits").is_none();
        let has_odd_reciter = is_given("reciter_id") && self.part::<String>("reciter_id").is_none();
        if has_odd_edits || has_odd_reciter {
            return Err(unreadable_row("payload", &format!("the `requests` row with `id` {}", self.id)));
        }
        Ok(())
    }

    pub fn put(&mut self, key: &str, value: impl Serialize) {
        self.payload.0.insert(key.into(), json!(value));
    }

    pub fn edits(&self) -> ProposedEdits {
        self.part("proposed_edits").unwrap_or_default()
    }

    /// The requester, with the login and the role that they had when they asked.
    pub fn requester(&self) -> Actor {
        let Party { login_at_time, role } =
            self.part("requester").unwrap_or(Party { login_at_time: None, role: Role::Contributor });
        Actor { subject: self.requester_id.clone(), login: login_at_time, role }
    }

    pub fn resolver_role(&self) -> Option<Role> {
        self.part::<Party>("transitioned_by").map(|party| party.role)
    }
}
