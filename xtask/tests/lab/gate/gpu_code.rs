//! Backends and GPU targets, with kernels from the real clang and nvcc.

use std::io::Write;

use xtask::audit::gate::Rule;

use crate::workbench::*;

const KERNEL: &str = include_str!("../../fixture/ggml/kernel.cu");
const ROCM: &str = "linux-x64-rocm --gfx gfx1010,gfx1030";
const CUDA: &str = "linux-x64-cuda13 --gfx sm_86,sm_120";

/// Stands in for the part of a runtime that registers kernels.
pub fn registration(functions: &[&str]) -> String {
    functions.iter().map(|name| defining(name)).collect()
}

pub const HIP_FUNCTIONS: &[&str] = &[
    "__hipRegisterFatBinary",
    "__hipRegisterFunction",
    "__hipUnregisterFatBinary",
    "__hipPopCallConfiguration",
    "hipLaunchKernel",
];

/// Compiles one object for each list of targets, and returns their names.
pub fn hip_objects(bench: &Workbench, format: &str, units: &[&str]) -> String {
    let object = |(index, targets): (usize, &&str)| {
        let targets: String =
            targets.split(',').map(|gfx| format!(" --offload-arch={gfx}")).collect();
        bench.write("kernel.hip", KERNEL.replace("scale", &format!("scale{index}")));
        bench.tool(&format!(
            "clang -w {format} -nogpulib -nogpuinc {targets} -c kernel.hip -o hip{index}.o"
        ));
        format!("hip{index}.o ")
    };
    units.iter().enumerate().map(object).collect()
}

/// A bundle whose HIP runtime is left to the host.
fn rocm(units: &[&str], code: &str) -> Workbench {
    let bench = Workbench::shipped();
    bench.add_to_leg("linux-x64-rocm", "runtime = 'host'");
    bench.programs(ELF, MAIN, ORIGIN);
    bench.library("bundle/libggml-cpu-x64.so", "", "");
    bench.library("sdk/libamdhip64.so.7", &registration(HIP_FUNCTIONS), "");
    let objects = hip_objects(&bench, ELF, units);
    bench.library("bundle/libggml-hip.so", code, &format!("{objects} sdk/libamdhip64.so.7"));
    bench
}

#[test]
fn every_hip_unit_has_every_target() {
    rocm(&["gfx1010,gfx1030", "gfx1030,gfx1010:xnack-"], "")
        .gate(ROCM)
        .passes_clean()
        .notes("libamdhip64.so.7");
    rocm(&["gfx1010"], "")
        .gate(ROCM)
        .fails(Rule::GpuTarget, "no code for gfx1030 (built: gfx1010)");
    rocm(&["gfx1010,gfx1030", "gfx1010"], "")
        .gate(ROCM)
        .fails(Rule::GpuTarget, "gfx1030 is missing from 1 of its 2");
}

#[test]
fn a_plugin_without_kernels_or_out_of_reach_is_no_backend() {
    rocm(&[], "").gate(ROCM).fails(Rule::Backend, "has no rocm backend");
    let bench = rocm(&["gfx1010,gfx1030"], "");
    bench.rename("bundle/libggml-hip.so", "bundle/lib/libggml-hip.so");
    bench.gate(ROCM).fails(Rule::Backend, "only beside the program");
}

#[test]
fn a_bundled_hip_runtime_needs_comgr() {
    let bench = rocm(&["gfx1010,gfx1030"], "");
    bench.edit("targets.toml", "runtime = 'host'", "");
    bench.gate(ROCM).fails(Rule::Resolve, "or set runtime = \"host\"");
    bench.rename("sdk/libamdhip64.so.7", "bundle/lib/libamdhip64.so.7");
    bench.gate(ROCM).fails(Rule::Resolve, "opens at run time libamd_comgr.so.3");
    bench.library("bundle/lib/libamd_comgr.so.3", "", "");
    bench.gate(ROCM).passes_clean();
    // HIP does without this library, but one that ships must load.
    bench.write("bundle/lib/librocdxg.so", "");
    bench.gate(ROCM).fails(Rule::Resolve, "lib/librocdxg.so is no loadable library");
    bench.library("sdk/libgone.so", "", "");
    bench.library("bundle/lib/librocdxg.so", "", "sdk/libgone.so");
    bench.gate(ROCM).fails(Rule::Resolve, "librocdxg.so: needs libgone.so");
}

