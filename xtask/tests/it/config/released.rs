//! What users wrote for an earlier release keeps its meaning.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use xtask::formats::Manifest;
use xtask::formats::{BundleRecord, ProbeRecord, Receipt};
use xtask::host::files;

use crate::harness::{Project, Run, copy_folder, repository};

#[test]
fn the_first_configuration_gives_the_plans_that_it_gave() {
    let project = Project::empty();
    project.use_first_release();
    project.run(&["check"]).exits(0);
    let plan = Run::of(project.command(&["plan", "--tag", "TAG"]).env_remove("CARGO_PKG_NAME"));
    // A plan has since gained what only the machine knows. Every earlier line must still be there.
    let (plan, earlier) = (plan.exits(0).stdout, project.read("plans.txt"));
    let lines = |text: &str| {
        Vec::from_iter(text.lines().map(|it| it.trim_end_matches([' ', '\\', '`']).to_owned()))
    };
    let mut now = lines(&plan).into_iter();
    lines(&earlier).iter().for_each(|line| assert!(now.any(|other| other == *line), "{line}"));
}

/// The first release wrote these from the tiny project. The bundle itself is not kept.
fn stored(name: &str) -> Value {
    files::read_json(&repository().join("xtask/tests/released/626fb3e/stored").join(name)).unwrap()
}

fn assert_contains(now: &Value, earlier: &Value) {
    match earlier {
        Value::Object(keys) => {
            keys.iter().for_each(|(key, value)| assert_contains(&now[key], value))
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, item)| assert_contains(&now[at], item))
        }
        _ => assert_eq!(now, earlier),
    }
}

fn reread<T: DeserializeOwned + Serialize>(file: &Value) -> Value {
    serde_json::to_value(serde_json::from_value::<T>(file.clone()).unwrap()).unwrap()
}

#[test]
fn what_the_first_release_stored_is_read_whole() {
    type Reread = fn(&Value) -> Value;
    let files: [(&str, Reread); 4] = [
        ("sd-bundle.json", reread::<BundleRecord>),
        ("receipt.json", reread::<Receipt>),
        ("probe.json", reread::<ProbeRecord>),
        ("sd-prebuilt-manifest.json", reread::<Manifest>),
    ];
    files.iter().for_each(|(name, reread)| assert_contains(&reread(&stored(name)), &stored(name)));
    xtask::formats::assembled::check(&repository().join("xtask/tests/released/626fb3e/stored"))
        .unwrap();
}

#[test]
fn a_source_archive_of_the_first_release_keeps_its_stamp() {
    let project = Project::new();
    copy_folder(
        &repository().join("xtask/tests/released/626fb3e/source"),
        &project.path("unpacked"),
    );
    let label: Value = files::read_json(&project.path("unpacked/sd-source.json")).unwrap();
    assert_contains(
        &project.run(&["source", "--source", "unpacked", "--json"]).exits(0).json(),
        &label["stamp"],
    );
}

#[test]
fn a_stored_promise_that_names_no_project_keeps_its_meaning_and_then_names_it() {
    let project = &reread::<BundleRecord>(&stored("sd-bundle.json"))["promise"]["project"];
    assert_eq!(project["programs"], json!(["sd-cli", "sd-server"]));
    assert_eq!(project["studio"], true);
    // A change to the built-in project must not reach this.
    assert_eq!(xtask::host::digest::sha256(project.to_string().as_bytes())[..12], *"33e7b22b3473");
}

#[test]
fn a_damaged_value_is_not_taken_for_a_newer_version_s() {
    let damages = [
        ("/floor/glibc", json!("2.x")),
        ("/floor", json!(7)),
        ("/gfx", json!("gfx1100")),
        ("/gfx", json!(["\u{0}?"])),
        ("/runtime", json!("")),
        ("/strings", json!([{ "text": "a" }])),
        ("/backend", Value::Null),
    ];
    for (place, value) in damages {
        let mut manifest = stored("sd-prebuilt-manifest.json");
        *manifest["assets"][0]["promise"].pointer_mut(place).unwrap() = value;
        let error = serde_json::from_value::<Manifest>(manifest).unwrap_err().to_string();
        assert!(error.contains("is damaged") && !error.contains("newer"), "{place}: {error}");
    }
}

#[test]
fn what_a_newer_version_stored_is_read_as_far_as_it_is_known() {
    let mut manifest = stored("sd-prebuilt-manifest.json");
    let earlier = manifest.clone();
    let promise = &mut manifest["assets"][0]["promise"];
    promise["floor"]["musl"] = json!("1.2");
    promise["gfx"] = json!(["xe3"]);
    promise["strings"] = json!([{ "text": "a", "present": true, "in": "shaders", "reason": "b" }]);
    promise["colour"] = json!("blue");
    assert_contains(&reread::<Manifest>(&manifest), &earlier);

    manifest["assets"][0]["promise"]["backend"] = json!("opencl");
    let asset = &reread::<Manifest>(&manifest)["assets"][0];
    assert_eq!((&asset["promise"], &asset["name"]), (&Value::Null, &earlier["assets"][0]["name"]));
}
