//! The processors that qemu-user can stand in for.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::session::{LOAD_LIMIT, Session};
use crate::model::{Arch, CpuBaseline, Version};

pub struct Model {
    pub name: &'static str,
    /// The value of qemu's `-cpu`.
    option: &'static str,
    /// ggml's variants that it can run and the model before it cannot, the best last.
    pub variants: &'static [&'static str],
    /// An older qemu lacks the model, or leaves out AVX with only a warning.
    needs_recent_qemu: bool,
}

const RECENT_QEMU: [u32; 2] = [7, 2];

const fn model(
    name: &'static str,
    option: &'static str,
    variants: &'static [&'static str],
    needs_recent_qemu: bool,
) -> Model {
    Model { name, option, variants, needs_recent_qemu }
}

/// The oldest comes first. `check=off` silences warnings about features that only kernels use.
const X64: &[Model] = &[
    model("the first x86-64", "qemu64,-pni", &["x64"], false),
    model("Nehalem", "Nehalem,check=off", &["sse42"], false),
    model("Sandy Bridge", "SandyBridge,check=off", &["sandybridge"], true),
    model("Haswell", "Haswell,check=off", &["ivybridge", "piledriver", "haswell"], true),
];
const ARM64: &[Model] = &[
    model("Cortex-A53", "cortex-a53", &["armv8.0_1"], false),
    model("Neoverse N1", "neoverse-n1", &["armv8.2_1", "armv8.2_2"], true),
];

/// Every model for this machine, and the place among them of the oldest that has `baseline`.
pub fn models(baseline: CpuBaseline) -> (&'static [Model], usize) {
    match (Arch::HOST, baseline) {
        (Arch::Arm64, _) => (ARM64, 0),
        (Arch::X64, CpuBaseline::V1) => (X64, 0),
        (Arch::X64, CpuBaseline::V2) => (X64, 1),
        (Arch::X64, CpuBaseline::V3) => (X64, 3),
    }
}

pub struct Emulator {
    path: PathBuf,
    is_recent: bool,
}

impl Emulator {
    /// `None` if it is not on PATH.
    pub fn find(session: &Session) -> Result<Option<Self>> {
        let name = if Arch::HOST == Arch::X64 { "qemu-x86_64" } else { "qemu-aarch64" };
        let Ok(path) = which::which(name).or_else(|_| which::which(format!("{name}-static")))
        else {
            return Ok(None);
        };
        let outcome = session.finish(session.command(&path, &["--version"]), LOAD_LIMIT)?;
        let banner = outcome.map(|outcome| outcome.stdout).unwrap_or_default();
        let version = banner.split_once("version ").and_then(|(_, rest)| Version::release_of(rest));
        let is_recent = version >= Some(Version::new(&RECENT_QEMU));
        Ok(Some(Self { path, is_recent }))
    }

    /// The words that go before a program, to run it on `model`. `None` if this qemu is too old.
    pub fn launcher(&self, model: &Model) -> Option<Vec<OsString>> {
        let words = vec![self.path.clone().into(), "-cpu".into(), model.option.into()];
        (self.is_recent || !model.needs_recent_qemu).then_some(words)
    }
}