#[test]
fn in_a_library_product_what_is_opened_by_name_inherits_no_search_path() {
    let bench = rocm(&["gfx1010,gfx1030"], "");
    let leg = ROCM.replace("linux-x64-rocm", "linux-x64-rocm-library");
    ["bundle/sd-cli", "bundle/sd-server"].iter().for_each(|program| bench.remove(program));
    ["bundle/libggml-hip.so", "bundle/libggml-cpu-x64.so"].iter().for_each(|it| bench.remove(it));
    bench.rename("sdk/libamdhip64.so.7", "bundle/lib/libamdhip64.so.7");
    bench.library("bundle/lib/libLLVM.so", "", "");
    bench.library("bundle/lib/libamd_comgr.so.3", "", "bundle/lib/libLLVM.so");
    let link = |more: &str| {
        bench.library(
            "bundle/libstable-diffusion.so",
            "",
            &format!("hip0.o bundle/lib/libamdhip64.so.7 {ORIGIN} {more}"),
        )
    };
    link("");
    bench.gate(&leg).fails(Rule::Resolve, "libamd_comgr.so.3: needs libLLVM.so");
    link("bundle/lib/libamd_comgr.so.3");
    bench.gate(&leg).passes_clean();
}

#[test]
fn the_int8_fallback_is_a_warning() {
    let code = "char text[] = \"INT8 tensorwise matmul is only implemented for CUDA\";";
    rocm(&["gfx1010,gfx1030"], code).gate(ROCM).warns(Rule::Strings, "50 to 100 times slower");
}

#[test]
fn hip_bundles_are_read_from_a_dll() {
    let bench = Workbench::new();
    bench.programs(PE, MAIN, "");
    bench.library("bundle/ggml-cpu-x64.dll", &defining("f"), "");
    let code = registration(HIP_FUNCTIONS) + "int atexit() { return 0; }";
    bench.library("bundle/ggml-hip.dll", &code, &hip_objects(&bench, PE, &["gfx1010", "gfx1010"]));
    bench.gate("windows-x64-rocm --gfx gfx1010").passes_clean();
    bench.gate("windows-x64-rocm --gfx gfx1030").fails(Rule::GpuTarget, "no code for gfx1030");
}

/// Debian 12's clang predates `--offload-compress`, so its real bundle is wrapped here.
pub fn compressed(plain: &[u8], version: u16, zstd: bool) -> Vec<u8> {
    let stream = if zstd {
        ruzstd::encoding::compress_to_vec(plain, ruzstd::encoding::CompressionLevel::Fastest)
    } else {
        let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        zlib.write_all(plain).and_then(|()| zlib.finish()).unwrap()
    };
    let sizes = match version {
        1 => (plain.len() as u32).to_le_bytes().to_vec(),
        2 => [24 + stream.len() as u32, plain.len() as u32].map(u32::to_le_bytes).concat(),
        _ => [32 + stream.len() as u64, plain.len() as u64].map(u64::to_le_bytes).concat(),
    };
    [&b"CCOB"[..], &version.to_le_bytes(), &u16::from(zstd).to_le_bytes(), &sizes, &[0; 8], &stream]
        .concat()
}

pub fn section_of(bench: &Workbench, file: &str, section: &str) -> Vec<u8> {
    bench.tool(&format!("llvm-objcopy --dump-section {section}=section.bin {file} unused.o"));
    bench.bytes("section.bin")
}

