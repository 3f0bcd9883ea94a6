//! Looks for the Tensile catalogues of rocBLAS and hipBLASLt, in the order that they do.

use memchr::memmem;

use super::targets_using;
use crate::backend::{Fault, Shipped};
use crate::host::text::some_of;
use crate::model::Os;
use crate::model::tree::{file_name, folder_of, join, library_stem};

struct Layout {
    /// Relative to the library's folder. The first that exists is used, even if it is empty.
    bases: &'static [&'static str],
    /// Windows only: folders searched before the default ones.
    windows_bases: &'static [&'static str],
    /// Where the vendor installs the data.
    usual_base: &'static str,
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
    consequence: "rocBLAS aborts at the first matrix product",
};

const HIPBLASLT: Layout = Layout {
    bases: &["hipblaslt/library", "../Tensile/library", "library"],
    windows_bases: &["../lib/hipblaslt/library", "../Tensile/library", "../lib/library"],
    usual_base: "hipblaslt/library",
    consequence: "rocBLAS loses its fast path on that card",
};

pub fn check(bundle: &Shipped<'_>, library: &str) -> Vec<Fault> {
    let layout = match &*library_stem(library) {
        "rocblas" => &ROCBLAS,
        "hipblaslt" => &HIPBLASLT,
        _ => return Vec::new(),
    };
    let (os, tree) = (bundle.promise.os, bundle.tree);
    let first_bases = if os == Os::Windows { layout.windows_bases } else { &[] };
    let mut bases = first_bases.iter().chain(layout.bases);
    let base = (bases.find_map(|base| tree.find(os, folder_of(library), base)))
        .map_or_else(|| join(folder_of(library), layout.usual_base), str::to_owned);
    let check_target = |gpu: String| {
        let subfolders = [format!("{gpu}-xnack-"), gpu.clone()];
        let folder = subfolders.iter().find_map(|name| tree.find(os, &base, name)).unwrap_or(&base);
        match catalogue(bundle, folder, &gpu) {
            Some(catalogue) => missing_parts(bundle, catalogue, &gpu),
            None => {
                let message = format!(
                    "finds no TensileLibrary_lazy_{gpu}.dat in {folder}, so {}; ship the {gpu} data there",
                    layout.consequence
                );
                Some(Fault::error(library, message))
            }
        }
    };
    targets_using(bundle, library).map(ToString::to_string).filter_map(check_target).collect()
}

fn catalogue<'a>(bundle: &Shipped<'a>, folder: &str, gpu: &str) -> Option<&'a str> {
    let stems = [
        format!("TensileLibrary_lazy_{gpu}"),
        format!("TensileLibrary_{gpu}"),
        "TensileLibrary".to_owned(),
    ];
    (stems.iter().flat_map(|stem| [format!("{stem}.dat"), format!("{stem}.dat.zlib")]))
        .find_map(|name| bundle.find_file(folder, &name))
        .filter(|path| bundle.tree.size(path) != Some(0))
}

/// A lazy catalogue only names the parts that hold the kernels. This is a warning, because the
/// names are picked out of its bytes and AMD may change how they map to files.
fn missing_parts(bundle: &Shipped<'_>, catalogue: &str, gpu: &str) -> Option<Fault> {
    let bytes = bundle.read(catalogue);
    let paths = bundle.tree.files().map(|(path, _)| path);
    let beside: Vec<&str> =
        paths.filter(|it| folder_of(it) == folder_of(catalogue)).map(file_name).collect();
    let is_there = |part: &str| {
        let starts = [format!("{part}.dat"), format!("{part}_{gpu}.dat")];
        starts.iter().any(|start| {
            let next = beside.partition_point(|name| *name < start.as_str());
            beside.get(next).is_some_and(|name| name.starts_with(start))
        })
    };
    let mut missing: Vec<&str> = part_names(bytes).filter(|part| !is_there(part)).collect();
    missing.sort_unstable();
    missing.dedup();
    let message = format!(
        "names parts that are not beside it: {}; ship every file for {gpu}, and all that name no target",
        some_of(&missing)
    );
    (!missing.is_empty()).then(|| Fault::warning(catalogue, message))
}

/// MessagePack writes a string of 32 to 255 bytes as 0xd9, its length, then the text.
fn part_names(catalogue: &[u8]) -> impl Iterator<Item = &str> {
    memmem::find_iter(catalogue, b"TensileLibrary_").filter_map(|start| {
        let &[0xd9, length] = catalogue.get(start.checked_sub(2)?..start)? else { return None };
        str::from_utf8(catalogue.get(start..start + usize::from(length))?).ok()
    })
}
