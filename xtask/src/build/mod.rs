//! The one sequence that takes any leg from a source to a gated asset.
//!
//! Every run starts from an empty folder, so that the compiler cache is all that it reuses.

mod build_folder;
mod ccache;
mod cmake;
mod compile;
mod finish;
pub mod pack;
mod paths;
mod plugins;
mod profiles;
mod schedule;
pub mod sign;
pub mod sizes;
mod stage;

use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Result, ensure};

use self::ccache::Calls;
pub use self::ccache::HitRate;
use self::cmake::Log;
use self::compile::Configured;
pub use self::finish::Finished;
pub use self::schedule::shard::Shard;
use self::stage::Built;
use crate::config::{self, Config};
use crate::host::{Workspace, console, disk, files};
use crate::model::{AssetSpec, Download, Leg, Tag};
use crate::plan::{PlannedLeg, PlannedSource, ReleasePlan, Variant};
use crate::source::{self, Source};
use crate::toolchain::{self, Headers, Store, Tools};
use crate::usage_error;

pub struct BuildRequest<'a> {
    pub config: &'a Config,
    pub workspace: &'a Workspace,
    /// The release's plan. Without one, the build plans its own leg.
    pub plan: Option<&'a ReleasePlan>,
    /// A name in `[sources]`, a folder or an archive.
    pub source: Option<&'a str>,
    pub tag: Option<&'a Tag>,
    /// An installed SDK, in place of the configured one.
    pub sdk: Option<&'a Path>,
    /// Whether anything that makes the result local-only is an error.
    pub for_release: bool,
    pub jobs: Option<usize>,
    /// If much is missing from the compiler cache, the build only lists that in this folder.
    pub fan_out: Option<PathBuf>,
    /// Only this share of the objects is compiled, and nothing is packed.
    pub shard: Option<Shard>,
    /// Where shards leave their objects and the finishing job finds them.
    pub objects: Option<PathBuf>,
    pub out: PathBuf,
}

/// A request whose plan, source and tools are at hand.
struct Build<'a> {
    request: &'a BuildRequest<'a>,
    leg: &'a Leg,
    planned: PlannedLeg,
    source: Source,
    tools: Tools,
    ccache: Option<PathBuf>,
    jobs: usize,
    /// Holds the leg's copy of the source, its log and its staged bundles.
    folder: PathBuf,
    cmake_folder: PathBuf,
    /// The leg's profiles that this machine can make.
    profiles: Vec<AssetSpec>,
    /// Why the result could not be released, as far as is known before compiling.
    local_only: Vec<String>,
    /// Set if the SDK has parts that only staging needs, which this store is yet to install.
    store: Option<Store>,
}

#[derive(Default)]
pub struct Outcome {
    /// The whole bundle, and then its profiles. A shard has none.
    pub assets: Vec<Finished>,
    /// One error for each profile that could not be made.
    pub failures: Vec<anyhow::Error>,
    pub hit_rate: Option<HitRate>,
    /// How many shards are to compile the leg, if this run has left the work to shards.
    pub shards: Option<u32>,
}

/// Compiles, stages, packs and gates. An asset reaches `out` only if it passed.
pub fn run(request: &BuildRequest<'_>, variant: &Variant) -> Result<Outcome> {
    let mut folders = Vec::from(request.workspace.folders());
    folders.push((&request.out, "--out"));
    folders.extend(request.objects.as_deref().map(|folder| (folder, "--objects")));
    run_with_or_without_plugins(request, variant).map_err(|error| disk::explain(error, &folders))
}

/// Without plugins a bundle serves fewer processors, which only a maintainer may decide for a release.
fn run_with_or_without_plugins(request: &BuildRequest<'_>, variant: &Variant) -> Result<Outcome> {
    let mut build = prepare(request, variant)?;
    let error = match run_steps(&mut build) {
        Err(error) if build.planned.invocation.has_plugins() && plugins::were_refused(&error) => {
            error
        }
        outcome => return outcome,
    };
    let advice = format!(
        "this source cannot build the backends as plugins; to link them in, which loses the CPU \
         variants for older processors, set linked = true on the leg or the source in {}",
        config::FILE_NAME
    );
    if request.for_release || request.plan.is_some() {
        return Err(error.context(advice));
    }
    console::warning(advice);
    let mut linked = variant.clone();
    linked.link_backends_in();
    run_steps(&mut prepare(request, &linked)?)
}

fn run_steps(build: &mut Build<'_>) -> Result<Outcome> {
    let Build { request, leg, .. } = *build;
    let folder = &build.folder.clone();
    let _lock = files::lock(folder)?;
    files::remove(&build.cmake_folder)?;
    files::recreate_folder(folder)?;
    if request.shard.is_none() {
        finish::set_earlier_assets_aside(build)?;
    }
    let downloads = downloads_for(leg, &build.source)?;
    let headers = Headers::provide(request.config, request.workspace, leg, &downloads)?;
    let follows_shards = follows_shards(build)?;
    let mut log = Log::create(folder.join("build.log"))?;
    let configured = compile::configure(build, &headers, &mut log)?;
    if let Some(objects) = &request.fan_out
        && let Some(count) = schedule::shard::fan_out(build, &configured.cmake, objects)?
    {
        return Ok(Outcome { shards: Some(count), ..Outcome::default() });
    }
    compile_and_complete_sdk(build, &configured, &mut log)?;
    let mut outcome = Outcome { hit_rate: Calls::read(folder).hit_rate(), ..Outcome::default() };
    if follows_shards {
        ccache::warn_of_lost_shards(outcome.hit_rate);
    }
    if request.shard.is_some() {
        return Ok(outcome);
    }
    let asset = build.planned.whole_bundle();
    let built = Built { build, asset, headers: &headers, cmake: &configured.cmake };
    finish::all(&built, &mut log, &mut outcome)?;
    Ok(outcome)
}

