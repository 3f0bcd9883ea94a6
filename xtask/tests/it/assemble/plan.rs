//! A release that is planned once, and whose later steps read that plan.

use serde_json::Value;
use xtask::formats::MANIFEST_FILE;
use xtask::host::files;

use crate::harness::fixture::{PATH, TAG, host_leg};
use crate::harness::{Project, Run};

fn planned(arguments: &[&str]) -> Project {
    let project = Project::with_source();
    let source = ["source", "--source", "source", "--out", "out", "--tag", TAG];
    project.run(&[&source, arguments].concat()).exits(0);
    project
}

fn by_plan(project: &Project, arguments: &[&str]) -> Run {
    Run::of(project.command(arguments).args(["--plan", "out/sd-plan.json"]).env("PATH", &*PATH))
}

#[test]
fn every_step_takes_its_legs_and_its_source_from_the_plan() {
    let leg = host_leg();
    let project = planned(&["--rehearse", "--only", &leg]);
    files::remove(&project.path("source")).unwrap();
    assert_eq!(by_plan(&project, &["matrix"]).exits(0).json()["include"][0]["id"], leg);
    let view = by_plan(&project, &["plan", "--json"]).exits(0).json();
    assert_eq!(view["legs"].as_array().unwrap().len(), 1);

    by_plan(&project, &["build-leg", "--release"]).exits(0);
    assert_eq!(view["legs"][0]["asset"], files::name(&project.asset()));
    by_plan(&project, &["assemble", "dist"]).exits(0).says("passed the rehearsal");
    let manifest: Value = files::read_json(&project.path("dist").join(MANIFEST_FILE)).unwrap();
    let plan: Value = files::read_json(&project.path("out/sd-plan.json")).unwrap();
    assert_eq!(manifest["assets"][0]["recipe"], plan["legs"][0]["recipe"]);
}

#[test]
fn another_source_or_configuration_than_the_planned_one_is_refused() {
    let project = planned(&[]);
    project.append("source/LICENSE", "edited");
    by_plan(&project, &["build-leg", "--source", "source"])
        .exits(1)
        .says("not the one that was planned");
    project.build(&[]).exits(0);
    by_plan(&project, &["assemble", "dist"]).exits(1).says("mixed tag or commit");

    project.add_to_leg(&host_leg(), "defines.GGML_LTO = true");
    by_plan(&project, &["matrix"]).exits(2).says("-DGGML_LTO was not set, and is now ON");
    project.edit("targets.toml", "defines.GGML_LTO = true", "container = 'newer'");
    by_plan(&project, &["matrix"]).exits(2).says("is now newer");
    project.append("targets.toml", "[project]\ndefines = { FLAVOUR = 'new' }\n");
    by_plan(&project, &["matrix"]).exits(2).says("FLAVOUR");
    project.write("out/sd-plan.json", "{");
    by_plan(&project, &["matrix"]).exits(2).says("sd-plan.json");
}
