//! The arguments that choose a leg and narrow it.

use anyhow::Result;

use crate::config::Config;
use crate::model::Gfx;
use crate::plan::Variant;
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
    pub fn resolve(&self, config: &Config) -> Result<Variant> {
        let mut variant = Variant::of(config.leg_or_baseline(self.leg.as_deref())?);
        if let Some(list) = &self.gfx {
            variant.narrow_to(parse_targets(list)?)?;
        }
        Ok(variant)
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
