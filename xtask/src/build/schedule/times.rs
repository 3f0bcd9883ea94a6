//! How long each object takes to compile: as it was last measured, or else by a guess from its name.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::build::Build;
use crate::build::ccache::Calls;
use crate::build::cmake::BuildTree;
use crate::formats::Timings;
use crate::host::{console, files};

/// Seconds on one core in real HIP and CUDA builds, by the first text that an object's name contains.
const HOST_COSTS: &[(&str, f64)] = &[
    ("stable-diffusion.cpp.o", 110.0),
    ("vocab", 45.0),
    ("examples/", 25.0),
    ("/ops.cpp", 20.0),
    ("stable-diffusion.dir", 8.0),
    ("repack.cpp", 5.0),
    (".cpp", 2.0),
];
/// The same for kernels, for each GPU target.
const KERNEL_COSTS: &[(&str, f64)] = &[
    ("/mmv", 80.0),
    ("mmq-instance", 70.0),
    ("/argsort", 50.0),
    ("fattn-tile-instance", 45.0),
    ("fattn-mma", 40.0),
    ("-instance", 25.0),
    ("", 6.0),
];

/// The start of the names of the files in which shards hand on their times.
const FROM_SHARD: &str = "seconds-";

type SecondsByObject = BTreeMap<String, f64>;

/// Pairs each object with its seconds. The longest come first, so that no core is left alone with
/// one at the end.
pub fn longest_first(build: &Build<'_>, objects: Vec<String>) -> Vec<(String, f64)> {
    let measured = earlier(build);
    let gpu_targets = build.leg.promise.gfx.len().max(1);
    let mut timed = Vec::from_iter(objects.into_iter().map(|object| {
        let seconds = measured.get(&object).copied().unwrap_or_else(|| guess(&object, gpu_targets));
        (object, seconds)
    }));
    timed.sort_by(|(_, first), (_, second)| second.total_cmp(first));
    timed
}

/// Keeps the times of whatever was compiled, even by a build that then failed.
pub fn record(build: &Build<'_>, cmake: &BuildTree) {
    if let Err(error) = try_to_record(build, cmake) {
        console::warning(format!("the compile times were not recorded: {error:#}"));
    }
}

fn try_to_record(build: &Build<'_>, cmake: &BuildTree) -> Result<()> {
    let request = build.request;
    let calls = Calls::read(&build.folder);
    let mut measured = cmake.ninja.durations()?;
    measured.retain(|object, _| {
        cmake.objects.get(object).is_some_and(|command| !calls.always_hit(&command.file))
    });
    let mut all = earlier(build);
    if let Some(folder) = &request.objects {
        // A shard leaves the leg's timings as they are, because all shards must divide the work alike.
        if let Some(shard) = request.shard {
            return files::write_json(&folder.join(format!("{FROM_SHARD}{shard}.json")), &measured);
        }
        for file in files::matching(folder, &format!("{FROM_SHARD}*.json"))? {
            // One shard's damaged file must not cost the times of the others.
            all.extend(files::read_json::<SecondsByObject>(&folder.join(file)).unwrap_or_default());
        }
    }
    all.extend(measured);
    // The plan takes these for the whole leg, so an object that a failed build never reached is guessed.
    let gpu_targets = build.leg.promise.gfx.len().max(1);
    let seconds_of =
        |object: &String| all.get(object).copied().unwrap_or_else(|| guess(object, gpu_targets));
    let all = cmake.objects.keys().map(|object| (object.clone(), seconds_of(object))).collect();
    files::write_json(
        &Timings::path(request.workspace, &build.leg.id),
        &Timings::new(build.jobs, all),
    )
}

/// The plan and the leg's compiler cache each carry the times, and GitHub may evict either.
fn earlier(build: &Build<'_>) -> SecondsByObject {
    let mut seconds = Timings::read(build.request.workspace, &build.leg.id).seconds_by_object();
    seconds.extend(build.planned.shards.seconds_by_object.clone());
    seconds
}

fn guess(object: &str, gpu_targets: usize) -> f64 {
    let cost_in = |costs: &[(&str, f64)]| {
        costs.iter().find(|(text, _)| object.contains(text)).map_or(1.0, |&(_, seconds)| seconds)
    };
    if object.contains(".cu.") {
        cost_in(KERNEL_COSTS) * gpu_targets as f64
    } else {
        cost_in(HOST_COSTS)
    }
}
