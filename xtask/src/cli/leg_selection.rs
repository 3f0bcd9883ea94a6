//! The arguments that choose some of the release's legs.

use anyhow::Result;

use crate::config::Config;
use crate::host::actions;
use crate::model::Leg;
use crate::release::matrix;
use crate::usage_error;

#[derive(clap::Args)]
pub struct LegSelection {
    /// Only the legs that match one of these globs
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Only the cheap legs, marked pull_request [default: true in a pull request's run]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    pull_request: Option<bool>,
}

impl LegSelection {
    /// The legs of a release. Only a rehearsal may have fewer than all.
    pub fn for_release<'a>(&self, config: &'a Config) -> Result<Vec<&'a Leg>> {
        if config.is_rehearsal {
            return self.resolve(config, false);
        }
        if !self.only.is_empty() || self.pull_request.is_some() {
            self.resolve(config, true)?;
        }
        Ok(config.release_legs().collect())
    }

    /// `must_be_whole` refuses anything less than the whole release.
    pub fn resolve<'a>(&self, config: &'a Config, must_be_whole: bool) -> Result<Vec<&'a Leg>> {
        let globs = if self.only.is_empty() { "*".to_owned() } else { self.only.join(",") };
        let mut legs = matrix::select(config, &globs)?;
        if self.pull_request.unwrap_or_else(|| actions::is_event("pull_request")) {
            legs.retain(|leg| leg.ci.pull_request);
            if legs.is_empty() {
                return Err(usage_error!("no selected leg has pull_request = true"));
            }
        }
        let left_out =
            config.release_legs().filter(|leg| legs.iter().all(|chosen| chosen.id != leg.id));
        let left_out: Vec<&str> = left_out.map(|leg| leg.id.as_str()).collect();
        if must_be_whole && !left_out.is_empty() {
            return Err(usage_error!(
                "a partial selection cannot be published, only rehearsed; this one lacks {}",
                left_out.join(", ")
            ));
        }
        Ok(legs)
    }
}
