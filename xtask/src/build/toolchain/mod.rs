//! Finds or installs everything that compiles a leg.

mod build_tools;
mod compiler;
mod cuda;
pub mod doctor;
mod environment;
mod headers;
mod msvc;
mod rocm;
mod sdk;
mod vulkan;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indicatif::HumanBytes;

pub use self::build_tools::BuildTools;
pub use self::compiler::{Compiler, CompilerKind};
pub use self::environment::Environment;
pub(crate) use self::headers::Headers;
pub use self::msvc::VisualStudio;
pub use self::sdk::Sdk;
use crate::config::Config;
use crate::host::Workspace;
use crate::host::files;
use crate::model::{Leg, Toolchain};

pub struct Tools {
    pub build: BuildTools,
    pub compiler: Compiler,
    pub sdk: Option<Sdk>,
    pub environment: Environment,
}

impl Tools {
    /// `installed_sdk` takes the place of the pinned one.
    pub fn provide(
        config: &Config,
        workspace: &Workspace,
        leg: &Leg,
        installed_sdk: Option<&Path>,
    ) -> Result<Self> {
        let mut environment = Environment::of_this_machine();
        let compiler = Compiler::find(leg, &mut environment)?;
        let build = BuildTools::provide(config, workspace)?;
        let sdk = match installed_sdk {
            Some(root) => Some(Sdk::installed(leg, root)?),
            None => install_sdk(workspace, leg)?,
        };
        for folder in sdk.iter().map(|sdk| sdk.root.join("bin")) {
            environment.put_first_on_path(&folder)?;
        }
        // The Vulkan backend configures a second project, which looks for Ninja by itself.
        if let Some(folder) = build.ninja.parent() {
            environment.put_first_on_path(folder)?;
        }
        Ok(Self { build, compiler, sdk, environment })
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
        let sdk = self.sdk.iter().filter(|sdk| !sdk.is_pinned);
        let sdk =
            sdk.map(|sdk| format!("built with an installed {}, not the pin", sdk.description()));
        sdk.chain(self.compiler.departure.clone()).collect()
    }
}

/// Installs the leg's pinned SDK, if it has one.
pub fn install_sdk(workspace: &Workspace, leg: &Leg) -> Result<Option<Sdk>> {
    Ok(Some(match &leg.toolchain {
        Toolchain::System => return Ok(None),
        Toolchain::Rocm(pin) => rocm::install(workspace, leg, pin)?,
        Toolchain::Cuda(pin) => cuda::install(workspace, leg, pin)?,
        Toolchain::Vulkan(pin) => vulkan::install(workspace, leg, pin)?,
    }))
}

/// What installing would fetch. Needs no network.
pub fn downloads(config: &Config, workspace: &Workspace, leg: &Leg) -> Result<Vec<String>> {
    let mut downloads = BuildTools::downloads(config, workspace);
    downloads.extend(match &leg.toolchain {
        Toolchain::System => Vec::new(),
        Toolchain::Rocm(pin) => rocm::downloads(leg, pin),
        Toolchain::Cuda(pin) => cuda::downloads(leg, pin),
        Toolchain::Vulkan(pin) => vec![vulkan::download_url(leg, pin)?],
    });
    Ok(downloads)
}

fn download_path(workspace: &Workspace, url: &str) -> PathBuf {
    workspace.cache.join("downloads").join(url.rsplit('/').next().unwrap_or(url))
}

/// SDKs unpack to about four times their download: 1.8 GB of ROCm for Windows becomes 7 GB.
fn require_room_to_unpack(workspace: &Workspace, download_size: u64) -> Result<()> {
    files::create_folder(&workspace.cache)?;
    let (needed, free) = (download_size.saturating_mul(4), fs4::available_space(&workspace.cache)?);
    ensure!(
        needed <= free,
        "the SDK needs about {} but {} has {} free; free some, or pass --cache-dir",
        HumanBytes(needed),
        workspace.cache.display(),
        HumanBytes(free)
    );
    Ok(())
}
