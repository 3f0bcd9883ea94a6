//! The one sequence that takes any leg from a source to a gated asset.

mod build_folder;
mod ccache;
mod cmake;
mod compile;
mod finish;
mod jobs;
pub mod pack;
pub mod plan;
mod plugins;
mod shard;
pub mod sizes;
pub mod source;
mod stage;
mod sync;
pub mod toolchain;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::ccache::HitRate;
pub use self::finish::Finished;
pub use self::shard::Shard;
use self::source::Source;
use self::stage::Built;
use self::toolchain::{Headers, Tools};
use crate::config::Config;
use crate::host::{Workspace, console, files};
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
    /// Why the result could not be released, as far as is known before compiling.
    local_only: Vec<String>,
}

/// Compiles, stages, packs and gates. The asset reaches `out` only if it passed. A shard has none.
pub fn run(request: &BuildRequest<'_>) -> Result<(Option<Finished>, Option<HitRate>)> {
    let (build, &BuildRequest { config, workspace, leg, .. }) = (prepare(request)?, request);
    let (Build { source, tools, .. }, folder) = (&build, workspace.folder_of(&leg.id));
    let lock = files::lock(&folder)?;
    lock.share_with_children()?;
    let asset = request.out.join(leg.asset(&source.stamp.tag));
    match request.shard {
        // An object that is already built would never reach the cache.
        Some(_) => files::remove(&build_folder::of(workspace, leg)?)?,
        None => finish::set_aside(&asset)?,
    }
    let headers = Headers::provide(config, workspace, leg, &downloads_for(leg, source)?)?;
    let cmake = compile::run(&build, &headers)?;
    let built = Built { config, leg, source, tools, headers: &headers, cmake: &cmake };
    let finished = request.shard.is_none().then(|| finish::finish(&build, &built, &asset));
    Ok((finished.transpose()?, ccache::hit_rate(&folder)?))
}

/// The quickest checks come first, so that a refusal does not wait for a download.
fn prepare<'a>(request: &'a BuildRequest<'a>) -> Result<Build<'a>> {
    let &BuildRequest { config, workspace, leg, .. } = request;
    require_usable_path(&workspace.work, "--work-dir")?;
    require_usable_path(&workspace.cache, "--cache-dir")?;
    build_folder::of(workspace, leg)?;
    request.sdk.map_or(Ok(()), |sdk| require_usable_path(sdk, "--sdk"))?;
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

    let source = source::obtain(config, workspace, request.source, request.tag)?;
    source.require_fixes(leg)?;
    make_local(source.local_only())?;

    let _step = console::step("Preparing the toolchain");
    let tools = Tools::for_request(request)?;
    console::note(tools.description());
    make_local(tools.departures())?;
    Ok(Build { request, source, tools, local_only })
}

/// CMake splits a path at `;`, and may then delete the folder that the first part names. The other
/// characters are syntax to CMake, to Ninja or in a search path.
fn require_usable_path(path: &Path, flag: &str) -> Result<()> {
    let special = if cfg!(windows) { ";$[]" } else { ";$[]\"\\|<>:" };
    let text = path.to_string_lossy();
    match text.chars().find(|&it| special.contains(it) || it.is_control()) {
        Some(found) => Err(usage_error!(
            "CMake cannot work in {text}, because of the {found:?}; pass {flag} with another folder"
        )),
        None => Ok(()),
    }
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
