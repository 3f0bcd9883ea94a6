//! A leg as one local build asks for it, which may differ from the configured leg.

use anyhow::Result;

use crate::config::check_gfx;
use crate::model::{Gfx, Leg, Product};
use crate::usage_error;

#[derive(Clone)]
pub struct Variant {
    pub leg: Leg,
    /// Each way in which the leg differs. Any of them makes the bundle local-only.
    pub differences: Vec<String>,
}

impl Variant {
    pub fn of(leg: &Leg) -> Self {
        Self { leg: leg.clone(), differences: Vec::new() }
    }

    pub fn narrow_to(&mut self, targets: Vec<Gfx>) -> Result<()> {
        let Leg { id, promise, toolchain, .. } = &mut self.leg;
        for gfx in &targets {
            check_gfx(gfx, promise.backend, promise.os, toolchain.as_ref())
                .map_err(|reason| usage_error!("--gfx {gfx} does not suit `{id}`: {reason}"))?;
        }
        let is_whole = targets.len() == promise.gfx.len()
            && targets.iter().all(|gfx| promise.gfx.contains(gfx));
        if !is_whole {
            let list = Gfx::join(&targets, ", ");
            self.differences.push(format!("built for {list}, not the leg's own list"));
            promise.gfx = targets;
        }
        Ok(())
    }

    /// The library is a leg of its own, with an id that no release of the programs knows.
    pub fn build_library(&mut self) {
        if self.leg.promise.product != Product::Library {
            self.leg.promise.product = Product::Library;
            self.leg.id.push_str("-library");
        }
    }

    pub fn leave_unsigned(&mut self, reason: String) {
        self.leg.leave_unsigned();
        self.differences.push(reason);
    }

    pub fn link_backends_in(&mut self) {
        self.leg.linked = true;
        self.differences
            .push("the backends are linked in, because the source cannot build plugins".to_owned());
    }
}
