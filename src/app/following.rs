//! A server's time as a follower: poll the log, show each state, and as a standby take over when the writer has gone.
//!
//! Three parts meet here, and each knows nothing of the others:
//!
//! - [`Follower`] keeps one file at the end of the log, and knows how recently it saw that end.
//! - [`Copies`] turns that file into states that queries can read while it changes.
//! - [`Following`] is what the routes see. It holds the last [`Position`], and the way to the writer.
//!
//! A poll goes through them in that order. A position is thus published only once queries see its state, which is what
//! lets a client read its own write.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use tokio::time::{Instant, sleep, sleep_until};
use url::Url;

use super::{Settings, roles::Wiring};
use crate::{
    base::Refusal,
    domain::db::Copies,
    http::{FollowerKind, Following, Position, Role},
    replica::{self, Change, Follower, Installed, Log, positive_duration},
};

/// How often a standby looks at its timer. That asks nothing of the bucket.
const STANDBY_TICK: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Following")]
pub struct FollowSettings {
    /// Serve reads from the bucket's log, and leave the writing to another server
    #[arg(long, env = "INSPECTOR_FOLLOW", value_parser = clap::builder::BoolishValueParser::new())]
    pub follow: bool,

    /// With --follow: where mutations, sign-in and media calls are passed on to. List every server that may become the
    /// writer: repeat it, or use commas
    #[arg(long = "writer-url", env = "INSPECTOR_WRITER_URL", value_name = "URL")]
    #[arg(value_delimiter = ',', value_parser = writer_url)]
    pub writer_urls: Vec<Url>,

    /// With --writer-url: become the writer once it has been unreachable, and its log has stood still, this long
    /// [default: never]
    #[arg(long, env = "INSPECTOR_TAKE_OVER_AFTER", value_parser = positive_duration, value_name = "DURATION")]
    pub take_over_after: Option<Duration>,

    /// A follower that cannot tell that it is within this of the bucket fails its health check and refuses requests
    #[arg(long, env = "INSPECTOR_MAX_LAG", default_value = "30s", value_parser = positive_duration, value_name = "DURATION")]
    pub max_lag: Duration,
}

fn writer_url(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.query().or(url.fragment()).is_none()
    };
    Url::parse(text.trim()).ok().filter(is_plain).ok_or("write an address such as http://10.0.0.5:8000")
}

impl FollowSettings {
    /// Not left to the parser, which would take `INSPECTOR_FOLLOW=false` for `--follow`, and so let a server that was
    /// meant to follow unseat the writer.
    pub(super) fn check(&self, settings: &Settings) -> Result<(), Refusal> {
        let is_standby = self.take_over_after.is_some();
        let problem = if !self.follow && (is_standby || !self.writer_urls.is_empty()) {
            "--writer-url and --take-over-after need --follow"
        } else if is_standby && self.writer_urls.is_empty() {
            "--take-over-after needs --writer-url, to tell whether the writer is there"
        } else if is_standby && settings.replica.unfenced {
            "--take-over-after needs a store that fences, so it cannot be used with --unfenced"
        } else if self.follow && settings.demo {
            "--demo writes, so it cannot be used with --follow"
        } else if self.follow && settings.storage.is_throwaway() {
            "a :memory: database has no bucket to follow; leave out --db-path"
        } else {
            return Ok(());
        };
        Err(Refusal(problem.into()))
    }

    fn kind(&self) -> FollowerKind {
        match (self.follow, self.take_over_after) {
            (false, _) => FollowerKind::Superseded,
            (true, None) => FollowerKind::Follower,
            (true, Some(_)) => FollowerKind::Standby,
        }
    }
}

/// A bucket that cannot be used ends the start. One that has no log yet is waited for.
pub async fn restore(log: &Log, settings: &Settings) -> Result<Follower> {
    if settings.follow.take_over_after.is_some() {
        replica::probe(log, &settings.replica).await?;
    }
    let mut follower = Follower::new(log.clone(), settings.follow.max_lag);
    if !log.is_empty().await.context("cannot read the bucket")? {
        // Whatever goes wrong here is met again, and reported, by the first poll.
        follower.catch_up(0).await.ok();
    }
    Ok(follower)
}

pub struct FollowLoop {
    follower: Follower,
    following: Arc<Following>,
    /// What queries read. While there are none, each poll tries to open them from the follower's file.
    copies: Option<Copies>,
    /// Why they could not be opened.
    closed_because: Option<String>,
    /// Why the last try at taking over failed, for as long as the writer is away.
    takeover_error: Option<String>,
}

