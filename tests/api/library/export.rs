use super::*;

/// Chapters 1, 2 and 10 of a delivery, whose file names sort otherwise. Chapter 2 has no result.
async fn aligned() -> TestApp {
    let app = TestApp::start().await;
    app.folder("=a").await;
    let id = delivery(&app, "husary", "BY_SURAH").await;
    for name in ["1.wav", "10.wav", "2.wav"] {
        app.put_media(&format!("=a/{name}"), wav(1));
    }
    app.scan().await;
    act(&app, &format!(r#"mediaDirectoryLink(path: "=a", deliveryId: {id}) {{ __typename }}"#)).await;
    app.prepared().await;
    app.operator().work("An earlier result").await;
    app.operator().work("=1+1, \"quoted\" <i>&</i> {\\an8}\n\n2\n00:00:01,000 --> 00:00:02,000").await;
    act(&app, "runsCancel(filter: {}) { __typename }").await;
    act(&app, "mediaItemsRun(filter: { chapter: 1 }, again: true) { __typename }").await;
    app.prepared().await;
    app.operator().work("بِسْمِ ٱللَّهِ").await;
    app
}

#[tokio::test]
async fn each_format_has_the_latest_results_in_order_and_text_stays_text() {
    let app = aligned().await;
    for format in ["json", "csv", "vtt", "srt"] {
        let (code, output) = run(&app, &["media", "export", "husary", "--format", format]).await;
        assert_eq!(code, 0);
        let without_ids = output
            .split(r#""id":""#)
            .enumerate()
            .map(|(index, part)| if index == 0 { part } else { &part[part.find('"').unwrap()..] });
        let output = Vec::from_iter(without_ids).join(r#""id":"[id]"#);
        insta::assert_snapshot!(format, output.replace('\u{2060}', "[joiner]"));
    }
    assert_eq!(run(&app, &["media", "export", "husary", "--chapter", "3"]).await, (2, String::new()));
}

#[tokio::test]
async fn a_directory_gets_one_file_for_each_result_with_its_own_times() {
    let app = aligned().await;
    assert_eq!(run(&app, &["media", "export", "husary", "--format=srt", "--output-dir=out"]).await, (0, String::new()));
    assert_eq!(files_in(&app.path("out")), [app.path("out/001.srt"), app.path("out/010.srt")]);
    assert!(
        std::fs::read_to_string(app.path("out/010.srt")).unwrap().starts_with("1\n00:00:00,000 --> 00:00:00,100\n")
    );
}

#[tokio::test]
async fn a_delivery_that_takes_several_requests_is_exported_whole_and_in_order() {
    let app = TestApp::start().await;
    app.folder("a").await;
    let id = delivery(&app, "husary", "BY_SURAH").await;
    let chapters = Vec::from_iter((1..=51).map(|chapter: u8| chapter.to_string()));
    for chapter in &chapters {
        app.put_media(&format!("a/{chapter}.wav"), wav(1));
    }
    app.scan().await;
    act(&app, &format!(r#"mediaDirectoryLink(path: "a", deliveryId: {id}) {{ __typename }}"#)).await;
    app.prepared().await;
    for _ in &chapters {
        app.operator().work("text").await;
    }

    let (code, output) = run(&app, &["media", "export", "husary", "--format=csv"]).await;
    let exported = Vec::from_iter(output.lines().skip(1).map(|line| line.split(',').next().unwrap().to_owned()));
    assert_eq!((code, exported), (0, chapters));
}
