//! `pack`, judged by Python's `zipfile` and, in the lab, by `unzip` and 7-Zip too.

mod contents;
mod mistakes;
mod reproducibility;

use std::process::Command;

use serde::Deserialize;
use xtask::host::pip;

use crate::harness::{Project, Run};

const MIB: usize = 1 << 20;

/// A member as Python's `zipfile` reads it.
#[derive(Debug, Deserialize)]
struct Seen {
    name: String,
    is_stored: bool,
    mode: u32,
    packed_size: usize,
    sha256: String,
}

const LIST_MEMBERS: &str = "
import hashlib, json, sys, zipfile
archive = zipfile.ZipFile(sys.argv[1])
print(json.dumps([
    dict(name=it.filename, is_stored=it.compress_type == zipfile.ZIP_STORED,
         mode=it.external_attr >> 16, packed_size=it.compress_size,
         sha256=hashlib.sha256(archive.read(it)).hexdigest())
    for it in archive.infolist()
]))";

/// Packs the project's `bundle` folder.
#[track_caller]
fn pack_and_read(project: &Project) -> Vec<Seen> {
    project.run(&["pack", "bundle", "--out", "out/bundle.zip"]).exits(0);
    read_with_every_reader(project, "out/bundle.zip")
}

#[track_caller]
fn read_with_every_reader(project: &Project, zip: &str) -> Vec<Seen> {
    let zip = project.path(zip);
    if env!("CARGO_CRATE_NAME") == "lab" {
        Run::of(Command::new("unzip").arg("-tq").arg(&zip)).exits(0);
        let seven_zip = Run::of(Command::new("7z").arg("t").arg(&zip)).exits(0);
        assert!(!seven_zip.stdout.to_lowercase().contains("warning"), "{seven_zip:?}");
    }
    let python = Run::of(Command::new(pip::python().unwrap()).args(["-c", LIST_MEMBERS]).arg(&zip));
    serde_json::from_value(python.exits(0).json()).unwrap()
}

/// As incompressible as a kpack archive.
fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// Compressible.
fn text(size: usize) -> Vec<u8> {
    let lines = (0_usize..).map(|line| format!("kernel {} of {}\n", line * line % 977, line / 50));
    let mut bytes = lines.take(size / 12 + 1).collect::<String>().into_bytes();
    bytes.truncate(size);
    bytes
}
