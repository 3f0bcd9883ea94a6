//! Finds or installs everything that compiles a leg.

mod build_tools;
mod compiler;

pub mod doctor;
mod environment;
mod headers;
pub(crate) mod lock;
mod msvc;
mod store;

use std::path::Path;

use anyhow::Result;

pub use self::build_tools::BuildTools;
pub use self::compiler::{Compiler, CompilerKind};
pub use self::environment::Environment;
pub(crate) use self::headers::Headers;
pub use self::msvc::VisualStudio;
pub(crate) use self::store::Store;
use super::{BuildRequest, ccache};
use crate::backend::{Installer, Packages, Sdk, SdkKind};
use crate::config::Config;
use crate::formats::UsedDownload;
use crate::host::package::Package;
use crate::host::text::some_of;
use crate::host::{Workspace, console, download};
use crate::model::{Arch, Leg, Os, SdkPin};
use crate::usage_error;

pub struct Tools {
    pub build: BuildTools,
    pub compiler: Compiler,
    pub sdk: Option<Sdk>,
    pub environment: Environment,
    /// What those that we installed were made from.
    pub(crate) downloads: Vec<UsedDownload>,
}

/// How much of an SDK is installed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    /// Less what only the bundle takes from it.
    ToCompile,
}

impl Tools {
    pub(crate) fn for_request(request: &BuildRequest<'_>, store: Store) -> Result<Self> {
        let &BuildRequest { config, leg, sdk, .. } = request;
        let extent = if request.shard.is_some() { Extent::ToCompile } else { Extent::Whole };
        let tools = Self::provide_to(extent, config, store, leg, sdk)?;
        let unvouched = tools.downloads.iter().filter(|it| it.vouched_by.is_none());
        let names = Vec::from_iter(unvouched.map(|it| download::file_name(&it.file.url)));
        if request.for_release && !names.is_empty() {
            console::warning(format!(
                "nobody vouched for the SHA-256 of {}, so the receipt only records what arrived; \
                 run `lock`, and commit targets.lock",
                some_of(&names)
            ));
        }
        Ok(tools)
    }

    fn provide_to(
        extent: Extent,
        config: &Config,
        mut store: Store,
        leg: &Leg,
        installed_sdk: Option<&Path>,
    ) -> Result<Self> {
        let mut environment = Environment::of_this_machine();
        let mut compiler = Compiler::find(leg, &mut environment)?;
        let build = BuildTools::install(config, &mut store)?;
        let sdk = match installed_sdk {
            Some(root) => Some(Sdk::installed(leg, root)?),
            None if leg.has_sdk() && leg.toolchain.pin().is_none() => {
                let (id, backend) = (&leg.id, leg.promise.backend);
                return Err(usage_error!(
                    "`{id}` needs an installed {backend} SDK; pass --sdk DIR"
                ));
            }
            None => pinned_sdk(&mut store, leg, extent)?,
        };
        for folder in sdk.iter().map(|sdk| sdk.root.join("bin")) {
            environment.put_first_on_path(&folder)?;
        }
        // The Vulkan backend configures a second project, which looks for Ninja by itself.
        if let Some(folder) = build.ninja.parent() {
            environment.put_first_on_path(folder)?;
        }
        if let Some(program) = sdk.as_ref().and_then(|sdk| sdk.host_compiler(&leg.promise)) {
            compiler.give_way_to(&program)?;
        }
        Ok(Self { build, compiler, sdk, environment, downloads: store.used })
    }

    /// Fails at once where this machine cannot compile the leg, before anything is downloaded.
    pub fn require_compiler(leg: &Leg) -> Result<()> {
        Compiler::find(leg, &mut Environment::of_this_machine()).map(drop)
    }

    /// Holds no path, since it is recorded in the bundle.
    pub fn description(&self) -> String {
        let sdk = self.sdk.iter().map(|sdk| format!(", {}", sdk.description()));
        format!("{}{}", self.compiler.description, sdk.collect::<String>())
    }

    /// How these tools differ from the ones that a release uses.
    pub fn departures(&self) -> Vec<String> {
        let can_be_pinned =
            |sdk: &Sdk| SdkKind::of(sdk.backend).is_some_and(|it| it.installer.is_some());
        let sdk = self.sdk.iter().filter(|sdk| !sdk.is_pinned && can_be_pinned(sdk));
        let sdk =
            sdk.map(|sdk| format!("built with an installed {}, not the pin", sdk.description()));
        sdk.chain(self.compiler.departure.clone()).collect()
    }
}

/// Installs the leg's pinned SDK, if it has one.
pub(crate) fn pinned_sdk(store: &mut Store, leg: &Leg, extent: Extent) -> Result<Option<Sdk>> {
    let Some((installer, pin)) = installer_of(leg) else { return Ok(None) };
    let all = (installer.packages)(leg, pin)?;
    let mut wanted: Vec<&dyn Package> = all.iter().map(AsRef::as_ref).collect();
    wanted.retain(|package| extent == Extent::Whole || package.is_needed_to_compile());
    (installer.sdk)(leg, pin, &store.install_all(&wanted)?).map(Some)
}

/// What installing would fetch. Needs no network.
pub fn downloads(config: &Config, workspace: &Workspace, leg: &Leg) -> Result<Vec<String>> {
    let mut packages = BuildTools::missing(config, &Store::open(config, workspace)?);
    packages.extend(sdk_packages(leg)?);
    Ok(packages.iter().flat_map(|package| package.parts()).map(|part| part.name).collect())
}

/// All that a build of the leg may install on the leg's own system, and so all that is locked.
fn packages(config: &Config, leg: &Leg) -> Result<Packages> {
    let os = leg.promise.os;
    // A Mac of either kind builds for both.
    let hosts = if os == Os::Macos { vec![Arch::X64, Arch::Arm64] } else { vec![leg.promise.arch] };
    let mut packages = Packages::new();
    for arch in hosts {
        packages.extend(BuildTools::packages(config, os, arch));
        packages.push(Box::new(ccache::Release::new(config, os, arch)));
    }
    packages.extend(sdk_packages(leg)?);
    packages.extend(Headers::packages(leg));
    Ok(packages)
}

fn sdk_packages(leg: &Leg) -> Result<Packages> {
    installer_of(leg).map_or(Ok(Vec::new()), |(installer, pin)| (installer.packages)(leg, pin))
}

fn installer_of(leg: &Leg) -> Option<(&'static Installer, &SdkPin)> {
    SdkKind::of(leg.promise.backend)?.installer.as_ref().zip(leg.toolchain.pin())
}
