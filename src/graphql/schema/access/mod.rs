//! Users, tokens, roles and capabilities.

mod permissions;
mod roles;
mod users;

pub use permissions::{PermissionMutation, PermissionQuery};
pub use roles::RoleMutation;
pub use users::{AccessMutation, AccessQuery, UserPayload};
