use diesel::prelude::*;
use serde_json::json;

use super::{User, users};
use crate::{
    base::{Error, Id, Result, text},
    domain::{
        audit::Entry,
        db::{Tx, schema::role_assignments},
        viewer::{Role, is_synthetic},
    },
};

pub fn grant_role(tx: &mut Tx, user: &Id<User>, role: Role, reason: &str) -> Result<User> {
    let granter = tx.viewer().may_act(role.max(Role::Maintainer))?.subject.clone();
    if role == Role::Contributor {
        return Err(Error::invalid("role", "cannot be CONTRIBUTOR, which everyone is. Grant MAINTAINER or OWNER."));
    }
    let reason = text::required_reason(reason)?;
    let user = users::get(tx, &user.key()?)?;
    if is_synthetic(&user.subject) {
        return Err(Error::invalid("userId", "names one of the server's own actors. Name a person."));
    }
    if user.role != Role::Contributor {
        return Err(Error::conflict(
            "ALREADY_GRANTED",
            format!("They hold the {} role already. Update it instead.", user.role),
        ));
    }
    let grant = (
        role_assignments::hf_user_id.eq(&user.subject),
        role_assignments::role.eq(role),
        role_assignments::granted_at.eq(tx.now()),
        role_assignments::granted_by.eq(granter),
    );
    diesel::insert_into(role_assignments::table).values(grant).execute(tx.conn())?;
    Entry::new("access.role_granted")
        .reason(Some(reason))
        .payload(json!({ "target_hf_user_id": user.subject, "target_login": user.login, "role": role }))
        .append(tx)?;
    Ok(User { role, ..user })
}
