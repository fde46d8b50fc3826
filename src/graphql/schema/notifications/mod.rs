//! Personal cards, and announcements to everyone.

mod announcements;
mod cards;

pub use announcements::{AnnouncementMutation, AnnouncementQuery};
pub use cards::{NotificationMutation, NotificationQuery};
