//! The one sequence that takes any leg from a source to a gated asset.

mod ccache;
pub mod cmake;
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

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use self::ccache::Ccache;
pub use self::ccache::HitRate;
pub use self::finish::Finished;
pub use self::shard::Shard;
use crate::build::cmake::{BuildTree, Log};
use crate::build::plan::Conditions;
use crate::build::source::Source;
use crate::build::stage::Built;
use crate::build::toolchain::{CompilerKind, Headers, Tools};
use crate::config::{Config, is_on};
use crate::host::{Workspace, console, files};
use crate::model::{Invocation, Leg, Os};
use crate::usage_error;

pub struct Build<'a> {
    pub config: &'a Config,
    pub workspace: &'a Workspace,
    pub leg: &'a Leg,
    pub source: &'a Source,
    pub tools: &'a Tools,
    /// Why the result could not be released, as far as is known before compiling.
    pub local_only: Vec<String>,
    /// Whether anything that makes the result local-only is an error.
    pub for_release: bool,
    pub jobs: Option<usize>,
    /// Where shards leave their objects and the finishing job finds them.
    pub objects: Option<PathBuf>,
    pub out: PathBuf,
}

impl Build<'_> {
    /// Compiles, stages, packs and gates. The asset reaches `out` only if it passed.
    pub fn whole(&self) -> Result<(Finished, Option<HitRate>)> {
        let _lock = files::lock(&self.folder())?;
        let asset = self.out.join(self.leg.asset(&self.source.stamp.tag));
        finish::set_aside(&asset)?;
        let headers = self.fetch_headers()?;
        let (cmake, hit_rate) = self.compile(&headers, None)?;
        let Self { config, leg, source, tools, .. } = *self;
        let built = Built { config, leg, source, tools, headers: &headers, cmake: &cmake };
        Ok((finish::finish(self, &built, &asset)?, hit_rate))
    }

    /// Compiles one share of the objects into the compiler cache, and stops.
    pub fn shard(&self, shard: Shard) -> Result<Option<HitRate>> {
        let _lock = files::lock(&self.folder())?;
        // An object that is already built would never reach the cache.
        files::remove(&self.folder().join("build"))?;
        Ok(self.compile(&self.fetch_headers()?, Some(shard))?.1)
    }

    fn folder(&self) -> PathBuf {
        self.workspace.work.join("legs").join(&self.leg.id)
    }

    /// The leg's downloads whose option this source has, and the leg does not turn off.
    fn fetch_headers(&self) -> Result<Vec<Headers>> {
        let mut headers = Vec::new();
        for download in &self.leg.downloads {
            let (name, option) = (&download.name, &download.option);
            if !self.source.has_option(option)? {
                console::note(format!("the source has no option {option}, so it needs no {name}"));
            } else if self.leg.defines.get(option).is_none_or(|value| is_on(value)) {
                headers.push(Headers::fetch(self.workspace, download)?);
            }
        }
        Ok(headers)
    }

    /// Copies them into the leg's folder, where the compiler cache does not mind their path.
    fn offer_headers(&self, headers: &[Headers], invocation: &mut Invocation) -> Result<()> {
        let (folder, mut wanted) = (self.folder().join("headers"), BTreeMap::new());
        for headers in headers {
            let (option, define) = (&headers.download.option, &headers.download.define);
            let files = headers.files()?.into_iter();
            wanted.extend(files.map(|(path, original)| (Path::new(define).join(path), original)));
            invocation.define(option, "ON");
            invocation.define(define, files::slashed(&folder.join(define)));
        }
        sync::update(&wanted, &folder)
    }

    fn compile(
        &self,
        headers: &[Headers],
        shard: Option<Shard>,
    ) -> Result<(BuildTree<'_>, Option<HitRate>)> {
        let step = console::step(format!("Configuring {}", self.leg.id));
        let folder = self.folder();
        let (tree, build) = (folder.join("src"), folder.join("build"));
        let listed = self.source.files()?.into_iter();
        sync::update(&listed.map(|it| (it.clone(), self.source.tree.join(it))).collect(), &tree)?;
        let ccache = Ccache::find(self.workspace, self.leg, &folder)?;
        if ccache.is_none() && shard.is_some() {
            return Err(usage_error!("--shard needs ccache on PATH; `doctor` says how to get it"));
        }
        let mut invocation = self.invocation(&tree)?;
        self.offer_headers(headers, &mut invocation)?;
        hide_folder(self.leg, self.tools, &folder, &mut invocation)?;
        if let Some(ccache) = &ccache {
            ccache.join(&mut invocation, self.objects.as_deref(), shard)?;
            // A cached object can bring the header list of the folder that compiled it, and Ninja
            // would then miss a change. Without its lists it asks ccache, which goes by content.
            files::remove(&build.join(".ninja_deps"))?;
        }
        let mut log = Log::create(folder.join("build.log"))?;
        let cmake =
            BuildTree::configure(self.leg, self.tools, &invocation, [&tree, &build], &mut log)?;
        drop(step);

        let jobs = self.jobs.unwrap_or_else(jobs::for_this_machine);
        let _step = console::step(format!("Compiling with {jobs} jobs"));
        console::note(format!("log: {}", log.path.display()));
        let targets = match shard {
            Some(shard) => shard.share(cmake.objects()?, self.leg.promise.gfx.len()),
            None => cmake.root_names(),
        };
        // With no targets Ninja would build everything.
        if !targets.is_empty() {
            cmake.compile(&targets, jobs, &mut log)?;
        }
        Ok((cmake, ccache.and_then(|ccache| ccache.hit_rate())))
    }

    fn invocation(&self, tree: &Path) -> Result<Invocation> {
        let (stamp, sdk) = (&self.source.stamp, self.tools.sdk.as_ref());
        let compiler = &self.tools.compiler.kind;
        let conditions = Conditions {
            tag: &stamp.tag,
            commit: Some(&stamp.source_commit),
            source_has_plugins: plugins::are_supported(tree, &self.leg.promise)?,
            sdk: sdk.map(|sdk| files::slashed(&sdk.root)),
            clang_folder: sdk.and_then(|sdk| sdk.clang_folder.as_deref()).map(files::slashed),
            mingw: matches!(compiler, CompilerKind::Mingw { .. }),
        };
        let mut invocation = Invocation::new(&self.config.presets, self.leg, &conditions)?;
        ensure!(
            conditions.source_has_plugins || !invocation.has_plugins(),
            "the leg defines GGML_BACKEND_DL, but this source is too old for plugins"
        );
        console::note(if invocation.has_plugins() {
            "backends are plugins"
        } else {
            "backends are linked in"
        });
        // CC and CXX win over the leg's own choice of compiler.
        if self.tools.compiler.departure.is_some() {
            let names = ["CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER"];
            invocation.cache.retain(|name, _| !names.contains(&name.as_str()));
        }
        if let CompilerKind::Mingw { cc, cxx } = compiler {
            invocation.define("CMAKE_C_COMPILER", files::slashed(cc));
            invocation.define("CMAKE_CXX_COMPILER", files::slashed(cxx));
        }
        invocation.export("SOURCE_DATE_EPOCH", stamp.source_date.as_second().to_string());
        Ok(invocation)
    }
}

/// Makes `__FILE__` read `../src/...` wherever the build runs. ccache leaves this flag's value out
/// of its hash. It would not do so behind nvcc's `-Xcompiler`, and MSVC has no such flag.
fn hide_folder(leg: &Leg, tools: &Tools, folder: &Path, invocation: &mut Invocation) -> Result<()> {
    if leg.promise.os == Os::Windows && !matches!(tools.compiler.kind, CompilerKind::Mingw { .. }) {
        return Ok(());
    }
    let flag = format!("-ffile-prefix-map={}=..", folder.display());
    for name in ["CFLAGS", "CXXFLAGS", "HIPFLAGS", "OBJCFLAGS"] {
        invocation.export(name, shlex::try_quote(&flag)?);
    }
    Ok(())
}
