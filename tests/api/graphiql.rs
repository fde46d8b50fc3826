//! The page as the server sends it. `interop::browser` uses it in Chromium.

use reqwest::Method;

use crate::support::*;

#[tokio::test]
async fn the_page_pins_each_remote_file_and_its_policy_allows_no_other() {
    let app = TestApp::start().await;
    let response = app.anonymous().request(Method::GET, "/graphiql").send().await.unwrap();
    let policy = response.headers()["content-security-policy"].to_str().unwrap().replace("; ", "\n");
    let page = response.text().await.unwrap();
    let remote: Vec<_> = page.lines().map(str::trim).filter(|line| line.contains("https://")).collect();
    assert!(remote.iter().all(|tag| tag.contains(r#"integrity="sha384-"#)));
    assert_eq!(policy.matches("https://").count(), remote.len());
    snapshot_text!("policy_and_pins", format!("{policy}\n\n{}", remote.join("\n")));
}

#[tokio::test]
async fn every_example_tab_but_the_subscription_runs() {
    let app = TestApp::start().await;
    let setup = app.anonymous().request(Method::GET, "/graphiql/setup.json").send().await.unwrap();
    let setup: Value = setup.json().await.unwrap();
    assert_eq!(setup["signIn"], false);
    let tabs = setup["tabs"].as_array().unwrap().iter().map(|tab| tab.as_str().unwrap());
    let (live, others): (Vec<_>, Vec<_>) = tabs.partition(|tab| tab.contains("\nsubscription "));
    assert!(live.len() == 1 && others.len() > 4);
    for tab in others {
        app.operator().query(tab).await;
    }
}

#[tokio::test]
async fn a_folder_without_the_pinned_files_stops_the_start_and_says_how_to_fill_it() {
    let folder = tempfile::TempDir::new().unwrap();
    let builder = TestApp::builder().flag(&format!("--graphiql-assets={}", folder.path().display()));
    let missing = builder.clone().failure().await;
    assert!(
        missing.contains("style.css cannot be read") && missing.contains("`npm install graphiql@4.1.2 "),
        "{missing}"
    );

    std::fs::create_dir_all(folder.path().join("graphiql/dist")).unwrap();
    std::fs::write(folder.path().join("graphiql/dist/style.css"), "body {}").unwrap();
    assert!(builder.clone().failure().await.contains("style.css is not the file of graphiql@4.1.2"));
    assert_eq!(builder.bucket.keys(""), [] as [&str; 0]);
}
