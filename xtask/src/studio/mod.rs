//! Unsloth Studio's rules: which asset each of its users would get, and what it needs of that asset.
//!
//! They apply only while the project has `studio = true`.

mod cuda_keys;
mod names;
mod picker;
mod release;
mod top_folder;

use std::fmt;

pub(crate) use ggml_audit::studio::*;

pub(crate) use self::cuda_keys::CudaKeys;
pub(crate) use self::names::{extension, profile_fault, template};
pub use self::picker::{Host, Picker};
pub(crate) use self::release::*;
pub(crate) use self::top_folder::shorten_if_needed;
use crate::model::AssetSpec;

/// A host that would be handed another leg's asset, or could never reach its own.
pub struct WrongPick {
    pub picker: Picker,
    pub host: Host,
    pub picked: Option<String>,
    pub intended: Option<String>,
}

impl fmt::Display for WrongPick {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { picker, host, picked, intended } = self;
        let [picked, intended] =
            [picked, intended].map(|name| name.as_deref().unwrap_or("nothing"));
        write!(formatter, "{picker} on {host} picks {picked}, but should pick {intended}")
    }
}

/// Replays both pickers, for every host, on a release of exactly these assets.
pub fn replay(assets: &[&AssetSpec]) -> Vec<WrongPick> {
    let names = Vec::from_iter(assets.iter().map(|asset| asset.name.clone()));
    let mut wrong = Vec::new();
    for picker in Picker::ALL {
        for host in Host::all() {
            let picked = picker.pick(&host, &names);
            let suitable = suitable_assets(picker, &host, assets);
            let is_right = match picked {
                Some(picked) => suitable.iter().any(|asset| asset.name == picked),
                None => suitable.is_empty(),
            };
            if !is_right {
                let intended = suitable.first().map(|asset| asset.name.clone());
                wrong.push(WrongPick { picker, host, picked: picked.map(str::to_owned), intended });
            }
        }
    }
    wrong
}

/// Replays every release that could go out, whichever optional legs fail. Each fault comes
/// once, with a set of absent assets that causes it.
pub fn replay_with_absences(assets: &[AssetSpec]) -> Vec<(WrongPick, Vec<&AssetSpec>)> {
    let whole_bundles = || assets.iter().filter(|asset| asset.profile().is_none());
    let legs = |required: bool| {
        let chosen = whole_bundles().filter(|asset| asset.required == required);
        Vec::from_iter(chosen.map(|asset| &asset.leg))
    };
    let required = legs(true);
    let optional = legs(false);
    // A picker ranks names one by one, so a wrong pick shows with the picked leg and at most one
    // rival beside the required ones. That covers all subsets without trying each.
    let mut kept_sets = vec![optional.clone()];
    for (index, &first) in optional.iter().enumerate() {
        kept_sets.extend(optional[index..].iter().map(|&second| vec![first, second]));
    }
    kept_sets.push(Vec::new());
    let mut faults: Vec<(WrongPick, Vec<&AssetSpec>)> = Vec::new();
    for kept in kept_sets {
        let is_present =
            |asset: &&AssetSpec| required.contains(&&asset.leg) || kept.contains(&&asset.leg);
        for wrong in replay(&Vec::from_iter(assets.iter().filter(is_present))) {
            if !faults
                .iter()
                .any(|(known, _)| known.picker == wrong.picker && known.host == wrong.host)
            {
                faults.push((wrong, whole_bundles().filter(|asset| !is_present(asset)).collect()));
            }
        }
    }
    faults
}

/// The assets that serve `host` equally well.
fn suitable_assets<'a>(
    picker: Picker,
    host: &Host,
    assets: &[&'a AssetSpec],
) -> Vec<&'a AssetSpec> {
    let mut all = assets.to_vec();
    all.retain(|asset| host.is_served_by(&asset.promise));
    let Some(major) = picker.cuda_major(host) else { return all };
    let start = format!("{major}.");
    let mut exact = all.clone();
    exact.retain(|asset| {
        asset.toolchain.as_ref().is_some_and(|version| version.starts_with(&start))
    });
    if exact.is_empty() && picker.accepts_any_cuda(host) { all } else { exact }
}
