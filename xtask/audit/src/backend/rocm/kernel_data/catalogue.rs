//! Reads a Tensile catalogue, the parts that it names, and the code objects of those parts.

use std::collections::BTreeSet;

use anyhow::Result;
use rayon::iter::{IntoParallelRefIterator, ParallelIterator};

use crate::backend::Shipped;
use crate::binary::{catalogue, code_object};
use crate::host::text::some_of;
use crate::model::Gfx;
use crate::model::tree::{file_name, folder_of};
use crate::report::{Remark, Rule};

/// What may follow the target in a code object's name.
const FEATURES: [&str; 3] = ["", "-xnack-", "-xnack+"];

/// The folder of one catalogue, as one GPU uses it.
struct Folder<'a> {
    bundle: &'a Shipped<'a>,
    path: &'a str,
    gpu: &'a Gfx,
}

pub fn check(bundle: &Shipped<'_>, catalogue: &str, gpu: &Gfx, needs_mapping: bool) -> Vec<Remark> {
    let folder = Folder { bundle, path: folder_of(catalogue), gpu };
    let named = match folder.parts_named_by(catalogue) {
        Ok(named) => named,
        Err(error) => return vec![damaged(catalogue, "Tensile catalogue", &error)],
    };
    let targets = BTreeSet::from_iter(named.iter().filter_map(|part| Gfx::named_in(part)));
    if !targets.is_empty() && !targets.contains(gpu) {
        let targets = Gfx::join(&Vec::from_iter(targets), ", ");
        let message = format!("is for {targets}, not {gpu}; ship the catalogue of that target");
        return vec![Rule::KernelData.error(catalogue, message)];
    }
    let is_used = |part: &&str| Gfx::named_in(part).is_none_or(|target| target == *gpu);
    let parts: Vec<&str> = named.iter().map(String::as_str).filter(is_used).collect();
    let mut faults = Vec::from_iter(folder.missing_files(catalogue, &parts));
    faults.extend(folder.damaged_parts(&parts));
    faults.extend(folder.wrong_code_objects(&parts));
    if needs_mapping && !parts.is_empty() {
        faults.extend(folder.mapping_fault(catalogue, &parts));
    }
    faults
}

impl<'a> Folder<'a> {
    fn parts_named_by(&self, path: &str) -> Result<BTreeSet<String>> {
        catalogue::parts(self.bundle.read(path), path.ends_with(".zlib"))
    }

    fn find(&self, name: &str) -> Option<&'a str> {
        self.bundle.find_file(self.path, name)
    }

    /// The file that lists a part's kernels.
    fn list_of(&self, part: &str) -> Option<&'a str> {
        let stems = [part.to_owned(), format!("{part}_{}", self.gpu)];
        let names =
            stems.iter().flat_map(|stem| [format!("{stem}.dat"), format!("{stem}.dat.zlib")]);
        names.into_iter().find_map(|name| self.find(&name))
    }

    /// Assembly kernels are in a `.co`, and compiled ones in a `.hsaco`. A fallback part serves
    /// every target, so the name of its code object adds one.
    fn code_of(&self, part: &str) -> Vec<&'a str> {
        let stems = [part.to_owned(), format!("{part}_{}", self.gpu)];
        let names =
            stems.iter().flat_map(|stem| FEATURES.map(|feature| format!("{stem}{feature}")));
        let names = names.flat_map(|name| [format!("{name}.co"), format!("{name}.hsaco")]);
        names.filter_map(|name| self.find(&name)).collect()
    }

    fn missing_files(&self, catalogue: &str, parts: &[&str]) -> Option<Remark> {
        let gpu = self.gpu;
        let unlisted = parts.iter().filter(|part| self.list_of(part).is_none());
        let mut missing: Vec<String> = unlisted.map(|part| format!("{part}.dat")).collect();
        // The kernels of every part rely on these helper kernels.
        let helpers = format!("Kernels.so-000-{gpu}");
        let code = parts.iter().copied().chain(parts.first().map(|_| &*helpers));
        let absent = code.filter(|stem| self.code_of(stem).is_empty());
        missing.extend(absent.map(|stem| format!("the .co or .hsaco of {stem}")));
        let message = format!(
            "needs files that are not beside it: {}; ship every file for {gpu}, and all that name no target",
            some_of(&missing)
        );
        (!missing.is_empty()).then(|| Rule::KernelData.error(catalogue, message))
    }

    /// The mapping says which part holds each algorithm. It serves one target, or before 7.14 all.
    fn mapping_fault(&self, catalogue: &str, parts: &[&str]) -> Option<Remark> {
        let gpu = self.gpu;
        let own = format!("TensileLiteLibrary_lazy_{gpu}_Mapping");
        let shared = "TensileLiteLibrary_lazy_Mapping";
        let Some(path) = self.list_of(&own).or_else(|| self.list_of(shared)) else {
            let message = format!(
                "has no {own}.dat beside it, so hipBLASLt finds no algorithm; ship every file for {gpu}"
            );
            return Some(Rule::KernelData.error(catalogue, message));
        };
        match self.parts_named_by(path) {
            Err(error) => Some(damaged(path, "mapping file", &error)),
            Ok(mapped) if parts.iter().any(|part| mapped.contains(*part)) => None,
            Ok(_) => Some(Rule::KernelData.error(
                path,
                format!("maps no algorithm to a part for {gpu}; ship the mapping of that target"),
            )),
        }
    }

    fn damaged_parts(&self, parts: &[&str]) -> Vec<Remark> {
        let fault = |part: &&str| {
            let path = self.list_of(part)?;
            Some(damaged(path, "Tensile catalogue", &self.parts_named_by(path).err()?))
        };
        parts.par_iter().filter_map(fault).collect()
    }

    /// Examines the parts' code objects, and any other that is named after the GPU.
    fn wrong_code_objects(&self, parts: &[&str]) -> Vec<Remark> {
        let gpu = self.gpu.to_string();
        let mut paths: BTreeSet<&str> = (self.bundle.tree.files().map(|(path, _)| path))
            .filter(|path| {
                super::is_code_object(path) && path.contains(&gpu) && folder_of(path) == self.path
            })
            .filter(|path| Gfx::named_in(file_name(path)).as_ref() == Some(self.gpu))
            .collect();
        paths.extend(parts.iter().flat_map(|part| self.code_of(part)));
        let fault = |path: &&str| code_fault(path, self.bundle.read(path), &gpu);
        paths.par_iter().filter_map(fault).collect()
    }
}

fn code_fault(path: &str, bytes: &[u8], gpu: &str) -> Option<Remark> {
    match code_object::targets(bytes) {
        Err(error) => Some(damaged(path, "code object", &error)),
        Ok(targets) if targets.iter().any(|built| code_object::runs_on(built, gpu)) => None,
        Ok(targets) => {
            let targets = some_of(&Vec::from_iter(targets));
            let message =
                format!("holds code for {targets}, not {gpu}; ship the file of that target");
            Some(Rule::KernelData.error(path, message))
        }
    }
}

fn damaged(path: &str, kind: &str, error: &anyhow::Error) -> Remark {
    Rule::KernelData.error(path, format!("is a damaged {kind}: {error:#}; fetch it again"))
}
