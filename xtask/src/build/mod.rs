//! The one sequence that takes any leg from a source to a gated asset.

mod build_folder;
mod ccache;
mod cmake;
mod compile;
mod fingerprint;
mod finish;
pub mod pack;
mod paths;
pub mod plan;
mod plugins;
mod profiles;
pub mod recipe;
mod reuse;
pub mod schedule;
pub mod sign;
pub mod sizes;
pub mod source;
mod stage;
mod sync;
pub mod toolchain;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

pub use self::ccache::HitRate;
use self::cmake::Log;
pub use self::finish::Finished;
use self::pack::ChunkCache;
pub use self::schedule::Shard;
use self::source::Source;
use self::stage::Built;
use self::toolchain::{Headers, Store, Tools};
use crate::config::Config;
use crate::host::{Workspace, console, disk, files};
use crate::model::{Download, Leg, Tag};
use crate::usage_error;

pub struct BuildRequest<'a> {
    pub config: &'a Config,
    pub workspace: &'a Workspace,
    pub leg: &'a Leg,
    /// How `leg` differs from the configured one, if it does.
    pub narrowed: Option<String>,
    /// A name in `[sources]`, a folder or an archive.
    pub source: Option<&'a str>,
    pub tag: Option<&'a Tag>,
    /// An installed SDK, in place of the pinned one.
    pub sdk: Option<&'a Path>,
    /// Whether anything that makes the result local-only is an error.
    pub for_release: bool,
    pub jobs: Option<usize>,
    /// Only this share of the objects is compiled, and nothing is packed.
    pub shard: Option<Shard>,
    /// Where shards leave their objects and the finishing job finds them.
    pub objects: Option<PathBuf>,
    pub out: PathBuf,
}

/// A request whose source and tools are at hand.
struct Build<'a> {
    request: &'a BuildRequest<'a>,
    source: Source,
    tools: Tools,
    ccache: Option<PathBuf>,
    jobs: usize,
    /// The leg's profiles that this machine can make.
    profiles: Vec<Leg>,
    /// Why the result could not be released, as far as is known before compiling.
    local_only: Vec<String>,
}

pub struct Outcome {
    /// The whole bundle, and then its profiles. A shard has none.
    pub assets: Vec<Finished>,
    /// One error for each profile that could not be made.
    pub failures: Vec<anyhow::Error>,
    pub hit_rate: Option<HitRate>,
}

/// Compiles, stages, packs and gates. An asset reaches `out` only if it passed.
pub fn run(request: &BuildRequest<'_>) -> Result<Outcome> {
    let mut folders = Vec::from(request.workspace.folders());
    folders.push((&request.out, "--out"));
    folders.extend(request.objects.as_deref().map(|folder| (folder, "--objects")));
    run_steps(request).map_err(|error| disk::explain(error, &folders))
}

fn run_steps(request: &BuildRequest<'_>) -> Result<Outcome> {
    let (build, &BuildRequest { config, workspace, leg, .. }) = (prepare(request)?, request);
    let (Build { source, tools, .. }, folder) = (&build, workspace.folder_of(&leg.id));
    let _lock = files::lock(&folder)?;
    files::create_folder(&folder)?;
    match request.shard {
        // An object that is already built would never reach the cache.
        Some(_) => files::remove(&build_folder::of(workspace, leg)?)?,
        None => finish::clear_the_way(&build)?,
    }
    let headers = Headers::provide(config, workspace, leg, &downloads_for(leg, source)?)?;
    let follows_shards = follows_shards(request)?;
    let mut log = Log::create(folder.join("build.log"))?;
    let cmake = compile::run(&build, &headers, &mut log)?;
    let hit_rate = ccache::hit_rate(&folder)?;
    if follows_shards {
        ccache::warn_of_lost_shards(hit_rate);
    }
    let chunks = (!build.profiles.is_empty()).then(|| ChunkCache::new_in(&folder)).transpose()?;
    let (headers, vendor_hashes, chunks) = (&*headers, &Mutex::default(), chunks.as_ref());
    let built = Built { config, leg, source, tools, headers, cmake: &cmake, vendor_hashes, chunks };
    let mut outcome = Outcome { assets: Vec::new(), failures: Vec::new(), hit_rate };
    if request.shard.is_none() {
        outcome.assets.push(finish::finish(&build, &built)?);
        profiles::finish_all(&build, &built, &mut log, &mut outcome);
    }
    Ok(outcome)
}

/// A script may pass `--objects` to every leg, whether or not it has shards.
fn follows_shards(request: &BuildRequest<'_>) -> Result<bool> {
    match (&request.objects, request.shard) {
        (Some(objects), None) => Ok(request.leg.ci.shards > 1 || !files::list(objects)?.is_empty()),
        _ => Ok(false),
    }
}

/// The quickest checks come first, so that a refusal does not wait for a download.
fn prepare<'a>(request: &'a BuildRequest<'a>) -> Result<Build<'a>> {
    let &BuildRequest { config, workspace, leg, .. } = request;
    paths::check(request)?;
    build_folder::of(workspace, leg)?;
    let mut local_only = Vec::new();
    let mut make_local = |reasons: Vec<String>| {
        if request.for_release && !reasons.is_empty() {
            return Err(usage_error!(
                "--release forbids a local-only build: {}",
                reasons.join("\n")
            ));
        }
        local_only.extend(reasons);
        Ok(())
    };
    make_local(Vec::from_iter(request.narrowed.clone()))?;
    Tools::require_compiler(leg)?;

    let source = source::prepare(config, workspace, request.source, request.tag)?;
    source.require_fixes(leg)?;
    make_local(source.local_only())?;

    let _step = console::step("Preparing the toolchain");
    let mut store = Store::open(config, workspace)?;
    let ccache = ccache::provide(request, &mut store)?;
    let tools = Tools::for_request(request, store)?;
    for program in [&tools.build.cmake, &tools.build.ninja] {
        paths::require_usable(program, "take its folder off PATH")?;
    }
    console::note(tools.description());
    make_local(tools.departures())?;
    let jobs = request.jobs.unwrap_or_else(schedule::jobs::for_this_machine);
    let profiles = profiles::feasible(request, &tools)?;
    Ok(Build { request, source, tools, ccache, jobs, profiles, local_only })
}

fn downloads_for<'a>(leg: &'a Leg, source: &Source) -> Result<Vec<&'a Download>> {
    let mut downloads = Vec::new();
    for download @ Download { name, option, .. } in &leg.downloads {
        if !source.has_option(option)? {
            console::note(format!("the source has no option {option}, so it needs no {name}"));
        } else if download.is_wanted_by(leg) {
            downloads.push(download);
        }
    }
    Ok(downloads)
}
