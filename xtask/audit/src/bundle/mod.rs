//! A bundle as the rules see it: its promise, and what each program and plugin would load.

pub mod contents;

use std::collections::{BTreeMap, BTreeSet};

pub use self::contents::Contents;
use crate::backend::{Ggml, Shipped, ShippedFile};
use crate::binary::{Binary, Kind};
use crate::loader::{self, Image, Interpreter, Outcome, Process, Provider, World};
use crate::model::tree::{file_name, folder_of, library_stem};
use crate::model::{Backend, Os, Product, Project, Promise, Severity};

pub struct Bundle<'a> {
    pub contents: &'a Contents,
    pub promise: Promise,
    /// Whether a record or a leg states the promise. A stranger's promise is only inferred.
    pub is_ours: bool,
    /// Every binary, whatever system it is for and whether or not anything loads it.
    pub binaries: &'a BTreeMap<&'a str, &'a Binary>,
    /// The project's programs, or its library.
    pub products: Vec<&'a str>,
    pub loads: Vec<Load<'a>>,
    /// The binaries that some program or plugin loads.
    pub loaded: BTreeMap<&'a str, &'a Binary>,
    /// The files that ggml would take for plugins, wherever they lie.
    pub plugins: Vec<&'a str>,
    /// Set for a package of extension modules.
    pub interpreter: Option<&'static Interpreter>,
    /// The GPU runtime and whatever it loads. These files ship byte for byte, and cannot be relinked.
    vendor_files: BTreeSet<&'a str>,
}

/// A program that has started, or one that has gone on to open a single plugin. Any other plugin
/// may fail on the user's machine, so none can rely on what another has loaded.
pub struct Load<'a> {
    pub process: Process<'a>,
    pub plugin: Option<&'a str>,
    /// How many images were loaded before this step.
    earlier: usize,
}

impl<'a> Load<'a> {
    /// The images that this step added.
    pub fn images(&self) -> &[Image<'a>] {
        &self.process.images[self.earlier..]
    }

    pub fn program(&self) -> &'a str {
        self.process.images[0].path
    }
}

impl<'a> Bundle<'a> {
    pub fn load(
        contents: &'a Contents,
        binaries: &'a BTreeMap<&'a str, &'a Binary>,
        promise: Promise,
        is_ours: bool,
    ) -> Self {
        let is_discovered = promise.project.name.is_empty();
        let interpreter =
            if is_discovered { Interpreter::of(&contents.name, binaries) } else { None };
        let world = World {
            os: promise.os,
            arch: promise.arch,
            tree: &contents.tree,
            binaries,
            interpreter,
        };
        let native = || binaries.iter().filter(|(_, binary)| binary.runs_on(world.os, world.arch));
        let products: Vec<&str> = match is_discovered {
            true => entry_points(world),
            false => native()
                .map(|(&path, _)| path)
                .filter(|path| is_product_file(&promise.project, promise.product, path))
                .collect(),
        };
        let plugins = plugins(world);
        let mut loads = Vec::new();
        for (&path, binary) in native() {
            if binary.kind != Kind::Program && !products.contains(&path) {
                continue;
            }
            let started = Process::start(world, path);
            loads.push(Load { process: started.clone(), plugin: None, earlier: 0 });
            let folders = plugin_folders(&started, is_discovered);
            for &(_, plugin) in plugins.iter().filter(|(folder, _)| folders.contains(folder)) {
                let mut process = started.clone();
                let earlier = started.images.len();
                process.open(plugin);
                // A program may link a plugin too.
                if process.images.len() > earlier {
                    loads.push(Load { process, plugin: Some(plugin), earlier });
                }
            }
        }
        let vendor_files = vendor_files(world, &loads);
        let images = loads.iter().flat_map(Load::images);
        let loaded = images.map(|image| (image.path, image.binary)).collect();
        let plugins = plugins.into_iter().map(|(_, file)| file).collect();
        Self {
            contents,
            promise,
            is_ours,
            binaries,
            products,
            loads,
            loaded,
            plugins,
            interpreter,
            vendor_files,
        }
    }

