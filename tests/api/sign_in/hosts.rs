//! Where the server takes itself to be.

use std::fs::File;

use tempfile::TempDir;

use super::{provider::SESSION_SECRET, *};

const RECIPE: &str = include_str!("../../../docs/hosting.md");

fn redirect_of(page: &Url) -> String {
    page.query_pairs().find(|(name, _)| name == "redirect_uri").unwrap().1.into()
}

#[tokio::test]
async fn the_recipe_for_a_space_signs_in_at_its_host_and_lets_the_hub_frame_the_page() {
    let port = RECIPE.lines().find_map(|line| line.strip_prefix("app_port: ")).unwrap();
    assert!(include_str!("../../../Dockerfile").contains(&format!("INSPECTOR_LISTEN=0.0.0.0:{port}\n")));

    let provider = Provider::start().await;
    let disk = TempDir::new().unwrap();
    let mut command = inspector(disk.path());
    let row = RECIPE.lines().find_map(|line| line.strip_prefix("| `INSPECTOR_FRAME_ANCESTOR` | Variable | `")).unwrap();
    command.env("INSPECTOR_FRAME_ANCESTOR", row.split('`').next().unwrap());
    command.env("INSPECTOR_SESSION_SECRET", SESSION_SECRET);
    command.env("SPACE_HOST", "team-inspector.hf.space,inspector.example.org");
    command.env("OAUTH_CLIENT_ID", "inspector").env("OPENID_PROVIDER_URL", &provider.url);
    let server = Process::serve(&mut command).await;
    let get = async |path| server.anonymous().request(Method::GET, path).send().await.unwrap();
    let page = header(&get("/api/auth/login").await, "location").parse().unwrap();
    assert_eq!(redirect_of(&page), "https://team-inspector.hf.space/api/auth/callback");
    assert!(
        header(&get("/graphiql").await, "content-security-policy")
            .ends_with("; frame-ancestors https://huggingface.co")
    );
}

#[tokio::test]
async fn a_public_url_wins_over_the_space_and_odd_hosts_stop_the_start() {
    let provider = Provider::start().await;
    let in_space = provider.client().flag("--space-host=team-inspector.hf.space");
    let app = in_space.flag("--public-url=https://api.test").start().await;
    assert_eq!(redirect_of(&app.begin_sign_in("/").await.page), "https://api.test/api/auth/callback");
    for (flag, expected) in [
        ("--space-host=https://team-inspector.hf.space", "must be a host name"),
        ("--frame-ancestor=*", "write an origin"),
        ("--frame-ancestor=https://a.test;script-src", "write an origin"),
    ] {
        assert!(provider.client().flag(flag).failure().await.contains(expected), "{flag}");
    }
}

#[tokio::test]
async fn a_start_warns_if_sign_in_would_return_to_a_wildcard_address() {
    let provider = Provider::start().await;
    for (url, warns) in [("http://0.0.0.0:8000", true), ("http://[::]:8000", true), ("https://api.test", false)] {
        let disk = TempDir::new().unwrap();
        let log = disk.path().join("log");
        let mut command = inspector(disk.path());
        command.env("OAUTH_CLIENT_ID", "inspector").env("OPENID_PROVIDER_URL", &provider.url);
        command.env("INSPECTOR_SESSION_SECRET", SESSION_SECRET).env("INSPECTOR_PUBLIC_URL", url);
        let _server = Process::serve(command.stderr(File::create(&log).unwrap())).await;
        assert_eq!(std::fs::read_to_string(log).unwrap().contains("set INSPECTOR_PUBLIC_URL"), warns, "{url}");
    }
}
