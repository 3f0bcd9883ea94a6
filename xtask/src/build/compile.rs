//! Completes the leg's plan for this machine, and runs it from an empty build folder.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use rayon::prelude::*;
use reqwest::Url;

use super::Build;
use super::ccache::{self, compiler_id};
use super::cmake::{BuildTree, Log};
use super::schedule::times;
use crate::host::{console, files};
use crate::model::Invocation;
use crate::plan::{Compilers, MachineFacts, SdkPlace};
use crate::toolchain::{CompilerKind, Headers};

/// A build folder in which Ninja knows what to compile: all of the leg, or this shard's share.
pub(super) struct Configured {
    pub cmake: BuildTree,
    invocation: Invocation,
    started: Instant,
}

pub(super) fn configure(
    build: &Build<'_>,
    headers: &[Headers],
    log: &mut Log,
) -> Result<Configured> {
    let Build { request, leg, source, planned, .. } = build;
    let _step = console::step(format!("Configuring {}", leg.id));
    let presets = &request.config.presets;
    let mut machine = machine(build, headers)?;
    // The compilers' id depends on the invocation, so the invocation is completed twice.
    let draft = machine.complete(&planned.invocation, presets, leg)?;
    machine.compiler_id = compiler_id::of(build, &draft)?;
    let invocation = machine.complete(&planned.invocation, presets, leg)?;
    let layout = if invocation.has_plugins() { "plugins" } else { "linked in" };
    console::note(format!("backends are {layout}"));
    // The copy's path stays the same from tag to tag, which the compiler cache needs.
    let copy = build.folder.join("src");
    source
        .files
        .par_iter()
        .try_for_each(|file| files::copy(&source.tree.join(file), &copy.join(file)))?;
    let started = Instant::now();
    let cmake = BuildTree::configure(build, &invocation, log)?;
    let all = times::longest_first(build, cmake.objects.keys().cloned().collect());
    cmake.write_build_file(&match request.shard.zip(request.objects.as_ref()) {
        Some((shard, folder)) => shard.share(folder, all),
        None => all.into_iter().map(|(object, _)| object).collect(),
    })?;
    Ok(Configured { cmake, invocation, started })
}

pub(super) fn run(build: &Build<'_>, configured: &Configured, log: &mut Log) -> Result<()> {
    let Configured { cmake, invocation, started } = configured;
    let _step = console::step(format!("Compiling with {} jobs", build.jobs));
    console::note(format!("log: {}", log.path.display()));
    let compiled = cmake.compile(log);
    times::record(build, cmake);
    compiled?;
    if build.request.shard.is_none() {
        if build.ccache.is_some() {
            cmake.redo_uncacheable(log)?;
        }
        cmake.link(log)?;
        ccache::keep_only_what_was_used(build, invocation, *started);
    }
    Ok(())
}

fn machine<'a>(build: &Build<'_>, headers: &'a [Headers]) -> Result<MachineFacts<'a>> {
    let Build { request, tools, .. } = build;
    Ok(MachineFacts {
        work: files::slashed(&request.workspace.work),
        cache: files::slashed(&request.workspace.cache),
        ninja: files::slashed(&tools.build.ninja),
        ccache: build.ccache.as_deref().map(files::slashed),
        compiler_id: String::new(),
        sdk: tools.sdk.as_ref().map(|sdk| SdkPlace {
            root: files::slashed(&sdk.root),
            compiler_folder: sdk.clang_folder.as_deref().map(files::slashed),
        }),
        source_date: build.source.stamp.source_date.as_second().to_string(),
        downloads: headers.iter().map(|headers| &headers.download).collect(),
        compilers: match &tools.compiler.kind {
            CompilerKind::Mingw { cc, cxx } => {
                Compilers::Mingw { cc: files::slashed(cc), cxx: files::slashed(cxx) }
            }
            _ if tools.compiler.local_only.is_some() => Compilers::FromEnvironment,
            _ => Compilers::OfLeg,
        },
        objects: request.objects.as_deref().map(url_of).transpose()?,
        is_shard: request.shard.is_some(),
    })
}

fn url_of(folder: &Path) -> Result<String> {
    files::create_folder(folder)?;
    let url = Url::from_file_path(folder).ok();
    let url = url.with_context(|| format!("{} is not absolute", folder.display()))?;
    // A URL may hold these characters, but ccache reads them as a variable, an attribute and a shard.
    Ok(url.as_str().replace('$', "%24").replace('|', "%7C").replace('*', "%2A"))
}
