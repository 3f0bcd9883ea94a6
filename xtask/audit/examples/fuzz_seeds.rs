//! Writes valid GPU files into the corpus folder that `fuzz/run` names.

#[path = "../tests/properties/samples.rs"]
mod samples;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use ggml_audit::host::{digest, files};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use self::samples::Sample;

fn main() -> Result<()> {
    let corpus = PathBuf::from(std::env::args_os().nth(1).context("name the corpus folder")?);
    let gpu_code = corpus.join("gpu_code");
    write(&gpu_code, samples::section(samples::offload_bundle()))?;
    write(&gpu_code, samples::section(samples::fat_binary()))?;
    write(&gpu_code, samples::elf_code_object())?;
    let kernel_data = corpus.join("kernel_data");
    write(&kernel_data, samples::kpack())?;
    write(&kernel_data, samples::catalogue(2))?;
    write(&kernel_data, samples::catalogue(2).prop_map(|(bytes, _)| (samples::zlib(&bytes), ())))
}

fn write<Fact>(folder: &Path, samples: impl Sample<Fact>) -> Result<()> {
    let mut runner = TestRunner::deterministic();
    for _ in 0..16 {
        let (bytes, _) = samples.new_tree(&mut runner).map_err(|why| anyhow!("{why}"))?.current();
        files::write(&folder.join(digest::sha256(&bytes)), bytes)?;
    }
    Ok(())
}
