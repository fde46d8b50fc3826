//! Users, their roles and their tokens. A role is looked up in the transaction that relies on it.

mod caller;
mod roles;
mod sign_in;
mod tokens;
mod users;

pub(in crate::domain) use caller::acting_as;
pub use caller::{Caller, Identified, SecretHash, identify, identify_writer};
pub(in crate::domain) use roles::revoke_role;
pub use roles::{
    RoleGrant, RolePatch, bootstrap_owner, grant_role, grants_by_user, may_set_role, set_role, update_role,
};
pub use sign_in::{SignedIn, record_sign_in};
pub use tokens::{NewToken, Token, TokenInput, create_token, revoke_token, token, tokens};
pub use users::{User, UserInput, add_user, count_users, user, users, users_by_subject, viewing_user};
pub(in crate::domain) use users::{all_users, get as get_user};
