//! Who supplies a library: policy as data, shared by staging and the gate.

use crate::backend;
use crate::model::tree::library_stem;
use crate::model::{Backend, Os, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// Every clean installation has it.
    System,
    /// It comes with the GPU driver, must match that driver, and so never ships.
    Driver,
    /// Part of a GPU runtime: bundled, unless the leg says that the host has it.
    GpuRuntime,
    /// Anything else, such as the OpenMP and Visual C++ runtimes.
    Bundle,
}

/// `name` is as a file writes it, so on macOS it is a path.
pub fn provider(os: Os, name: &str) -> Provider {
    let is_system = match os {
        Os::Linux => is_glibc(name) || LINUX_BESIDE_GLIBC.contains(&name),
        Os::Windows => is_windows_system(&name.to_lowercase()),
        Os::Macos => first_macos_with(name).is_some(),
    };
    if is_system {
        Provider::System
    } else if os != Os::Macos && driver(name).is_some() {
        Provider::Driver
    } else if gpu_runtime(name).is_some() {
        Provider::GpuRuntime
    } else {
        Provider::Bundle
    }
}

/// The backend that a driver or GPU runtime library serves.
pub fn gpu_backend(name: &str) -> Option<Backend> {
    driver(name).map(|(backend, _)| backend).or_else(|| gpu_runtime(name))
}

pub fn is_glibc(name: &str) -> bool {
    GLIBC.contains(&name)
}

/// The first macOS that has the system library at `path`.
pub fn first_macos_with(path: &str) -> Option<Version> {
    let name = match path.strip_prefix("/System/Library/Frameworks/") {
        Some(framework) => framework.split_once(".framework/")?.0,
        None => path.strip_prefix("/usr/lib/")?,
    };
    let (since, _) = MACOS.iter().find(|(_, names)| names.contains(&name))?;
    Some(Version::new(since))
}

/// Whether only a developer's machine has it, and its presence betrays a debug build.
pub fn is_debug_runtime(name: &str) -> bool {
    DEBUG_RUNTIMES.contains(&&*library_stem(name)) || library_stem(name).starts_with("clang_rt")
}

/// Whether it is part of the Visual C++ runtime, under its own name or delvewheel's longer one.
pub fn is_visual_cpp(name: &str) -> bool {
    let stem = library_stem(name);
    VISUAL_CPP.iter().any(|start| stem.starts_with(start))
}

/// Whether a host library might define an ELF symbol that was imported without a version.
///
/// glibc and libstdc++ version all of theirs, so such an import is theirs only if the importer
/// was linked without naming them. `gpu_libraries` are those that the host supplies.
pub fn could_come_from_host(symbol: &str, gpu_libraries: &[&str]) -> bool {
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|it| symbol.starts_with(it));
    let without_suffix = symbol.strip_suffix(['f', 'l']).unwrap_or(symbol);
    starts_with_any(OFTEN_UNLINKED_PREFIXES)
        || MATH_FUNCTIONS.contains(&symbol)
        || MATH_FUNCTIONS.contains(&without_suffix)
        || gpu_libraries.iter().any(|library| match (driver(library), gpu_runtime(library)) {
            (Some((_, prefix)), _) => symbol.starts_with(prefix),
            (_, Some(backend)) => {
                starts_with_any(backend.description().libraries.runtime_symbol_prefixes)
            }
            (None, None) => false,
        })
}

fn is_windows_system(lower_case: &str) -> bool {
    // An API set is no file: the loader maps its name to a system DLL.
    let is_api_set = lower_case.starts_with("api-ms-win-") || lower_case.starts_with("ext-ms-");
    is_api_set || WINDOWS_10.contains(&lower_case.trim_end_matches(".dll"))
}

/// The backend whose driver this library is, and the prefix of its symbols.
fn driver(name: &str) -> Option<(Backend, &'static str)> {
    let stem = library_stem(name);
    backend::ALL.iter().find_map(|it| {
        let (_, prefix) = it.libraries.drivers.iter().find(|(driver, _)| *driver == stem)?;
        Some((it.backend, *prefix))
    })
}

fn gpu_runtime(name: &str) -> Option<Backend> {
    let stem = library_stem(name);
    let is_in = |prefixes: &[&str]| prefixes.iter().any(|prefix| stem.starts_with(prefix));
    backend::ALL.iter().find(|it| is_in(it.libraries.runtime)).map(|it| it.backend)
}

#[rustfmt::skip]
const GLIBC: &[&str] = &[
    "ld-linux-aarch64.so.1", "ld-linux-x86-64.so.2", "libanl.so.1", "libc.so.6", "libdl.so.2",
    "libm.so.6", "libmvec.so.1", "libpthread.so.0", "libresolv.so.2", "librt.so.1", "libutil.so.1",
];

