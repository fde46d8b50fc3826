//! The rules of graphql-transport-ws that the library leaves out: its close codes, unique ids, and `error` messages.
//!
//! The library serialises each response that it is given, but ours are JSON already. So it is given an empty placeholder,
//! and the reply takes that one's place in the message that comes out.

use std::collections::{HashSet, VecDeque};

use async_graphql::{Response, http::ClientMessage};
use axum::extract::ws::{CloseFrame, Message, close_code};
use bytes::Bytes;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::{
    sync::SetOnce,
    time::{Duration, Instant},
};

use tokio_tungstenite::tungstenite;

use super::wire;
use crate::{
    base::Share,
    graphql::{Answer, Rejection, error_json},
    http::traffic::TrafficLimits,
};

const BAD_REQUEST: u16 = 4400;
const UNAUTHORIZED: u16 = 4401;
pub const FORBIDDEN: u16 = 4403;
pub const INIT_TIMEOUT: u16 = 4408;
const DUPLICATE_ID: u16 = 4409;
const TOO_MANY: u16 = 4429;

/// What fits in a close frame.
const LONGEST_REASON: usize = 123;
const LONGEST_ID: usize = 256;
/// How far a client may run ahead of the refusals that it has yet to read.
const MOST_REFUSALS: usize = 256;

pub fn close_frame(code: u16, reason: &str) -> CloseFrame {
    CloseFrame { code, reason: reason[..reason.floor_char_boundary(LONGEST_REASON)].into() }
}

pub struct ProtocolState {
    largest_message: usize,
    most_ids: usize,
    state: Mutex<State>,
    end: SetOnce<CloseFrame>,
}

struct State {
    begun: bool,
    last_received: Instant,
    /// The operations that the client takes to be running.
    ids: HashSet<String>,
    /// Those whose placeholders the library has, oldest first.
    replies: VecDeque<Reply>,
}

/// A result of an operation.
pub struct Reply {
    /// An answer counts against its client's memory until the last slice of this has been sent.
    json: Bytes,
    /// Held until the socket takes the reply, so that those which a client leaves unread count against it.
    _permit: Option<Share>,
}

impl Reply {
    pub fn answering(answer: Answer, permit: Option<Share>) -> Self {
        Self { json: Bytes::from_owner(answer), _permit: permit }
    }

    pub fn rejecting(rejection: Rejection) -> Self {
        let json = match rejection {
            Rejection::Invalid(errors) => json!({ "errors": errors }),
            Rejection::Refused(error) => error_json(error),
        };
        Self { json: json.to_string().into(), _permit: None }
    }

    /// The list of errors, if there is no data.
    fn errors_alone(&self) -> Option<&[u8]> {
        let starts: [&[u8]; 2] = [br#"{"errors":"#, br#"{"data":null,"errors":"#];
        starts.iter().find_map(|start| self.json.strip_prefix(*start))?.strip_suffix(b"}")
    }
}

/// What the library has written about one operation.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    id: String,
}

impl ProtocolState {
    pub fn new(limits: &TrafficLimits) -> Self {
        Self {
            largest_message: limits.max_body_size,
            most_ids: limits.max_subscriptions_per_connection.get() as usize + MOST_REFUSALS,
            state: Mutex::new(State {
                begun: false,
                last_received: Instant::now(),
                ids: HashSet::new(),
                replies: VecDeque::new(),
            }),
            end: SetOnce::new(),
        }
    }

    /// The message, unless it ends the conversation.
    pub fn incoming(&self, message: Result<Message, axum::Error>) -> Option<Message> {
        let unreadable = |_| {
            let reason = format!("A message is malformed or too large: --max-body-size is {}.", self.largest_message);
            close_frame(close_code::SIZE, &reason)
        };
        let checked = message.map_err(unreadable).and_then(|message| self.check(&message).map(|()| message));
        checked.map_err(|frame| self.end(frame)).ok()
    }

    fn check(&self, message: &Message) -> Result<(), CloseFrame> {
        let mut state = self.state.lock();
        state.last_received = Instant::now();
        let bytes = match message {
            Message::Text(text) => text.as_bytes(),
            Message::Binary(bytes) => bytes,
            _ => return Ok(()),
        };
        let refuse = |code, reason| Err(close_frame(code, reason));
        match ClientMessage::from_bytes(bytes).map_err(|cause| close_frame(BAD_REQUEST, &cause.to_string()))? {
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
                Some(id) => Err(close_frame(DUPLICATE_ID, &format!("Subscriber for {id} already exists"))),
                None => Ok(()),
            },
            ClientMessage::Stop { id } => {
                state.ids.remove(&id);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// The library turns each response into a message as soon as it has it, so the order of replies is kept.
    pub fn placeholder_for(&self, reply: Reply) -> Response {
        self.state.lock().replies.push_back(reply);
        Response::default()
    }

    /// Puts a reply in its placeholder's place, as `error` if it has no data. Drops a `complete` for what the client
    /// knows to be over.
    pub fn outgoing(&self, message: Message) -> Vec<tungstenite::Message> {
        let mut state = self.state.lock();
        let id = match message.to_text().ok().and_then(|text| serde_json::from_str(text).ok()) {
            Some(Envelope { kind: "next", id }) => id,
            Some(Envelope { kind: "complete", id }) if !state.ids.remove(&id) => return Vec::new(),
            _ => return vec![wire::from_library(message)],
        };
        let Some(reply) = state.replies.pop_front() else { return Vec::new() };
        let (kind, payload) = match reply.errors_alone() {
            Some(errors) => {
                state.ids.remove(&id);
                ("error", errors)
            }
            None => ("next", &*reply.json),
        };
        let head = format!(r#"{{"type":"{kind}","id":{},"payload":"#, json!(id));
        wire::text_frames(head, reply.json.slice_ref(payload), "}")
    }

    pub fn has_begun(&self) -> bool {
        self.state.lock().begun
    }

    pub fn silence(&self) -> Duration {
        self.state.lock().last_received.elapsed()
    }

    pub fn end(&self, frame: CloseFrame) {
        self.end.set(frame).ok();
    }

    pub async fn ended(&self) -> CloseFrame {
        self.end.wait().await.clone()
    }
}
