//! The arguments that name a bundle and say what it should be.

use std::path::PathBuf;

use anyhow::Result;

use super::Context;
use super::leg_choice::parse_targets;
use crate::audit::gate::{self, Expected, Report};

#[derive(clap::Args)]
pub struct BundleChoice {
    /// A folder, zip, tar.gz, tar.xz or wheel
    pub path: PathBuf,
    /// The leg that it must match [default: its own record, or what its name and contents say]
    #[arg(long)]
    leg: Option<String>,
    /// The GPU targets that it must serve, in place of the leg's
    #[arg(long, value_name = "A,B")]
    gfx: Option<String>,
}

impl BundleChoice {
    pub fn audit(&self, context: &Context) -> Result<Report> {
        let gfx = self.gfx.as_deref().map(parse_targets).transpose()?;
        let (promise, legs) = match &self.leg {
            Some(id) => (Some(context.config()?.leg(id)?.promise.clone()), Vec::new()),
            None => (None, context.optional_config()?.map(|it| it.legs).unwrap_or_default()),
        };
        gate::audit_among(&self.path, &Expected { promise, gfx }, &legs)
    }
}
