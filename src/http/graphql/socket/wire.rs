//! The WebSocket itself. axum's own cannot send a message in fragments, and its buffer would then grow to the size of
//! the largest answer and stay so.

use axum::{
    body::Body,
    extract::{
        Request,
        ws::{self, CloseFrame},
    },
    http::{HeaderValue, header::SEC_WEBSOCKET_PROTOCOL},
    response::Response,
};
use bytes::Bytes;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        self, Message,
        handshake::server::create_response_with_body,
        protocol::{
            self, Role, WebSocketConfig,
            frame::{
                Frame,
                coding::{Data, OpCode},
            },
        },
    },
};

use crate::base::{Code, Error, Result};

/// Clients send little, and the default buffer would be most of what a socket costs.
const READ_BUFFER: usize = 4 << 10;
const FRAGMENT: usize = 16 << 10;

pub type Socket = WebSocketStream<TokioIo<Upgraded>>;

/// The response that accepts an upgrade, and the socket that follows once it has been sent.
pub fn accept(
    request: Request,
    protocol: &'static str,
    largest_message: usize,
) -> Result<(Response, impl Future<Output = Option<Socket>> + use<>)> {
    let mut response = create_response_with_body(&request, Body::empty)
        .map_err(|cause| Error::new(Code::Invalid, cause.to_string()))?;
    response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(protocol));
    let upgraded = hyper::upgrade::on(request);
    let buffers = WebSocketConfig::default().read_buffer_size(READ_BUFFER).write_buffer_size(0);
    let config = buffers.max_message_size(Some(largest_message)).max_frame_size(Some(largest_message));
    let socket = async move {
        let stream = TokioIo::new(upgraded.await.ok()?);
        Some(Socket::from_raw_socket(stream, Role::Server, Some(config)).await)
    };
    Ok((response, socket))
}

/// The frames of one text message, which is `head`, then `body`, then `tail`.
pub fn text_frames(head: String, body: Bytes, tail: &'static str) -> Vec<Message> {
    let text = OpCode::Data(Data::Text);
    let more = OpCode::Data(Data::Continue);
    if body.len() <= FRAGMENT {
        return vec![Message::Frame(Frame::message([head.as_bytes(), &body, tail.as_bytes()].concat(), text, true))];
    }
    let mut frames = vec![Frame::message(head, text, false)];
    let starts = (0..body.len()).step_by(FRAGMENT);
    frames.extend(starts.map(|start| Frame::message(body.slice(start..body.len().min(start + FRAGMENT)), more, false)));
    frames.push(Frame::message(tail, more, true));
    frames.into_iter().map(Message::Frame).collect()
}

/// A message in the form that the GraphQL library reads. It heeds only text and bytes.
pub fn to_library(message: Result<Message, tungstenite::Error>) -> Result<ws::Message, axum::Error> {
    Ok(match message.map_err(axum::Error::new)? {
        message @ (Message::Text(_) | Message::Binary(_)) => ws::Message::Binary(message.into_data()),
        _ => ws::Message::Pong(Bytes::new()),
    })
}

pub fn from_library(message: ws::Message) -> Message {
    match message {
        ws::Message::Close(frame) => close(frame),
        other => Message::text(other.to_text().unwrap_or_default()),
    }
}

pub fn close(frame: Option<CloseFrame>) -> Message {
    Message::Close(
        frame.map(|frame| protocol::CloseFrame { code: frame.code.into(), reason: frame.reason.as_str().into() }),
    )
}
