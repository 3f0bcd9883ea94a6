//! Takes the code for other cards out of an object file.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::backend::{GpuCode, Pruner};
use crate::binary::cuda::{Entry, entries_of_object};
use crate::model::Gfx;

pub const NVPRUNE: Pruner = Pruner { program: "nvprune", arguments };

/// Only code that the object has is named. Asked for any other, nvprune keeps PTX in its place.
fn arguments(object: &[u8], keep: &GpuCode) -> Result<Vec<String>> {
    let is_kept = |entry: &&Entry| {
        let names = if entry.is_ptx { &keep.portable } else { &keep.native };
        names.iter().any(|name| name.parse() == Ok(Gfx::Nvidia(entry.capability)))
    };
    let argument = |entry: &Entry| {
        let target = format!("{}{}", entry.capability, if entry.is_specific { "a" } else { "" });
        let kind = if entry.is_ptx { "compute" } else { "sm" };
        format!("-gencode=arch=compute_{target},code={kind}_{target}")
    };
    let kept = BTreeSet::from_iter(entries_of_object(object)?.iter().filter(is_kept).map(argument));
    Ok(Vec::from_iter(kept))
}
