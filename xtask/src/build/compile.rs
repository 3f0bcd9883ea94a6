//! Fills in the leg's plan for this machine and source, and runs it.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use reqwest::Url;

use super::cmake::{BuildTree, Log};
use super::plan::{self, Compilers, Conditions, MachineFacts};
use super::schedule::{Forecast, measure};
use super::toolchain::{CompilerKind, Headers};
use super::{Build, BuildRequest, build_folder, ccache, fingerprint, plugins, reuse, sync};
use crate::host::{console, files};

pub(super) fn run(build: &Build<'_>, headers: &[Headers], log: &mut Log) -> Result<BuildTree> {
    let (BuildRequest { config, workspace, leg, .. }, source) = (build.request, &build.source);
    let step = console::step(format!("Configuring {}", leg.id));
    let folder = workspace.folder_of(&leg.id);
    let (tree, output) = (folder.join("src"), build_folder::of(workspace, leg)?);
    let listed = source.files()?;
    let (conditions, mut machine) = (conditions(build)?, machine(build, headers)?);
    // The plan names the compilers, and then takes their fingerprint.
    let draft = plan::complete(&config.presets, leg, &conditions, &machine)?;
    machine.fingerprint = fingerprint::of(build, &draft, &listed)?;
    let invocation = plan::complete(&config.presets, leg, &conditions, &machine)?;
    console::note(if invocation.has_plugins() {
        "backends are plugins"
    } else {
        "backends are linked in"
    });
    let configuration = reuse::configuration(build, &invocation, &machine.fingerprint)?;
    reuse::in_folder(&output, &configuration, || {
        sync::update(&listed.iter().map(|it| (it.clone(), source.tree.join(it))).collect(), &tree)?;
        files::remove(&folder.join(ccache::LOG))?;
        if build.ccache.is_some() {
            // A cached object can bring the header list of the folder that compiled it, and Ninja
            // would then miss a change. Without its lists it asks ccache, which goes by content.
            files::remove(&output.join(".ninja_deps"))?;
        }
        let started = Instant::now();
        let cmake = BuildTree::configure(leg, &build.tools, &invocation, [&tree, &output], log)?;
        drop(step);
        compile(build, &cmake, log)?;
        ccache::keep_only_what_was_used(build, &invocation, started);
        Ok(cmake)
    })
}

fn compile(build: &Build<'_>, cmake: &BuildTree, log: &mut Log) -> Result<()> {
    let (&BuildRequest { config, workspace, leg, shard, .. }, jobs) = (build.request, build.jobs);
    let _step = console::step(format!("Compiling with {jobs} jobs"));
    console::note(format!("log: {}", log.path.display()));
    let forecast = Forecast::new(config, workspace, leg, &build.source)?;
    let mut objects = cmake.objects()?;
    forecast.sort(&mut objects);
    if let Some(shard) = shard {
        cmake.compile(&shard.share(objects, &forecast), jobs, log)?;
    } else {
        cmake.compile(&objects, jobs, log)?;
        cmake.link(jobs, log)?;
    }
    measure::store(build, cmake, &forecast)
}

fn conditions<'a>(build: &'a Build<'_>) -> Result<Conditions<'a>> {
    let (stamp, sdk) = (&build.source.stamp, build.tools.sdk.as_ref());
    Ok(Conditions {
        tag: &stamp.tag,
        commit: Some(&stamp.source_commit),
        source_has_plugins: plugins::are_supported(&build.source.tree, &build.request.leg.promise)?,
        sdk: sdk.map(|sdk| files::slashed(&sdk.root)),
        clang_folder: sdk.and_then(|sdk| sdk.clang_folder.as_deref()).map(files::slashed),
        mingw: matches!(build.tools.compiler.kind, CompilerKind::Mingw { .. }),
    })
}

fn machine<'a>(build: &Build<'_>, headers: &'a [Headers]) -> Result<MachineFacts<'a>> {
    let (BuildRequest { workspace, shard, objects, .. }, compiler) =
        (build.request, &build.tools.compiler);
    Ok(MachineFacts {
        work: files::slashed(&workspace.work),
        cache: files::slashed(&workspace.cache),
        ninja: files::slashed(&build.tools.build.ninja),
        ccache: build.ccache.as_deref().map(files::slashed),
        fingerprint: String::new(),
        source_date: build.source.stamp.source_date.as_second().to_string(),
        downloads: headers.iter().map(|headers| &headers.download).collect(),
        compilers: match &compiler.kind {
            CompilerKind::Mingw { cc, cxx } => {
                Compilers::Mingw { cc: files::slashed(cc), cxx: files::slashed(cxx) }
            }
            _ if compiler.departure.is_some() => Compilers::FromEnvironment,
            _ => Compilers::OfLeg,
        },
        objects: objects.as_deref().map(url_of).transpose()?,
        is_shard: shard.is_some(),
    })
}

fn url_of(folder: &Path) -> Result<String> {
    files::create_folder(folder)?;
    let url = Url::from_file_path(folder).ok();
    let url = url.with_context(|| format!("{} is not absolute", folder.display()))?;
    // A URL may hold these, but ccache reads them as a variable, an attribute and a shard.
    Ok(url.as_str().replace('$', "%24").replace('|', "%7C").replace('*', "%2A"))
}