    /// The binaries for the promised system and processor.
    pub fn native(&self) -> impl Iterator<Item = (&'a str, &'a Binary)> {
        let all = self.binaries.iter().map(|(&path, &binary)| (path, binary));
        all.filter(|(_, binary)| binary.runs_on(self.promise.os, self.promise.arch))
    }

    /// Whether no project is known, so that the products are whatever the bundle holds.
    pub fn is_discovered(&self) -> bool {
        self.promise.project.name.is_empty()
    }

    /// For a fault that makes a release of ours wrong, and that a stranger may have chosen.
    pub fn error_if_ours(&self) -> Severity {
        if self.is_ours { Severity::Error } else { Severity::Warning }
    }

    pub fn is_vendor(&self, path: &str) -> bool {
        self.vendor_files.contains(path)
    }

    /// The loaded files that are no vendor's.
    pub fn own_files(&self) -> impl Iterator<Item = ShippedFile<'a>> {
        let own = self.loaded.iter().filter(|(path, _)| !self.is_vendor(path));
        own.map(|(path, binary)| self.contents.file(path, binary))
    }

    /// The loaded files that hold ggml's part of the promised backend: its plugin or library, or
    /// whatever links it in.
    ///
    /// Kernels alone do not show that. stable-diffusion.cpp has some of its own in the programs, and
    /// they run only on a device that ggml's backend has found.
    pub fn backend_files(&self) -> Vec<ShippedFile<'a>> {
        let description = self.promise.backend.description();
        let is_ggml_shared = self.has_shared_ggml();
        let could_hold_it = |file: &ShippedFile<'_>| match is_ggml_shared {
            true => is_ggml_library(file.path),
            // A program also links the frameworks of a backend that is in its library.
            false if self.project_library().is_some_and(|library| library != file.path) => false,
            false => !links_ggml_without(&description.ggml, file),
        };
        let files: Vec<_> =
            self.own_files().filter(could_hold_it).filter(description.evidence.is_in).collect();
        if files.is_empty() && description.backend == Backend::Cpu {
            return self.own_files().filter(|file| self.products.contains(&file.path)).collect();
        }
        files
    }

    pub fn has_shared_ggml(&self) -> bool {
        self.loaded.keys().any(|path| is_ggml_library(path))
    }

    /// The project's own library, if something loads it.
    pub fn project_library(&self) -> Option<&'a str> {
        let mut paths = self.loaded.keys().copied();
        paths.find(|path| is_product_file(&self.promise.project, Product::Library, path))
    }

    /// The view that a backend's own checks get.
    pub fn shipped(&self) -> Shipped<'_> {
        let Contents { name, tree, bytes, .. } = self.contents;
        Shipped {
            name,
            tree,
            bytes,
            promise: &self.promise,
            is_ours: self.is_ours,
            products: &self.products,
            loaded: &self.loaded,
        }
    }
}

pub fn is_product_file(project: &Project, product: Product, path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let is_library = [".so", ".dll", ".dylib"].iter().any(|extension| name.contains(extension));
    match product {
        Product::Programs => project
            .programs
            .iter()
            .any(|program| program.eq_ignore_ascii_case(name.trim_end_matches(".exe"))),
        Product::Library => {
            is_library && project.library.eq_ignore_ascii_case(&library_stem(&name))
        }
    }
}

pub fn is_ggml_library(path: &str) -> bool {
    library_stem(path).starts_with("ggml")
}

/// ggml's assertions name its source files, which shows the parts of it that were linked in.
fn links_ggml_without(backend: &Ggml, file: &ShippedFile<'_>) -> bool {
    backend.source_file.is_some_and(|own| file.contains("ggml-backend.cpp") && !file.contains(own))
}

