//! A stand-in for TheRock's wheels, on a loopback index. Each package is a folder of the project,
//! which a test may change and offer again. The text files come from `tests/therock`.

mod kernels;
mod libraries;
mod packages;

use xtask::formats::Receipt;
use xtask::host::files;
use xtask::model::Os;

pub use self::kernels::{catalogue, kpack, zlib};
use super::workbench::Workbench;
use crate::harness::mirror::Mirror;
use crate::harness::{Run, copy_folder, repository};

/// A flat rocBLAS layout, an integrated GPU with a subfolder one, and a card that also has hipBLASLt data.
pub const TARGETS: [&str; 3] = ["gfx1030", "gfx1150", "gfx1200"];
const SHARED: [&str; 4] = ["rocm", "rocm-sdk-core", "rocm-sdk-libraries", "rocm-sdk-devel"];

pub struct TheRock {
    pub bench: Workbench,
    pub mirror: Mirror,
    os: Os,
    version: &'static str,
}

impl TheRock {
    pub fn serve(os: Os) -> Self {
        Self::of_version(os, "7.14.0")
    }

    pub fn of_version(os: Os, version: &'static str) -> Self {
        let bench = Workbench(Workbench::shipped().0.and_source());
        let therock = Self { bench, mirror: Mirror::start(), os, version };
        therock.configure();
        copy_folder(&repository().join("xtask/tests/therock"), &therock.bench.path(""));
        therock.make_libraries();
        therock.make_kernels();
        SHARED.iter().for_each(|package| therock.offer(package));
        TARGETS.iter().for_each(|gfx| therock.offer(&format!("rocm-sdk-device-{gfx}")));
        therock
    }

    fn configure(&self) {
        // The tiny source has neither the mirror's pins file nor its series.
        for key in ["pins_file =", "patch_series ="] {
            self.bench.edit("targets.toml", key, &format!("# {key}"));
        }
        let text = self.bench.read("targets.toml");
        let toolchain = if self.is_10() { "rocm10" } else { "rocm" };
        let start = format!("{toolchain} = {{");
        let line = text.lines().find(|line| line.starts_with(&start)).unwrap();
        let pin = format!("{start} backend = 'rocm', version = '{}' }}", self.version);
        self.bench.edit("targets.toml", line, &pin);
        self.bench.edit(
            "targets.toml",
            "toolchain = \"rocm\"",
            &format!("toolchain = \"{toolchain}\""),
        );
        let list = text.split_once("radeon = ").unwrap().1.split_inclusive(']').next().unwrap();
        self.bench.edit("targets.toml", list, &format!("{TARGETS:?}"));
        self.mirror.serve_toolchain(&self.bench, toolchain);
    }

    fn is_10(&self) -> bool {
        self.version.starts_with("10.")
    }

    pub fn leg(&self) -> String {
        format!("{}-x64-rocm", self.os)
    }

    pub fn build(&self) -> Run {
        self.build_with(&[&self.leg()])
    }

    /// pip has no index, as AMD's has no setuptools.
    pub fn build_with(&self, arguments: &[&str]) -> Run {
        Run::of(self.bench.build_command(arguments).env("PIP_NO_INDEX", "1"))
    }

    pub fn receipt(&self) -> Receipt {
        files::read_json(&Receipt::path_beside(&self.bench.asset())).unwrap()
    }

    /// The packages that were downloaded since the last call, as their files' names start.
    pub fn take_downloads(&self) -> Vec<String> {
        let requests = std::mem::take(&mut self.mirror.site().requests).into_iter();
        let files = requests.filter(|(path, _)| !path.ends_with('/'));
        files.map(|(path, _)| path.split('-').next().unwrap().to_owned()).collect()
    }
}
