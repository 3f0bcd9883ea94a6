//! What a release goes without: refused if nobody chose that, and otherwise said in the notes.

use xtask::build::pack;
use xtask::formats::{MANIFEST_FILE, NOTES_FILE};
use xtask::host::files;

use super::Scene;
use crate::harness::Run;
use crate::harness::fixture::host_leg;
use crate::harness::mirror::Mirror;

const FEATURE: &str = r#"
[strings.fast]
feature = "fast attention"
when = { file = "src/*.cpp", text = "fast_attention" }
text = "sd.fast.v1"
in = "programs"
present = true
reason = "attention is slow"
"#;

impl Scene {
    /// Builds both legs, and assembles them against the last night that was assembled.
    fn night(&self) -> Run {
        let project = &self.project;
        if project.path("dist").join(MANIFEST_FILE).exists() {
            let last = self.text(MANIFEST_FILE).replace("\"tag\": \"trial", "\"tag\": \"earlier");
            project.write("last.json", last.replace("sd-trial-1", "sd-earlier-1"));
        }
        project.build(&[]).exits(0);
        project.build(&["extra"]).exits(0);
        project.run(&["assemble", "dist", "--previous", "last.json"])
    }
}

#[test]
fn a_feature_is_lost_only_by_the_maintainers_choice() {
    let scene = Scene::new();
    let project = &scene.project;
    scene.assemble().exits(0);
    let file = "source/src/stable-diffusion.cpp";
    let without_feature = project.read(file);
    project.append("targets.toml", FEATURE);
    project.add_to_leg("extra", "strings = ['fast']");
    project.append(file, "const char* fast_attention = \"sd.fast.v1\";");
    scene.night().exits(0);

    // The second night follows a release that lacks the leg, and still knows what the leg had.
    project.write(file, without_feature);
    for _ in 0..2 {
        scene.night().exits(0).says("the release lacks extra: it lacks fast attention");
    }
    project.edit("targets.toml", "strings = ['fast']", "");
    project.add_to_leg(&host_leg(), "strings = ['fast']");
    scene.night().exits(0).never_says("the release lacks");
    assert!(!scene.text(NOTES_FILE).contains("fast attention"));

    project.edit(
        "targets.toml",
        "present = true\nreason = \"attention",
        "present = true\nseverity = 'warning'\nreason = \"attention",
    );
    project.append(file, "// fast_attention");
    scene.night().exits(0);
    assert!(scene.text(NOTES_FILE).contains("fast attention was not found in the bundle"));
}

#[test]
fn the_notes_give_a_renamed_asset_and_left_out_shaders() {
    let scene = Scene::new();
    let project = &scene.project;
    scene.assemble().exits(0);
    scene.night().exits(0).never_says("renamed");

    let probe = "message(STATUS \"GL_EXT_bfloat16 not supported by glslc\")";
    project.append("source/CMakeLists.txt", probe);
    project.add_to_leg("extra", "asset = 'sd-{tag}-library-{label}'");
    std::fs::remove_file(xtask::formats::Receipt::path_beside(&scene.optional)).unwrap();
    scene.night().exits(0);
    let notes = scene.text(NOTES_FILE);
    assert!(notes.contains("takes the place of sd-earlier-1-lib-"), "{notes}");
    assert!(notes.contains("bfloat16, so its shaders are left out"), "{notes}");
    let tools = &scene.json(MANIFEST_FILE)["assets"][0]["build_tools"];
    assert!(["cmake", "ninja"].iter().all(|name| tools[name].as_str().unwrap().contains('.')));
}

#[test]
fn a_download_is_used_as_it_was_published_and_is_lost_only_by_choice() {
    let scene = Scene::new();
    let project = &scene.project;
    scene.assemble().exits(0);
    project.write("fast/fast.h", "#define WORD \"old\"");
    let packed = pack::folder(&project.path("fast"), &project.path("fast.zip")).unwrap();
    let site = Mirror::start();
    site.add("fast.zip", std::fs::read(project.path("fast.zip")).unwrap());
    let entry = format!(
        "[downloads.fast]\nurl = '{}/fast.zip'\nsha256 = '{}'\nversion = '1'\noption = 'SD_FAST'\ndefine = 'FAST_DIR'\n",
        site.url(),
        packed.sha256
    );
    project.append("targets.toml", &entry);
    project.add_to_leg("extra", "downloads = ['fast']");
    project.append("source/CMakeLists.txt", "option(SD_FAST \"\")\nmessage(STATUS ${FAST_DIR})");
    scene.night().exits(0).never_says("the release lacks");

    let cached = files::matching(&project.path(""), "target/sd/cache/headers/**/fast.h").unwrap();
    project.edit(cached[0].to_str().unwrap(), "old", "bad");
    project.build(&["extra"]).exits(0).says("fast.h is missing or changed");
    assert!(project.read("target/sd/legs/extra/headers/FAST_DIR/fast.h").contains("old"));

    project.edit("source/CMakeLists.txt", "option(SD_FAST", "option(SD_RENAMED");
    scene.night().exits(0).says("the release lacks extra: it lacks the download fast");
}
