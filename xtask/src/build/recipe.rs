//! The settings that decide a leg's bytes, in a form that can be stored and compared.
//!
//! It holds only what the configuration says, so that a new version of this tool does not make
//! every published release look outdated. The GPU targets are in the leg's promise.

use std::collections::BTreeSet;

use anyhow::Result;

use super::plan::{self, Conditions};
use crate::config::Config;
use crate::formats::Recipe;
use crate::host::{digest, files};
use crate::model::{Leg, Tag};

pub fn of(config: &Config, leg: &Leg) -> Result<Recipe> {
    let tag = Tag::placeholder();
    let mut defines = plan::static_flags(&config.presets, leg, &Conditions::usual(leg, &tag))?;
    defines.extend(leg.defines.clone());
    let mut recipe: Recipe =
        defines.into_iter().map(|(name, value)| (format!("-D{name}"), value)).collect();
    recipe.extend(leg.toolchain.version().map(|it| ("toolchain".to_owned(), it.to_owned())));
    recipe.extend(
        leg.downloads.iter().map(|it| (format!("download {}", it.name), it.sha256.clone())),
    );
    recipe.extend(leg.extras.iter().map(|glob| (format!("extra {glob}"), "bundled".to_owned())));
    if leg.leave_out_unused_hipblaslt {
        recipe.insert("unused hipBLASLt data".to_owned(), "left out".to_owned());
    }
    if let Some(source) = config.release_repository() {
        recipe
            .extend(source.pins.iter().map(|pin| (format!("pin {}", pin.pr), pin.commit.clone())));
        for patch in &source.patches {
            // Git on Windows may have changed the line endings.
            let text = files::read_text(&config.root.join(&patch.file))?.replace("\r\n", "\n");
            let name = format!("patch {}", files::slashed(&patch.file));
            recipe.insert(name, digest::sha256(text.as_bytes()));
        }
    }
    Ok(recipe)
}

/// One phrase for each setting that has changed since `built`.
pub fn changes(built: &Recipe, now: &Recipe) -> Vec<String> {
    let names = BTreeSet::from_iter(built.keys().chain(now.keys()));
    let changed = names.into_iter().filter(|name| built.get(*name) != now.get(*name));
    let describe = |name: &String| {
        let [built, now] = [built, now].map(|it| it.get(name).map_or("not set", String::as_str));
        format!("{name} was {built}, and is now {now}")
    };
    changed.map(describe).collect()
}
