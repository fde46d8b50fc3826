//! Tests beside real programs. `.ci/interop` starts MinIO, sets the variables and runs them.
//! Those with `sample` in their path also need the sample data.

mod backups;
mod browser;
mod clients;
mod ffmpeg;
mod media_manual;
mod minio;
mod nginx;
mod reference;
mod sample_database;
mod sample_reports;
mod sample_screens;
mod sample_search;
mod sample_stores;
mod sample_week;
mod seaweedfs;
mod tutorial;

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use aws_sdk_s3::config::{Credentials, Region};
use inspector::internals::{Bucket, Condition, Random, S3Bucket, S3Endpoint};
use tempfile::TempDir;

use crate::support::{Process, SqliteFile, inspector};

const ACCESS_KEY: &str = "testkey";
const SECRET_KEY: &str = "testsecret";

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run this test through .ci/interop"))
}

/// A path in the sample data.
pub fn sample(name: &str) -> PathBuf {
    Path::new(&variable("INSPECTOR_TEST_DATA")).join(name)
}

pub fn sample_database() -> SqliteFile {
    SqliteFile::of(&std::fs::read(sample("inspector-v25.db")).unwrap())
}

/// The standard output of a program that must succeed.
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("cannot run {:?}: {cause}", command.get_program()));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A new bucket on the loopback MinIO.
pub struct Minio {
    url: String,
    pub name: String,
    pub bucket: Arc<dyn Bucket>,
}

impl Minio {
    pub async fn new() -> Self {
        Self::at(variable("INSPECTOR_TEST_MINIO")).await
    }

    /// A new bucket on another loopback store that takes the same keys.
    pub async fn at(url: String) -> Self {
        let name = Random::system().id("test-");
        let config = aws_sdk_s3::Config::builder()
            .http_client(aws_smithy_http_client::Builder::new().build_http())
            .endpoint_url(&url)
            .region(Region::new("us-east-1"))
            .credentials_provider(Credentials::new(ACCESS_KEY, SECRET_KEY, None, None, "tests"))
            .force_path_style(true);
        aws_sdk_s3::Client::from_conf(config.build()).create_bucket().bucket(&name).send().await.unwrap();
        let endpoint = S3Endpoint { url: url.clone(), access_key: ACCESS_KEY.into(), secret_key: SECRET_KEY.into() };
        Self { bucket: Arc::new(S3Bucket::at(&endpoint, &name, "site")), url, name }
    }

    /// The same bucket, through a client that sends any file in parts if the store keeps conditions on them.
    pub fn in_parts(&self) -> Arc<dyn Bucket> {
        let endpoint =
            S3Endpoint { url: self.url.clone(), access_key: ACCESS_KEY.into(), secret_key: SECRET_KEY.into() };
        Arc::new(S3Bucket::at(&endpoint, &self.name, "site").with_largest_single_put(0))
    }

    pub async fn holding(mirror: &SqliteFile) -> Self {
        let minio = Self::new().await;
        minio.bucket.put("db/inspector.db", mirror.bytes().into(), Condition::Always).await.unwrap();
        minio
    }

    /// Points a command at this bucket.
    pub fn aim<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command
            .env("INSPECTOR_BUCKET", format!("s3://{}/site", self.name))
            .env("AWS_ENDPOINT_URL", &self.url)
            .env("AWS_ACCESS_KEY_ID", ACCESS_KEY)
            .env("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
            .env("AWS_REGION", "us-east-1")
            .env("AWS_EC2_METADATA_DISABLED", "true")
            // Litestream refuses to start with one.
            .env_remove("AWS_CA_BUNDLE")
    }

    /// A server on an empty disk.
    pub async fn serve(&self) -> (Process, TempDir) {
        let disk = TempDir::new().unwrap();
        (Process::serve(self.aim(&mut inspector(disk.path()))).await, disk)
    }

    pub async fn mirror(&self) -> SqliteFile {
        let scratch = TempDir::new().unwrap();
        let (blob, _) = self.bucket.fetch("db/inspector.db", scratch.path()).await.unwrap().unwrap();
        SqliteFile::of(&std::fs::read(blob.into_file(scratch.path()).unwrap()).unwrap())
    }

    /// What stock Litestream makes of our log.
    pub fn restored_by_litestream(&self) -> SqliteFile {
        let folder = TempDir::new().unwrap();
        let log = format!("s3://{}/site/db/log?endpoint={}&force-path-style=true", self.name, self.url);
        output_of(self.aim(Command::new("litestream").current_dir(&folder)).args([
            "restore",
            "-o",
            "restored.db",
            &log,
        ]));
        SqliteFile::of(&std::fs::read(folder.path().join("restored.db")).unwrap())
    }
}
