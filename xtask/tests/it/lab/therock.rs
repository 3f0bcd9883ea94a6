//! Stand-in wheels with TheRock's layout, on a loopback index. Their libraries are real binaries
//! that do nothing, and depend on each other as AMD's do.

use std::io::Write;

use serde_json::json;
use xtask::host::{digest, files};
use xtask::leg::Os;

use super::gate::gpu_code::{HIP_FUNCTIONS, embedding, registration};
use super::workbench::{Workbench, defining, forwarding};
use crate::harness::mirror::Mirror;
use crate::harness::{Project, Run};

/// A flat rocBLAS layout, a subfolder one with unused hipBLASLt data, and one that uses it.
const TARGETS: [&str; 3] = ["gfx1030", "gfx1150", "gfx1200"];
const VERSION: &str = "7.14.0";

/// Debian 12's clang knows no gfx11 or gfx12, so it compiles others and their names are swapped.
const CLANG: &str = r#"for word; do shift; set -- "$@" "$(echo "$word" | sed s/gfx1150/gfx1011/\;s/gfx1200/gfx1012/)"; done
clang++ -w "$@" && LC_ALL=C sed -i 's/gfx1011/gfx1150/g;s/gfx1012/gfx1200/g' kernel.o"#;

/// As the real one does, it makes the devel tree the union of the others.
const INIT: &str = "import pathlib, shutil
site = pathlib.Path(__file__).parent.parent
for part in ['_rocm_sdk_core', '_rocm_sdk_libraries', 'rocm_sdk_devel']:
    shutil.copytree(site / part, site / '_rocm_sdk_devel', dirs_exist_ok=True)
";

pub struct TheRock {
    pub bench: Workbench,
    pub mirror: Mirror,
    os: Os,
}

impl TheRock {
    pub fn serve(os: Os) -> Self {
        let therock =
            Self { bench: Workbench(Project::shipped().and_source()), mirror: Mirror::start(), os };
        let bench = &therock.bench;
        therock.mirror.serve_toolchain(bench, "rocm");
        let (before, rest) = bench
            .read("targets.toml")
            .split_once("radeon = [")
            .map(|(a, b)| (a.to_owned(), b.to_owned()))
            .unwrap();
        bench.write(
            "targets.toml",
            format!("{before}radeon = {TARGETS:?}{}", rest.split_once(']').unwrap().1),
        );

        bench.write("rocm/rocm_sdk/__main__.py", INIT);
        bench.write_script("rocm-sdk-core/_rocm_sdk_core/lib/llvm/bin/clang++", CLANG);
        for component in ["hip", "amd_comgr", "rocr", "rocblas", "hipblas", "hipblaslt"] {
            bench.write(
                &format!("rocm-sdk-devel/rocm_sdk_devel/share/doc/{component}/LICENSE.md"),
                component,
            );
        }
        therock.make_libraries();
        ["rocm", "rocm-sdk-core", "rocm-sdk-libraries", "rocm-sdk-devel"]
            .iter()
            .for_each(|it| therock.offer(it));
        TARGETS.iter().for_each(|gfx| therock.make_device_wheel(gfx));
        therock
    }

    pub fn leg(&self) -> String {
        format!("{}-x64-rocm", self.os)
    }

    pub fn build(&self) -> Run {
        let mut command = self.bench.build_command(&[&self.leg()]);
        Run::of(command.env("PIP_NO_INDEX", "1"))
    }

    fn make_libraries(&self) {
        let marker = json!({ "kpack_search_paths": ["../.kpack/blas_lib_@GFXARCH@.kpack"], "kernel_name": "rocblas" });
        self.bench.write("marker", rmp_serde::to_vec(&marker).unwrap());
        let core = |name: &str| format!("rocm-sdk-core/_rocm_sdk_core/{name}");
        let blas = |name: &str| format!("rocm-sdk-libraries/_rocm_sdk_libraries/{name}");
        let library = |path: &str, code: &str, flags: &str| self.bench.library(path, code, flags);
        if self.os == Os::Windows {
            library(&core("bin/amd_comgr.dll"), &defining("comgr"), "");
            library(&core("bin/amdhip64_7.dll"), &registration(HIP_FUNCTIONS), "");
            library(&blas("bin/libhipblaslt.dll"), &defining("lt"), "");
            let split = embedding(".kpackrf", "marker").replace("\\\"a\\\"", "\\\"dr\\\"");
            library(
                &blas("bin/rocblas.dll"),
                &(split + &forwarding("rocblas", "lt")),
                "libhipblaslt.lib",
            );
            library(&blas("bin/hipblas.dll"), &forwarding("hipblas", "rocblas"), "rocblas.lib");
            library(&blas("bin/rocfft.dll"), &defining("unused"), "");
            return;
        }
        let [zlib, hsa] = [
            core("lib/rocm_sysdeps/lib/librocm_sysdeps_z.so.1"),
            core("lib/libhsa-runtime64.so.1"),
        ];
        let [lt, rocblas] = [blas("lib/libhipblaslt.so.1"), blas("lib/librocblas.so.5")];
        let rpath = "-Wl,--disable-new-dtags,-rpath,$ORIGIN:$ORIGIN/rocm_sysdeps/lib:$ORIGIN/../../_rocm_sdk_core/lib";
        library(&zlib, "", "");
        library(&hsa, "", "");
        library(&core("lib/librocdxg.so.1"), "", "");
        library(&core("lib/libamd_comgr.so.3"), "", &format!("{zlib} {rpath}"));
        library(
            &core("lib/libamdhip64.so.7"),
            &registration(HIP_FUNCTIONS),
            &format!("{hsa} {rpath}"),
        );
        library(&lt, &defining("lt"), "");
        library(
            &rocblas,
            &(embedding(".rocm_kpack_ref", "marker") + &forwarding("rocblas", "lt")),
            &format!("{lt} {rpath}"),
        );
        library(
            &blas("lib/libhipblas.so.3"),
            &forwarding("hipblas", "rocblas"),
            &format!("{rocblas} {rpath}"),
        );
        library(&blas("lib/librocfft.so.0"), "", "");
    }

