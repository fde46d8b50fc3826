//! Cards that tell one person of something that concerns them. Each is written in the transaction of its cause, makes
//! no log row, and can be read only by its recipient.

mod inbox;
mod sending;
mod services;
mod watch;

pub use inbox::{Notification, count_unread, dismiss, mark_seen, notification, notifications, restore};
pub(in crate::domain) use sending::{NewNotification, dismiss_for_everyone_unchecked, forget_reports_unchecked};
pub use services::{NotificationInput, dismiss_by_key, post};
pub use watch::{card_after, last_card_seq_unchecked, recipients_after_unchecked};