/// C that puts a file of the project in a section.
pub fn embedding(section: &str, file: &str) -> String {
    format!(r#"__asm__(".section {section},\"a\"\n.incbin \"{file}\"\n.text");"#)
}

#[test]
fn compressed_hip_bundles_are_read_in_every_version() {
    let bench = rocm(&["gfx1010,gfx1030", "gfx1010"], "");
    let [whole, partial] =
        ["hip0.o", "hip1.o"].map(|object| section_of(&bench, object, ".hip_fatbin"));
    let gate = |first: Vec<u8>, second: Vec<u8>| {
        bench.write("fatbin", [first, vec![0; 100], second].concat());
        bench.library("bundle/libggml-hip.so", &embedding(".hip_fatbin", "fatbin"), "");
        bench.gate(ROCM)
    };
    for (version, zstd) in [(1, false), (1, true), (2, true), (3, true)] {
        gate(compressed(&whole, version, zstd), compressed(&whole, version, zstd)).passes_clean();
        gate(compressed(&whole, version, zstd), compressed(&partial, version, zstd))
            .fails(Rule::GpuTarget, "1 of its 2");
    }
}

pub fn cuda(codes: &[&str]) -> Workbench {
    let bench = Workbench::new();
    bench.programs(ELF, MAIN, "");
    bench.library("bundle/libggml-cpu-x64.so", "", "");
    bench.library("sdk/libcudart.so.13", "", "");
    bench.write("kernel.cu", KERNEL);
    let codes = codes.iter().map(|code| {
        format!(" -gencode arch=compute_{},code={code}", code.split_once('_').unwrap().1)
    });
    bench.tool(&format!("nvcc -Xcompiler -fPIC -c kernel.cu {}", codes.collect::<String>()));
    bench.library("bundle/libggml-cuda.so", "", "kernel.o sdk/libcudart.so.13");
    bench
}

#[test]
fn cuda_targets_need_native_code() {
    cuda(&["sm_86", "sm_120a"]).gate(CUDA).passes_clean();
    cuda(&["sm_86"]).gate(CUDA).fails(Rule::GpuTarget, "no code for sm_120");
    cuda(&["compute_86", "sm_120a"]).gate(CUDA).fails(Rule::GpuTarget, "only PTX for sm_86");
    rocm(&[], "").gate(CUDA).has(
        xtask::model::Severity::Error,
        Rule::Backend,
        "has no cuda backend",
    );
}

#[test]
fn vulkan_needs_its_backend_and_leaves_the_loader_to_the_driver() {
    let (bench, leg) = (Workbench::shipped(), "linux-x64-vulkan");
    bench.programs(ELF, MAIN, "");
    bench.library("bundle/libggml-cpu-x64.so", "", "");
    bench.gate(leg).fails(Rule::Backend, "has no vulkan backend");
    bench.library("sdk/libvulkan.so.1", &defining("vkCreateInstance"), "");
    let code = format!(
        "int spirv[] = {{ 0x07230203, 0x10500 }}; {}",
        forwarding("init", "vkCreateInstance")
    );
    bench.library("bundle/libggml-vulkan.so", &code, "sdk/libvulkan.so.1");
    bench.gate(leg).passes_clean().leaves_unchecked("cooperative-matrix shaders");

    let code = code + "char shader[] = \"SPV_KHR_cooperative_matrix\";";
    bench.library("bundle/libggml-vulkan.so", &code, "sdk/libvulkan.so.1");
    let features = bench.gate(leg).passes_clean().json["features"].clone();
    assert_eq!(features[0]["name"], "cooperative-matrix shaders, for GPUs that support them");
}

#[test]
fn a_program_with_ggml_linked_in_must_have_ggmls_kernels_and_not_only_its_own() {
    let bench = rocm(&["gfx1010,gfx1030"], "");
    ["bundle/libggml-hip.so", "bundle/libggml-cpu-x64.so"].iter().for_each(|it| bench.remove(it));
    let gate = |source_files: &str| {
        let code = format!("char files[] = \"{source_files}\"; {MAIN}");
        bench.programs(ELF, &code, "hip0.o sdk/libamdhip64.so.7");
        bench.gate(ROCM)
    };
    gate("ggml-backend.cpp ggml-cuda.cu").passes_clean();
    gate("ggml-backend.cpp").fails(Rule::Backend, "has no rocm backend");
}

#[test]
fn a_cuda_bundle_may_ask_of_the_host_only_what_studio_lends() {
    let bench = cuda(&["sm_86", "sm_120a"]);
    bench.library("sdk/libnvrtc.so.13", "", "");
    bench.library("bundle/libggml-cuda.so", "", "kernel.o sdk/libcudart.so.13 sdk/libnvrtc.so.13");
    bench.gate(CUDA).fails(Rule::Resolve, "needs libnvrtc.so.13, but Studio lends only");

    bench.library("bundle/libggml-cuda.so", "", "kernel.o sdk/libcudart.so.13");
    bench.library("bundle/libcublas.so.13", "", "");
    bench.gate(CUDA).fails(Rule::WrongCopy, "Studio lends all of the runtime or none");

    for file in ["libcublas.so.13", "libggml-cuda.so", "libggml-cpu-x64.so"] {
        bench.remove(&format!("bundle/{file}"));
    }
    bench.programs(ELF, MAIN, "kernel.o sdk/libcudart.so.13 -Wl,--unresolved-symbols=ignore-all");
    bench.gate(CUDA).fails(Rule::Backend, "Studio will not lend it");
}

#[test]
fn a_windows_library_must_import_comgr_since_hip_would_not_find_it() {
    let bench = Workbench::shipped();
    bench.library("bundle/amd_comgr.dll", &defining("amd_comgr_get_version"), "");
    bench.library("bundle/amdhip64_7.dll", &registration(HIP_FUNCTIONS), "");
    let objects = hip_objects(&bench, PE, &["gfx1010"]);
    let gate = |flags: &str| {
        let flags = format!("{objects} amdhip64_7.lib {flags}");
        bench.library("bundle/stable-diffusion.dll", &defining("atexit"), &flags);
        bench.gate("windows-x64-rocm-library --gfx gfx1010")
    };
    gate("amd_comgr.lib").fails(Rule::Resolve, "link the library to it");
    let plan = bench.run(&["plan", "windows-x64-rocm-library", "--json"]).json();
    let planned = plan["legs"][0]["cmake"]["cache"]["CMAKE_SHARED_LINKER_FLAGS_INIT"].as_str();
    gate(&planned.unwrap().replace("${SDK}/lib/", "").replace('"', ""))
        .passes_clean()
        .leaves_unchecked("keeps no names");
}
