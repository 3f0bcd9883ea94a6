//! The assets that a leg gives, and their names.

use crate::model::{AssetSpec, Leg, Product, Profile, Promise, Tag};
use crate::studio;

impl Leg {
    /// The whole bundle, and then each profile that has some of the leg's targets but not all.
    pub fn assets(&self, tag: &Tag) -> Vec<AssetSpec> {
        let whole = &self.promise;
        let mut assets = vec![self.asset(tag, self.label.clone(), whole.clone())];
        for (name, targets) in &self.profile_targets {
            let gfx = Vec::from_iter(whole.gfx.iter().filter(|gfx| targets.contains(gfx)).cloned());
            if whole.product == Product::Programs && (1..whole.gfx.len()).contains(&gfx.len()) {
                let profile = Some(Profile { name: name.clone(), compiled_for: whole.gfx.clone() });
                let label = format!("{}-{}-{name}", whole.os, whole.arch);
                assets.push(self.asset(tag, label, Promise { gfx, profile, ..whole.clone() }));
            }
        }
        assets
    }

    fn asset(&self, tag: &Tag, label: String, promise: Promise) -> AssetSpec {
        AssetSpec {
            name: asset_name(&promise, &label, tag),
            template: template(&promise, &label),
            leg: self.id.clone(),
            toolchain: self.sdk_version().map(str::to_owned),
            required: self.required && promise.profile.is_none(),
            label,
            promise,
        }
    }
}

pub fn asset_name(promise: &Promise, label: &str, tag: &Tag) -> String {
    let project = &promise.project;
    let format = project.archive.get(&promise.os).copied().unwrap_or_default();
    let extension = studio::extension(promise, format).unwrap_or(format.extension());
    format!("{}.{extension}", project.fill(&template(promise, label), tag))
}

fn template(promise: &Promise, label: &str) -> String {
    let template = match promise.product {
        Product::Programs => &promise.project.asset,
        Product::Library => &promise.project.library_asset,
    };
    studio::template(promise, template).replace("{label}", label)
}
