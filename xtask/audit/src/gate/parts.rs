//! Divides another pipeline's package into a part for each system and processor.

use std::collections::BTreeMap;

use super::names::Label;
use crate::binary::{Binary, Kind, Machine};
use crate::bundle::Contents;
use crate::model::tree::folder_of;
use crate::model::{Arch, Os};

/// The binaries by their paths. One that is for another machine is a fault of the part.
pub type Part<'a> = BTreeMap<&'a str, &'a Binary>;

#[derive(Default)]
pub struct Parts<'a> {
    pub by_platform: BTreeMap<(Os, Arch), Part<'a>>,
    /// The binaries for a platform that the gate does not know, or that the package's name rules out.
    pub left_out: Vec<&'a str>,
}

/// A file is for the platform that its folder's name gives, or else the package's name, or else the
/// header of the chief file beside it.
pub fn split(contents: &Contents) -> Parts<'_> {
    let name = Label::of(&contents.name);
    let mut files = Vec::from_iter(contents.slices.iter().filter(|(_, slices)| !slices.is_empty()));
    files.sort_by_key(|(_, slices)| (arches(slices).is_empty(), slices[0].kind != Kind::Program));
    let mut chiefs = BTreeMap::new();
    let mut parts = Parts::default();
    for (path, slices) in files {
        let folder = Label::of(folder_of(path));
        let chief = chiefs.entry((folder_of(path), slices[0].os)).or_insert_with(|| arches(slices));
        let os = folder.os().or(name.os()).unwrap_or(slices[0].os);
        let sources = [folder.arches(os), name.arches(os), chief.clone()];
        let mut arches = sources.into_iter().find(|arches| !arches.is_empty()).unwrap_or_default();
        arches.retain(|&arch| name.allows(os, arch));
        if arches.is_empty() || name.is_for_another_system() || folder.is_for_another_system() {
            parts.left_out.push(path);
            continue;
        }
        for arch in arches {
            let slice = slices.iter().min_by_key(|slice| slice.machine != Machine::Supported(arch));
            let part = parts.by_platform.entry((os, arch)).or_default();
            part.extend(slice.map(|slice| (path.as_str(), slice)));
        }
    }
    // The name promises a platform of which there is nothing, so all else is for the wrong machine.
    if let Some(os) = name.os().filter(|_| !name.is_for_another_system()) {
        for arch in name.arches(os) {
            parts.by_platform.entry((os, arch)).or_insert_with(|| contents.binaries_for(arch));
        }
    }
    parts.by_platform.retain(|_, part| !part.is_empty());
    parts
}

fn arches(slices: &[Binary]) -> Vec<Arch> {
    let has = |arch: &Arch| slices.iter().any(|slice| slice.machine == Machine::Supported(*arch));
    Arch::ALL.into_iter().filter(has).collect()
}
