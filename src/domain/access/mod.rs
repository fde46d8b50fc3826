//! Users, their roles and their tokens. A role is looked up in the transaction that relies on it.

mod caller;
mod roles;
mod tokens;
mod users;

pub(in crate::domain) use caller::acting_as;
pub use caller::{Caller, Identified, SecretHash, identify, identify_writer};
pub use roles::grant_role;
pub use tokens::{NewToken, Token, TokenInput, create_token, revoke_token, token, tokens};
pub use users::{User, UserInput, add_user, count_users, user, users, users_by_subject, viewing_user};
