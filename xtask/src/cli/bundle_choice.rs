//! The arguments that say what a bundle should be.

use std::path::Path;

use anyhow::Result;

use super::Context;
use super::leg_choice::parse_targets;
use crate::audit::gate::{self, Expected, Report};
use crate::host::files;
use crate::model::{Leg, Promise};

#[derive(clap::Args)]
pub struct BundleChoice {
    /// The leg that it must match [default: its own record, or what its name and contents say]
    #[arg(long)]
    leg: Option<String>,
    /// The GPU targets that it must serve, in place of the leg's
    #[arg(long, value_name = "A,B")]
    gfx: Option<String>,
}

impl BundleChoice {
    pub fn audit(&self, context: &Context, path: &Path) -> Result<Report> {
        let gfx = self.gfx.as_deref().map(parse_targets).transpose()?;
        let (promise, legs) = match &self.leg {
            Some(id) => (Some(promise_in(context.config()?.leg(id)?, path)), Vec::new()),
            None => {
                (None, context.optional_config()?.map(|config| config.legs).unwrap_or_default())
            }
        };
        ggml_audit::gate::audit(path, &Expected { promise, gfx }, &gate::known(&legs))
    }
}

/// A bundle that is named after one of the leg's profiles is held to that profile.
fn promise_in(leg: &Leg, path: &Path) -> Promise {
    let known = gate::known(std::slice::from_ref(leg));
    known.promise_of(&files::name(path)).unwrap_or(&leg.promise).clone()
}
