//! Reads `targets.toml` and the presets. A [`Config`] exists only if both are valid.

mod assets;
pub(crate) mod defaults;
mod defines;
mod diagnostic;
mod gpu_list;
mod inheritance;
mod legs;
mod presets;
mod processor_flags;
mod profiles;
mod project;
mod schema;
mod settings;
mod tables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::assets::asset_name;
use self::diagnostic::Diagnostic;
pub use self::gpu_list::check_gfx;
pub(crate) use self::inheritance::selects;
pub use self::presets::Presets;
pub use self::schema::json_schema;
pub use self::settings::{
    LockedTool, Patch, PatchSeries, Pin, ReleaseSettings, SourceSettings, Submodule,
};
use crate::host::usage::suggest;
use crate::host::{actions, files, logins};
use crate::model::{Arch, AssetSpec, Leg, Os, Product, Project, Tag};
use crate::usage_error;

pub const FILE_NAME: &str = "targets.toml";

#[derive(Debug)]
pub struct Config {
    /// The folder of `targets.toml`, as an absolute path.
    pub root: PathBuf,
    pub(crate) project: Project,
    pub release: ReleaseSettings,
    pub sources: BTreeMap<String, SourceSettings>,
    /// `None` where `targets.toml` has no such table.
    pub submodules: Option<BTreeMap<PathBuf, Submodule>>,
    /// A `targets.toml` without `[tools]` gets the shipped versions.
    pub tools: BTreeMap<String, LockedTool>,
    pub(crate) has_own_tools: bool,
    pub legs: Vec<Leg>,
    pub presets: Presets,
    /// What `check` fails, and no other command need stop for.
    pub(crate) faults: Vec<String>,
    /// A warning for each entry that no leg uses, as a deleted leg leaves them.
    pub(crate) unused_entries: Vec<String>,
    /// Nothing is signed, and nothing that is made can be published.
    pub(crate) is_rehearsal: bool,
}

impl Config {
    /// The nearest `targets.toml` in `folder` or above it.
    pub fn find(folder: &Path) -> Option<PathBuf> {
        folder.ancestors().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file())
    }

    pub fn load(path: &Path) -> Result<Self> {
        let as_usage_error = |error: anyhow::Error| usage_error!("{error:#}");
        let text = logins::take(&files::read_text(path).map_err(as_usage_error)?);
        let root = dunce::canonicalize(path)?.parent().map(Path::to_owned).unwrap_or_default();
        let report = |diagnostics: &[Diagnostic]| diagnostic::report(path, &text, diagnostics);
        let file = schema::TargetsFile::parse(&text)
            .map_err(|error| report(&[Diagnostic::from(error)]))?;
        let presets = Presets::load(&root.join(presets::FOLDER)).map_err(as_usage_error)?;
        let project = project::resolve(&file, &text).map_err(|fault| report(&[fault]))?;
        let legs =
            legs::resolve(&file, &project, &presets).map_err(|diagnostics| report(&diagnostics))?;
        let unused_entries = tables::unused_entries(&file);
        let faults = gpu_list::unreleased(&file, &legs);
        let submodules = file
            .submodules
            .map(|table| table.into_iter().map(|(path, rule)| (path, rule.into_inner())).collect());
        let sources = file.sources.into_iter().map(|(name, source)| (name, source.into_inner()));
        Ok(Self {
            root,
            project,
            release: file.release.map(toml::Spanned::into_inner).unwrap_or_default(),
            sources: sources.collect(),
            submodules,
            faults,
            unused_entries,
            is_rehearsal: false,
            has_own_tools: !file.tools.is_empty(),
            tools: if file.tools.is_empty() { defaults::tools() } else { file.tools },
            legs,
            presets,
        })
    }

    /// A rehearsal may build unreviewed code, so it must not reach a signer.
    pub(crate) fn rehearse(&mut self) {
        self.is_rehearsal = true;
        self.legs.iter_mut().for_each(Leg::leave_unsigned);
        // A GPU runner is usually someone's own machine, and anyone can open a pull request.
        if actions::is_event("pull_request") {
            self.legs.iter_mut().for_each(|leg| leg.ci.probe_runner = None);
        }
    }

    pub fn leg(&self, id: &str) -> Result<&Leg> {
        self.legs.iter().find(|leg| leg.id.eq_ignore_ascii_case(id.trim())).ok_or_else(|| {
            let remedy = suggest(id, self.legs.iter().map(|leg| &leg.id));
            usage_error!("{FILE_NAME} has no leg `{id}`; {remedy}")
        })
    }

    /// The named leg, or else the one that asks least of this machine.
    pub fn leg_or_baseline(&self, id: Option<&str>) -> Result<&Leg> {
        if let Some(id) = id {
            return self.leg(id);
        }
        (self.legs.iter())
            .filter(|leg| leg.promise.os == Os::HOST && leg.promise.arch == Arch::HOST)
            .min_by_key(|leg| (leg.promise.product != Product::Programs, leg.promise.backend))
            .ok_or_else(|| usage_error!("no leg is for {} {}; name one", Os::HOST, Arch::HOST))
    }

    /// The assets of a whole release.
    pub fn release_assets(&self, tag: &Tag) -> Vec<AssetSpec> {
        self.release_legs().flat_map(|leg| leg.assets(tag)).collect()
    }

    /// The legs of a whole release.
    pub fn release_legs(&self) -> impl Iterator<Item = &Leg> {
        self.legs.iter().filter(|leg| leg.release)
    }
}
