//! Boot order, wiring and shutdown. Tests boot through here too.

mod demo;
mod operator_token;
mod storage;

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Result, anyhow};

pub use operator_token::OperatorToken;
pub use storage::{Storage, StorageSettings};

use crate::{
    base::{Clock, Random},
    bucket::Bucket,
    domain::{
        db::Db,
        library::{Library, MediaFlags},
        runs::Background,
    },
    graphql::{Api, QueryLimits},
    http::{Graphiql, HttpSettings, Server, Services, SignIn, SignInSettings},
    replica::{self, Phase, ReplicaSettings, Workers},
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
    background: Background,
    library: Library,
    workers: Workers,
    db: Db,
    operator_token: OperatorToken,
    /// Last, so that the locks outlive all that uses the files.
    storage: Storage,
}

impl App {
    pub async fn start(settings: Settings, world: World) -> Result<Self> {
        let storage = Storage::lock(&settings.storage)?;
        let operator_token = OperatorToken::settle(settings.operator_token.as_deref(), &storage, &world.random)?;
        let server = Server::listen(&settings.http, &world.clock).await?;
        let sign_in =
            SignIn::new(&settings.sign_in, server.address(), &settings.http.cors_origins, world.clock.clone())?;
        let graphiql = Graphiql::new(settings.http.graphiql_assets.as_deref())?;

        let log = storage.open_log(&world).await?;
        if settings.demo {
            demo::refuse_unless_empty(&log, storage.db_path()).await?;
        }
        let (replica, workers) = replica::take_over(log, &settings.replica, storage.db_path()).await?.run().await;
        let db = Db::open(storage.db_path(), replica, world.clock.clone(), world.random).await?;
        if settings.demo {
            demo::fill(&db).await?;
        }
        let library = Library::open(db.clone(), world.clock, settings.media, storage.default_media_root()).await?;
        let background = Background::start(&library);

        server.open(Services {
            api: Api::new(db.clone(), library.clone(), settings.query_limits),
            db: db.clone(),
            library: library.clone(),
            graphiql,
            sign_in,
            operator_token: operator_token.hash.clone(),
            settings: settings.http,
            traffic: server.traffic(),
        });
        Ok(Self { server, background, library, workers, db, operator_token, storage })
    }

    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    pub fn db(&self) -> &Db {
        &self.db
    }

    pub fn library(&self) -> &Library {
        &self.library
    }

    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    pub fn operator_token(&self) -> &OperatorToken {
        &self.operator_token
    }

    /// Resolves if the server fails so that the process must exit.
    pub async fn broken(&self) -> anyhow::Error {
        let status = self.db.replica().when(|status| matches!(status.phase, Phase::Broken(_))).await;
        anyhow!("{}", status.phase.stop_reason().unwrap_or_default())
    }

    /// Finishes requests in flight, pushes, and refreshes the mirror.
    pub async fn shut_down(mut self) -> Result<()> {
        self.background.stop();
        self.server.close().await;
        self.background.finish().await;
        self.db.close().await;
        self.workers.finish().await
    }
}
