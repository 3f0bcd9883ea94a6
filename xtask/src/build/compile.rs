//! Fills in the leg's plan for this machine and source, and runs it.

use std::path::Path;

use anyhow::{Context, Result};
use reqwest::Url;

use super::cmake::{BuildTree, Log};
use super::plan::{self, Compilers, Conditions, MachineFacts};
use super::toolchain::{CompilerKind, Headers};
use super::{Build, BuildRequest, build_folder, ccache, jobs, plugins, sync};
use crate::host::{console, files};
use crate::usage_error;

pub(super) fn run<'a>(build: &'a Build<'_>, headers: &[Headers]) -> Result<BuildTree<'a>> {
    let (BuildRequest { config, workspace, leg, .. }, source) = (build.request, &build.source);
    let step = console::step(format!("Configuring {}", leg.id));
    let folder = workspace.folder_of(&leg.id);
    let (tree, output) = (folder.join("src"), build_folder::of(workspace, leg)?);
    let listed = source.files()?.into_iter();
    sync::update(&listed.map(|file| (file.clone(), source.tree.join(file))).collect(), &tree)?;

    let machine = machine(build, headers)?;
    let invocation = plan::complete(&config.presets, leg, &conditions(build, &tree)?, &machine)?;
    console::note(if invocation.has_plugins() {
        "backends are plugins"
    } else {
        "backends are linked in"
    });
    files::remove(&folder.join(ccache::LOG))?;
    if machine.ccache.is_some() {
        // A cached object can bring the header list of the folder that compiled it, and Ninja
        // would then miss a change. Without its lists it asks ccache, which goes by content.
        files::remove(&output.join(".ninja_deps"))?;
    }
    let mut log = Log::create(folder.join("build.log"))?;
    let cmake = BuildTree::configure(leg, &build.tools, &invocation, [&tree, &output], &mut log)?;
    drop(step);

    let jobs = build.request.jobs.unwrap_or_else(jobs::for_this_machine);
    let _step = console::step(format!("Compiling with {jobs} jobs"));
    console::note(format!("log: {}", log.path.display()));
    let targets = match build.request.shard {
        Some(shard) => shard.share(cmake.objects()?, leg.promise.gfx.len()),
        None => cmake.root_names(),
    };
    // With no targets Ninja would build everything.
    if !targets.is_empty() {
        cmake.compile(&targets, jobs, &mut log)?;
    }
    Ok(cmake)
}

fn conditions<'a>(build: &'a Build<'_>, tree: &Path) -> Result<Conditions<'a>> {
    let (stamp, sdk) = (&build.source.stamp, build.tools.sdk.as_ref());
    Ok(Conditions {
        tag: &stamp.tag,
        commit: Some(&stamp.source_commit),
        source_has_plugins: plugins::are_supported(tree, &build.request.leg.promise)?,
        sdk: sdk.map(|sdk| files::slashed(&sdk.root)),
        clang_folder: sdk.and_then(|sdk| sdk.clang_folder.as_deref()).map(files::slashed),
        mingw: matches!(build.tools.compiler.kind, CompilerKind::Mingw { .. }),
    })
}

fn machine<'a>(build: &Build<'_>, headers: &'a [Headers]) -> Result<MachineFacts<'a>> {
    let (BuildRequest { workspace, shard, objects, .. }, compiler) =
        (build.request, &build.tools.compiler);
    let ccache = which::which("ccache").ok();
    match (&ccache, shard) {
        (Some(_), _) => {}
        (None, Some(_)) => {
            return Err(usage_error!("--shard needs ccache on PATH; `doctor` says how to get it"));
        }
        (None, None) => {
            console::note("ccache is not on PATH, so nothing is kept for builds in other folders")
        }
    }
    let url_of = |folder: &Path| {
        files::create_folder(folder)?;
        Url::from_file_path(folder)
            .ok()
            .map(String::from)
            .with_context(|| format!("{} is not absolute", folder.display()))
    };
    Ok(MachineFacts {
        work: files::slashed(&workspace.work),
        cache: files::slashed(&workspace.cache),
        ninja: files::slashed(&build.tools.build.ninja),
        ccache: ccache.as_deref().map(files::slashed),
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
