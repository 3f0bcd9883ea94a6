//! Records how long each object took, and which files of the source it read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use super::Forecast;
use crate::build::cmake::BuildTree;
use crate::build::{Build, ccache};
use crate::formats::{TimedObject, Timings};
use crate::host::files;
use crate::model::tree::file_name;

/// By object.
type Seconds = BTreeMap<String, f64>;

/// The start of the names of the files in which shards hand on their times.
const FROM_SHARD: &str = "seconds-";

/// A shard leaves the leg's timings as they are, because all shards must divide the work alike.
pub(in crate::build) fn store(
    build: &Build<'_>,
    cmake: &BuildTree,
    forecast: &Forecast,
) -> Result<()> {
    let request = build.request;
    let sources = cmake.ninja.sources()?;
    let hits = ccache::files_that_hit(&request.workspace.folder_of(&request.leg.id))?;
    let mut seconds = cmake.ninja.durations()?;
    seconds.retain(|object, _| sources.get(object).is_some_and(|it| !hits.contains(file_name(it))));
    if let Some(folder) = &request.objects {
        if let Some(shard) = request.shard {
            return files::write_json(&folder.join(format!("{FROM_SHARD}{shard}.json")), &seconds);
        }
        seconds = from_shards(folder)?.into_iter().chain(seconds).collect();
    }
    let listed = BTreeMap::from_iter(build.source.hashes()?.iter().cloned());
    let (headers, mut positions) = (cmake.ninja.headers()?, BTreeMap::new());
    let mut timings = Timings {
        configuration: forecast.configuration.clone(),
        jobs: build.jobs,
        ..Timings::default()
    };
    for object in cmake.objects()? {
        let mut reads = BTreeSet::new();
        let paths =
            sources.get(&object).into_iter().chain(headers.get(&object).into_iter().flatten());
        for (path, hash) in paths.filter_map(|path| in_source(path, &listed)) {
            if !positions.contains_key(path) {
                positions.insert(path, timings.files.len());
                timings.files.push((path.clone(), hash.clone()));
            }
            reads.insert(positions[path]);
        }
        let earlier = forecast.last.objects.get(&object).and_then(|it| it.seconds);
        let seconds = seconds.get(&object).copied().or(earlier);
        timings.objects.insert(object, TimedObject { seconds, reads: Vec::from_iter(reads) });
    }
    files::write(&Timings::path(request.workspace, &request.leg.id), serde_json::to_vec(&timings)?)
}

fn from_shards(folder: &Path) -> Result<Seconds> {
    let paths = files::matching(folder, &format!("{FROM_SHARD}*.json"))?;
    let read = paths.iter().filter_map(|path| files::read_json::<Seconds>(&folder.join(path)).ok());
    Ok(read.flatten().collect())
}

/// A cached object can name its headers as another folder had them, so only a path's end counts.
fn in_source<'a>(
    path: &str,
    listed: &'a BTreeMap<String, String>,
) -> Option<(&'a String, &'a String)> {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            ".." => drop(parts.pop()),
            "." => {}
            name => parts.push(name),
        }
    }
    let mut starts = (1..parts.len()).filter(|&start| parts[start - 1] == "src");
    starts.find_map(|start| listed.get_key_value(&parts[start..].join("/")))
}
