//! A promised GPU target that the compiled kernels lack.

use std::collections::BTreeSet;

use anyhow::Result;
use memchr::memmem;

use super::{Bundle, Remark, Rule, backend, kernel_data};
use crate::audit::loader;
use crate::binary::Binary;
use crate::binary::cuda::{self, FatBinary};
use crate::binary::hip;
use crate::model::{Backend, Gfx};

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    if !bundle.promise.backend.compiles_per_gpu() {
        return Vec::new();
    }
    let mut remarks = Vec::new();
    if bundle.promise.gfx.is_empty() {
        remarks.push(Remark::NotChecked(
            "GPU targets and their kernel data: name them with --gfx".to_owned(),
        ));
    }
    for (path, binary) in bundle.loaded() {
        let Some(units) = units(bundle, path, binary) else { continue };
        let faults = match bundle.is_vendor(path) {
            true => vendor_faults(bundle, path, units),
            false => own_faults(bundle, path, binary, units),
        };
        let faults =
            faults.unwrap_or_else(|error| vec![format!("its {error:#}; build or fetch it again")]);
        remarks.extend(faults.into_iter().map(|fault| Rule::GpuTarget.error(path, fault)));
    }
    remarks
}

/// Every target for which the backend has any native code.
pub fn targets_built(bundle: &Bundle<'_>) -> Vec<Gfx> {
    let files = backend::files(bundle);
    let units = files.iter().filter_map(|(path, binary)| units(bundle, path, binary)).flatten();
    let names = units.flatten().flat_map(|unit| unit.native_targets());
    Vec::from_iter(names.filter_map(|name| name.parse().ok()).collect::<BTreeSet<Gfx>>())
}

/// The kernels of one source file.
enum Unit {
    Hip(BTreeSet<String>),
    Cuda(FatBinary),
}

type Units<'a> = Box<dyn Iterator<Item = Result<Unit>> + 'a>;

impl Unit {
    fn native_targets(&self) -> Vec<String> {
        match self {
            Self::Hip(targets) => targets.iter().cloned().collect(),
            Self::Cuda(code) => code.native.iter().map(|&it| Gfx::Nvidia(it).to_string()).collect(),
        }
    }

    fn is_built_for(&self, gfx: &Gfx) -> bool {
        match (self, gfx) {
            (Self::Hip(targets), Gfx::Amd(gpu)) => targets.iter().any(|it| hip::runs_on(it, gpu)),
            (Self::Cuda(code), Gfx::Nvidia(capability)) => code.native.contains(capability),
            _ => false,
        }
    }

    fn can_run_on(&self, gfx: &Gfx) -> bool {
        match (self, gfx) {
            (Self::Cuda(code), Gfx::Nvidia(capability)) => code.can_run_on(*capability),
            _ => self.is_built_for(gfx),
        }
    }

    fn has_ptx_for(&self, gfx: &Gfx) -> bool {
        matches!((self, gfx), (Self::Cuda(code), Gfx::Nvidia(it)) if code.ptx.contains(it))
    }
}

fn units<'a>(bundle: &Bundle<'a>, path: &str, binary: &Binary) -> Option<Units<'a>> {
    let image = bundle.contents.image(path, binary);
    Some(match bundle.promise.backend {
        Backend::Rocm => {
            Box::new(hip::bundles(&image[binary.sections.hip.clone()?]).map(|it| it.map(Unit::Hip)))
        }
        Backend::Cuda => Box::new(
            cuda::fat_binaries(&image[binary.sections.cuda.clone()?]).map(|it| it.map(Unit::Cuda)),
        ),
        Backend::Cpu | Backend::Vulkan | Backend::Metal => return None,
    })
}

/// We compile every source file for every target, and one gap crashes the operations in it.
fn own_faults(
    bundle: &Bundle<'_>,
    path: &str,
    binary: &Binary,
    units: Units<'_>,
) -> Result<Vec<String>> {
    let units = units.collect::<Result<Vec<Unit>>>()?;
    let (noun, variable) = match bundle.promise.backend {
        Backend::Cuda => ("fat binaries", "CMAKE_CUDA_ARCHITECTURES"),
        _ => ("offload bundles", "GPU_TARGETS"),
    };
    if units.is_empty() {
        return Ok(vec![format!("has a section for kernels, but no {noun} in it; build it again")]);
    }
    let built: BTreeSet<String> = units.iter().flat_map(Unit::native_targets).collect();
    let built = if built.is_empty() { "none".to_owned() } else { Vec::from_iter(built).join(", ") };
    let total = units.len();
    let fault = |gfx: &Gfx| match units.iter().filter(|unit| !unit.is_built_for(gfx)).count() {
        0 => None,
        lacking if lacking < total && has_static_cublas(bundle, path, binary) => None,
        lacking if lacking < total => Some(format!(
            "{gfx} is missing from {lacking} of its {total} {noun}; build again from a clean tree"
        )),
        _ if units.iter().any(|unit| unit.has_ptx_for(gfx)) => Some(format!(
            "has only PTX for {gfx}, which an older driver cannot compile; drop -virtual from {variable}"
        )),
        _ => Some(format!("has no code for {gfx} (built: {built}); add it to {variable}")),
    };
    Ok(bundle.promise.gfx.iter().filter_map(fault).collect())
}

/// A static cuBLAS brings its own fat binaries, many of them for one generation of cards.
fn has_static_cublas(bundle: &Bundle<'_>, path: &str, binary: &Binary) -> bool {
    binary.sections.cuda.is_some()
        && !binary.needs.iter().any(|need| loader::stem(&need.name).starts_with("cublas"))
        && memmem::find(bundle.contents.image(path, binary), b"cublasLt").is_some()
}

/// Vendors compile some files for some cards, so a target need only be served somewhere.
fn vendor_faults(bundle: &Bundle<'_>, path: &str, mut units: Units<'_>) -> Result<Vec<String>> {
    let mut unserved: Vec<&Gfx> = kernel_data::targets_using(bundle, path).collect();
    while !unserved.is_empty() {
        let Some(unit) = units.next().transpose()? else { break };
        unserved.retain(|gfx| !unit.can_run_on(gfx));
    }
    let fault = |gfx| {
        format!(
            "has no code that runs on {gfx}; use an SDK that supports it, or drop it from the leg"
        )
    };
    Ok(unserved.into_iter().map(fault).collect())
}
