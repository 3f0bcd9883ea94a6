//! The keys of a manifest's entry by which the newest Studio chooses among CUDA bundles.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::backend::{Fit, GPUS, processor_of};
use crate::model::{Arch, AssetSpec, Backend, Gfx, Os, Product};

/// What Studio calls the bundle that it takes for an unknown GPU.
pub const WHOLE_CLASS: &str = "portable";

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct CudaKeys {
    backend: Backend,
    os: Os,
    arch: Arch,
    runtime_line: String,
    coverage_class: String,
    toolkit: String,
    /// The compute capabilities that run without PTX. Studio wants them as text.
    supported_sms: Vec<String>,
    min_sm: u32,
    max_sm: u32,
    sass_sms: Vec<String>,
    ptx_sms: Vec<String>,
    /// Among bundles that are equally narrow, Studio takes the lowest.
    rank: u32,
}

impl CudaKeys {
    /// `None` for an asset that Studio does not choose in this way.
    pub(crate) fn of(asset: &AssetSpec) -> Option<Self> {
        let promise = &asset.promise;
        let is_wanted = promise.project.studio
            && (promise.backend, promise.product) == (Backend::Cuda, Product::Programs);
        if !is_wanted {
            return None;
        }
        let toolkit = asset.toolchain.as_ref()?;
        let code = promise.code()?;
        let runtime_line = format!("cuda{}", toolkit.split('.').next()?);
        let class = asset.profile().unwrap_or(WHOLE_CLASS);
        let is_supported = |target: &&str| {
            processor_of(target).is_none_or(|arch| arch == promise.arch)
                && target.parse().is_ok_and(|gfx| {
                    matches!(promise.fit(&gfx), Some(Fit::Native | Fit::Compatible))
                })
        };
        let supported =
            capabilities(GPUS.iter().map(|gpu| gpu.target.as_str()).filter(is_supported));
        let (&min_sm, &max_sm) = supported.first().zip(supported.last())?;
        Some(Self {
            backend: promise.backend,
            os: promise.os,
            arch: promise.arch,
            coverage_class: class.trim_start_matches(&format!("{runtime_line}-")).to_owned(),
            runtime_line,
            toolkit: toolkit.to_owned(),
            supported_sms: as_text(&supported),
            min_sm,
            max_sm,
            sass_sms: as_text(&capabilities(&code.native)),
            ptx_sms: as_text(&capabilities(&code.portable)),
            rank: if promise.profile.is_some() { min_sm } else { max_sm + 1 },
        })
    }

    /// The value of `bundle_profile` for the whole bundle.
    pub(crate) fn name_of_whole(&self) -> String {
        format!("{}-{WHOLE_CLASS}", self.runtime_line)
    }
}

fn capabilities(names: impl IntoIterator<Item = impl AsRef<str>>) -> BTreeSet<u32> {
    let capabilities = names.into_iter().filter_map(|name| match name.as_ref().parse() {
        Ok(Gfx::Nvidia(capability)) => Some(capability),
        _ => None,
    });
    capabilities.collect()
}

fn as_text(capabilities: &BTreeSet<u32>) -> Vec<String> {
    capabilities.iter().map(u32::to_string).collect()
}
