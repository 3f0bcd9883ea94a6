//! Finds or installs everything that compiles a leg.

mod build_tools;
pub mod ccache;
mod compiler;
pub mod doctor;
mod environment;
mod headers;
pub(crate) mod lock;
mod msvc;
mod store;

use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

use self::build_tools::version_of;
pub use self::build_tools::{BuildTools, require_usable};
pub use self::compiler::{Compiler, CompilerKind};
pub use self::environment::Environment;
pub(crate) use self::headers::Headers;
pub use self::msvc::VisualStudio;
pub use self::store::Store;
use crate::backend::{Installer, Packages, Sdk, SdkKind};
use crate::config::Config;
use crate::formats::UsedDownload;
use crate::host::Workspace;
use crate::host::package::Package;
use crate::model::{Arch, Download, Leg, Os, Toolchain};
use crate::usage_error;

pub struct Tools {
    pub build: BuildTools,
    pub compiler: Compiler,
    pub sdk: Option<Sdk>,
    pub environment: Environment,
    /// The downloads from which we installed these tools.
    pub(crate) downloads: Vec<UsedDownload>,
}

impl Tools {
    /// `own_sdk` replaces the configured SDK. Of that SDK, only what compiling needs is installed.
    pub fn provide(
        config: &Config,
        leg: &Leg,
        own_sdk: Option<&Path>,
        store: &mut Store,
    ) -> Result<Self> {
        let mut environment = Environment::of_this_machine();
        let mut compiler = Compiler::find(leg, &mut environment)?;
        let build = BuildTools::install(config, store)?;
        let sdk = match own_sdk {
            Some(root) => Some(Sdk::installed(leg.promise.backend, root)?),
            None if leg.has_sdk() && leg.toolchain.is_none() => {
                let backend = leg.promise.backend;
                return Err(usage_error!(
                    "`{}` needs an installed {backend} SDK; pass --sdk DIR",
                    leg.id
                ));
            }
            None => install_parts(store, leg, |package| package.is_needed_to_compile())?,
        };
        for folder in sdk.iter().map(|sdk| sdk.root.join("bin")) {
            environment.add_to_path(&folder)?;
        }
        // The Vulkan backend configures a second project, which looks for Ninja by itself.
        if let Some(folder) = build.ninja.parent() {
            environment.add_to_path(folder)?;
        }
        if let Some(program) = sdk.as_ref().and_then(|sdk| sdk.host_compiler(&leg.promise)) {
            compiler.describe_with(&program)?;
        }
        Ok(Self { build, compiler, sdk, environment, downloads: store.used.clone() })
    }

    /// Fails at once where this machine cannot compile the leg, before anything is downloaded.
    pub fn require_compiler(leg: &Leg) -> Result<()> {
        Compiler::find(leg, &mut Environment::of_this_machine()).map(drop)
    }

    /// The text holds no path, since the text is recorded in the bundle.
    pub fn description(&self) -> String {
        let sdk = self.sdk.iter().map(|sdk| format!(", {}", sdk.description()));
        format!("{}{}", self.compiler.description, sdk.collect::<String>())
    }

    /// Why a bundle from these tools could not be released.
    pub fn local_only(&self) -> Vec<String> {
        let mut reasons = Vec::new();
        if let Some(sdk) = &self.sdk
            && !sdk.is_configured
            && SdkKind::of(sdk.backend).is_some_and(|kind| kind.installer.is_some())
        {
            reasons.push(format!(
                "built with an installed {}, not the configured one",
                sdk.description()
            ));
        }
        reasons.extend(self.compiler.local_only.clone());
        let unverified = self.downloads.iter().filter(|used| used.vouched_by.is_none());
        reasons.extend(store::no_hash_for(unverified.map(|used| &*used.file.url)));
        reasons
    }
}

/// Installs the leg's configured SDK, if it has one.
pub(crate) fn install_sdk(store: &mut Store, leg: &Leg) -> Result<Option<Sdk>> {
    install_parts(store, leg, |_| true)
}

fn install_parts(
    store: &mut Store,
    leg: &Leg,
    is_wanted: fn(&&dyn Package) -> bool,
) -> Result<Option<Sdk>> {
    let Some((installer, toolchain)) = installer_of(leg) else { return Ok(None) };
    let all = (installer.packages)(leg, toolchain)?;
    let wanted = Vec::from_iter(all.iter().map(AsRef::as_ref).filter(is_wanted));
    (installer.sdk)(leg, toolchain, &store.install_all(&wanted)?).map(Some)
}

/// Whether the leg's SDK has parts that only staging needs, such as ROCm's kernels for each GPU.
/// Fails if one of them could not be installed, so that nothing is compiled in vain.
pub(crate) fn has_parts_for_staging(store: &Store, leg: &Leg) -> Result<bool> {
    let all = sdk_packages(leg)?;
    let mut packages: Vec<&dyn Package> = all.iter().map(AsRef::as_ref).collect();
    if packages.iter().all(|package| package.is_needed_to_compile()) {
        return Ok(false);
    }
    store.locate_all(&packages)?;
    packages.retain(|package| !package.is_needed_to_compile());
    packages.par_iter().try_for_each(|package| store.require_available(*package))?;
    Ok(true)
}

/// What installing would fetch. Needs no network.
pub fn downloads(config: &Config, workspace: &Workspace, leg: &Leg) -> Result<Vec<String>> {
    let mut packages = BuildTools::missing(config, &Store::open(config, workspace)?);
    packages.extend(sdk_packages(leg)?);
    Ok(packages.iter().flat_map(|package| package.parts()).map(|part| part.name).collect())
}

/// All that a build of the leg may install on the leg's own system, and so all that is locked.
pub(crate) fn packages(config: &Config, leg: &Leg, downloads: &[&Download]) -> Result<Packages> {
    let os = leg.promise.os;
    let hosts = match (os, leg.promise.arch) {
        // A machine of either kind builds these.
        (Os::Macos, _) | (Os::Windows, Arch::Arm64) => vec![Arch::X64, Arch::Arm64],
        (_, arch) => vec![arch],
    };
    let mut packages = Packages::new();
    for arch in hosts {
        packages.extend(BuildTools::packages(config, os, arch));
        packages.push(Box::new(ccache::Release::new(config, os, arch)));
    }
    packages.extend(sdk_packages(leg)?);
    packages.extend(Headers::packages(downloads));
    Ok(packages)
}

fn sdk_packages(leg: &Leg) -> Result<Packages> {
    installer_of(leg)
        .map_or(Ok(Vec::new()), |(installer, toolchain)| (installer.packages)(leg, toolchain))
}

fn installer_of(leg: &Leg) -> Option<(&'static Installer, &Toolchain)> {
    SdkKind::of(leg.promise.backend)?.installer.as_ref().zip(leg.toolchain.as_ref())
}
