use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use clap::Parser;
use inspector::internals::{App, Bucket, Chore, Clock, Db, Library, Random, Replica, Settings, Status, World};
use tempfile::TempDir;

use super::{Client, FakeBucket, SqliteFile, Value, json};

pub const OPERATOR_TOKEN: &str = "an-operator-token-for-tests-only";

/// How to start a server. A clone shares the bucket and the clock.
#[derive(Clone)]
pub struct Builder {
    pub bucket: Arc<FakeBucket>,
    pub clock: Clock,
    flags: Vec<String>,
    disk: Option<Arc<TempDir>>,
    link: Option<Arc<dyn Bucket>>,
}

impl Builder {
    pub fn at(self, time: &str) -> Self {
        Self { clock: Clock::stopped_at(time.parse().unwrap()), ..self }
    }

    /// A flag of `serve`, such as `--push-timeout=1s`. A later one overrides an earlier.
    pub fn flag(mut self, flag: &str) -> Self {
        let name = flag.split('=').next();
        self.flags.retain(|earlier| earlier.split('=').next() != name);
        self.flags.push(flag.into());
        self
    }

    pub fn disk(self, disk: &Arc<TempDir>) -> Self {
        Self { disk: Some(disk.clone()), ..self }
    }

    /// Gives this one server its own way to the bucket.
    pub fn through(self, link: Arc<dyn Bucket>) -> Self {
        Self { link: Some(link), ..self }
    }

    /// Puts `file` in the bucket as the Python service would have left it.
    pub fn adopting(self, file: &SqliteFile) -> Self {
        self.bucket.store("db/inspector.db", file.bytes());
        self
    }

    pub async fn try_start(self) -> anyhow::Result<TestApp> {
        let started = self.start_before_upkeep().await?;
        wait_for_first_upkeep(&started.app).await;
        Ok(started)
    }

    /// Returns as soon as the server serves, when the mirror and the daily copy may still be on their way.
    pub async fn start_before_upkeep(self) -> anyhow::Result<TestApp> {
        let disk = self.disk.clone().unwrap_or_else(|| Arc::new(TempDir::new().unwrap()));
        let data_dir = format!("--data-dir={}", disk.path().display());
        let settings =
            Settings::try_parse_from(["serve", &data_dir].into_iter().chain(self.flags.iter().map(String::as_str)))?;
        let random = Random::seeded(self.bucket.next_seed());
        let bucket = self.link.clone().unwrap_or_else(|| self.bucket.clone());
        let world = World { clock: self.clock.clone(), random, bucket: Some(bucket) };
        let app = App::start(settings, world).await?;
        Ok(TestApp { app, bucket: self.bucket.clone(), builder: Self { disk: None, link: None, ..self }, disk })
    }

    /// Starts on an empty disk and a real bucket, with this builder's clock.
    pub async fn start_on(self, bucket: Arc<dyn Bucket>) -> (App, TempDir) {
        let disk = TempDir::new().unwrap();
        let data_dir = format!("--data-dir={}", disk.path().display());
        let settings = Settings::parse_from(["serve".into(), data_dir].into_iter().chain(self.flags));
        let world = World { clock: self.clock, bucket: Some(bucket), ..World::real() };
        let app = App::start(settings, world).await.unwrap();
        wait_for_first_upkeep(&app).await;
        (app, disk)
    }

    pub async fn start(self) -> TestApp {
        self.try_start().await.unwrap()
    }

    /// The one line that the operator would see.
    pub async fn failure(self) -> String {
        format!("{:#}", self.try_start().await.err().expect("the server started"))
    }
}

/// So that what a test finds in the bucket does not depend on how fast it runs.
async fn wait_for_first_upkeep(app: &App) {
    let Some(db) = app.db() else { return };
    let replica = db.replica().unwrap();
    let db_seq = replica.backlog().db_seq;
    let has_tried_all =
        |status: &Status| [Chore::Mirror, Chore::DailyCopy].iter().all(|it| status.tried_chores.contains(it));
    replica.when(|status| status.failure().is_some() || (has_tried_all(status) && status.durable_seq >= db_seq)).await;
}

/// A server on loopback, with a stopped clock, seeded ids and a bucket in memory. Dropping it is a crash.
pub struct TestApp {
    pub app: App,
    pub bucket: Arc<FakeBucket>,
    builder: Builder,
    pub disk: Arc<TempDir>,
}

