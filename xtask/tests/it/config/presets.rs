//! The presets are real ones: CMake itself reads them to the same values.

use std::collections::BTreeMap;
use std::process::Command;

use xtask::config::Config;
use xtask::model::{Cache, Product};

use crate::harness::fixture::{BUILD_TOOLS, PATH};
use crate::harness::{Project, Run, copy_folder};

#[test]
fn plain_cmake_reaches_the_same_cache_for_every_leg() {
    let project = Project::new();
    project.write(
        "empty/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.23)\nproject(empty NONE)\n",
    );
    copy_folder(&project.path("cmake-presets"), &project.path("empty"));
    let config = Config::load(&project.path("targets.toml")).unwrap();
    let plan = project.run(&["plan", "--json"]).exits(0).json();
    for (leg, planned) in config.legs.iter().zip(plan["legs"].as_array().unwrap()) {
        let mut cmake = Command::new(&BUILD_TOOLS.cmake);
        cmake.args(["--preset", &leg.preset, "-B", &leg.id]).env("PATH", &*PATH);
        Run::of(cmake.current_dir(project.path("empty"))).exits(0);

        let written = project.read(&format!("empty/{}/CMakeCache.txt", leg.id));
        let entries = written
            .lines()
            .filter_map(|line| Some((line.split_once(':')?.0, line.split_once('=')?.1)));
        let cmakes: BTreeMap<&str, &str> = entries.collect();
        let mut ours = Cache::new();
        config.presets.lay_over(&mut ours, &leg.preset).unwrap();
        for (name, value) in &ours {
            assert_eq!(cmakes.get(&**name), Some(&&**value), "{name} of {}", leg.id);
            // The library product lays further presets over the leg's own.
            if leg.promise.product == Product::Programs {
                assert_eq!(planned["cmake"]["cache"][name], *value, "{name} of {}", leg.id);
            }
        }
        let mut switches =
            cmakes.keys().filter(|it| it.starts_with("SD_") || it.starts_with("GGML_"));
        assert_eq!(switches.find(|name| !ours.contains_key(**name)), None, "in {}", leg.id);
    }
}

#[test]
fn what_cmake_would_read_otherwise_is_refused() {
    let cases = [
        ("\"inherits\": \"base\"", "\"inherits\": \"bsae\"", "did you mean `base`?"),
        ("\"inherits\": \"base\"", "\"inherits\": \"linux\"", "inherits from itself"),
        ("\"Release\"", "\"$env{TYPE}\"", "uses a macro"),
        ("\"Ninja\"", "\"Xcode\"", "builds use Ninja"),
        ("\"hidden\": true", "\"environment\": {}", "unknown field `environment`"),
    ];
    for (old, new, message) in cases {
        let project = Project::new();
        project.edit("cmake-presets/platforms.json", old, new);
        project.run(&["check"]).exits(2).says(message);
    }
}
