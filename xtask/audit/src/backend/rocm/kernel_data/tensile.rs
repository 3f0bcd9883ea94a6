//! Looks for the Tensile catalogues of rocBLAS and hipBLASLt, in the order that they do.

use super::{catalogue, targets_using};
use crate::backend::Shipped;
use crate::model::tree::{folder_of, join, library_stem};
use crate::model::{Gfx, Os};
use crate::report::{Remark, Rule};

struct Layout {
    /// Relative to the library's folder. The first that exists is used, even if it is empty.
    bases: &'static [&'static str],
    /// Windows only: folders searched before the default ones.
    windows_bases: &'static [&'static str],
    /// Where the vendor installs the data.
    usual_base: &'static str,
    has_mapping: bool,
    consequence: &'static str,
}

const ROCBLAS: Layout = Layout {
    bases: &[
        "../../Tensile/library",
        "library",
        "../rocblas/library",
        "../Tensile/library",
        "rocblas/library",
    ],
    windows_bases: &[],
    usual_base: "rocblas/library",
    has_mapping: false,
    consequence: "rocBLAS aborts at the first matrix product",
};

const HIPBLASLT: Layout = Layout {
    bases: &["hipblaslt/library", "../Tensile/library", "library"],
    windows_bases: &["../lib/hipblaslt/library", "../Tensile/library", "../lib/library"],
    usual_base: "hipblaslt/library",
    has_mapping: true,
    consequence: "matrix products fail, or lose their fast path, on that card",
};

pub fn check(bundle: &Shipped<'_>, library: &str) -> Vec<Remark> {
    let layout = match &*library_stem(library) {
        "rocblas" => &ROCBLAS,
        "hipblaslt" => &HIPBLASLT,
        _ => return Vec::new(),
    };
    // hipBLASLt has had a mapping file since its version 1.
    let needs_mapping = layout.has_mapping && !library.contains(".so.0");
    let os = bundle.promise.os;
    let tree = bundle.tree;
    let first_bases = if os == Os::Windows { layout.windows_bases } else { &[] };
    let mut bases = first_bases.iter().chain(layout.bases);
    let base = (bases.find_map(|base| tree.find(os, folder_of(library), base)))
        .map_or_else(|| join(folder_of(library), layout.usual_base), str::to_owned);
    let check_target = |gpu: &Gfx| {
        let subfolders = [format!("{gpu}-xnack-"), gpu.to_string()];
        let folder = subfolders.iter().find_map(|name| tree.find(os, &base, name)).unwrap_or(&base);
        match find_catalogue(bundle, folder, gpu) {
            Some(path) => catalogue::check(bundle, path, gpu, needs_mapping),
            None => {
                let message = format!(
                    "finds no TensileLibrary_lazy_{gpu}.dat in {folder}, so {}; ship the {gpu} data there",
                    layout.consequence
                );
                vec![Rule::KernelData.error(library, message)]
            }
        }
    };
    targets_using(bundle, library).flat_map(check_target).collect()
}

fn find_catalogue<'a>(bundle: &Shipped<'a>, folder: &str, gpu: &Gfx) -> Option<&'a str> {
    let stems = [
        format!("TensileLibrary_lazy_{gpu}"),
        format!("TensileLibrary_{gpu}"),
        "TensileLibrary".to_owned(),
    ];
    (stems.iter().flat_map(|stem| [format!("{stem}.dat"), format!("{stem}.dat.zlib")]))
        .find_map(|name| bundle.find_file(folder, &name))
}