const VISUAL_CPP: &[&str] =
    &["concrt140", "msvcp140", "omp140", "vcamp140", "vccorlib140", "vcomp140", "vcruntime140"];

const LINUX_BESIDE_GLIBC: &[&str] = &["libgcc_s.so.1", "libstdc++.so.6"];

#[rustfmt::skip]
const WINDOWS_10: &[&str] = &[
    "advapi32", "bcrypt", "bcryptprimitives", "cabinet", "cfgmgr32", "combase", "comctl32",
    "comdlg32", "crypt32", "cryptbase", "d3d11", "d3d12", "d3d9", "d3dcompiler_47", "dbghelp",
    "dnsapi", "dwmapi", "dxgi", "gdi32", "imagehlp", "imm32", "iphlpapi", "kernel32", "kernelbase",
    "mpr", "msvcrt", "mswsock", "ncrypt", "netapi32", "normaliz", "ntdll", "ole32", "oleaut32",
    "opengl32", "pdh", "powrprof", "propsys", "psapi", "rpcrt4", "sechost", "secur32", "setupapi",
    "shcore", "shell32", "shlwapi", "ucrtbase", "user32", "userenv", "uxtheme", "version",
    "winhttp", "wininet", "winmm", "wintrust", "wldap32", "ws2_32", "wsock32", "wtsapi32",
];

/// Frameworks and files of `/usr/lib`, under a version of macOS from which they are all there.
///
/// The first group was all there by 10.13, most of it long before, so it raises no floor.
#[rustfmt::skip]
const MACOS: &[(&[u32], &[&str])] = &[
    (&[10, 0], &[
        "Accelerate", "AppKit", "CFNetwork", "CoreFoundation", "CoreGraphics", "CoreML",
        "CoreServices", "CoreVideo", "Foundation", "IOKit", "IOSurface", "ImageIO", "Metal",
        "MetalKit", "MetalPerformanceShaders", "QuartzCore", "Security", "SystemConfiguration",
        "libSystem.B.dylib", "libSystem.dylib", "libbz2.1.0.dylib", "libc++.1.dylib",
        "libc++abi.dylib", "libcompression.dylib", "libcurl.4.dylib", "libiconv.2.dylib",
        "libobjc.A.dylib", "libresolv.9.dylib", "libz.1.dylib",
    ]),
    (&[11, 0], &["MetalPerformanceShadersGraph", "UniformTypeIdentifiers"]),
    (&[13, 0], &["MetalFX"]),
    (&[26, 0], &["MetalPerformancePrimitives", "librdma.dylib"]),
];

#[rustfmt::skip]
const DEBUG_RUNTIMES: &[&str] = &[
    "concrt140d", "msvcp140_1d", "msvcp140_2d", "msvcp140d", "msvcp140d_atomic_wait",
    "msvcp140d_codecvt_ids", "omp140d", "ucrtbased", "vcomp140d", "vcruntime140_1d",
    "vcruntime140d", "asan", "lsan", "tsan", "ubsan",
];

/// Of libpthread, libdl, librt, libgcc_s and libstdc++.
#[rustfmt::skip]
const OFTEN_UNLINKED_PREFIXES: &[&str] = &[
    "pthread_", "__pthread_", "sem_", "dladdr", "dlclose", "dlerror", "dlinfo", "dlmopen", "dlopen",
    "dlsym", "dlvsym", "aio_", "clock_", "shm_", "timer_", "_Unwind_", "__cxa_", "__gxx_",
    "__dynamic_cast", "_ZNSt", "_ZNKSt", "_ZNSo", "_ZNSs", "_ZNKSs", "_ZSt", "_ZTISt", "_ZTVSt",
    "_ZTVNSt", "_ZTVN10__cxxabiv1", "_Zda", "_Zdl", "_Zna", "_Znw",
];

#[rustfmt::skip]
const MATH_FUNCTIONS: &[&str] = &[
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "ceil", "cos", "cosh", "erf",
    "erfc", "exp", "exp10", "exp2", "expm1", "fegetround", "fesetround", "floor", "fma", "fmax",
    "fmin", "fmod", "hypot", "lgamma", "llrint", "llround", "log", "log10", "log1p", "log2", "logb",
    "lrint", "lround", "nearbyint", "nextafter", "pow", "remainder", "rint", "round", "sin",
    "sincos", "sinh", "sqrt", "tan", "tanh", "tgamma", "trunc",
];
