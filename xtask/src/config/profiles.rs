//! Validates a leg's `profiles`.

use std::collections::BTreeMap;
use std::ops::Range;

use globset::Glob;
use toml::Spanned;

use super::diagnostic::Diagnostic;
use super::gpu_list::words;
use super::schema::{LegEntry, TargetList, TargetsFile};
use crate::host::usage::suggest;
use crate::model::{Gfx, Product, Profile, Promise, is_plain};
use crate::studio;

/// The targets of each profile, in the leg's order.
pub fn resolve(
    file: &TargetsFile,
    entry: &LegEntry,
    whole: &Promise,
) -> Result<BTreeMap<String, Vec<Gfx>>, Diagnostic> {
    let mut profiles = BTreeMap::new();
    for (name, list) in &entry.profiles {
        let problem = format!("`{name}` cannot be a profile of `{}`", entry.id.get_ref());
        let refuse = |span, remedy: String| Diagnostic::new(span, problem.clone(), remedy);
        if let Some(remedy) = obstacle(name, whole) {
            return Err(refuse(list.span(), remedy.to_owned()));
        }
        let gfx = select(file, list, &whole.gfx).map_err(|(span, remedy)| refuse(span, remedy))?;
        let profile = Some(Profile { name: name.clone(), compiled_for: whole.gfx.clone() });
        let promise = Promise { gfx, profile, ..whole.clone() };
        if let Some(card) = promise.dropped_targets().find(|gfx| promise.fit(gfx).is_some()) {
            let remedy = format!(
                "{card} would run an earlier card's code with launch parameters that were made for \
                 its own; add {card} to the profile"
            );
            return Err(refuse(list.span(), remedy));
        }
        for (part, targets) in split(name, promise.gfx) {
            if profiles.insert(part.clone(), targets).is_some() {
                return Err(refuse(list.span(), format!("two profiles are named `{part}`")));
            }
        }
    }
    Ok(profiles)
}

/// ROCm 7.14 gives every GPU the kernels of the first one that has any in the bundle. So an
/// integrated GPU's kernels must not share a profile with those of a card that could be beside it.
fn split(name: &str, targets: Vec<Gfx>) -> Vec<(String, Vec<Gfx>)> {
    let (integrated, cards): (Vec<Gfx>, Vec<Gfx>) =
        targets.iter().cloned().partition(Gfx::is_integrated);
    if integrated.is_empty() || cards.is_empty() {
        return vec![(name.to_owned(), targets)];
    }
    vec![(format!("{name}-dgpu"), cards), (format!("{name}-igpu"), integrated)]
}

fn obstacle(name: &str, whole: &Promise) -> Option<&'static str> {
    if !whole.backend.compiles_per_gpu() {
        Some("this backend has the same code for every GPU; remove `profiles`")
    } else if whole.product != Product::Programs {
        Some("a library has no profiles; remove `profiles`")
    } else if !is_plain(name) {
        Some("its name is part of a file name, so use letters, digits, `.`, `-` and `_`")
    } else {
        studio::profile_fault(whole, name)
    }
}

/// A list or a glob chooses among the leg's targets. A target that is spelled out must be one.
fn select(
    file: &TargetsFile,
    list: &Spanned<TargetList>,
    targets: &[Gfx],
) -> Result<Vec<Gfx>, (Range<usize>, String)> {
    let mut chosen: Vec<Gfx> = Vec::new();
    for (word, span) in words(list) {
        if let Some(members) = file.gfx.get(&word) {
            chosen.extend(words(members).iter().filter_map(|(member, _)| member.parse().ok()));
        } else if word.contains(['*', '?', '[']) {
            let glob =
                Glob::new(&word.to_lowercase()).map_err(|error| (span, error.to_string()))?;
            let glob = glob.compile_matcher();
            chosen.extend(targets.iter().filter(|gfx| glob.is_match(gfx.to_string())).cloned());
        } else {
            let known = targets.iter().map(Gfx::to_string).chain(file.gfx.keys().cloned());
            let remedy =
                format!("`{word}` is not among the leg's targets; {}", suggest(&word, known));
            chosen
                .push(word.parse().ok().filter(|gfx| targets.contains(gfx)).ok_or((span, remedy))?);
        }
    }
    Ok(targets.iter().filter(|gfx| chosen.contains(gfx)).cloned().collect())
}