/// Every program, and every library that is neither needed by another file nor a plugin. Those are
/// what a binding opens.
fn entry_points(world: World<'_>) -> Vec<&str> {
    let needs = world.binaries.values().flat_map(|binary| &binary.needs);
    let needed: BTreeSet<String> = needs.map(|need| library_stem(&need.name)).collect();
    let native = world.binaries.iter().filter(|(_, binary)| binary.runs_on(world.os, world.arch));
    let entries = native.filter(|(path, binary)| {
        let is_part = needed.contains(&library_stem(path))
            || plugin_name(path).is_some()
            || loader::provider(world.os, file_name(path)) != Provider::Bundle;
        let is_module = world.interpreter.is_some_and(|interpreter| interpreter.imports(path));
        binary.kind == Kind::Program || is_module || !is_part
    });
    entries.map(|(&path, _)| path).collect()
}

/// ggml looks for plugins beside the running program. So a library finds none, unless it is
/// another project's, whose binding can name its own folder to ggml.
fn plugin_folders<'a>(process: &Process<'a>, is_discovered: bool) -> BTreeSet<&'a str> {
    let searched = match process.images[0].binary.kind {
        Kind::Program => 1,
        Kind::Library if is_discovered => process.images.len(),
        Kind::Library => 0,
    };
    process.images[..searched].iter().map(|image| folder_of(image.path)).collect()
}

/// `ggml-cpu-x64` for `libggml-cpu-x64.so`, if ggml would take the file for a plugin.
pub fn plugin_name(path: &str) -> Option<&str> {
    let name = file_name(path);
    let stem = name
        .strip_suffix(".dll")
        .or(name.strip_prefix("lib").and_then(|rest| rest.strip_suffix(".so")))?;
    (stem.starts_with("ggml-") && stem != "ggml-base").then_some(stem)
}

/// Each plugin's folder, and its file, which a symlink may put elsewhere.
fn plugins<'a>(world: World<'a>) -> Vec<(&'a str, &'a str)> {
    let needs = world.binaries.values().flat_map(|binary| &binary.needs);
    let linked = BTreeSet::from_iter(needs.map(|need| original_stem(&need.name)));
    let paths = world.tree.nodes().map(|(path, _)| path);
    let named = paths.filter(|path| {
        plugin_name(path).is_some() && path.ends_with(".dll") == (world.os == Os::Windows)
    });
    let plugins = named.filter_map(|path| {
        let file = world.tree.find_file(world.os, "", path)?;
        let binary =
            world.binaries.get(file).filter(|binary| binary.runs_on(world.os, world.arch))?;
        // A backend that is linked has a plugin's name too, and so has any spare copy of it.
        let is_linked =
            linked.contains(&original_stem(path)) && !binary.exports_function("ggml_backend_init");
        (!is_linked).then_some((folder_of(path), file))
    });
    plugins.collect()
}

/// A library's stem, less the hash that auditwheel and delvewheel add.
fn original_stem(name: &str) -> String {
    let stem = library_stem(name);
    match stem.rsplit_once('-') {
        Some((start, hash))
            if hash.len() >= 8 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()) =>
        {
            start.to_owned()
        }
        _ => stem,
    }
}

fn vendor_files<'a>(world: World<'a>, loads: &[Load<'a>]) -> BTreeSet<&'a str> {
    let is_runtime = |path: &&str| loader::provider(world.os, path) == Provider::GpuRuntime;
    let mut files: BTreeSet<&str> = world.binaries.keys().copied().filter(is_runtime).collect();
    for Load { process, .. } in loads {
        // An image comes after the one that first asked for it, so one pass reaches them all.
        for image in &process.images {
            if !files.contains(image.path) {
                continue;
            }
            for binding in &image.bindings {
                if let Outcome::Bundled(index) = binding.outcome {
                    files.insert(process.images[index].path);
                }
            }
        }
    }
    files
}
