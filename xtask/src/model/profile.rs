//! Profiles: smaller assets that one build of a leg gives, each for some of its GPU targets.

use super::{Gfx, Leg, Product, Profile, Tag};

impl Leg {
    /// Each profile, as a leg with the same id. One with no target or with all of them is left out.
    pub(crate) fn profiles(&self) -> Vec<Self> {
        let whole = &self.promise.gfx;
        let profiles = self.profile_targets.iter().filter_map(|(name, targets)| {
            let gfx = Vec::from_iter(whole.iter().filter(|gfx| targets.contains(gfx)).cloned());
            let is_useful =
                self.promise.product == Product::Programs && (1..whole.len()).contains(&gfx.len());
            is_useful.then(|| self.profile(name, gfx))
        });
        profiles.collect()
    }

    /// The leg itself, and then its profiles.
    pub(crate) fn with_profiles(&self) -> Vec<Self> {
        [self.clone()].into_iter().chain(self.profiles()).collect()
    }

    /// The id, and the profile's name if this is one.
    pub(crate) fn title(&self) -> String {
        match &self.promise.profile {
            Some(profile) => format!("{} ({})", self.id, profile.name),
            None => self.id.clone(),
        }
    }

    /// Of the whole bundle and of each profile.
    pub(crate) fn asset_names(&self, tag: &Tag) -> Vec<String> {
        self.with_profiles().iter().map(|leg| leg.asset(tag)).collect()
    }

    fn profile(&self, name: &str, gfx: Vec<Gfx>) -> Self {
        let mut leg = self.clone();
        let compiled_for = std::mem::replace(&mut leg.promise.gfx, gfx);
        leg.promise.profile = Some(Profile { name: name.to_owned(), compiled_for });
        leg.label = format!("{}-{}-{name}", self.promise.os, self.promise.arch);
        leg.profile_targets.clear();
        leg.required = false;
        // The runner's GPU may be one that the profile does not serve.
        leg.ci.probe_runner = None;
        leg
    }
}
