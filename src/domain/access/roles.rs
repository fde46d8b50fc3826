//! Granting, changing and revoking roles. No path takes the role of the last owner.

use std::{collections::HashMap, sync::Arc};

use async_graphql::{InputObject, MaybeUndefined, SimpleObject};
use diesel::{dsl::exists, prelude::*};
use serde_json::{Value, json};

use super::{User, UserInput, acting_as_unchecked, users};
use crate::{
    base::{Error, Id, Result, Timestamp, text},
    domain::{
        audit::{Changes, Entry},
        capability::Capability,
        db::{
            Read, Tx,
            schema::{self, role_assignments},
            sql::{among, grouped},
        },
        viewer::{Actor, BOOTSTRAP, Role, is_synthetic},
    },
};

/// A role that someone holds or held. Maintainers and owners only.
#[derive(Debug, Clone, Queryable, Selectable, SimpleObject)]
#[diesel(table_name = role_assignments)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct RoleGrant {
    #[diesel(column_name = hf_user_id)]
    #[graphql(skip)]
    subject: String,
    /// The role now, or when it was revoked. A change of tier keeps the grant.
    pub role: Role,
    /// When it was granted.
    pub granted_at: Timestamp,
    #[diesel(column_name = granted_by)]
    #[graphql(skip)]
    pub granter_subject: Option<String>,
    /// When it was revoked. Null while it is held.
    pub revoked_at: Option<Timestamp>,
    #[diesel(column_name = revoked_by)]
    #[graphql(skip)]
    pub revoker_subject: Option<String>,
    /// Why it was revoked.
    #[diesel(column_name = reason)]
    pub revocation_reason: Option<String>,
}

/// Changes to a grant. A field that is left out is kept.
#[derive(Default, InputObject)]
pub struct RolePatch {
    /// MAINTAINER or OWNER.
    pub role: MaybeUndefined<Role>,
    /// The login to show for them. Up to 200 characters.
    pub login: MaybeUndefined<String>,
}

#[diesel::dsl::auto_type(no_type_alias)]
fn active() -> _ {
    role_assignments::table.filter(role_assignments::revoked_at.is_null())
}

struct Owners(Vec<String>);

fn owners(read: &mut Read) -> Result<Owners> {
    let granted = active().filter(role_assignments::role.eq(Role::Owner)).select(role_assignments::hf_user_id);
    Ok(Owners(read.all::<String>(granted)?.into_iter().filter(|subject| !is_synthetic(subject)).collect()))
}

fn capability_to_assign(role: Role) -> Capability {
    if role == Role::Owner { Capability::RolesAssignOwner } else { Capability::RolesAssignMaintainer }
}

/// The one rule for every change of role.
pub fn may_set_role(read: &mut Read, user: &User, role: Role) -> Result<()> {
    read.viewer().require(capability_to_assign(role))?;
    if user.role == Role::Owner {
        read.viewer().may_act(Role::Owner)?;
    }
    user.ensure_person("userId")?;
    if role < Role::Owner && read.memo(owners)?.0 == [user.subject.as_str()] {
        return Err(Error::conflict("LAST_OWNER", "They are the only owner. Make someone else an owner first."));
    }
    Ok(())
}

/// The viewer is checked first, so that a refusal does not tell who exists.
fn user_to_change(read: &mut Read, id: &Id<User>) -> Result<User> {
    if !read.viewer().holds(Capability::RolesAssignOwner) {
        read.viewer().require(Capability::RolesAssignMaintainer)?;
    }
    users::get_unchecked(read, &id.key()?)
}

fn role_holder(read: &mut Read, id: &Id<User>) -> Result<User> {
    let user = user_to_change(read, id)?;
    if user.role == Role::Contributor {
        return Err(Error::not_found("role held by", user.login.as_ref().unwrap_or(&user.subject)));
    }
    Ok(user)
}

fn grantable(role: Role) -> Result<Role> {
    if role == Role::Contributor {
        return Err(Error::invalid("role", "cannot be CONTRIBUTOR, which everyone is. Use MAINTAINER or OWNER."));
    }
    Ok(role)
}

/// To a known user, or to a person who need not have signed in.
pub fn grant_role(
    tx: &mut Tx,
    (id, person): (Option<Id<User>>, Option<UserInput>),
    role: Role,
    reason: &str,
) -> Result<User> {
    tx.viewer().require(capability_to_assign(role))?;
    let role = grantable(role)?;
    let reason = text::required_reason(reason)?;
    let user = match (id, person) {
        (Some(id), None) => user_to_change(tx, &id)?,
        (None, Some(person)) => users::enrol_unchecked(tx, &person)?,
        _ => return Err(Error::invalid("userId", "or `user` must say who gets the role. Give one of them.")),
    };
    grant(tx, user, role, reason)
}

pub fn bootstrap_owner(tx: &mut Tx, person: &UserInput) -> Result<User> {
    tx.viewer().may_operate()?;
    if tx.value(diesel::select(exists(active())))? {
        return Err(Error::conflict("ALREADY_BOOTSTRAPPED", "Someone holds a role already. Use roleGrant instead."));
    }
    let user = users::enrol_unchecked(tx, person)?;
    acting_as_unchecked(tx, Actor::synthetic(BOOTSTRAP), |tx| grant(tx, user, Role::Owner, "The first owner.".into()))
}

