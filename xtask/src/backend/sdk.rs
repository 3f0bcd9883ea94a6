//! GPU SDKs: how a backend uses its own, and one on disk, whoever installed it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use super::GpuCompiler;
use crate::host::package::Package;
use crate::host::{files, process};
use crate::model::{Backend, Invocation, Leg, Os, Promise, Toolchain};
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

/// How a backend finds, installs and uses its SDK.
pub struct SdkKind {
    pub title: &'static str,
    /// The program in its `bin` folder that prints the version.
    pub program: &'static str,
    /// If that program is a compiler with no dry run: globs of the programs behind it, from its folder.
    pub parts_of_program: &'static [&'static str],
    /// Asks that program where its compiler is, for an installation that keeps it elsewhere.
    pub compiler_folder: fn(root: &Path, program: &Path) -> Result<Option<PathBuf>>,
    pub configure: fn(&mut Invocation, &Promise, &SdkPaths<'_>),
    /// The CMake cache entries that record where its parts were found.
    pub cache_entries: &'static [&'static str],
    /// `None` if the user must install it and pass `--sdk`.
    pub installer: Option<Installer>,
    /// Set if the system's own packages will do instead: those of apt, Homebrew and winget.
    pub packages: Option<[&'static str; 3]>,
    /// The build folder of a second CMake project that it configures, below the first one's.
    pub nested_build: Option<&'static str>,
    /// Set if the backend compiles separate code for each kind of GPU.
    pub gpu_compiler: Option<GpuCompiler>,
    pub kernel_files: Option<KernelFiles>,
}

impl SdkKind {
    pub fn is_required(&self) -> bool {
        self.packages.is_none()
    }
}

pub struct Installer {
    /// The vendor's download address for a version.
    pub index: fn(&str) -> &'static str,
    /// What a leg's SDK is made of. Fails if the vendor has none for the leg's system.
    pub packages: fn(&Leg, &Toolchain) -> Result<Packages>,
    /// The SDK in the folders of those packages. Those that compiling does not need may be absent.
    pub sdk: fn(&Leg, &Toolchain, &[PathBuf]) -> Result<Sdk>,
    /// Set if installing runs the vendor's Python code.
    pub oldest_python: Option<[u32; 2]>,
}

/// The files in which one of the SDK's libraries keeps its kernels for the promised targets.
pub type KernelFiles = fn(&Promise, &Sdk, library: &Path) -> Result<Vec<DataFile>>;

pub struct DataFile {
    /// In the bundle.
    pub path: String,
    pub from: PathBuf,
    /// The file names of all libraries that keep kernels in it, even those that do not ship.
    pub libraries: BTreeSet<String>,
}

pub type Packages = Vec<Box<dyn Package>>;

/// Where a build finds the SDK. The paths have forward slashes, and in a plan are placeholders.
pub struct SdkPaths<'a> {
    pub root: &'a str,
    /// Set where the compiler is not in the vendor's usual place.
    pub compiler_folder: Option<&'a str>,
    pub mingw: bool,
    /// Of the leg's `toolchain`.
    pub version: Option<&'a str>,
}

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
    pub is_configured: bool,
}

impl Sdk {
    pub(super) fn downloaded(backend: Backend, version: &str, origin: &str, root: PathBuf) -> Self {
        Self {
            backend,
            version: version.to_owned(),
            trees: vec![root.clone()],
            root,
            clang_folder: None,
            origin: origin.to_owned(),
            is_configured: true,
        }
    }

    pub fn installed(backend: Backend, root: &Path) -> Result<Self> {
        let root = dunce::canonicalize(root)
            .map_err(|error| usage_error!("--sdk {}: {error}", root.display()))?;
        let kind =
            SdkKind::of(backend).ok_or_else(|| usage_error!("a {backend} leg takes no --sdk"))?;
        let program = root.join("bin").join(Os::HOST.executable(kind.program));
        if !program.is_file() {
            return Err(usage_error!(
                "--sdk is no {backend} SDK: there is no {}",
                program.display()
            ));
        }
        let shell = Shell::new()?;
        let banner = process::read(cmd!(shell, "{program} --version"))?;
        let clang_folder = (kind.compiler_folder)(&root, &program)?;
        let sdk = Self::downloaded(backend, version_in(&banner), "an installed SDK", root);
        Ok(Self { clang_folder, is_configured: false, ..sdk })
    }

    pub fn description(&self) -> String {
        format!("{} {}", SdkKind::of(self.backend).map_or("SDK", |kind| kind.title), self.version)
    }

    /// The C++ compiler that it brings for the host's code too, if it does.
    pub(crate) fn host_compiler(&self, promise: &Promise) -> Option<PathBuf> {
        let root = files::slashed(&self.root);
        let folder = self.clang_folder.as_deref();
        let folder = folder.map(files::slashed);
        let paths = SdkPaths {
            root: &root,
            compiler_folder: folder.as_deref(),
            mingw: false,
            version: None,
        };
        let mut invocation = Invocation::default();
        (SdkKind::of(self.backend)?.configure)(&mut invocation, promise, &paths);
        invocation.cache.remove("CMAKE_CXX_COMPILER").map(PathBuf::from)
    }

    /// Windows ignores the case of a library's name, so this does for a Windows leg.
    pub fn library(&self, os: Os, name: &str) -> Option<PathBuf> {
        self.library_folders().find_map(|folder| match os {
            Os::Windows => files::entry_ignoring_case(&folder, name),
            Os::Linux | Os::Macos => Some(folder.join(name)).filter(|path| path.is_file()),
        })
    }

    /// Where the probe looks for what stands in for a driver or a runtime that the machine lacks.
    pub fn stand_in_folders(&self) -> Vec<PathBuf> {
        self.library_folders().chain([self.root.join("lib/VulkanLoader/lib")]).collect()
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
