//! `examples/nginx.conf`, in front of two followers.

use std::{
    fs,
    net::TcpListener,
    process::{Child, Command},
};

use reqwest::Method;
use tempfile::TempDir;

use crate::{following::Relay, support::*};

const EXAMPLE: &str = include_str!("../../../examples/nginx.conf");
const MAIN: &str = include_str!("../../../interop/nginx/main.conf");

/// nginx on loopback, until it is dropped.
struct Nginx {
    child: Child,
    client: Client,
    folder: TempDir,
}

impl Nginx {
    async fn in_front_of(followers: &[TestApp]) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut site = EXAMPLE.replace("listen 80;", &format!("listen {address};"));
        for (example, follower) in ["10.0.0.11:8000", "10.0.0.12:8000"].into_iter().zip(followers) {
            site = site.replace(example, &follower.app.address().to_string());
        }
        assert!(site.contains(&address.to_string()) && !site.contains("10.0."), "the example has other addresses");
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("site.conf"), site).unwrap();
        fs::write(folder.path().join("nginx.conf"), MAIN).unwrap();
        let mut command = Command::new("nginx");
        let child = command.arg("-p").arg(folder.path()).args(["-c", "nginx.conf", "-e", "stderr"]).spawn().unwrap();
        let mut nginx = Self { child, client: Client::new(format!("http://{address}")), folder };
        // It writes the file once it has the port.
        eventually("nginx listens", async || {
            assert!(nginx.child.try_wait().unwrap().is_none(), "nginx has exited");
            nginx.folder.path().join("nginx.pid").exists()
        })
        .await;
        nginx
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nginx"]
async fn the_example_carries_every_kind_of_call_through_a_deploy_and_the_loss_of_a_follower() {
    let old = TestApp::builder().flag("--trusted-proxy=127.0.0.1").flag("--fence-check-interval=20ms").start().await;
    let relays = [Relay::to(&old).await, Relay::new().await];
    let builder = old.another().passing_on_to(&relays.each_ref());
    let mut followers = vec![builder.clone().start_in_touch().await, builder.start_in_touch().await];
    let nginx = Nginx::in_front_of(&followers).await;
    let operator = nginx.client.clone().bearing(OPERATOR_TOKEN);

    let mut socket = operator.subscribed("subscription { transitionAdded(afterSeq: 0) { reciter { slug } } }").await;
    operator.add_reciter("first").await;
    assert_eq!(operator.reciter_slugs().await, ["first"]);
    assert_eq!(socket.event().await["reciter"]["slug"], "first");
    // Larger than nginx takes by default.
    let upload = operator.request(Method::PUT, "/media/uploads/5d0a3c52-1b7e-4f86-8a44-0c2f9b6e7d13/long.wav");
    assert_eq!(upload.body(wav_of(16_000, 1, 600_000, 1)).send().await.unwrap().status(), 201);
    for private in ["/metrics", "/log/head"] {
        assert_eq!(operator.request(Method::GET, private).send().await.unwrap().status(), 404);
    }

    let new = old.another().start().await;
    relays[1].lead_to(&new);
    eventually("writes are back", async || operator.try_add_reciter("second").await.code() == "ok").await;
    assert_eq!(socket.event().await["reciter"]["slug"], "second");
    drop(socket);

    let own = operator.health().await.body["nonce"].take();
    let index = usize::from(followers[0].anonymous().health().await.body["nonce"] != own);
    followers.remove(index).shut_down().await;
    assert_ne!(operator.health().await.body["nonce"], own);
    eventually("the other has the writer", async || operator.try_add_reciter("third").await.code() == "ok").await;
    assert_eq!(operator.reciter_slugs().await, ["first", "second", "third"]);
}
