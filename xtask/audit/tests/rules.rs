//! Each rule on made-up records, for every system and with no compiler. The lab tests repeat this
//! with real binaries.

use std::io::Write;

use ggml_audit::binary::{Binary, Defect, Import, Kind, Linkage, Machine, Mapped, Need, Symbols};
use ggml_audit::bundle::{Bundle, Contents};
use ggml_audit::gate::rules::*;
use ggml_audit::model::tree::Node;
use ggml_audit::model::{Arch, Backend, Os, Product, Promise, Runtime, Version};
use ggml_audit::report::Remark;
use ggml_audit::studio;
use serde_json::json;

type Check = fn(&Bundle<'_>) -> Vec<Remark>;

struct Sketch {
    contents: Contents,
    promise: Promise,
}

impl Sketch {
    /// Has both programs, which hold ggml's registry.
    fn new(os: Os, backend: Backend) -> Self {
        let promise = json!({
            "os": os, "arch": "x64", "backend": backend, "product": "programs", "gfx": [],
            "floor": { "glibc": "2.35", "macos": "14.0" }, "strings": [], "weight_types": [],
        });
        let contents = Contents { top_folder: Some("top".into()), ..Contents::default() };
        let mut sketch = Self { contents, promise: serde_json::from_value(promise).unwrap() };
        for name in ["sd-cli", "sd-server"] {
            let program =
                sketch.add(&os.executable(name), b"ggml_backend_load_all ggml_backend_init");
            program.kind = Kind::Program;
            program.rpath = vec![if os == Os::Macos { "@loader_path" } else { "$ORIGIN" }.into()];
        }
        sketch
    }

    fn add(&mut self, path: &str, bytes: &[u8]) -> &mut Binary {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        self.contents.bytes.insert(path.into(), Mapped::of(&file).unwrap());
        self.contents.tree.insert(path, Node::File { size: bytes.len() as u64 });
        let binary = Binary {
            os: self.promise.os,
            machine: Machine::Supported(Arch::X64),
            extent: 0..bytes.len(),
            symbols: Some(Symbols::default()),
            ..Binary::default()
        };
        self.contents.slices.insert(path.into(), vec![binary]);
        self.binary(path)
    }

    fn add_plugin(&mut self, path: &str, bytes: &[u8]) -> &mut Binary {
        let plugin = self.add(path, bytes);
        let exports =
            ["ggml_backend_init", "ggml_backend_score"].map(|name| (name.into(), Vec::new()));
        plugin.symbols.as_mut().unwrap().exports.extend(exports);
        plugin
    }

    fn binary(&mut self, path: &str) -> &mut Binary {
        &mut self.contents.slices.get_mut(path).unwrap()[0]
    }

    fn link(&mut self, path: &str, library: &str) {
        self.binary(path).needs.push(Need { name: library.into(), linkage: Linkage::Ordinary });
    }

    fn findings(&self, check: Check) -> String {
        let binaries = self.contents.binaries_for(Arch::X64);
        let bundle = Bundle::load(&self.contents, &binaries, self.promise.clone(), true);
        let findings = check(&bundle).into_iter().filter_map(|remark| match remark {
            Remark::Finding(finding) => Some(format!("{finding}\n")),
            _ => None,
        });
        findings.collect()
    }

    #[track_caller]
    fn passes(&self, check: Check) {
        assert_eq!(self.findings(check), "");
    }

    #[track_caller]
    fn fails(&self, check: Check, text: &str) {
        assert!(self.findings(check).contains(text), "no {text:?} in {:?}", self.findings(check));
    }
}

#[test]
fn resolve_follows_each_systems_search() {
    let cases = [
        (Os::Linux, "libgomp.so.1", "libgomp.so.1"),
        (Os::Windows, "VCOMP140.DLL", "vcomp140.dll"),
        (Os::Macos, "@rpath/libomp.dylib", "libomp.dylib"),
    ];
    for (os, need, file) in cases {
        let mut sketch = Sketch::new(os, Backend::Cpu);
        sketch.link(&os.executable("sd-cli"), need);
        sketch.fails(resolve::check, "neither in the bundle nor on a clean host");
        sketch.add(&format!("elsewhere/{file}"), b"code");
        sketch.fails(resolve::check, "will not find");
        sketch.add(file, b"code");
        sketch.passes(resolve::check);
    }
}

#[test]
fn wrong_copy_finds_a_missing_symbol_and_a_driver() {
    let mut sketch = Sketch::new(Os::Linux, Backend::Cuda);
    sketch.link("sd-cli", "libggml.so");
    sketch.add("libggml.so", b"code");
    let import = Import { name: "ggml_new".into(), library: None, version: None, weak: false };
    sketch.binary("sd-cli").symbols.as_mut().unwrap().imports.push(import);
    sketch.fails(wrong_copy::check, "imports ggml_new");
    sketch
        .binary("libggml.so")
        .symbols
        .as_mut()
        .unwrap()
        .exports
        .insert("ggml_new".into(), Vec::new());
    sketch.passes(wrong_copy::check);
    sketch.add("libcuda.so.1", b"code");
    sketch.fails(wrong_copy::check, "belongs to the GPU driver");
}

#[test]
fn floor_search_path_and_loadable_judge_each_file() {
    let mut sketch = Sketch::new(Os::Macos, Backend::Cpu);
    [floor::check, search_path::check].into_iter().for_each(|check: Check| sketch.passes(check));
    let library = sketch.add("libggml.dylib", b"code");
    library.minimum_os = Some(Version::new(&[15]));
    library.rpath.push("/opt/homebrew/lib".into());
    library.defects.push(Defect::Signature("it has none".into()));
    sketch.fails(floor::check, "is built for macOS 15");
    sketch.fails(search_path::check, "absolute search path /opt/homebrew/lib");
    sketch.fails(loadable::check, "is killed by macOS");
}

#[test]
fn backend_wants_each_backends_own_evidence() {
    let cases: [(_, _, &[u8], _); 2] = [
        (Backend::Vulkan, "libggml-vulkan.so", &[3, 2, 0x23, 7, 0], "libvulkan.so.1"),
        (Backend::Sycl, "libggml-sycl.so", b".tgtimg", "libsycl.so.8"),
    ];
    for (kind, plugin, kernels, library) in cases {
        let mut sketch = Sketch::new(Os::Linux, kind);
        sketch.add_plugin(plugin, b"nothing");
        sketch.fails(backend::check, &format!("has no {kind} backend"));
        sketch.add_plugin(plugin, kernels);
        sketch.link(plugin, library);
        sketch.passes(backend::check);
    }
}

#[test]
fn gpu_target_and_kernel_data_want_each_promised_target() {
    let id = b"hipv4-amdgcn-amd-amdhsa--gfx1100";
    let table = [1, 0, 1, id.len() as u64].map(u64::to_le_bytes).concat();
    let kernels = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &table, id].concat();
    let mut sketch = Sketch::new(Os::Linux, Backend::Rocm);
    sketch.add_plugin("libggml-hip.so", &kernels).sections.hip = Some(0..kernels.len());
    sketch.promise.gfx = vec!["gfx1100".parse().unwrap()];
    [gpu_target::check, backend::check_data_files]
        .into_iter()
        .for_each(|check: Check| sketch.passes(check));

    sketch.promise.gfx.push("gfx1201".parse().unwrap());
    sketch.fails(gpu_target::check, "has no code for gfx1201");
    sketch.link("libggml-hip.so", "librocblas.so.5");
    sketch.add("librocblas.so.5", b"code");
    sketch.fails(backend::check_data_files, "TensileLibrary_lazy_gfx1201.dat");
}

