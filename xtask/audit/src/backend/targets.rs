//! For backends that compile separate code for each kind of GPU: which code runs on which card.

use std::collections::BTreeSet;

use anyhow::Result;

use super::ShippedFile;
pub use crate::model::GpuCode;
use crate::model::{Gfx, Promise};

pub struct Targets {
    /// The CMake variable that lists the targets.
    pub variable: &'static str,
    /// The code that a build for these targets holds.
    pub compiled: fn(&[Gfx]) -> GpuCode,
    pub fit: fn(&GpuCode, &Gfx) -> Option<Fit>,
    /// The code of each source file in a binary. `None` if the binary has no section for it.
    pub read: for<'a> fn(&ShippedFile<'a>) -> Option<Units<'a>>,
    /// What the vendor calls those units.
    pub unit_name: &'static str,
    /// Whether a binary of ours links in a vendor's code, whose units serve only some cards each.
    pub has_vendor_code: fn(&ShippedFile<'_>) -> bool,
    /// Whether the vendor library at a path is ever called on a target.
    pub is_called_on: fn(&str, &Gfx) -> bool,
    /// The SDK's program that takes GPU code out of an object file, if there is one.
    pub pruner: Option<&'static str>,
}

pub type Units<'a> = Box<dyn Iterator<Item = Result<GpuCode>> + 'a>;

/// How code runs on a card, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Native,
    /// It was built for an earlier card of the same generation.
    Compatible,
    /// The driver must compile it first.
    Portable,
}

impl Promise {
    /// How the bundle's own GPU code runs on a card. `None` if it does not.
    pub fn fit(&self, gfx: &Gfx) -> Option<Fit> {
        (self.backend.targets()?.fit)(&self.code()?, gfx)
    }

    /// The bundle's own GPU code.
    ///
    /// ggml chooses launch parameters by the targets that it was compiled for. So a profile keeps
    /// PTX only if none of the targets that it dropped could run that.
    pub fn code(&self) -> Option<GpuCode> {
        let Targets { compiled, fit, .. } = self.backend.targets()?;
        let mut code = compiled(&self.gfx);
        if let Some(profile) = &self.profile {
            let ptx = GpuCode { native: BTreeSet::new(), ..compiled(&profile.compiled_for) };
            let is_safe = self.dropped_targets().all(|gfx| fit(&ptx, gfx).is_none());
            code.portable = if is_safe { ptx.portable } else { BTreeSet::new() };
        }
        Some(code)
    }
}
