//! Cards whose cause lies outside this database, such as a flag in the editor or a file that is missing.

use async_graphql::InputObject;
use serde_json::{Map, Value};

use super::{NewNotification, dismiss_for_everyone_unchecked};
use crate::{
    base::{Error, Id, Result, ensure_few_enough, text},
    domain::{
        access::{self, User},
        capability::Capability,
        catalog::{Delivery, get_delivery},
        db::Tx,
    },
};

const LONGEST_SOURCE_KEY: usize = 500;
const LONGEST_BODY: usize = 4000;
const LONGEST_PAYLOAD: usize = 8000;

/// A card to post. Give `userId` or `capability`.
#[derive(InputObject)]
pub struct NotificationInput {
    /// The one person who gets it.
    user_id: Option<Id<User>>,
    /// Or a capability's id: everyone who holds it, and can see the delivery, gets it.
    capability: Option<String>,
    /// What happened, such as `flag.created`. Up to 200 characters.
    event: String,
    /// Names its cause. Someone who has a card with this key gets no second one. Up to 500 characters.
    source_key: String,
    /// Its headline. Up to 200 characters.
    title: String,
    /// The rest. Up to 4,000 characters.
    body: Option<String>,
    /// The delivery that it is about.
    delivery_id: Option<Id<Delivery>>,
    /// An object for the client. Up to 8,000 characters.
    payload: Option<async_graphql::Json<Map<String, Value>>>,
}

/// Returns how many cards were written.
pub fn post(tx: &mut Tx, input: NotificationInput) -> Result<usize> {
    tx.viewer().may_run_pipeline()?;
    let event = text::required("event", &input.event, text::NAME)?;
    let source_key = text::required("sourceKey", &input.source_key, LONGEST_SOURCE_KEY)?;
    let delivery = input.delivery_id.map(|id| get_delivery(tx, &id.key()?)).transpose()?;
    text::bounded_json("payload", &input.payload, LONGEST_PAYLOAD)?;
    let notification = NewNotification::new(&event, source_key, text::required("title", &input.title, text::NAME)?)
        .about(delivery.as_ref())
        .body(text::optional("body", input.body.as_deref(), LONGEST_BODY)?)
        .payload(input.payload.map(|payload| payload.0).unwrap_or_default().into())
        .even_to_the_actor();
    match (input.user_id, input.capability) {
        (Some(id), None) => {
            let user = access::get_user_unchecked(tx, &id.key()?)?;
            user.ensure_person("userId")?;
            notification.send_to(tx, &user.subject)
        }
        (None, Some(id)) => notification.send_to_holders(tx, &[Capability::known(&id)?]),
        _ => Err(Error::invalid("userId", "or `capability` must say who gets the card. Give one of them.")),
    }
}

/// Returns how many cards were active.
pub fn dismiss_by_key(tx: &mut Tx, source_keys: &[String]) -> Result<usize> {
    tx.viewer().may_run_pipeline()?;
    ensure_few_enough("sourceKeys", source_keys)?;
    dismiss_for_everyone_unchecked(tx, source_keys)
}
