//! Boot order, wiring and shutdown. Tests boot through here too.

mod demo;
mod following;
mod operator_token;
mod roles;
mod stages;
mod storage;

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Result, anyhow};
use tokio::task::JoinSet;

pub use following::FollowSettings;
pub use operator_token::OperatorToken;
pub use storage::{Storage, StorageSettings};

use self::{roles::Wiring, stages::Stage};
use crate::{
    base::{Clock, Random},
    bucket::Bucket,
    domain::{
        db::Db,
        library::{Library, MediaFlags, Surroundings},
    },
    graphql::{self, QueryLimits},
    http::{Graphiql, HttpSettings, Server, SignIn, SignInSettings},
    replica::{self, ReplicaSettings},
};

/// The flags of `serve`. Each layer declares its own.
#[derive(Clone, clap::Parser)]
pub struct Settings {
    /// The token that acts as the owner `operator`: 24 characters or more [default: made at first start and kept in
    /// <DATA_DIR>/operator-token]
    #[arg(long, env = "INSPECTOR_OPERATOR_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    pub operator_token: Option<String>,

    /// Fill an empty database with a small invented site. A database that holds anything is refused
    #[arg(long, env = "INSPECTOR_DEMO", value_parser = clap::builder::BoolishValueParser::new())]
    pub demo: bool,

    #[command(flatten)]
    pub storage: StorageSettings,

    #[command(flatten)]
    pub replica: ReplicaSettings,

    #[command(flatten)]
    pub follow: FollowSettings,

    #[command(flatten)]
    pub http: HttpSettings,

    #[command(flatten)]
    pub sign_in: SignInSettings,

    #[command(flatten)]
    pub query_limits: QueryLimits,

    #[command(flatten)]
    pub media: MediaFlags,
}

/// What the server takes from outside, and tests replace.
#[derive(Clone)]
pub struct World {
    pub clock: Clock,
    pub random: Random,
    /// In place of the one that the settings name.
    pub bucket: Option<Arc<dyn Bucket>>,
}

impl World {
    pub fn real() -> Self {
        Self { clock: Clock::system(), random: Random::system(), bucket: None }
    }
}

/// A running server. Dropping it without [`App::shut_down`] is a crash.
pub struct App {
    server: Server,
    /// Takes the server from role to role. It ends only with a failure.
    roles: JoinSet<anyhow::Error>,
    wiring: Arc<Wiring>,
    operator_token: OperatorToken,
    /// Last, so that the locks outlive all that uses the files.
    storage: Storage,
}

impl App {
    pub async fn start(settings: Settings, world: World) -> Result<Self> {
        settings.follow.check(&settings)?;
        let decoder = settings.media.decoder.choose()?;
        let storage = Storage::lock(&settings.storage)?;
        let operator_token =
            OperatorToken::load_or_create(settings.operator_token.as_deref(), &storage, &world.random)?;
        let graphiql = Graphiql::new(settings.http.graphiql_assets.as_deref())?;
        // Deriving the schema takes a moment, which must not fall between the fence and the first answer.
        let schema_derived = tokio::task::spawn_blocking(graphql::sdl);

        // A follower listens only once it has restored. A proxy can always send a refused connection elsewhere.
        let mut follower = None;
        if settings.follow.follow {
            let log = storage.open_log(&world, settings.follow.take_over_after.is_some()).await?;
            follower = Some((following::restore(&log, &settings).await?, log));
        }
        let server = Server::listen(&settings.http, &world.clock, follower.is_some()).await?;
        let sign_in =
            SignIn::new(&settings.sign_in, server.address(), &settings.http.cors_origins, world.clock.clone())?;
        let (follower, log) = match follower {
            Some((follower, log)) => (Some(follower), log),
            None => (None, storage.open_log(&world, true).await?),
        };
        schema_derived.await?;

        let wiring = Arc::new(Wiring {
            front: server.front(),
            graphiql: Arc::new(graphiql),
            sign_in: Arc::new(sign_in),
            operator_token: operator_token.hash.clone(),
            db_path: storage.db_path().to_owned(),
            surroundings: Surroundings {
                data_dir: storage.data_dir().to_owned(),
                default_root: storage.default_media_root(),
                decoder,
            },
            writing: Default::default(),
            settings,
            world,
            log,
        });
        let stage = match follower {
            Some(follower) => Stage::Following(Box::new(following::FollowLoop::begin(&wiring, follower).await?)),
            None => {
                if wiring.settings.demo {
                    demo::refuse_unless_empty(&wiring.log, &wiring.db_path).await?;
                }
                let installed = replica::take_over(wiring.log.clone(), &wiring.settings.replica, &wiring.db_path);
                Stage::Writing(wiring.begin_writing(installed.await?).await?)
            }
        };
        let mut roles = JoinSet::new();
        roles.spawn(stages::run(wiring.clone(), stage));
        Ok(Self { server, roles, wiring, operator_token, storage })
    }

    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    /// `None` unless it is the writer.
    pub fn db(&self) -> Option<Db> {
        self.wiring.writing.lock().as_ref().map(|writing| writing.db.clone())
    }

    /// `None` unless it is the writer.
    pub fn library(&self) -> Option<Library> {
        self.wiring.writing.lock().as_ref().map(|writing| writing.library.clone())
    }

    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    pub fn operator_token(&self) -> &OperatorToken {
        &self.operator_token
    }

    /// Resolves if the server fails so that the process must exit.
    pub async fn broken(&mut self) -> anyhow::Error {
        match self.roles.join_next().await {
            Some(Ok(failure)) => failure,
            _ => anyhow!("the task that follows the log has panicked"),
        }
    }

    /// Finishes requests in flight, pushes, and refreshes the mirror.
    pub async fn shut_down(mut self) -> Result<()> {
        if let Some(writing) = &mut *self.wiring.writing.lock() {
            writing.background.stop();
        }
        // A follower goes on meanwhile, since the writes that it has passed on wait for it.
        self.server.close().await;
        self.roles.shutdown().await;
        let Some(writing) = self.wiring.writing.lock().take() else { return Ok(()) };
        writing.background.finish().await;
        writing.db.close().await;
        writing.workers.finish().await
    }
}

impl Drop for App {
    /// At once, rather than when the runtime gets round to the aborted task.
    fn drop(&mut self) {
        self.wiring.writing.lock().take();
    }
}
