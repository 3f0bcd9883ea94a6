//! On which cards AMD's code runs, and which of its libraries each card uses.

use crate::backend::ShippedFile;
use crate::backend::targets::{Fit, GpuCode, Targets, Units};
use crate::binary::hip;
use crate::model::Gfx;
use crate::model::tree::library_stem;

/// TheRock builds hipBLASLt kernels for CDNA, and for RDNA 3 onwards.
const HIPBLASLT_FAMILIES: [&str; 6] = ["gfx908", "gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"];

pub const TARGETS: Targets = Targets {
    variable: "GPU_TARGETS",
    compiled: |targets| GpuCode {
        native: targets.iter().map(Gfx::to_string).collect(),
        ..GpuCode::default()
    },
    fit,
    read,
    unit_name: "offload bundles",
    has_vendor_code: |_| false,
    is_called_on,
    pruner: None,
};

/// AMD's code never runs on another target, however close.
fn fit(code: &GpuCode, gfx: &Gfx) -> Option<Fit> {
    code.native.iter().any(|built| hip::runs_on(built, &gfx.to_string())).then_some(Fit::Native)
}

fn read<'a>(file: &ShippedFile<'a>) -> Option<Units<'a>> {
    let bundles = hip::bundles(&file.image[file.binary.sections.hip.clone()?]);
    Some(Box::new(bundles.map(|native| Ok(GpuCode { native: native?, ..GpuCode::default() }))))
}

/// hipBLAS links rocSOLVER, which may link rocSPARSE, and ggml calls neither. hipBLASLt is always
/// linked too, and is called wherever it has kernels.
pub fn is_called_on(library: &str, gfx: &Gfx) -> bool {
    match library_stem(library).as_str() {
        "rocsolver" | "rocsparse" => false,
        "hipblaslt" => HIPBLASLT_FAMILIES.iter().any(|start| gfx.to_string().starts_with(start)),
        _ => true,
    }
}

impl Gfx {
    /// The AMD target that a kernel file or folder is named after, if any.
    pub fn named_in(path: &str) -> Option<Self> {
        let mut words = path.rsplit(|character: char| !character.is_ascii_alphanumeric());
        words.find_map(|word| word.starts_with("gfx").then(|| word.parse().ok())?)
    }
}