    fn make_device_wheel(&self, gfx: &str) {
        let runtime = if self.os == Os::Windows { "bin" } else { "lib" };
        let subfolder = if gfx == "gfx1150" { "gfx1150/" } else { "" };
        let mut owned = vec![
            (format!(".kpack/blas_lib_{gfx}.kpack"), kpack(gfx, "rocblas")),
            (format!(".kpack/fft_lib_{gfx}.kpack"), kpack(gfx, "rocfft")),
            (
                format!("{runtime}/rocblas/library/{subfolder}TensileLibrary_lazy_{gfx}.dat"),
                catalogue(&[]),
            ),
        ];
        if gfx != "gfx1030" {
            owned.push((
                format!("{runtime}/hipblaslt/library/{gfx}/TensileLibrary_lazy_{gfx}.dat.zlib"),
                zlib(&catalogue(&[])),
            ));
        }
        let links = Vec::from_iter(
            owned.iter().map(|(path, _)| json!({ "relpath": path, "target": path })),
        );
        owned.push((
            format!(".devel_links/{gfx}.json"),
            json!({ "version": VERSION, "links": links }).to_string().into(),
        ));
        let package = format!("rocm-sdk-device-{gfx}");
        owned.iter().for_each(|(path, content)| {
            self.bench.write(&format!("{package}/_rocm_sdk_libraries/{path}"), content)
        });
        self.offer(&package);
    }

    /// Makes a wheel of the project's folder of that name, and lists it in the index.
    pub fn offer(&self, package: &str) {
        let platform = if self.os == Os::Windows { "win_amd64" } else { "linux_x86_64" };
        let stem = format!("{}-{VERSION}", package.replace('-', "_"));
        let describe = |file: &str, text: &str| {
            self.bench.write(&format!("{package}/{stem}.dist-info/{file}"), text)
        };
        describe(
            "METADATA",
            &format!("Metadata-Version: 2.1\nName: {package}\nVersion: {VERSION}\n"),
        );
        describe(
            "WHEEL",
            &format!("Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-{platform}\n"),
        );
        describe("RECORD", "");
        let contents = files::entries(&self.bench.path(package)).into_iter();
        let contents: String =
            contents.map(|entry| format!(" {package}/{}", files::name(&entry))).collect();
        self.bench.tool(&format!("python3 -m zipfile -c wheel.zip {contents}"));
        let (name, wheel) =
            (format!("{stem}-py3-none-{platform}.whl"), self.bench.bytes("wheel.zip"));
        let link = format!("<a href=\"../{name}#sha256={}\">{name}</a>", digest::sha256(&wheel));
        self.mirror.add(&format!("{package}/"), link);
        self.mirror.add(&name, wheel);
    }
}

/// An archive with one kernel, which is not compressed.
pub fn kpack(gfx: &str, library: &str) -> Vec<u8> {
    let table = json!({
        "gfx_arches": [gfx],
        "compression_scheme": "none",
        "blobs": [{ "offset": 64, "size": 4 }],
        "toc": { format!("{library}#0"): { gfx: { "ordinal": 0 } } },
    });
    let table = rmp_serde::to_vec(&table).unwrap();
    [&b"KPAK\x01\0\0\0"[..], &68_u64.to_le_bytes(), &[0; 48], b"code", &table].concat()
}

/// A lazy Tensile catalogue that names these parts.
pub fn catalogue(parts: &[&str]) -> Vec<u8> {
    let rows =
        parts.iter().map(|part| json!({ "library": { "type": "Placeholder", "value": part } }));
    let library = json!({ "type": "Problem", "rows": Vec::from_iter(rows) });
    rmp_serde::to_vec(&json!({ "solutions": [], "library": library })).unwrap()
}

pub fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}
