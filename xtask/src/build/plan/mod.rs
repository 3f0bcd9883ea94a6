//! What a leg's build would run, as plain values. Nothing here touches the machine.

pub mod script;

use std::collections::BTreeMap;

use anyhow::Result;

use crate::audit::loader;
use crate::config::{Presets, is_on};
use crate::model::{Arch, Backend, Cache, CpuBaseline, Gfx, Leg, Os, Product, Tag};

/// The preset for a linked build for Windows on Arm. Older sets of presets do not have it.
const WINDOWS_ARM_BASELINE: &str = "armv8.2";

/// How CMake is configured for one leg.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub cache: Cache,
    pub environment: BTreeMap<String, String>,
}

/// What is known only once the source and the toolchain are at hand.
pub struct Conditions<'a> {
    pub tag: &'a Tag,
    pub commit: Option<&'a str>,
    pub source_has_plugins: bool,
    /// The SDK's root, with forward slashes.
    pub sdk: Option<String>,
    /// The folder of ROCm's clang, where it is not in TheRock's place.
    pub clang_folder: Option<String>,
    pub mingw: bool,
}

impl<'a> Conditions<'a> {
    /// A current source and the pinned SDK, on the leg's own system.
    pub fn usual(leg: &Leg, tag: &'a Tag) -> Self {
        let sdk = leg.toolchain.version().map(|_| script::SDK.to_owned());
        Self { tag, commit: None, source_has_plugins: true, sdk, clang_folder: None, mingw: false }
    }
}

impl Invocation {
    pub fn new(presets: &Presets, leg: &Leg, conditions: &Conditions<'_>) -> Result<Self> {
        let cache = static_flags(presets, leg, conditions)?;
        let mut invocation = Self { cache, environment: BTreeMap::new() };
        invocation.state_targets(leg);
        invocation.stamp_version(conditions);
        if let Some(sdk) = &conditions.sdk {
            invocation.point_at_sdk(leg, sdk, conditions.clang_folder.as_deref());
        }
        if conditions.mingw {
            presets.lay_over(&mut invocation.cache, "mingw")?;
        }
        if let Some(sdk) = &conditions.sdk
            && (leg.promise.backend, leg.promise.product) == (Backend::Rocm, Product::Library)
        {
            invocation.link_comgr(leg.promise.os, sdk, conditions);
        }
        invocation.cache.extend(leg.defines.clone());
        Ok(invocation)
    }

    pub fn has_plugins(&self) -> bool {
        has_plugins(&self.cache)
    }

    pub fn definitions(&self) -> impl Iterator<Item = String> {
        self.cache.iter().map(|(name, value)| format!("-D{name}={value}"))
    }

    pub fn define(&mut self, name: &str, value: impl Into<String>) {
        self.cache.insert(name.to_owned(), value.into());
    }

    pub fn export(&mut self, name: &str, value: impl Into<String>) {
        self.environment.insert(name.to_owned(), value.into());
    }

    fn state_targets(&mut self, leg: &Leg) {
        let promise = &leg.promise;
        match promise.backend {
            Backend::Rocm => self.define("GPU_TARGETS", Gfx::join(&promise.gfx, ";")),
            Backend::Cuda => {
                self.define("CMAKE_CUDA_ARCHITECTURES", cuda_architectures(&promise.gfx))
            }
            Backend::Cpu | Backend::Vulkan | Backend::Metal => {}
        }
        if let (Os::Macos, Some(floor)) = (promise.os, &promise.floor.macos) {
            self.define("CMAKE_OSX_DEPLOYMENT_TARGET", floor.to_string());
            let arch = if promise.arch == Arch::X64 { "x86_64" } else { "arm64" };
            self.define("CMAKE_OSX_ARCHITECTURES", arch);
        }
    }

    /// With git out of the picture the source reads these, so none of its files is edited and no
    /// enclosing repository lends its version.
    fn stamp_version(&mut self, conditions: &Conditions<'_>) {
        self.define("GIT_EXE", "OFF");
        self.define("SDCPP_BUILD_VERSION", conditions.tag.as_str());
        if let Some(commit) = conditions.commit {
            self.define("SDCPP_BUILD_COMMIT", commit.get(..7).unwrap_or(commit));
        }
    }

