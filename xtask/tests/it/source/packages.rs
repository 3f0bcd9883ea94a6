//! A Python source package as the source, fetched by real pip from a local folder.

use xtask::host::{digest, files};

use super::cache::cached;
use super::patches::KERNEL_PATCH;
use super::{archived_text, source_command, write_tar, write_tree};
use crate::harness::{Project, Run};

const PACKAGE: &str = "index/vendored-1.0.tar.gz";

/// Needs nothing from an index, unlike setuptools.
const BUILD_SYSTEM: &str =
    "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
const BACKEND: &str = r"
import pathlib
def prepare_metadata_for_build_wheel(metadata_directory, config_settings=None):
    folder = pathlib.Path(metadata_directory, 'vendored-1.0.dist-info')
    folder.mkdir()
    (folder / 'METADATA').write_text('Metadata-Version: 2.1\nName: vendored\nVersion: 1.0\n')
    return folder.name
";

fn project_with_package() -> Project {
    let project = Project::new();
    project.write("package/pyproject.toml", BUILD_SYSTEM);
    project.write("package/backend.py", BACKEND);
    write_tree(&project.path("package/vendor/sd"));
    write_tar(&project.path("package"), "vendored-1.0", &project.path(PACKAGE));
    let sha256 = digest::sha256_file(&project.path(PACKAGE)).unwrap();
    let keys = "package = \"vendored==1.0\"\nfolder = \"vendor/sd\"\ntag = \"vendored-1\"";
    project.append("targets.toml", &format!("\n[sources.trial]\n{keys}\nsha256 = \"{sha256}\"\n"));
    project
}

fn run(project: &Project) -> Run {
    let mut command = source_command(project, &["--source", "trial"]);
    Run::of(command.envs([("PIP_NO_INDEX", "1"), ("PIP_FIND_LINKS", "index")]))
}

#[test]
fn a_package_is_downloaded_once_and_can_be_patched() {
    let project = project_with_package();
    let plain = run(&project).exits(0).json();
    assert_eq!([&plain["tag"], &plain["source_repo"]], ["vendored-1", "vendored==1.0"]);

    files::remove(&project.path("index")).unwrap();
    project.write("int8.patch", KERNEL_PATCH);
    project.append("targets.toml", "patches = [{ file = \"int8.patch\", in = \"ggml\" }]\n");
    let patched = run(&project).exits(0).json();
    assert!(patched["tag"].as_str().unwrap().starts_with("vendored-1-u"));
    assert_eq!(archived_text(&project, &patched, "ggml/kernel.c"), "multiply();\n");
    assert_eq!(archived_text(&project, &plain, "ggml/kernel.c"), "abort();\n");
}

#[test]
fn a_package_with_another_hash_is_refused() {
    let project = project_with_package();
    project.write("package/added", "");
    write_tar(&project.path("package"), "vendored-1.0", &project.path(PACKAGE));
    run(&project).exits(1).says("DO NOT MATCH THE HASHES");
}

#[test]
fn a_cached_package_that_was_changed_is_downloaded_again() {
    let project = project_with_package();
    let clean = run(&project).exits(0).json();
    project.write("package/vendor/sd/ggml/kernel.c", "edited");
    let package = cached(&project, "packages")[0].join("vendored-1.0.tar.gz");
    write_tar(&project.path("package"), "vendored-1.0", &package);
    files::remove(&cached(&project, "trees")[0]).unwrap();
    assert_eq!(run(&project).exits(0).says("downloading").json(), clean);
}