impl TestApp {
    pub fn builder() -> Builder {
        let builder =
            Builder { bucket: Arc::default(), clock: Clock::system(), flags: Vec::new(), disk: None, link: None };
        let operator = format!("--operator-token={OPERATOR_TOKEN}");
        // The clock stands still, so an allowance would never fill again.
        let builder = builder.flag("--anonymous-write-rate=1000000").flag("--anonymous-write-bytes=1000000000");
        // A query that moves to a thread starts again, which would make counts of statements depend on the machine.
        let builder = builder.flag("--worker-time=1m");
        // Upkeep by the timer would make the bucket's contents depend on how fast a test runs.
        let builder = builder.flag("--retain=100years");
        // The tests must not depend on whether ffmpeg is installed.
        let builder = builder.flag("--decoder=builtin");
        builder.at("2026-01-05T09:00:00Z").flag("--listen=127.0.0.1:0").flag("--mirror-interval=1h").flag(&operator)
    }

    pub async fn start() -> Self {
        Self::builder().start().await
    }

    /// How to start another server on this bucket, with an empty disk.
    pub fn another(&self) -> Builder {
        self.builder.clone()
    }

    pub async fn restart_on_empty_disk(self) -> Self {
        let builder = self.another();
        drop(self);
        builder.start().await
    }

    /// Shuts down cleanly, and returns how to start again on the same disk.
    pub async fn shut_down(self) -> Builder {
        let builder = self.another().disk(&self.disk);
        self.app.shut_down().await.unwrap();
        builder
    }

    pub fn db(&self) -> Db {
        self.app.db().expect("it is the writer")
    }

    pub fn replica(&self) -> Arc<Replica> {
        self.db().replica().unwrap().clone()
    }

    pub fn library(&self) -> Library {
        self.app.library().expect("it is the writer")
    }

    pub fn advance(&self, by: Duration) {
        self.builder.clock.advance(by);
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.disk.path().join(name)
    }

    pub fn anonymous(&self) -> Client {
        Client::new(format!("http://{}", self.app.address()))
    }

    pub fn operator(&self) -> Client {
        self.anonymous().bearing(OPERATOR_TOKEN)
    }

    /// A contributor whose subject and login are both `name`.
    pub async fn user(&self, name: &str) -> Client {
        let id = self.user_id(name).await;
        self.token(json!({ "name": "tests", "userId": id })).await
    }

    pub async fn maintainer(&self, name: &str) -> Client {
        self.with_role(name, "MAINTAINER").await
    }

    pub async fn owner(&self, name: &str) -> Client {
        self.with_role(name, "OWNER").await
    }

    async fn with_role(&self, name: &str, role: &str) -> Client {
        let grant = r#"mutation($id: ID!, $role: Role!) { roleGrant(userId: $id, role: $role, reason: "Trusted by the team") { user { id } } }"#;
        self.operator().ok(grant, json!({ "id": self.user_id(name).await, "role": role })).await;
        self.user(name).await
    }

    /// Adds the user if need be.
    pub async fn user_id(&self, name: &str) -> Value {
        let add = "mutation($name: String!) { userAdd(input: { subject: $name, login: $name }) { user { id } } }";
        self.operator().ok(add, json!({ "name": name })).await["userAdd"]["user"]["id"].clone()
    }

    /// A client with a token that the operator makes from this `TokenInput`.
    pub async fn token(&self, input: Value) -> Client {
        let create = "mutation($input: TokenInput!) { tokenCreate(input: $input) { secret } }";
        let made = self.operator().ok(create, json!({ "input": input })).await;
        self.anonymous().bearing(made["tokenCreate"]["secret"].as_str().unwrap())
    }

    pub async fn db_seq(&self) -> u64 {
        self.db().read().await.unwrap().db_seq()
    }

    /// The one error of a request that must leave no trace: no commit and no slot. Preparing a run commits too, so
    /// wait for [`Self::prepared`] first, or start with `--prepare-jobs=0`.
    pub async fn refused(&self, client: &Client, query: &str, variables: Value) -> Value {
        let before = (self.db_seq().await, self.bucket.keys("db/log/0000/"));
        let error = client.send(query, variables).await.error();
        assert_eq!(
            (self.db_seq().await, self.bucket.keys("db/log/0000/")),
            before,
            "the refusal left a trace: {error}"
        );
        error
    }

    /// The first column of a query, as text, on the database that the bucket's log holds.
    pub fn stored(&self, sql: &str) -> Vec<String> {
        self.bucket.database().column(sql)
    }

    /// How many SQL statements a successful request runs when it is executed rather than reused.
    pub async fn statements(&self, client: &Client, query: &str, variables: Value) -> u64 {
        let before = self.db().statement_count();
        let request = client.graphql(query, variables).header("cache-control", "no-cache");
        let body: Value = request.send().await.unwrap().json().await.unwrap();
        assert!(body.get("errors").is_none(), "{query} gave {body}");
        self.db().statement_count() - before
    }
}
