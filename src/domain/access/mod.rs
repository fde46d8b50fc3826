//! Users, their roles, their capabilities and their tokens. A role is looked up in the transaction that relies on it.

mod caller;
mod permissions;
mod policy;
mod roles;
mod sessions;
mod sign_in;
mod tokens;
mod users;

pub use caller::{Caller, Identified, SecretHash, identify, identify_writer};
pub(in crate::domain) use caller::{
    acting_as_unchecked, holders_of_unchecked, viewer_for_unchecked, with_viewer_unchecked,
};
pub use permissions::{MatrixRow, capability_matrix, set_capability};
pub(in crate::domain) use policy::Policy;
pub(in crate::domain) use roles::revoke_role;
pub use roles::{
    RoleGrant, RolePatch, bootstrap_owner, grant_role, grants_by_user, may_set_role, set_role, update_role,
};
pub(in crate::domain) use sessions::keep_sessions_ended;
pub use sessions::{end_sessions, session_epoch_unchecked};
pub use sign_in::{SignedIn, record_sign_in};
pub use tokens::{NewToken, Token, TokenInput, create_token, revoke_token, token, tokens};
pub use users::{User, UserInput, add_user, count_users, user, users, users_by_subject, viewing_user};
pub(in crate::domain) use users::{
    all_users, enrol_unchecked as enrol_user_unchecked, find_unchecked as find_user_unchecked,
    get_unchecked as get_user_unchecked,
};
