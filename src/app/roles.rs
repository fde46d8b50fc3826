//! Wires a server up as the writer, or as a follower.
//!
//! Each role opens the database in its own way and gives the routes new [`Services`]. The old ones then end, which
//! closes their WebSockets, and clients resume with `afterSeq`.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use parking_lot::Mutex;

use super::{Settings, World, demo};
use crate::{
    domain::{
        access::SecretHash,
        db::Db,
        ingest::Background,
        library::{Library, Surroundings},
    },
    graphql::{self, Api},
    http::{Front, Graphiql, Role, Services, SignIn},
    replica::{Installed, Log, Replica, Workers},
};

/// What stays the same through every role.
pub struct Wiring {
    pub settings: Settings,
    pub world: World,
    pub log: Log,
    pub front: Arc<Front>,
    pub graphiql: Arc<Graphiql>,
    pub sign_in: Arc<SignIn>,
    pub operator_token: SecretHash,
    pub db_path: PathBuf,
    pub surroundings: Surroundings,
    /// Set while this server is the writer.
    pub writing: Mutex<Option<Writing>>,
}

pub struct Writing {
    pub background: Background,
    pub library: Library,
    pub workers: Workers,
    pub db: Db,
}

impl Wiring {
    pub async fn begin_writing(&self, installed: Installed) -> Result<Arc<Replica>> {
        let World { clock, random, .. } = self.world.clone();
        let (replica, workers) = installed.run();
        let db = Db::open(&self.db_path, replica.clone(), clock.clone(), random).await?;
        if self.settings.demo {
            demo::fill(&db).await?;
        }
        let library = Library::open(db.clone(), clock, self.settings.media.clone(), self.surroundings.clone()).await?;
        let background = Background::start(&library);
        *self.writing.lock() = Some(Writing { background, library: library.clone(), workers, db: db.clone() });
        self.serve(db, Role::Writer { replica: replica.clone(), library });
        Ok(replica)
    }

    pub fn serve(&self, db: Db, role: Role) {
        let library = match &role {
            Role::Writer { library, .. } => Some(library.clone()),
            Role::Follower(_) => None,
        };
        self.front.open(Services {
            api: Api::new(
                graphql::schema(library, self.sign_in.path_prefix()),
                db.clone(),
                self.settings.query_limits.clone(),
            ),
            db,
            role,
            metrics: self.log.metrics().clone(),
            graphiql: self.graphiql.clone(),
            sign_in: self.sign_in.clone(),
            operator_token: self.operator_token.clone(),
            settings: self.settings.http.clone(),
            traffic: self.front.traffic.clone(),
        });
    }
}
