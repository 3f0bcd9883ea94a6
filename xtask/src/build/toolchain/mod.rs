//! Finds or installs everything that compiles a leg.

mod build_tools;
mod compiler;

pub mod doctor;
mod environment;
mod headers;
mod msvc;

use std::path::Path;

use anyhow::Result;

pub use self::build_tools::BuildTools;
pub use self::compiler::{Compiler, CompilerKind};
pub use self::environment::Environment;
pub(crate) use self::headers::Headers;
pub use self::msvc::VisualStudio;
use crate::backend::{Installer, Sdk};
use crate::config::Config;
use crate::host::Workspace;
use crate::model::{Leg, SdkPin};
use crate::usage_error;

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
            None if leg.has_sdk() && leg.toolchain.pin().is_none() => {
                let (id, backend) = (&leg.id, leg.promise.backend);
                return Err(usage_error!(
                    "`{id}` needs an installed {backend} SDK; pass --sdk DIR"
                ));
            }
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
        let can_be_pinned = |sdk: &Sdk| sdk.backend.sdk().is_some_and(|it| it.installer.is_some());
        let sdk = self.sdk.iter().filter(|sdk| !sdk.is_pinned && can_be_pinned(sdk));
        let sdk =
            sdk.map(|sdk| format!("built with an installed {}, not the pin", sdk.description()));
        sdk.chain(self.compiler.departure.clone()).collect()
    }
}

/// Installs the leg's pinned SDK, if it has one.
pub fn install_sdk(workspace: &Workspace, leg: &Leg) -> Result<Option<Sdk>> {
    installer_of(leg).map(|(installer, pin)| (installer.install)(workspace, leg, pin)).transpose()
}

/// What installing would fetch. Needs no network.
pub fn downloads(config: &Config, workspace: &Workspace, leg: &Leg) -> Result<Vec<String>> {
    let mut downloads = BuildTools::downloads(config, workspace);
    if let Some((installer, pin)) = installer_of(leg) {
        downloads.extend((installer.downloads)(leg, pin)?);
    }

    Ok(downloads)
}

fn installer_of(leg: &Leg) -> Option<(&'static Installer, &SdkPin)> {
    leg.promise.backend.sdk()?.installer.as_ref().zip(leg.toolchain.pin())
}
