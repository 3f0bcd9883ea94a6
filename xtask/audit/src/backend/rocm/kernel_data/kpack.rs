//! Follows each split library's marker to an archive, as ROCm's kpack loader does.

use std::collections::BTreeMap;

use anyhow::Result;

use super::targets_using;
use crate::backend::Shipped;
use crate::binary::kpack::KpackIndex;
use crate::binary::{KpackMarker, hip};
use crate::model::tree::{folder_of, join};
use crate::report::{Remark, Rule};

/// The features that an archive's name may carry after its target.
const FEATURES: &[&str] = &["", ":xnack-", ":xnack+", ":sramecc+:xnack-", ":sramecc+:xnack+"];

/// Several libraries share each archive, whose table is read once.
type Indexes<'a> = BTreeMap<&'a str, Result<KpackIndex>>;

pub fn check(bundle: &Shipped<'_>) -> Vec<Remark> {
    let mut faults = Vec::new();
    let mut indexes = Indexes::new();
    for (path, binary) in bundle.loaded {
        let Some(marker) = &binary.kpack else { continue };
        for gfx in targets_using(bundle, path) {
            faults.extend(fault(bundle, &mut indexes, path, marker, &gfx.to_string()));
        }
    }
    faults
}

fn fault<'a>(
    bundle: &Shipped<'a>,
    indexes: &mut Indexes<'a>,
    library: &str,
    marker: &KpackMarker,
    gpu: &str,
) -> Option<Remark> {
    let folder = folder_of(library);
    let wanted = candidates(marker, gpu);
    let mut first_fault = None;
    for archive in wanted.iter().filter_map(|relative| bundle.find_file(folder, relative)) {
        let bytes = bundle.read(archive);
        let message = match indexes.entry(archive).or_insert_with(|| KpackIndex::parse(bytes)) {
            Err(error) => format!("is a damaged kpack archive: {error:#}; fetch it again"),
            Ok(index) if !index.targets.iter().any(|built| hip::runs_on(built, gpu)) => {
                format!(
                    "is for {}, not {gpu}; ship the archive of that target",
                    index.targets.join(", ")
                )
            }
            Ok(index)
                if index.targets_of(&marker.kernel_name).any(|built| hip::runs_on(built, gpu)) =>
            {
                return None;
            }
            Ok(_) => format!(
                "has no {gpu} kernels under {}, where {library} looks; take both from one ROCm release",
                marker.kernel_name
            ),
        };
        first_fault.get_or_insert(Rule::KernelData.error(archive, message));
    }
    first_fault.or_else(|| {
        let place =
            wanted.first().map_or("no archive".to_owned(), |relative| join(folder, relative));
        let message = format!(
            "takes its {gpu} kernels from {place}, which is not in the bundle; ship it from the \
             rocm-sdk-device-{gpu} wheel, with the library one folder below .kpack"
        );
        Some(Rule::KernelData.error(library, message))
    })
}

/// A sibling target's archive is never used, but the family's generic one is.
fn candidates(marker: &KpackMarker, gpu: &str) -> Vec<String> {
    let exact = FEATURES.iter().map(|features| format!("{gpu}{features}"));
    let targets = exact.chain(hip::generic_target(gpu).map(str::to_owned));
    let relative = || marker.search_paths.iter().filter(|path| !path.starts_with('/'));
    targets
        .flat_map(|target| relative().map(move |path| path.replace(KpackMarker::TARGET, &target)))
        .collect()
}
