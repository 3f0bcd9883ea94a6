//! The arguments that choose a leg and narrow it.

use anyhow::Result;

use crate::config::{Config, check_gfx};
use crate::model::{Gfx, Leg};
use crate::usage_error;

#[derive(clap::Args)]
pub struct LegChoice {
    /// A leg's id [default: this machine's baseline leg]
    leg: Option<String>,
    /// Only these GPU targets, such as gfx1100,gfx1201 or sm_89
    #[arg(long, value_name = "A,B")]
    gfx: Option<String>,
}

impl LegChoice {
    /// The leg as it will be built and, if that is not as configured, how it differs.
    pub fn resolve(&self, config: &Config) -> Result<(Leg, Option<String>)> {
        let mut leg = config.leg_or_baseline(self.leg.as_deref())?.clone();
        let Some(list) = &self.gfx else { return Ok((leg, None)) };
        let targets = parse_targets(list)?;
        for gfx in &targets {
            check_gfx(gfx, leg.promise.backend, leg.promise.os, &leg.toolchain).map_err(
                |reason| usage_error!("--gfx {gfx} does not suit `{}`: {reason}", leg.id),
            )?;
        }
        let configured = &leg.promise.gfx;
        if targets.len() == configured.len() && targets.iter().all(|gfx| configured.contains(gfx)) {
            return Ok((leg, None));
        }
        let difference = format!("built for {}, not the leg's own list", Gfx::join(&targets, ", "));
        leg.promise.gfx = targets;
        Ok((leg, Some(difference)))
    }
}

/// The value of `--gfx`, in order and without repeats.
pub fn parse_targets(list: &str) -> Result<Vec<Gfx>> {
    let mut targets = Vec::new();
    for word in Gfx::words(list) {
        let gfx = word.parse().map_err(|reason| usage_error!("--gfx: {reason}"))?;
        if !targets.contains(&gfx) {
            targets.push(gfx);
        }
    }
    if targets.is_empty() {
        return Err(usage_error!("--gfx names no target; give one such as gfx1100 or sm_89"));
    }
    Ok(targets)
}
