//! ROCm's kernel files, on a staged bundle of the stand-in TheRock.

use xtask::audit::gate::Rule;

use crate::therock::{self, TheRock};
use crate::workbench::Workbench;

const LEG: &str = "linux-x64-rocm --gfx gfx1030,gfx1150,gfx1200";

#[test]
fn each_library_finds_the_data_of_each_target() {
    let therock = TheRock::serve(xtask::model::Os::Linux);
    therock.build().exits(0);
    let bench: &Workbench = &therock.bench;
    let with_change = |change: &dyn Fn()| {
        xtask::host::files::remove(&bench.path("bundle")).unwrap();
        std::fs::rename(bench.unpacked(), bench.path("bundle")).unwrap();
        // Without the record, only the rule under test can notice.
        bench.remove("bundle/sd-bundle.json");
        change();
        bench.gate(LEG)
    };
    let without = |path: &str| with_change(&|| bench.remove(&format!("bundle/{path}")));
    with_change(&|| {}).passes_clean();

    without("lib/rocblas/library/TensileLibrary_lazy_gfx1030.dat")
        .fails(Rule::KernelData, "lazy_gfx1030.dat");
    without("lib/rocblas/library/gfx1150").fails(Rule::KernelData, "lazy_gfx1150.dat");
    with_change(&|| bench.write("bundle/lib/rocblas/library/gfx1030/hides-the-flat-files", ""))
        .fails(Rule::KernelData, "library/gfx1030");
    without("lib/hipblaslt/library/gfx1200").fails(Rule::KernelData, "libhipblaslt.so.1: finds no");
    without("lib/hipblaslt/library/gfx1150").fails(Rule::KernelData, "libhipblaslt.so.1: finds no");

    let mapping = |gfx| {
        format!("bundle/lib/hipblaslt/library/{gfx}/TensileLiteLibrary_lazy_{gfx}_Mapping.dat.zlib")
    };
    let (own, other) = (&mapping("gfx1200"), &mapping("gfx1150"));
    with_change(&|| bench.remove(own)).fails(Rule::KernelData, "gfx1200_Mapping.dat beside it");
    with_change(&|| bench.write(own, "")).fails(Rule::KernelData, "damaged mapping");
    with_change(&|| bench.write(own, bench.bytes(other))).fails(Rule::KernelData, "maps no");
    with_change(&|| bench.rename(own, &own.replace("gfx1200_", ""))).passes_clean();

    let archive = "bundle/.kpack/blas_lib_gfx1030.kpack";
    without(".kpack/blas_lib_gfx1030.kpack").fails(Rule::KernelData, "rocm-sdk-device-gfx1030");
    with_change(&|| bench.write(archive, therock::kpack("gfx1031", "rocblas")))
        .fails(Rule::KernelData, "is for gfx1031");
    with_change(&|| bench.write(archive, therock::kpack("gfx1030", "rocsparse")))
        .fails(Rule::KernelData, "no gfx1030 kernels");
    with_change(&|| bench.write(archive, &bench.bytes(archive)[..70]))
        .fails(Rule::KernelData, "damaged kpack");
    with_change(&|| bench.patch(archive, b"ordinal\x00", b"ordinal\x03"))
        .fails(Rule::KernelData, "librocblas.so.5.5#0 is not among");
    for (size, fault) in [(b"size\x05", "run past the end"), (b"size\x00", "one is empty")] {
        let damage = || {
            bench.write(archive, therock::kpack("gfx1030", "rocblas"));
            bench.patch(archive, b"size\x04", size);
        };
        with_change(&damage).fails(Rule::KernelData, fault);
    }

    with_change(&|| bench.write("bundle/.kpack/blas_lib_gfx906.kpack", "unused"))
        .warns(Rule::KernelData, "gfx906");
}
