//! The gate on tarballs and zips with awkward members: whatever they hold, it gives a report.

use std::io::{Cursor, Write};

use flate2::write::GzEncoder;
use ggml_audit::gate::{self, Expected, Known, Report};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tar::EntryType;
use zip::write::SimpleFileOptions;

use crate::damage::{for_all, survives};

#[derive(Clone, Debug)]
struct Member {
    name: String,
    kind: EntryType,
    /// A file's text, or a link's target.
    contents: String,
}

fn members() -> impl Strategy<Value = Vec<Member>> {
    let steps = ["a", "A", "bin", "é", "", ".", "..", "c:", "sd-cli", "sd-bundle.json"];
    let path = vec(select(steps.to_vec()), 1..5).prop_map(|steps| steps.join("/"));
    let kinds = [EntryType::Regular, EntryType::Directory, EntryType::Symlink, EntryType::Link];
    let fields = (path.clone(), select(kinds.to_vec()), path);
    vec(fields.prop_map(|(name, kind, contents)| Member { name, kind, contents }), 1..6)
}

/// The names go straight into the headers, because the `tar` crate refuses to write unsafe ones.
fn tarball(members: &[Member]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for Member { name, kind, contents } in members {
        let mut header = tar::Header::new_gnu();
        let fields = header.as_old_mut();
        fields.name[..name.len()].copy_from_slice(name.as_bytes());
        fields.linkname[..contents.len()].copy_from_slice(contents.as_bytes());
        let text = if kind.is_file() { contents.as_str() } else { "" };
        header.set_entry_type(*kind);
        header.set_size(text.len() as u64);
        header.set_cksum();
        archive.append(&header, text.as_bytes()).unwrap();
    }
    archive.into_inner().and_then(GzEncoder::finish).unwrap()
}

fn zip(members: &[Member]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (index, member) in members.iter().enumerate() {
        if members[..index].iter().all(|earlier| earlier.name != member.name) {
            archive.start_file(&member.name, SimpleFileOptions::default()).unwrap();
            archive.write_all(member.contents.as_bytes()).unwrap();
        }
    }
    archive.finish().unwrap().into_inner()
}

fn audit(name: &str, bytes: &[u8]) -> Report {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    gate::audit(&path, &Expected::default(), &Known::default()).unwrap()
}

#[test]
fn a_name_that_could_leave_the_folder_is_reported_and_no_other() {
    let is_unsafe = |Member { name, .. }: &Member| {
        name.starts_with('/') || name.starts_with("c:") || name.split('/').any(|step| step == "..")
    };
    for_all(500, members(), |members| {
        for report in [audit("a.tar.gz", &tarball(&members)), audit("a.zip", &zip(&members))] {
            let is_reported = report.to_string().contains("has an unsafe name");
            assert_eq!(is_reported, members.iter().any(is_unsafe), "{report}");
        }
    });
}

#[test]
fn a_damaged_archive_is_a_finding() {
    let file = |name: &str| Member {
        name: format!("top/{name}"),
        kind: EntryType::Regular,
        contents: name.repeat(5),
    };
    let members = [file("LICENSE"), file("README")];
    for (name, sound) in [("a.tar.gz", tarball(&members)), ("a.zip", zip(&members))] {
        let usual = audit(name, &sound).findings;
        survives(&sound, 1000, |bytes| audit(name, bytes).findings == usual);
    }
}
