//! Unsloth Studio's rules: which asset each of its users would get, and what it needs of that asset.
//!
//! They apply only while the project has `studio = true`.

mod cuda_keys;
mod picker;
mod release;

use std::fmt;

pub(crate) use ggml_audit::studio::*;

pub(crate) use self::cuda_keys::{CudaKeys, WHOLE_CLASS};
pub use self::picker::{Host, Picker};
pub(crate) use self::release::*;
use crate::model::{Leg, Tag};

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

/// Replays both pickers, for every host, on a release made of exactly these legs and their profiles.
pub fn replay(legs: &[&Leg], tag: &Tag) -> Vec<WrongPick> {
    let names: Vec<String> = legs.iter().flat_map(|leg| leg.asset_names(tag)).collect();
    let mut wrong = Vec::new();
    for picker in Picker::ALL {
        for host in Host::all() {
            let picked = picker.pick(&host, &names);
            let suitable = suitable_legs(picker, &host, legs);
            let is_right = match picked {
                Some(picked) => suitable.iter().any(|leg| leg.asset(tag) == picked),
                None => suitable.is_empty(),
            };
            if !is_right {
                let intended = suitable.first().map(|leg| leg.asset(tag));
                wrong.push(WrongPick { picker, host, picked: picked.map(str::to_owned), intended });
            }
        }
    }
    wrong
}

/// Replays every release that could go out, whichever optional legs fail. Each fault comes
/// once, with a set of absent legs that causes it.
pub fn replay_with_absences<'a>(legs: &[&'a Leg], tag: &Tag) -> Vec<(WrongPick, Vec<&'a Leg>)> {
    let mut faults: Vec<(WrongPick, Vec<&Leg>)> = Vec::new();
    let mut record = |wrong: WrongPick, absent: &[&'a Leg]| {
        if !faults.iter().any(|(known, _)| known.picker == wrong.picker && known.host == wrong.host)
        {
            faults.push((wrong, absent.to_vec()));
        }
    };
    replay(legs, tag).into_iter().for_each(|wrong| record(wrong, &[]));
    // A picker ranks names one by one, so a wrong pick shows with the picked leg and at most one
    // rival beside the required ones. That covers all subsets without trying each.
    let optional: Vec<&Leg> = legs.iter().copied().filter(|leg| !leg.required).collect();
    let mut kept_sets: Vec<Vec<&str>> = Vec::new();
    for (index, first) in optional.iter().enumerate() {
        kept_sets.extend(optional[index..].iter().map(|second| vec![&*first.id, &*second.id]));
    }
    kept_sets.push(Vec::new());
    for kept in kept_sets {
        let (present, absent): (Vec<&Leg>, Vec<&Leg>) =
            legs.iter().partition(|leg| leg.required || kept.contains(&&*leg.id));
        replay(&present, tag).into_iter().for_each(|wrong| record(wrong, &absent));
    }
    faults
}

/// The legs that serve `host` equally well.
fn suitable_legs<'a>(picker: Picker, host: &Host, legs: &[&'a Leg]) -> Vec<&'a Leg> {
    let all: Vec<&Leg> =
        legs.iter().copied().filter(|leg| host.is_served_by(&leg.promise)).collect();
    let Some(major) = picker.cuda_major(host) else { return all };
    let start = format!("{major}.");
    let has_major = |leg: &&Leg| leg.toolchain.version().is_some_and(|it| it.starts_with(&start));
    let exact: Vec<&Leg> = all.iter().copied().filter(has_major).collect();
    if exact.is_empty() && picker.accepts_any_cuda(host) { all } else { exact }
}