pub fn update_role(tx: &mut Tx, id: &Id<User>, patch: RolePatch, reason: Option<&str>) -> Result<User> {
    let user = role_holder(tx, id)?;
    let reason = text::optional_reason(reason)?.map(|reason| text::required_reason(&reason)).transpose()?;
    update(tx, user, patch, reason)
}

/// Becomes a grant, an update or a revocation, and leaves claims alone.
pub fn set_role(tx: &mut Tx, id: &Id<User>, role: Role) -> Result<User> {
    let user = user_to_change(tx, id)?;
    may_set_role(tx, &user, role)?;
    let reason = format!("The role was set to {role}.");
    match (user.role, role) {
        _ if user.role == role => Ok(user),
        (Role::Contributor, _) => grant(tx, user, role, reason),
        (_, Role::Contributor) => revoke(tx, user, reason),
        _ => update(tx, user, RolePatch { role: MaybeUndefined::Value(role), ..RolePatch::default() }, Some(reason)),
    }
}

/// `cascade` gets the person and the reason, and runs before the revocation is logged.
pub(in crate::domain) fn revoke_role<T>(
    tx: &mut Tx,
    id: &Id<User>,
    reason: &str,
    cascade: impl FnOnce(&mut Tx, &User, &str) -> Result<T>,
) -> Result<(User, T)> {
    let user = role_holder(tx, id)?;
    may_set_role(tx, &user, Role::Contributor)?;
    let reason = text::required_reason(reason)?;
    let cascaded = cascade(tx, &user, &reason)?;
    Ok((revoke(tx, user, reason)?, cascaded))
}

fn grant(tx: &mut Tx, user: User, role: Role, reason: String) -> Result<User> {
    user.ensure_person("userId")?;
    if user.role != Role::Contributor {
        let message = format!("They hold the {} role already. Update it instead.", user.role);
        return Err(Error::conflict("ALREADY_GRANTED", message));
    }
    // A grant of a role that we do not know reads as no role. Loading it refuses and names the row.
    tx.one::<Role>(active().filter(role_assignments::hf_user_id.eq(&user.subject)).select(role_assignments::role))?;
    let grant = (
        role_assignments::hf_user_id.eq(&user.subject),
        role_assignments::role.eq(role),
        role_assignments::granted_at.eq(tx.now()),
        role_assignments::granted_by.eq(tx.viewer().subject()),
    );
    diesel::insert_into(role_assignments::table).values(grant).execute(tx.conn())?;
    let user = User { role, ..user };
    Entry::new("access.role_granted").reason(Some(reason)).payload(role_payload(&user)).append(tx)?;
    Ok(user)
}

fn update(tx: &mut Tx, mut user: User, patch: RolePatch, reason: Option<String>) -> Result<User> {
    let mut changes = Changes::default();
    let mut role = user.role;
    changes.required("role", &mut role, patch.role, grantable)?;
    may_set_role(tx, &user, role)?;
    changes.required("login", &mut user.login, patch.login, |login| {
        text::required("login", &login, text::NAME).map(Some)
    })?;
    if let Some(patch) = changes.into_patch() {
        let grant = active().filter(role_assignments::hf_user_id.eq(&user.subject));
        diesel::update(grant).set(role_assignments::role.eq(role)).execute(tx.conn())?;
        let row = schema::users::table.find(&user.subject);
        diesel::update(row).set(schema::users::login_cache.eq(&user.login)).execute(tx.conn())?;
        let payload = json!({ "target_hf_user_id": user.subject, "patch": patch });
        Entry::new("access.role_updated").reason(reason).payload(payload).append(tx)?;
    }
    Ok(User { role, ..user })
}

fn revoke(tx: &mut Tx, user: User, reason: String) -> Result<User> {
    let stamp = (
        role_assignments::revoked_at.eq(tx.now()),
        role_assignments::revoked_by.eq(tx.viewer().subject()),
        role_assignments::reason.eq(&reason),
    );
    diesel::update(active().filter(role_assignments::hf_user_id.eq(&user.subject))).set(stamp).execute(tx.conn())?;
    Entry::new("access.role_revoked").reason(Some(reason)).payload(role_payload(&user)).append(tx)?;
    Ok(User { role: Role::Contributor, ..user })
}

fn role_payload(user: &User) -> Value {
    json!({ "target_hf_user_id": user.subject, "target_login": user.login, "role": user.role })
}

/// Each person's grants, newest first. Empty without `users.view`.
pub fn grants_by_user(read: &mut Read, subjects: &[String]) -> Result<HashMap<String, Arc<Vec<RoleGrant>>>> {
    if !read.viewer().holds(Capability::UsersView) {
        return Ok(HashMap::new());
    }
    let theirs = role_assignments::table.filter(among(role_assignments::hf_user_id, subjects));
    let grants = read.all(theirs.order(role_assignments::id.desc()).select(RoleGrant::as_select()))?;
    Ok(grouped(grants, |grant: &RoleGrant| grant.subject.clone()))
}
