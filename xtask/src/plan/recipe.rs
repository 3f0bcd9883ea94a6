//! Everything that was asked of a build. Two builds are the same if their recipes are equal.
//!
//! A recipe holds only what the configuration says, so that a new version of this tool does not make
//! every published release look outdated. Each struct is taken apart whole, so a new key does not
//! compile until someone decides here whether the key changes the bundle.

use anyhow::Result;

use super::{PlannedSource, invocation};
use crate::config::Config;
use crate::formats::Recipe;
use crate::model::{Download, Gfx, Leg, Promise, Toolchain};

/// The starts of the only names that a recipe had before it also held the promise.
const FIRST_NAMES: [&str; 7] =
    ["-D", "toolchain", "download ", "extra ", "unused hipBLASLt", "pin ", "patch "];

pub fn of(config: &Config, leg: &Leg, source: &PlannedSource) -> Result<Recipe> {
    let Leg {
        promise,
        toolchain,
        downloads,
        extras,
        leave_out_unused_hipblaslt,
        // These reach the recipe as CMake's flags, or by way of the promise.
        preset: _,
        defines: _,
        linked: _,
        compiler: _,
        signer: _,
        profile_targets: _,
        // An asset is found by its name, so two recipes are compared only if these are equal.
        id: _,
        label: _,
        // These decide whether and where the leg is built, and not what results.
        required: _,
        release: _,
        fixes: _,
        ci: _,
    } = leg;
    let mut recipe = source.settings.clone();
    for (name, value) in invocation::static_flags(&config.presets, leg, source)? {
        recipe.insert(format!("-D{name}"), value);
    }
    if let Some(Toolchain { version, .. }) = toolchain {
        recipe.insert("toolchain".to_owned(), version.to_owned());
    }
    for Download { name, sha256, option, define, folder, rename, url: _, version: _ } in downloads {
        recipe.insert(format!("download {name}"), sha256.clone());
        let usage = format!("{folder:?} as {define} for {option}, renaming {rename:?}");
        recipe.insert(format!("use of download {name}"), usage);
    }
    for glob in extras {
        recipe.insert(format!("extra {glob}"), "bundled".to_owned());
    }
    if *leave_out_unused_hipblaslt {
        recipe.insert("unused hipBLASLt data".to_owned(), "left out".to_owned());
    }
    Ok(with_promise(recipe, promise))
}

/// Sets the parts of a promise that change a bundle. A profile differs from its leg only in these.
pub fn with_promise(mut recipe: Recipe, promise: &Promise) -> Recipe {
    let Promise {
        os,
        arch,
        backend,
        gfx,
        floor,
        runtime,
        signed,
        product,
        project,
        // This reaches the recipe as CMake's flags.
        cpu_baseline: _,
        // These only judge or describe a bundle.
        size_budget_mib: _,
        strings: _,
        weight_types: _,
        profile: _,
        not_understood: _,
    } = promise;
    let terms = [
        ("platform", format!("{os} {arch} {backend}")),
        ("products", project.targets(*product).join(" ")),
        ("gfx", Gfx::join(gfx, " ")),
        ("runtime", format!("{runtime:?}").to_lowercase()),
        ("floor", floor.to_string()),
        ("signed", signed.to_string()),
    ];
    recipe.extend(terms.map(|(name, value)| (name.to_owned(), value)));
    recipe
}

/// The recipe of a stored bundle. What an earlier version did not record is taken to be as `today`.
pub fn recorded(stored: Option<&Recipe>, promise: Option<&Promise>, today: &Recipe) -> Recipe {
    let mut recipe = today.clone();
    match stored {
        Some(whole) if whole.contains_key("platform") => return whole.clone(),
        Some(partial) => {
            recipe.retain(|name, _| !FIRST_NAMES.iter().any(|start| name.starts_with(start)));
            recipe.extend(partial.clone());
        }
        None => {}
    }
    match promise {
        Some(promise) => with_promise(recipe, promise),
        None => recipe,
    }
}