/// The rest of the SDK is downloaded while the processors compile.
fn compile_and_complete_sdk(
    build: &mut Build<'_>,
    configured: &Configured,
    log: &mut Log,
) -> Result<()> {
    let Some(mut store) = build.store.take() else { return compile::run(build, configured, log) };
    let leg = build.leg;
    build.tools.sdk = thread::scope(|scope| {
        let sdk = scope.spawn(|| toolchain::install_sdk(&mut store, leg));
        compile::run(build, configured, log)?;
        sdk.join().expect("installing does not panic")
    })?;
    let earlier_reasons = build.tools.local_only();
    build.local_only.retain(|reason| !earlier_reasons.contains(reason));
    build.tools.downloads = store.used;
    add_local_only(build.request, &mut build.local_only, build.tools.local_only())
}

fn add_local_only(
    request: &BuildRequest<'_>,
    all: &mut Vec<String>,
    reasons: Vec<String>,
) -> Result<()> {
    if request.for_release && !reasons.is_empty() {
        return Err(usage_error!("--release forbids a local-only build: {}", reasons.join("\n")));
    }
    all.extend(reasons);
    Ok(())
}

/// A script may pass `--objects` to every leg, whether or not the leg has shards.
fn follows_shards(build: &Build<'_>) -> Result<bool> {
    match (&build.request.objects, build.request.shard) {
        (Some(objects), None) => {
            Ok(build.planned.shards.count > 1 || !files::list(objects)?.is_empty())
        }
        _ => Ok(false),
    }
}

/// The quickest checks come first, so that a refusal does not wait for a download.
fn prepare<'a>(request: &'a BuildRequest<'a>, variant: &'a Variant) -> Result<Build<'a>> {
    let &BuildRequest { config, workspace, .. } = request;
    let leg = &variant.leg;
    paths::check(request)?;
    let cmake_folder = build_folder::of(workspace, leg)?;
    let mut local_only = Vec::new();
    add_local_only(request, &mut local_only, variant.differences.clone())?;
    Tools::require_compiler(leg)?;

    let source = source::obtain(config, workspace, request.source, request.tag)?;
    source.require_fixes(leg)?;
    add_local_only(request, &mut local_only, source.local_only())?;
    let planned = planned_leg(request, variant, &source)?;

    let _step = console::step("Preparing the toolchain");
    if let (Some(signer), true, None) = (&leg.signer, request.for_release, request.shard) {
        sign::try_out(config, workspace, signer)?;
    }
    let mut store = Store::open(config, workspace)?;
    store.needs_hashes = request.for_release;
    let ccache = ccache::provide(request, &mut store)?;
    let installs_more = request.shard.is_none()
        && request.sdk.is_none()
        && toolchain::has_parts_for_staging(&store, leg)?;
    let tools = Tools::provide(config, leg, request.sdk, &mut store)?;
    for program in [&tools.build.cmake, &tools.build.ninja] {
        toolchain::require_usable(program, "take its folder off PATH")?;
    }
    console::note(tools.description());
    add_local_only(request, &mut local_only, tools.local_only())?;
    Ok(Build {
        profiles: profiles::feasible(request, &planned, &tools)?,
        jobs: request.jobs.unwrap_or_else(schedule::jobs::for_this_machine),
        folder: workspace.folder_of(&leg.id),
        store: installs_more.then_some(store),
        request,
        leg,
        planned,
        source,
        tools,
        ccache,
        cmake_folder,
        local_only,
    })
}

/// A leg that differs from the configured one is no part of the release's plan.
fn planned_leg(
    request: &BuildRequest<'_>,
    variant: &Variant,
    source: &Source,
) -> Result<PlannedLeg> {
    if let Some(plan) = request.plan {
        ensure!(
            plan.source.stamp == source.stamp && plan.source.settings == source.settings,
            "the source archive is not the one that was planned; run `source` again"
        );
        if variant.differences.is_empty() {
            return plan.leg(&variant.leg.id).cloned();
        }
    }
    let mut plan = ReleasePlan::new(request.config, PlannedSource::of(source), &[&variant.leg])?;
    Ok(plan.legs.remove(0))
}

/// The leg's downloads that this source has an option for.
pub fn downloads_for<'a>(leg: &'a Leg, source: &Source) -> Result<Vec<&'a Download>> {
    let mut downloads = Vec::new();
    for download @ Download { name, option, .. } in &leg.downloads {
        if !source.has_option(option)? {
            console::note(format!(
                "the source has no option {option}, so the download `{name}` is not used"
            ));
        } else if download.is_wanted_by(leg) {
            downloads.push(download);
        }
    }
    Ok(downloads)
}
