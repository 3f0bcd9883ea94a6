//! How Studio's installer chooses among a release's assets. Tests compare this with the real one.
//!
//! The newest Studio picks by name as `Current` does.

use std::fmt;

use crate::model::{Arch, Backend, Os, Product, Promise};

const GPU_WORDS: [&str; 5] = ["rocm", "vulkan", "cuda", "sycl", "musa"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Picker {
    Old,
    Current,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Host {
    pub os: Os,
    pub arch: Arch,
    /// `Cpu` stands for Studio's `auto`, which is Metal on a Mac.
    pub accelerator: Backend,
    pub cuda_major: Option<u32>,
}

impl Host {
    pub(crate) fn is_served_by(&self, promise: &Promise) -> bool {
        // Studio ignores the accelerator on macOS, and Metal is its default there.
        let backend =
            if promise.backend == Backend::Metal { Backend::Cpu } else { promise.backend };
        promise.profile.is_none()
            && (promise.product, promise.os, promise.arch, backend)
                == (Product::Programs, self.os, self.arch, self.accelerator)
    }

    pub fn all() -> Vec<Self> {
        let wishes = [
            (Backend::Cpu, None),
            (Backend::Vulkan, None),
            (Backend::Rocm, None),
            (Backend::Cuda, None),
            (Backend::Cuda, Some(12)),
            (Backend::Cuda, Some(13)),
        ];
        let mut hosts = Vec::new();
        for (os, arch) in Os::ALL.into_iter().flat_map(|os| Arch::ALL.map(|arch| (os, arch))) {
            let wishes = if os == Os::Macos { &wishes[..1] } else { &wishes };
            let host = |&(accelerator, cuda_major)| Self { os, arch, accelerator, cuda_major };
            hosts.extend(wishes.iter().map(host));
        }
        hosts
    }
}

impl Picker {
    pub const ALL: [Self; 2] = [Self::Old, Self::Current];

    /// The release of the `unsloth` package that behaves this way.
    pub fn version(self) -> &'static str {
        match self {
            Self::Old => "2026.8.19",
            Self::Current => "2026.10.9",
        }
    }

    /// `names` may come in any order; GitHub lists them by name, ignoring case.
    pub fn pick<'a>(self, host: &Host, names: &'a [String]) -> Option<&'a str> {
        let lowered = names.iter().map(|name| (name.to_lowercase(), name.as_str()));
        (lowered.filter(|(name, _)| is_for_platform(host, name)))
            .filter_map(|(name, original)| Some((self.rank(host, &name)?, name, original)))
            .min()
            .map(|(_, _, original)| original)
    }

    /// Lower is better, and `None` is never taken.
    fn rank(self, host: &Host, name: &str) -> Option<u8> {
        let names_a_gpu = GPU_WORDS.iter().any(|word| name.contains(word));
        match (host.os, host.accelerator) {
            (Os::Macos, _) => Some(0),
            (Os::Windows, Backend::Cpu) => {
                (self == Self::Old || !names_a_gpu).then_some(u8::from(!name.contains("avx2")))
            }
            (_, Backend::Cpu) => (!names_a_gpu).then_some(0),
            (_, Backend::Cuda) if !self.accepts_any_cuda(host) => {
                name.contains("cuda12").then_some(0)
            }
            (_, accelerator) => {
                let is_other_major =
                    self.cuda_major(host).is_some_and(|major| !has_major(name, major));
                name.contains(&accelerator.to_string()).then_some(u8::from(is_other_major))
            }
        }
    }

    /// The CUDA line that this version looks for first.
    pub(super) fn cuda_major(self, host: &Host) -> Option<u32> {
        let default = (host.os == Os::Windows).then_some(12);
        match self {
            _ if host.accelerator != Backend::Cuda => None,
            Self::Old => default,
            Self::Current => host.cuda_major.or(default),
        }
    }

    pub(super) fn accepts_any_cuda(self, host: &Host) -> bool {
        self == Self::Current || host.os != Os::Windows
    }
}

fn is_for_platform(host: &Host, name: &str) -> bool {
    let systems: &[&str] = match host.os {
        Os::Linux => &["linux"],
        Os::Windows => &["bin-win"],
        Os::Macos => &["darwin", "macos"],
    };
    let processors: &[&str] = match host.arch {
        Arch::X64 => &["x86_64", "x64", "amd64"],
        Arch::Arm64 => &["arm64", "aarch64"],
    };
    name.ends_with(".zip")
        && !name.starts_with("cudart")
        && [systems, processors].iter().all(|words| words.iter().any(|word| name.contains(word)))
}

pub(super) fn has_major(name: &str, major: u32) -> bool {
    let word = format!("cuda{major}");
    name.split(&word).skip(1).any(|rest| !rest.starts_with(|next: char| next.is_ascii_digit()))
}

impl fmt::Display for Picker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Studio {}", self.version())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let major = self.cuda_major.map(|major| major.to_string()).unwrap_or_default();
        write!(formatter, "{} {} {}{major}", self.os, self.arch, self.accelerator)
    }
}
