//! Which CUDA code a build holds, and on which cards that code runs.

use std::collections::BTreeSet;

use crate::backend::ShippedFile;
use crate::backend::targets::{Fit, GpuCode, Targets, Units};
use crate::binary::cuda::fat_binaries;
use crate::model::Gfx;

/// From this compute capability on, ggml compiles the `a` form, such as sm_120a. That code runs on
/// no later card, not even as PTX.
const FIRST_SPECIFIC: u32 = 120;

pub const TARGETS: Targets = Targets {
    variable: "CMAKE_CUDA_ARCHITECTURES",
    compiled,
    fit,
    read,
    unit_name: "fat binaries",
    // A static cuBLAS has many fat binaries that are for one generation of cards.
    has_vendor_code: |file| !file.links("cublas") && file.contains("cublasLt"),
    is_called_on: |_, _| true,
    pruner: Some("nvprune"),
};

pub fn capabilities(targets: &[Gfx]) -> impl Iterator<Item = u32> {
    targets.iter().filter_map(|gfx| match gfx {
        Gfx::Nvidia(capability) => Some(*capability),
        Gfx::Amd(_) => None,
    })
}

/// One target also gets PTX, so that cards newer than the list still run. More would only add size.
pub fn ptx_target(targets: &[Gfx]) -> Option<u32> {
    capabilities(targets).filter(|&capability| capability < FIRST_SPECIFIC).max()
}

fn compiled(targets: &[Gfx]) -> GpuCode {
    let name = |capability| {
        format!("sm_{capability}{}", if capability >= FIRST_SPECIFIC { "a" } else { "" })
    };
    GpuCode {
        native: capabilities(targets).map(name).collect(),
        portable: ptx_target(targets).into_iter().map(name).collect(),
    }
}

/// Native code also runs on later cards of its major version, and PTX on all later cards.
fn fit(code: &GpuCode, gfx: &Gfx) -> Option<Fit> {
    let &Gfx::Nvidia(card) = gfx else { return None };
    let reaches = |name: &String, oldest: u32| match name.parse() {
        Ok(Gfx::Nvidia(built)) if name.ends_with('a') => built == card,
        Ok(Gfx::Nvidia(built)) => (oldest..=card).contains(&built),
        _ => false,
    };
    let any_reaches =
        |names: &BTreeSet<String>, oldest| names.iter().any(|name| reaches(name, oldest));
    if any_reaches(&code.native, card) {
        Some(Fit::Native)
    } else if any_reaches(&code.native, card / 10 * 10) {
        Some(Fit::Compatible)
    } else {
        any_reaches(&code.portable, 0).then_some(Fit::Portable)
    }
}

fn read<'a>(file: &ShippedFile<'a>) -> Option<Units<'a>> {
    let section = &file.image[file.binary.sections.cuda.clone()?];
    Some(Box::new(fat_binaries(section)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_reaches_the_cards_that_nvidia_says() {
        let code = compiled(&[80, 100, 120].map(Gfx::Nvidia));
        let fit_on = |card| fit(&code, &Gfx::Nvidia(card));
        assert_eq!([80, 120].map(fit_on), [Some(Fit::Native); 2]);
        assert_eq!([86, 103].map(fit_on), [Some(Fit::Compatible); 2]);
        assert_eq!([110, 121].map(fit_on), [Some(Fit::Portable); 2]);
        assert_eq!([75, 90].map(fit_on), [None; 2]);
    }
}
