//! The stand-in's libraries: real binaries that do nothing, and depend on each other as AMD's do.

use serde_json::json;
use xtask::host::files;
use xtask::model::Os;

use super::TheRock;
use crate::gate::gpu_code::{HIP_FUNCTIONS, embedding, registration};
use crate::workbench::defining;

const CORE: &str = "rocm-sdk-core/_rocm_sdk_core";
const BLAS: &str = "rocm-sdk-libraries/_rocm_sdk_libraries";
const DEVEL: &str = "rocm-sdk-devel/_rocm_sdk_devel";

/// A wheel, a path in it, and the stems of the libraries that it needs, which come before it.
type Library = (&'static str, &'static str, &'static [&'static str]);

#[rustfmt::skip]
const LINUX: &[Library] = &[
    (CORE, "lib/rocm_sysdeps/lib/librocm_sysdeps_z.so.1", &[]),
    (CORE, "lib/rocm_sysdeps/lib/librocm_sysdeps_zstd.so.1", &[]),
    (CORE, "lib/rocm_sysdeps/lib/librocm_sysdeps_bz2.so", &[]),
    (CORE, "lib/rocm_sysdeps/lib/librocm_sysdeps_liblzma.so.5", &[]),
    (CORE, "lib/rocm_sysdeps/lib/librocm_sysdeps_elf.so.1", &["rocm_sysdeps_bz2", "rocm_sysdeps_liblzma"]),
    (CORE, "lib/rocm_sysdeps/lib/librocm_sysdeps_drm.so.2", &[]),
    (CORE, "lib/rocm_sysdeps/lib/librocm_sysdeps_drm_amdgpu.so.1", &["rocm_sysdeps_drm"]),
    (CORE, "lib/rocm_sysdeps/lib/librocm_sysdeps_numa.so.1", &[]),
    (CORE, "lib/llvm/lib/libLLVM.so.23.0git", &["rocm_sysdeps_z", "rocm_sysdeps_zstd"]),
    (CORE, "lib/llvm/lib/libclang-cpp.so.23.0git", &["LLVM"]),
    (CORE, "lib/libamd_comgr.so.3", &["LLVM", "clang-cpp"]),
    (CORE, "lib/librocm_kpack.so.0", &["rocm_sysdeps_zstd"]),
    (CORE, "lib/librocprofiler-register.so.0", &[]),
    (CORE, "lib/libroctx64.so.4", &[]),
    (CORE, "lib/librocdxg.so.1", &[]),
    (CORE, "lib/libhsa-runtime64.so.1", &["rocm_sysdeps_elf", "rocm_sysdeps_drm_amdgpu", "rocm_sysdeps_numa"]),
    (CORE, "lib/libamdhip64.so.7", &["hsa-runtime64", "rocm_kpack", "rocprofiler-register"]),
    (BLAS, "lib/liborigami.so.1", &[]),
    (BLAS, "lib/libtensilelite-host.so.1", &["origami"]),
    (BLAS, "lib/librocroller.so.1", &["amd_comgr"]),
    (BLAS, "lib/libhipblaslt.so.1", &["amdhip64", "rocroller", "roctx64", "tensilelite-host"]),
    (BLAS, "lib/librocblas.so.5", &["amdhip64", "hipblaslt"]),
    (BLAS, "lib/librocsolver.so.0", &["rocblas"]),
    (BLAS, "lib/libhipblas.so.3", &["rocblas", "rocsolver"]),
    (BLAS, "lib/librocsparse.so.1", &["amdhip64"]),
    (BLAS, "lib/librocfft.so.0", &[]),
];

const WINDOWS: &[Library] = &[
    (CORE, "bin/amd_comgr.dll", &[]),
    (CORE, "bin/rocm_kpack.dll", &[]),
    (CORE, "bin/amdhip64_7.dll", &["rocm_kpack"]),
    (BLAS, "bin/origami.dll", &[]),
    (BLAS, "bin/libhipblaslt.dll", &["amdhip64", "origami"]),
    (BLAS, "bin/rocblas.dll", &["amdhip64", "hipblaslt"]),
    (BLAS, "bin/rocsolver.dll", &["rocblas"]),
    (BLAS, "bin/hipblas.dll", &["rocblas", "rocsolver"]),
    (BLAS, "bin/rocsparse.dll", &["amdhip64"]),
    (BLAS, "bin/rocfft.dll", &[]),
];

/// Their kernels are in kpack archives.
pub(super) const SPLIT: [&str; 3] = ["rocblas", "rocsolver", "rocsparse"];

#[rustfmt::skip]
const WITH_LICENCE: &[&str] = &[
    "amd_comgr", "hip", "hipblas", "hipblaslt", "rocblas", "rocprofiler-register", "rocr",
    "rocsolver", "rocsparse", "roctracer",
];

const RPATH: &str = "-Wl,--no-as-needed,--disable-new-dtags,-rpath,$ORIGIN:$ORIGIN/llvm/lib:\
    $ORIGIN/rocm_sysdeps/lib:$ORIGIN/../../rocm_sysdeps/lib:$ORIGIN/../../_rocm_sdk_core/lib";

