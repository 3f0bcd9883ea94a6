//! A GPU SDK on disk, whether this tool installed it or the user did.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::host::{files, process};
use crate::model::{Backend, Leg, Os};
use crate::usage_error;

/// Where TheRock, NVIDIA and the distributions keep shared libraries, below a root.
const LIBRARY_FOLDERS: &[&str] = &[
    "lib",
    "lib64",
    "lib/llvm/lib",
    "lib/rocm_sysdeps/lib",
    "lib/host-math/lib",
    "lib/x86_64-linux-gnu",
    "lib/aarch64-linux-gnu",
    "bin",
    "bin/x64",
    "bin/x86_64",
];

#[derive(Clone, Debug)]
pub struct Sdk {
    pub backend: Backend,
    pub version: String,
    /// What the compiler is pointed at.
    pub root: PathBuf,
    /// Where run-time files are taken from, best first. The root is the last.
    pub trees: Vec<PathBuf>,
    pub clang_folder: Option<PathBuf>,
    /// Where it came from, without any path of this machine.
    pub origin: String,
    pub is_pinned: bool,
}

impl Sdk {
    pub(super) fn pinned(backend: Backend, version: &str, origin: &str, root: PathBuf) -> Self {
        Self {
            backend,
            version: version.to_owned(),
            trees: vec![root.clone()],
            root,
            clang_folder: None,
            origin: origin.to_owned(),
            is_pinned: true,
        }
    }

    pub fn installed(leg: &Leg, root: &Path) -> Result<Self> {
        Self::at(leg.promise.backend, root)
    }

    pub(crate) fn at(backend: Backend, root: &Path) -> Result<Self> {
        let root = dunce::canonicalize(root)
            .map_err(|error| usage_error!("--sdk {}: {error}", root.display()))?;
        let program = match backend {
            Backend::Rocm => "hipconfig",
            Backend::Cuda => "nvcc",
            Backend::Vulkan => "glslc",
            Backend::Cpu | Backend::Metal => {
                return Err(usage_error!("a {backend} leg takes no --sdk"));
            }
        };
        let program = root.join("bin").join(Os::HOST.executable(program));
        if !program.is_file() {
            return Err(usage_error!(
                "--sdk is no {backend} SDK: there is no {}",
                program.display()
            ));
        }
        let shell = Shell::new()?;
        let banner = process::read(cmd!(shell, "{program} --version"))?;
        let clang_folder = (backend == Backend::Rocm && !root.join("lib/llvm/bin").is_dir())
            .then(|| process::read(cmd!(shell, "{program} --hipclangpath")).map(PathBuf::from));
        let sdk = Self::pinned(backend, version_in(&banner), "an installed SDK", root);
        Ok(Self { clang_folder: clang_folder.transpose()?, is_pinned: false, ..sdk })
    }

    pub fn description(&self) -> String {
        let name = match self.backend {
            Backend::Rocm => "ROCm",
            Backend::Cuda => "CUDA",
            _ => "Vulkan SDK",
        };
        format!("{name} {}", self.version)
    }

    /// Windows ignores the case of a library's name, so this does for a Windows leg.
    pub fn library(&self, os: Os, name: &str) -> Option<PathBuf> {
        self.library_folders().find_map(|folder| match os {
            Os::Windows => files::entry_ignoring_case(&folder, name),
            Os::Linux | Os::Macos => Some(folder.join(name)).filter(|path| path.is_file()),
        })
    }

    /// A file that lets a program start without the driver's library `name`: CUDA's stub, which
    /// finds no device, or the Vulkan loader.
    pub(crate) fn driver_stub(&self, name: &str) -> Option<PathBuf> {
        let unversioned = name.split_inclusive(".so").next()?;
        let folders = self.library_folders().chain([self.root.join("lib/VulkanLoader/lib")]);
        let mut candidates =
            folders.flat_map(|folder| [folder.join("stubs").join(unversioned), folder.join(name)]);
        candidates.find(|path| path.is_file())
    }

    pub fn library_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.trees.iter().flat_map(|tree| LIBRARY_FOLDERS.iter().map(|folder| tree.join(folder)))
    }
}

/// The first dotted number: `6.4.43484-9999` from hipconfig, `release 13.0,` from nvcc.
fn version_in(banner: &str) -> &str {
    let mut numbers = banner.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    numbers.find(|word| word.trim_matches('.').contains('.')).unwrap_or("of unknown version")
}
