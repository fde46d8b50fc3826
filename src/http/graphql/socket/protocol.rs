//! The rules of graphql-transport-ws that the library leaves out: its close codes, unique ids, and `error` messages.

use std::collections::HashSet;

use async_graphql::http::ClientMessage;
use axum::extract::ws::{CloseFrame, Message, close_code};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use tokio::{
    sync::SetOnce,
    time::{Duration, Instant},
};

use crate::http::traffic::TrafficLimits;

const BAD_REQUEST: u16 = 4400;
const UNAUTHORIZED: u16 = 4401;
pub const FORBIDDEN: u16 = 4403;
pub const INIT_TIMEOUT: u16 = 4408;
const DUPLICATE_ID: u16 = 4409;
const TOO_MANY: u16 = 4429;

/// What fits in a close frame.
const LONGEST_REASON: usize = 123;
const LONGEST_ID: usize = 256;
/// How far a client may run ahead of the refusals that it is owed.
const MOST_REFUSALS: usize = 256;

pub fn closing(code: u16, reason: &str) -> CloseFrame {
    CloseFrame { code, reason: reason[..reason.floor_char_boundary(LONGEST_REASON)].into() }
}

pub struct Conversation {
    largest_message: usize,
    most_ids: usize,
    state: Mutex<State>,
    end: SetOnce<CloseFrame>,
}

struct State {
    begun: bool,
    last_heard: Instant,
    /// The operations that the client takes to be running.
    ids: HashSet<String>,
}

#[derive(Deserialize)]
struct Outgoing<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    id: String,
    #[serde(borrow)]
    payload: Option<Payload<'a>>,
}

#[derive(Deserialize)]
struct Payload<'a> {
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    #[serde(borrow)]
    errors: Option<&'a RawValue>,
}

impl Conversation {
    pub fn new(limits: &TrafficLimits) -> Self {
        Self {
            largest_message: limits.max_body_size,
            most_ids: limits.max_subscriptions_per_connection.get() as usize + MOST_REFUSALS,
            state: Mutex::new(State { begun: false, last_heard: Instant::now(), ids: HashSet::new() }),
            end: SetOnce::new(),
        }
    }

    /// The message, unless it ends the conversation.
    pub fn incoming(&self, message: Result<Message, axum::Error>) -> Option<Message> {
        let unreadable = |_| {
            let reason = format!("A message is malformed or too large: --max-body-size is {}.", self.largest_message);
            closing(close_code::SIZE, &reason)
        };
        let checked = message.map_err(unreadable).and_then(|message| self.check(&message).map(|()| message));
        checked.map_err(|frame| self.end(frame)).ok()
    }

    fn check(&self, message: &Message) -> Result<(), CloseFrame> {
        let mut state = self.state.lock();
        state.last_heard = Instant::now();
        let bytes = match message {
            Message::Text(text) => text.as_bytes(),
            Message::Binary(bytes) => bytes,
            _ => return Ok(()),
        };
        let refuse = |code, reason| Err(closing(code, reason));
        match ClientMessage::from_bytes(bytes).map_err(|cause| closing(BAD_REQUEST, &cause.to_string()))? {
            ClientMessage::ConnectionInit { .. } if state.begun => refuse(TOO_MANY, "connection_init came twice."),
            ClientMessage::ConnectionInit { .. } => {
                state.begun = true;
                Ok(())
            }
            ClientMessage::Start { .. } if !state.begun => refuse(UNAUTHORIZED, "Send connection_init first."),
            ClientMessage::Start { id, .. } if id.len() > LONGEST_ID => refuse(BAD_REQUEST, "The id is too long."),
            ClientMessage::Start { .. } if state.ids.len() >= self.most_ids => {
                refuse(TOO_MANY, "Far more operations than --max-subscriptions-per-connection.")
            }
            ClientMessage::Start { id, .. } => match state.ids.replace(id) {
                Some(id) => Err(closing(DUPLICATE_ID, &format!("Subscriber for {id} already exists"))),
                None => Ok(()),
            },
            ClientMessage::Stop { id } => {
                state.ids.remove(&id);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Turns a result without data into `error`, and drops a `complete` for what the client knows to be over.
    pub fn outgoing(&self, message: Message) -> Option<Message> {
        let parsed = message.to_text().ok().and_then(|text| serde_json::from_str(text).ok());
        match parsed {
            Some(Outgoing { kind: "complete", id, .. }) => self.state.lock().ids.remove(&id).then_some(message),
            Some(Outgoing { id, payload: Some(Payload { data: None, errors: Some(errors) }), .. }) => {
                self.state.lock().ids.remove(&id);
                Some(Message::text(json!({ "type": "error", "id": id, "payload": errors }).to_string()))
            }
            _ => Some(message),
        }
    }

    pub fn has_begun(&self) -> bool {
        self.state.lock().begun
    }

    pub fn silence(&self) -> Duration {
        self.state.lock().last_heard.elapsed()
    }

    pub fn end(&self, frame: CloseFrame) {
        self.end.set(frame).ok();
    }

    pub async fn ended(&self) -> CloseFrame {
        self.end.wait().await.clone()
    }
}