impl TheRock {
    pub(super) fn make_libraries(&self) {
        let mut made: Vec<(&str, String)> = Vec::new();
        for (wheel, file, needs) in if self.os == Os::Windows { WINDOWS } else { LINUX } {
            let name = file.rsplit('/').next().unwrap().split('.').next().unwrap();
            let stem = name.trim_start_matches("lib").trim_end_matches("_7");
            if self.is_10() || !["origami", "tensilelite-host"].contains(&stem) {
                let needs = Vec::from_iter(made.iter().filter(|(stem, _)| needs.contains(stem)));
                made.push((stem, self.make_library(stem, format!("{wheel}/{file}"), &needs)));
            }
        }
        if self.is_10() && self.os == Os::Linux {
            // An option that starts with `$` comes after those of the command line.
            let options =
                "$-Wl,--enable-new-dtags\n--rocm-path='<CFGDIR>/../../..'\n-frtlib-add-rpath";
            self.bench.write(&format!("{CORE}/lib/llvm/bin/rocm.cfg"), options);
        }
        for component in WITH_LICENCE {
            self.bench.write(&format!("{DEVEL}/share/doc/{component}/LICENSE.md"), component);
        }
    }

    /// Returns the file that others link to. Each library has a function of its own name.
    fn make_library(&self, stem: &str, mut path: String, needs: &[&(&str, String)]) -> String {
        let function = |stem: &str| stem.replace('-', "_");
        let calls = needs.iter().map(|(stem, _)| format!("int {0}(void); {0}();", function(stem)));
        let mut code =
            format!("API void {}(void) {{ {} }}", function(stem), calls.collect::<String>());
        code += &match stem {
            "amdhip64" => registration(HIP_FUNCTIONS),
            "amd_comgr" => defining("amd_comgr_get_version"),
            _ if SPLIT.contains(&stem) => self.split_sections(stem),
            _ => String::new(),
        };
        let linked: String = needs.iter().map(|(_, file)| format!("{file} ")).collect();
        if self.os == Os::Linux {
            self.bench.library(&path, &code, &format!("{RPATH} {linked}"));
            if SPLIT.contains(&stem) {
                self.bench.write(&path, with_trailing_program_headers(self.bench.bytes(&path)));
            }
            return path;
        }
        let suffix =
            if stem == "amd_comgr" && self.version.starts_with("7.13") { "0713" } else { "" };
        path.insert_str(path.len() - ".dll".len(), suffix);
        self.bench.library(&path, &code, &linked);
        let import_library = format!("{DEVEL}/lib/{stem}{suffix}.lib");
        self.bench.rename(&files::name(path.as_ref()).replace(".dll", ".lib"), &import_library);
        import_library
    }

    /// ROCm 7 has one archive for all three libraries, and ROCm 10 one for each.
    pub(super) fn archive_of<'a>(&self, stem: &'a str) -> &'a str {
        if self.is_10() { stem.trim_start_matches("roc") } else { "blas" }
    }

    /// A library's key in an archive is its path in AMD's build, which no wheel has.
    pub(super) fn kernel_name(&self, stem: &str) -> String {
        match self.os {
            Os::Windows => format!("math-libs/BLAS/{stem}/stage/bin/{stem}.dll"),
            _ => format!("math-libs/BLAS/{stem}/stage/lib/lib{stem}.so.5.5"),
        }
    }

    /// What splitting leaves: a marker, a wrapper that points to it, and zeros for the device code.
    fn split_sections(&self, stem: &str) -> String {
        let marker = json!({
            "kpack_search_paths": [format!("../.kpack/{}_lib_@GFXARCH@.kpack", self.archive_of(stem))],
            "kernel_name": self.kernel_name(stem),
        });
        self.bench.write("marker", rmp_serde::to_vec(&marker).unwrap());
        let (marker, wrapper, code) = match self.os {
            Os::Windows => (".kpackrf", r#".hipFatB,\"dw\""#, r#".hip_fat,\"dr\""#),
            _ => (".rocm_kpack_ref", r#".hipFatBinSegment,\"aw\""#, r#".hip_fatbin,\"a\",@nobits"#),
        };
        let marker = embedding(marker, "marker").replace(".incbin", r"marker:\n.incbin");
        let flags = if self.os == Os::Windows { r#"\"dr\""# } else { r#"\"a\""# };
        format!(
            r#"{} __asm__(".section {wrapper}\n.long 0x4B504948, 1\n.quad marker, 0\n"
                          ".section {code}\n.zero 8192\n.text");"#,
            marker.replace(r#"\"a\""#, flags)
        )
    }
}

/// The splitter moves an ELF file's program headers into a segment of their own, at its end.
fn with_trailing_program_headers(mut elf: Vec<u8>) -> Vec<u8> {
    const SIZE: usize = 56;
    const PT_LOAD: u64 = 1;
    const PT_PHDR: u64 = 6;
    const READABLE: u64 = 4 << 32;
    let word = |bytes: &[u8], at| u64::from_le_bytes(*bytes[at..].first_chunk().unwrap());
    let old = &elf[word(&elf, 32) as usize..][..usize::from(elf[56]) * SIZE];
    let mut headers = Vec::from_iter(old.chunks(SIZE).map(<[u8]>::to_vec));
    let end = headers.iter().map(|header| word(header, 16) + word(header, 40)).max().unwrap();
    let offset = (elf.len() as u64).next_multiple_of(4096);
    let (address, size) = (end.next_multiple_of(4096), (old.len() + SIZE) as u64);
    let header = |kind, alignment| {
        [kind | READABLE, offset, address, address, size, size, alignment]
            .map(u64::to_le_bytes)
            .concat()
    };
    assert_eq!(word(&headers[0], 0), PT_PHDR | READABLE);
    headers[0] = header(PT_PHDR, 8);
    headers.push(header(PT_LOAD, 4096));
    elf[32..40].copy_from_slice(&offset.to_le_bytes());
    elf[56] += 1;
    elf.resize(offset as usize, 0);
    [elf, headers.concat()].concat()
}
