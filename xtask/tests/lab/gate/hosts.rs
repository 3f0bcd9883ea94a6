//! What the gate expects of a clean Linux host, against auditwheel's manylinux policy.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use xtask::audit::gate;
use xtask::audit::loader::{self, Provider};
use xtask::host::{files, pip, unpack};
use xtask::model::{Os, Version};

use crate::harness::repository;

const AUDITWHEEL: &str = "auditwheel==6.8.2";
const SHA256: &str = "05fd2dd4b743217cd5f66066adc95b03a079424b1f0a878ad1e40fe2cdea4704";

/// manylinux assumes these too. A minimal container can lack them, so a bundle must bring its own.
#[rustfmt::skip]
const NOT_RELIED_ON: [&str; 13] = [
    "libGL.so.1", "libICE.so.6", "libSM.so.6", "libX11.so.6", "libXext.so.6", "libXrender.so.1",
    "libatomic.so.1", "libexpat.so.1", "libglib-2.0.so.0", "libgobject-2.0.so.0",
    "libgthread-2.0.so.0", "libnsl.so.1", "libz.so.1",
];

#[derive(Deserialize)]
struct Policy {
    name: String,
    lib_whitelist: BTreeSet<String>,
    /// By processor, and then by family, such as `GLIBCXX`.
    symbol_versions: BTreeMap<String, BTreeMap<String, Vec<String>>>,
}

fn policies() -> Vec<Policy> {
    let folder = tempfile::tempdir().unwrap();
    let wheel = pip::download(AUDITWHEEL, &[SHA256.to_owned()], &[], folder.path()).unwrap();
    let unpacked = folder.path().join("unpacked");
    unpack::archive(&wheel, &unpacked).unwrap();
    files::read_json(&unpacked.join("auditwheel/policy/manylinux-policy.json")).unwrap()
}

/// The Linux libraries of `hosts.toml`, less the loader, which auditwheel leaves out too.
fn our_libraries() -> BTreeSet<String> {
    let text = files::read_text(&repository().join("xtask/audit/src/loader/hosts.toml")).unwrap();
    let linux = &text.parse::<toml::Table>().unwrap()["linux"];
    let list = |key: &str| linux[key].clone().try_into::<Vec<String>>().unwrap();
    let names = [list("glibc"), list("other_libraries")].concat();
    names.into_iter().filter(|name| !name.starts_with("ld-linux")).collect()
}

#[test]
fn each_ubuntu_floor_has_the_libraries_and_versions_of_its_manylinux_policy() {
    let policies = policies();
    let mut floors = gate::known(&[]).floors;
    floors.retain(|name, _| name.starts_with("ubuntu"));
    assert!(floors.len() >= 3, "{floors:?}");
    for (name, floor) in floors {
        let glibc = floor.glibc.as_ref().unwrap().to_string().replace('.', "_");
        let policy = policies.iter().find(|policy| policy.name == format!("manylinux_{glibc}"));
        let Policy { lib_whitelist, symbol_versions, .. } = policy.unwrap();

        let mut expected = our_libraries();
        expected.extend(NOT_RELIED_ON.map(str::to_owned));
        assert_eq!(*lib_whitelist, expected, "{name}");
        for library in lib_whitelist {
            let is_supplied = loader::provider(Os::Linux, library) == Provider::System;
            assert_eq!(is_supplied, !NOT_RELIED_ON.contains(&library.as_str()), "{library}");
        }

        assert_eq!(floor.limits().len(), 4, "{name}");
        for (family, limit) in floor.limits() {
            let versions = symbol_versions["x86_64"][&family.to_uppercase()].iter();
            let newest = versions.filter_map(|version| version.parse::<Version>().ok()).max();
            assert_eq!(newest.as_ref(), Some(limit), "{family} of {name}");
        }
    }
}

#[test]
fn no_wheel_that_keeps_to_its_manylinux_policy_is_above_its_floor() {
    for Policy { name, symbol_versions, .. } in policies() {
        let Some(glibc) = name.strip_prefix("manylinux_") else { continue };
        let floor = loader::manylinux_floor(glibc.replace('_', ".").parse().unwrap());
        for (family, limit) in floor.limits().into_iter().skip(1) {
            let lists = ["x86_64", "aarch64"].map(|arch| symbol_versions.get(arch));
            let versions = lists.into_iter().flatten().flat_map(|list| &list[family]);
            let newest = versions.filter_map(|version| version.parse::<Version>().ok()).max();
            assert_eq!(newest.as_ref(), Some(limit), "{family} of {name}");
        }
    }
}
