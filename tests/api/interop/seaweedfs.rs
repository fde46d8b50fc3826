//! The tests of fencing, on a second store.

use std::{
    fs::{self, File},
    net::TcpListener,
    process::{Child, Command},
};

use tempfile::TempDir;

use super::{ACCESS_KEY, Minio, SECRET_KEY, minio};
use crate::support::*;

const SERVICES: [&str; 4] = ["master", "volume", "filer", "s3"];

/// SeaweedFS on loopback, until it is dropped.
struct SeaweedFs {
    child: Child,
    /// For each service, its HTTP port and its gRPC port.
    ports: [[u16; 2]; 4],
    folder: TempDir,
}

impl SeaweedFs {
    async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let credentials = json!([{ "accessKey": ACCESS_KEY, "secretKey": SECRET_KEY }]);
        let identity = json!({ "name": "tests", "credentials": credentials, "actions": ["Admin"] });
        fs::write(folder.path().join("s3.json"), json!({ "identities": [identity] }).to_string()).unwrap();

        // It cannot choose its own ports. These lie below the ones that the system hands out, and above MinIO's.
        let first = rand::random_range(30_000..32_000);
        let mut free = (first..).filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok());
        let ports: [[u16; 2]; 4] = SERVICES.map(|_| [free.next().unwrap(), free.next().unwrap()]);
        let mut command = Command::new("weed");
        command.current_dir(&folder).args(["server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false"]);
        command.args(["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"]);
        command.args(["-filer.localSocket=filer.sock", "-master.volumeSizeLimitMB=1024", "-volume.max=64"]);
        for (service, [http, grpc]) in SERVICES.into_iter().zip(ports) {
            command.arg(format!("-{service}.port={http}")).arg(format!("-{service}.port.grpc={grpc}"));
        }
        let child = command.stderr(File::create(folder.path().join("log")).unwrap()).spawn().unwrap();
        let mut store = Self { child, ports, folder };
        eventually("SeaweedFS is ready", async || {
            let log = fs::read_to_string(store.folder.path().join("log")).unwrap();
            assert!(store.child.try_wait().unwrap().is_none(), "{log}");
            log.contains("Start Seaweed S3 API Server")
        })
        .await;
        store
    }

    async fn new_bucket(&self) -> Minio {
        let [.., [s3_port, _]] = self.ports;
        Minio::at(format!("http://127.0.0.1:{s3_port}")).await
    }
}

impl Drop for SeaweedFs {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        // No flag moves these sockets into its folder.
        for (service, [_, grpc]) in SERVICES.into_iter().zip(self.ports) {
            fs::remove_file(format!("/tmp/seaweedfs-{service}-grpc-{grpc}.sock")).ok();
        }
    }
}

#[tokio::test]
#[ignore = "needs SeaweedFS"]
async fn it_keeps_the_contract_and_no_takeover_or_kill_loses_a_write() {
    let store = SeaweedFs::start().await;
    crate::buckets::keeps_the_contract(store.new_bucket().await.bucket).await;
    minio::keeps_conditions_on_large_files(store.new_bucket().await.in_parts()).await;
    minio::takes_over_from_busy_and_paused(&store.new_bucket().await).await;
    let killed = store.new_bucket().await;
    crate::executable::survives_kill_9(|command| killed.aim(command)).await;
}