#[test]
fn cpu_baseline_wants_the_variant_that_every_processor_runs() {
    let mut sketch = Sketch::new(Os::Windows, Backend::Cpu);
    sketch.add_plugin("ggml-cpu-haswell.dll", b"code");
    sketch.fails(cpu_baseline::check, "ggml-cpu-x64.dll: is missing");
}

#[test]
fn archive_wants_the_products_under_names_that_unpack() {
    let mut sketch = Sketch::new(Os::Windows, Backend::Cpu);
    sketch.passes(archive::check);
    sketch.add("aux.dll", b"code");
    sketch.fails(archive::check, "name of a device");
    sketch.promise.product = Product::Library;
    sketch.fails(archive::check, "holds no usable stable-diffusion library");
}

#[test]
fn strings_wants_the_text_in_each_program() {
    let mut sketch = Sketch::new(Os::Linux, Backend::Cpu);
    let rule = |text| {
        serde_json::from_value(
            json!({ "text": text, "present": true, "in": "programs", "reason": "lost" }),
        )
    };
    sketch.promise.strings = vec![rule("load_all").unwrap()];
    sketch.passes(strings::check);
    sketch.promise.strings = vec![rule("qwen").unwrap()];
    sketch.fails(strings::check, "lacks \"qwen\": lost");
}

#[test]
fn licence_wants_the_texts_that_the_record_lists() {
    let mut sketch = Sketch::new(Os::Linux, Backend::Cpu);
    let record = include_str!("../../tests/released/626fb3e/stored/sd-bundle.json");
    sketch.contents.record = Some(serde_json::from_str(record).unwrap());
    sketch.fails(licence::check, "LICENSE: is the licence text");
}

#[test]
fn studios_rules_hold_only_while_it_is_on() {
    let mut sketch = Sketch::new(Os::Linux, Backend::Cuda);
    sketch.promise.runtime = Runtime::Host;
    sketch.passes(studio::check);
    sketch.add("libcudart.so.13", b"code");
    sketch.link("sd-cli", "libnvrtc.so.13");
    sketch.fails(studio::check, "all of the runtime or none");
    sketch.fails(studio::check, "Studio lends only cudart");
    sketch.promise.project.studio = false;
    sketch.passes(studio::check);
}