impl FollowLoop {
    /// Returns after one poll, when the routes either answer or say why they cannot.
    pub async fn begin(wiring: &Wiring, follower: Follower) -> Result<Self> {
        let settings = &wiring.settings.follow;
        let following = Following::new(settings.kind(), wiring.log.nonce(), settings.max_lag, &settings.writer_urls)?;
        let following = Arc::new(following);
        let mut follow = Self { follower, following, copies: None, closed_because: None, takeover_error: None };
        follow.poll(wiring).await;
        Ok(follow)
    }

    /// It returns only for a standby.
    pub async fn until_takeover(&mut self, wiring: &Wiring) -> Installed {
        let following = self.following.clone();
        let polling = async {
            let mut polled_at = Instant::now();
            loop {
                let next_poll = polled_at + self.follower.freshness().poll_interval();
                let is_writer_gone = tokio::select! {
                    () = following.poll_wanted() => false,
                    () = sleep_until(next_poll) => false,
                    () = self.until_writer_is_gone(wiring) => true,
                };
                if is_writer_gone && let Some(installed) = self.try_take_over(wiring).await {
                    return installed;
                }
                polled_at = Instant::now();
                self.poll(wiring).await;
            }
        };
        tokio::select! {
            installed = polling => installed,
            never = following.track_writer() => match never {},
        }
    }

    async fn until_writer_is_gone(&mut self, wiring: &Wiring) {
        let Some(patience) = wiring.settings.follow.take_over_after else { return std::future::pending().await };
        while !self.follower.is_writer_gone(&self.following.contact(), patience) {
            sleep(STANDBY_TICK).await;
        }
    }

    async fn try_take_over(&mut self, wiring: &Wiring) -> Option<Installed> {
        tracing::warn!("the writer is unreachable and its log stands still; trying to take over");
        let outcome = self.follower.try_take_over(&wiring.settings.replica, &wiring.db_path).await;
        self.takeover_error = outcome.as_ref().err().map(|cause| format!("cannot take over: {cause:#}"));
        outcome.ok()?
    }

    async fn poll(&mut self, wiring: &Wiring) {
        let polled = self.follower.catch_up(self.following.expected_slot()).await;
        self.show_change().await;

        let last_error = polled.err().map(|cause| format!("{cause:#}")).or_else(|| self.standby_problem(wiring));
        if last_error.is_some() && last_error != self.following.position().last_error {
            tracing::warn!(cause = last_error, "this follower has a problem");
        }
        self.following.publish(Position {
            db_seq: self.follower.db_seq(),
            writer: self.follower.writer(),
            freshness: self.follower.freshness(),
            last_error,
        });
        if self.copies.is_none() {
            self.open_copies(wiring).await;
        }
        if self.following.kind == FollowerKind::Standby {
            self.follower.prepare_takeover(&wiring.db_path).await;
        }
    }

    /// Brings the copies up to the follower's file, or else drops them. Requests then wait until new ones are open.
    async fn show_change(&mut self) {
        match (self.follower.take_change(), self.follower.file(), &mut self.copies) {
            (Some(Change::Whole), ..) | (_, None, _) => self.copies = None,
            (Some(Change::Pages(pages)), Some(file), Some(copies)) => {
                if let Err(cause) = copies.show(file, pages).await {
                    tracing::warn!("{cause:#}");
                    self.copies = None;
                }
            }
            _ => {}
        }
    }

    async fn open_copies(&mut self, wiring: &Wiring) {
        let opened = match self.follower.file() {
            Some(file) => Copies::open(file, &wiring.log.scratch, wiring.world.clock.clone()).await,
            None => Err(anyhow!(self.following.position().last_error.clone().unwrap_or_default())),
        };
        let reason = match opened {
            Ok((copies, db)) => {
                self.copies = Some(copies);
                self.closed_because = None;
                return wiring.serve(db, Role::Follower(self.following.clone()));
            }
            Err(cause) => format!("{cause:#}"),
        };
        if self.closed_because.as_ref() != Some(&reason) {
            tracing::error!(reason, "this server cannot answer");
            wiring.front.close(self.following.kind, &reason);
            self.closed_because = Some(reason);
            // A migration that changes only rows may have made the database one that this release cannot write.
            self.follower.cancel_preparation();
        }
    }

    /// Why a standby would not take over, or could not.
    fn standby_problem(&mut self, wiring: &Wiring) -> Option<String> {
        let patience = wiring.settings.follow.take_over_after?;
        let contact = self.following.contact();
        if contact.unreachable_since.is_none() {
            self.takeover_error = None;
        }
        self.follower.obstacle_to_takeover(&contact, patience).or_else(|| self.takeover_error.clone())
    }
}
