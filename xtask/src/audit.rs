//! The auditor, which is the crate `ggml-audit`, and what the tool tells it about legs.

pub use ggml_audit::{loader, probe};

pub mod gate {
    use std::path::Path;

    use anyhow::Result;
    pub use ggml_audit::gate::{Expected, Finding, Known, Report, Rule};

    use crate::config::defaults;
    use crate::model::Leg;

    pub fn audit(path: &Path, expected: &Expected) -> Result<Report> {
        ggml_audit::gate::audit(path, expected, &known(&[]))
    }

    /// The assets of these legs, and the floors of the built-in `targets.toml`.
    pub fn known(legs: &[Leg]) -> Known {
        let assets = legs.iter().flat_map(|leg| leg.assets(&leg.promise.project.placeholder_tag()));
        Known {
            assets: assets.map(|asset| (asset.template, asset.promise)).collect(),
            floors: defaults::floors(),
        }
    }
}
