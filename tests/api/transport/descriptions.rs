use crate::support::*;

/// Adds the path of each member, and of each of theirs, that says nothing of itself.
fn undescribed(path: &str, members: &Value, found: &mut Vec<String>) {
    for member in members.as_array().into_iter().flatten() {
        let path = format!("{path}{}", member["name"].as_str().unwrap());
        if path.starts_with("__") {
            continue;
        }
        if member["description"].as_str().is_none_or(|text| text.trim().is_empty()) {
            found.push(path.clone());
        }
        for list in ["fields", "inputFields", "enumValues", "args"] {
            undescribed(&format!("{path}."), &member[list], found);
        }
    }
}

#[tokio::test]
async fn every_type_field_enum_value_and_argument_has_a_description() {
    let everything = "{ __schema { types {
        name description
        fields(includeDeprecated: true) { name description args { name description } }
        inputFields { name description }
        enumValues(includeDeprecated: true) { name description }
    } } }";
    let app = TestApp::start().await;
    let types = app.anonymous().query(everything).await["__schema"]["types"].take();
    assert!(texts(&types, "name").contains(&"Subscription".to_owned()));
    let mut found = Vec::new();
    undescribed("", &types, &mut found);
    assert!(found.is_empty(), "these need a doc comment or a `desc`: {found:#?}");
}
