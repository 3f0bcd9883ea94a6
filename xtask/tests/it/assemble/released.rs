//! What 296e4d4 stored of a build of the tiny project, under the first release's configuration.

use serde::de::DeserializeOwned;
use serde_json::Value;
use xtask::config::Config;
use xtask::formats::{Manifest, Receipt};
use xtask::host::files;
use xtask::plan::{PlannedSource, ReleasePlan, recipe};

use crate::harness::{Project, repository};

const LEG: &str = "linux-x64-cpu";

fn stored<T: DeserializeOwned>(name: &str) -> T {
    files::read_json(&repository().join("xtask/tests/released/296e4d4").join(name)).unwrap()
}

#[test]
fn its_recipes_still_tell_the_same_build_from_another() {
    let project = Project::empty();
    project.use_first_release();
    let bundle = stored::<Receipt>("receipt.json").bundle;
    let asset = stored::<Manifest>("sd-prebuilt-manifest.json").assets.remove(0);
    assert_eq!(asset.recipe, bundle.recipe);
    let changes = || {
        let config = Config::load(&project.path("targets.toml")).unwrap();
        let source = PlannedSource::placeholder(&config, None).unwrap();
        let plan = ReleasePlan::new(&config, source, &[config.leg(LEG).unwrap()]).unwrap();
        let today = &plan.legs[0].recipe;
        let built = recipe::recorded(asset.recipe.as_ref(), asset.promise.as_ref(), today);
        xtask::formats::recipe_changes(&built, today)
    };
    assert_eq!(changes(), [""; 0]);
    project.add_to_leg(LEG, "runtime = 'host'\ndefines.GGML_LTO = true");
    assert_eq!(
        changes(),
        ["-DGGML_LTO was not set, and is now ON", "runtime was bundled, and is now host"]
    );
}

#[test]
fn its_timings_reach_the_plan() {
    let project = Project::with_source();
    let timings: Value = stored("timings.json");
    project.write(&format!("target/sd/cache/ccache/{LEG}.json"), timings.to_string());
    project.run(&["source", "--source", "source", "--out", "out"]).exits(0);
    let plan: ReleasePlan = files::read_json(&project.path("out/sd-plan.json")).unwrap();
    let seconds = &plan.leg(LEG).unwrap().shards.seconds_by_object;
    assert_eq!(seconds.len(), 8);
    seconds
        .iter()
        .for_each(|(object, seconds)| assert_eq!(timings["objects"][object]["seconds"], *seconds));
}
