//! Everything that was asked of a build. Two builds are the same if their recipes are equal.
//!
//! A recipe holds only what the configuration says, so that a new version of this tool does not make
//! every published release look outdated. Each struct is taken apart whole, so a new key does not
//! compile until someone decides here whether the key changes the bundle.

use anyhow::Result;

use super::{PlannedSource, invocation};
use crate::config::Config;
use crate::formats::{Recipe, UsedDownload};
use crate::model::{Download, Gfx, Leg, Promise, Toolchain};

/// The prefixes of the only keys that older recipes have.
const OLDER_PREFIXES: [&str; 7] =
    ["-D", "toolchain", "download ", "extra ", "unused hipBLASLt", "pin ", "patch "];

pub fn of(config: &Config, leg: &Leg, source: &PlannedSource) -> Result<Recipe> {
    let Leg {
        promise,
        toolchain,
        downloads,
        extras,
        ci,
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
    } = leg;
    let mut recipe = source.settings.clone();
    for (name, value) in invocation::static_flags(&config.presets, leg, source)? {
        recipe.insert(format!("-D{name}"), value);
    }
    if let Some(Toolchain { version, sha256, index: _ }) = toolchain {
        recipe.insert("toolchain".to_owned(), version.to_owned());
        recipe.extend(sha256.clone().map(|sha256| ("SDK's hash".to_owned(), sha256)));
    }
    recipe.extend(ci.container.clone().map(|image| ("container".to_owned(), image)));
    for download in downloads {
        let Download { name, sha256, option, define, folder, rename, url: _, version: _ } =
            download;
        recipe.insert(format!("download {name}"), sha256.clone());
        if download.is_wanted_by(leg) {
            let usage = format!("{folder:?} as {define} for {option}, renaming {rename:?}");
            recipe.insert(format!("use of download {name}"), usage);
        }
    }
    for glob in extras {
        recipe.insert(format!("extra {glob}"), "bundled".to_owned());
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
        ("project's defines", format!("{:?}", project.defines)),
        ("project's header", project.header.clone().unwrap_or_default()),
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
            recipe.retain(|name, _| !OLDER_PREFIXES.iter().any(|start| name.starts_with(start)));
            recipe.extend(partial.clone());
        }
        None => {}
    }
    match promise {
        Some(promise) => with_promise(recipe, promise),
        None => recipe,
    }
}

/// The title of each download that the recipe asks for, and whether it is among the `used` ones.
pub fn downloads(recipe: &Recipe, used: &[UsedDownload]) -> Vec<(String, bool)> {
    let keys = recipe.keys().filter_map(|key| key.strip_prefix("use of "));
    let hashes = keys.filter_map(|key| Some((key, recipe.get(key)?)));
    let is_used =
        |sha256: &str| used.iter().any(|used| used.file.sha256.eq_ignore_ascii_case(sha256));
    hashes.map(|(key, sha256)| (format!("the {key}"), is_used(sha256))).collect()
}