    fn point_at_sdk(&mut self, leg: &Leg, sdk: &str, clang_folder: Option<&str>) {
        let os = leg.promise.os;
        match leg.promise.backend {
            Backend::Rocm => {
                let folder = clang_folder.map_or(format!("{sdk}/lib/llvm/bin"), str::to_owned);
                let compiler = |name| format!("{folder}/{}", os.executable(name));
                self.export("HIP_PATH", sdk);
                self.export("CMAKE_PREFIX_PATH", sdk);
                // A distribution's clang has its own device libraries, and loses them if told this.
                if clang_folder.is_none() {
                    self.export("ROCM_PATH", sdk);
                }
                self.export("HIP_PLATFORM", "amd");
                if os == Os::Windows {
                    // CMake has no HIP language there, so ggml compiles the kernels as C++.
                    self.define("CMAKE_C_COMPILER", compiler("clang"));
                    self.define("CMAKE_CXX_COMPILER", compiler("clang++"));
                    let llvm = folder.trim_end_matches("/bin");
                    self.export("LLVM_PATH", llvm);
                    self.export("HIP_DEVICE_LIB_PATH", format!("{llvm}/amdgcn/bitcode"));
                } else {
                    self.define("CMAKE_HIP_COMPILER", compiler("clang++"));
                }
            }
            Backend::Cuda => {
                self.define("CMAKE_CUDA_COMPILER", format!("{sdk}/bin/{}", os.executable("nvcc")));
                self.export("CUDAToolkit_ROOT", sdk);
            }
            Backend::Vulkan => {
                self.export("VULKAN_SDK", sdk);
                // Since 1.4.350 the Linux SDK keeps its loader in a prefix of its own.
                let prefixes = match os {
                    Os::Linux => format!("{sdk}:{sdk}/lib/VulkanLoader"),
                    Os::Windows | Os::Macos => sdk.to_owned(),
                };
                self.export("CMAKE_PREFIX_PATH", prefixes);
            }
            Backend::Cpu | Backend::Metal => {}
        }
    }

    /// HIP opens comgr by name, and finds no device without it. That search depends on the
    /// running program, so a library links comgr, which is then loaded before HIP asks for it.
    fn link_comgr(&mut self, os: Os, sdk: &str, conditions: &Conditions<'_>) {
        if os == Os::Windows {
            // The linker drops an import that nothing calls, unless it is told to keep one.
            let keep = if conditions.mingw { "--undefined=" } else { "/include:" };
            let flags = self.cache.entry("CMAKE_SHARED_LINKER_FLAGS_INIT".to_owned()).or_default();
            *flags = format!("{flags} -Wl,{keep}amd_comgr_get_version \"{sdk}/lib/amd_comgr.lib\"")
                .trim_start()
                .to_owned();
        } else if conditions.clang_folder.is_some() {
            // TheRock's libraries have search paths of their own, and a distribution's have none.
            let companions = loader::opened_at_run_time(Os::Linux, "libamdhip64.so");
            let flags: String = companions.iter().map(|name| format!(" -l:{name}")).collect();
            self.define("CMAKE_HIP_STANDARD_LIBRARIES", format!("-Wl,--no-as-needed{flags}"));
        }
    }
}

fn static_flags(presets: &Presets, leg: &Leg, conditions: &Conditions<'_>) -> Result<Cache> {
    let mut cache = Cache::new();
    presets.lay_over(&mut cache, &leg.preset)?;
    let mut wished = cache.clone();
    wished.extend(leg.defines.clone());
    // ggml looks for plugins beside the running program, which for a library is someone else's.
    let is_library = leg.promise.product == Product::Library;
    if is_library || !(has_plugins(&wished) && conditions.source_has_plugins) {
        presets.lay_over(&mut cache, "linked")?;
        match (leg.promise.os, leg.promise.arch) {
            (_, Arch::X64) => {
                presets.lay_over(&mut cache, baseline_preset(leg.promise.cpu_baseline))?;
            }
            (Os::Windows, Arch::Arm64) if presets.has(WINDOWS_ARM_BASELINE) => {
                presets.lay_over(&mut cache, WINDOWS_ARM_BASELINE)?;
            }
            _ => {}
        }
    }
    if is_library {
        presets.lay_over(&mut cache, "library")?;
    }
    Ok(cache)
}

fn has_plugins(cache: &Cache) -> bool {
    cache.get("GGML_BACKEND_DL").is_some_and(|value| is_on(value))
}

fn baseline_preset(baseline: CpuBaseline) -> &'static str {
    match baseline {
        CpuBaseline::V1 => "x86-64",
        CpuBaseline::V2 => "x86-64-v2",
        CpuBaseline::V3 => "x86-64-v3",
    }
}

/// Native code for each target. PTX only for the newest that ggml leaves portable, so that cards
/// newer than the list still run, without paying for PTX seven times.
fn cuda_architectures(targets: &[Gfx]) -> String {
    let capabilities = targets.iter().filter_map(|gfx| match gfx {
        Gfx::Nvidia(capability) => Some(*capability),
        Gfx::Amd(_) => None,
    });
    // ggml rewrites 120 and up to their `a` forms, which no later card accepts.
    let portable = capabilities.clone().filter(|&capability| capability < 120).max();
    let words = capabilities.map(|capability| {
        let suffix = if Some(capability) == portable { "" } else { "-real" };
        format!("{capability}{suffix}")
    });
    words.collect::<Vec<_>>().join(";")
}
