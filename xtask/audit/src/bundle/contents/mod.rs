//! What a zip or folder holds: every path, and the bytes of the files that a rule reads.

mod folder;
mod limits;
mod tarball;
mod zip;
mod zip_headers;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use crate::backend::{self, ShippedFile};
use crate::binary::{Binary, Machine, Mapped};
use crate::formats::BundleRecord;
use crate::formats::newer::{self, Unreadable};
use crate::host::files;
use crate::model::tree::{Node, Tree, file_name, folder_of, join};
use crate::model::{Arch, ArchiveFormat};
use crate::report::{Finding, Rule};
use crate::usage_error;

/// How much of a file [`is_worth_keeping`] needs to see.
const SNIFFED_SIZE: u64 = 64;
const MOST_INNER_BUNDLES: usize = 64;

#[derive(Default)]
pub struct Contents {
    /// Of the zip or folder.
    pub name: String,
    /// `None` for a folder.
    pub archive_size: Option<u64>,
    /// The folder that a zip of these contents starts with, if it has just one.
    pub top_folder: Option<String>,
    pub tree: Tree,
    /// Every name as the zip or folder has it, including any that the tree cannot hold.
    pub raw_names: Vec<String>,
    pub record: Option<BundleRecord>,
    /// Why the record cannot be used, if it is from a version that knows more than this one.
    pub newer_record: Option<String>,
    /// The SHA-256 of each file, if the bundle has a record.
    pub hashes: BTreeMap<String, String>,
    /// The files whose mode does not let their owner run them.
    pub not_executable: BTreeSet<String>,
    /// A universal Mach-O has several.
    pub slices: BTreeMap<String, Vec<Binary>>,
    pub bytes: BTreeMap<String, Mapped>,
}

/// A file, folder or symlink, under its name in the zip or folder.
#[derive(Clone)]
struct ArchiveEntry {
    name: String,
    node: Node,
    /// Present if a rule reads the file, and an error if the file is damaged.
    bytes: Result<Option<Mapped>, String>,
    /// Computed only where there may be a record to compare it with.
    sha256: Option<String>,
    /// `None` where the archive or the file system has no Unix modes.
    mode: Option<u32>,
}

impl ArchiveEntry {
    fn new(name: String, node: Node, mode: Option<u32>) -> Self {
        Self { name, node, mode, bytes: Ok(None), sha256: None }
    }

    fn is_record(&self) -> bool {
        file_name(&self.name) == BundleRecord::FILE_NAME
    }
}

impl Contents {
    /// `None` for a zip that cannot be read at all. `findings` says why.
    pub fn read(path: &Path, findings: &mut Vec<Finding>) -> Result<Option<Self>> {
        let metadata = (path.metadata())
            .map_err(|error| usage_error!("cannot gate {}: {error}", path.display()))?;
        let name = files::name(&std::path::absolute(path)?);
        let size = metadata.is_file().then_some(metadata.len());
        let members = match ArchiveFormat::of_name(&name) {
            _ if metadata.is_dir() => folder::members(path),
            _ if size.is_none() => {
                Err(usage_error!("cannot gate {}: it is no archive or folder", path.display()))
            }
            ArchiveFormat::Zip => zip::members(path, findings),
            format => tarball::members(path, format),
        };
        match members {
            Ok(members) => Ok(Some(Self::of(name, size, members, findings))),
            Err(error) => {
                let limits::Damage(reason) = error.downcast()?;
                findings.push(Finding::error(Rule::Archive, name, reason));
                Ok(None)
            }
        }
    }

    /// Present for binaries, kpack archives, kernel catalogues and the record, unless damaged.
    pub fn bytes(&self, path: &str) -> Option<&[u8]> {
        self.bytes.get(path).map(|bytes| &**bytes)
    }

    pub fn is_zip(&self) -> bool {
        self.archive_size.is_some() && ArchiveFormat::of_name(&self.name) == ArchiveFormat::Zip
    }

    pub fn file<'a>(&'a self, path: &'a str, binary: &'a Binary) -> ShippedFile<'a> {
        ShippedFile { path, binary, image: &self.bytes[path][binary.extent.clone()] }
    }

    /// Each binary by its path. Of a universal Mach-O, this is the slice that `arch` would load.
    pub fn binaries_for(&self, arch: Arch) -> BTreeMap<&str, &Binary> {
        let is_foreign = |binary: &&Binary| binary.machine != Machine::Supported(arch);
        (self.slices.iter())
            .filter_map(|(path, slices)| Some((&**path, slices.iter().min_by_key(is_foreign)?)))
            .collect()
    }

    /// The bundles of ours in this package's folders, each with the files that its record lists.
    pub fn inner_bundles(&self, findings: &mut Vec<Finding>) -> Vec<(&str, Self)> {
        let records =
            self.bytes.iter().filter(|(path, _)| file_name(path) == BundleRecord::FILE_NAME);
        let mut bundles = Vec::new();
        for (path, bytes) in records.take(MOST_INNER_BUNDLES) {
            let folder = folder_of(path);
            // The licence rule reports an archive that has a stray file beside its top folder.
            if folder.is_empty() || self.name.starts_with(&format!("{folder}.")) {
                continue;
            }
            let name = file_name(folder).to_owned();
            let mut inner = Self { top_folder: Some(name.clone()), name, ..Self::default() };
            let damage = inner.keep(BundleRecord::FILE_NAME.to_owned(), bytes.clone());
            findings.extend(damage.map(|found| Finding { file: path.clone(), ..found }));
            let components =
                inner.record.clone().map(|record| record.components).unwrap_or_default();
            for component in components {
                let files = component.files.into_iter().map(|file| file.path);
                for own in files.chain(component.licence_files) {
                    inner.copy(self, &join(folder, &own), own);
                }
            }
            bundles.push((folder, inner));
        }
        bundles
    }

    /// Takes the file at `source` in `package`, if there is one.
    fn copy(&mut self, package: &Self, source: &str, path: String) {
        let Some(node) = package.tree.node(source) else { return };
        self.tree.insert(&path, node.clone());
        self.hashes.extend(package.hashes.get(source).map(|hash| (path.clone(), hash.clone())));
        self.slices.extend(package.slices.get(source).map(|slices| (path.clone(), slices.clone())));
        self.bytes.extend(package.bytes.get(source).map(|bytes| (path, bytes.clone())));
    }

    fn of(
        name: String,
        archive_size: Option<u64>,
        members: Vec<ArchiveEntry>,
        findings: &mut Vec<Finding>,
    ) -> Self {
        let shared_folder = shared_folder(&members);
        let prefix = shared_folder.as_ref().map_or(String::new(), |folder| format!("{folder}/"));
        let mut contents = Self {
            top_folder: shared_folder.or_else(|| archive_size.is_none().then(|| name.clone())),
            name,
            archive_size,
            raw_names: members.iter().map(|member| member.name.clone()).collect(),
            ..Self::default()
        };
        for ArchiveEntry { name, node, bytes, sha256, mode } in members {
            let Some(path) = tidy(&name).strip_prefix(&prefix).map(str::to_owned) else { continue };
            if path.is_empty() || contents.bytes.contains_key(&path) {
                continue;
            }
            contents.tree.insert(&path, node);
            contents.hashes.extend(sha256.map(|hash| (path.clone(), hash)));
            if mode.is_some_and(|mode| mode & 0o100 == 0) {
                contents.not_executable.insert(path.clone());
            }
            match bytes {
                Ok(Some(bytes)) => findings.extend(contents.keep(path, bytes)),
                Ok(None) => {}
                Err(damage) => findings.push(Finding::error(Rule::Archive, path, damage)),
            }
        }
        contents
    }

    fn read_record(&mut self, bytes: &[u8]) -> Result<()> {
        let record: serde_json::Value = files::parse_json(str::from_utf8(bytes)?)?;
        match newer::read_promise(record["promise"].clone()) {
            // A newer version may know a system or a backend that this one does not.
            Err(Unreadable::Newer(reason)) => self.newer_record = Some(reason),
            _ => self.record = Some(serde_json::from_value(record)?),
        }
        Ok(())
    }

    /// Returns a finding if the file claims a format that it does not have.
    fn keep(&mut self, path: String, bytes: Mapped) -> Option<Finding> {
        let parsed = if path == BundleRecord::FILE_NAME {
            self.read_record(&bytes).map_err(|error| (Rule::Archive, error))
        } else {
            let slices = Binary::parse_slices(&bytes).map_err(|error| (Rule::Loadable, error));
            slices.map(|slices| drop(self.slices.insert(path.clone(), slices)))
        };
        self.bytes.insert(path.clone(), bytes);
        let (rule, error) = parsed.err()?;
        let message = format!("is damaged: {error:#}; replace it with an undamaged copy");
        Some(Finding::error(rule, path, message))
    }
}

fn is_worth_keeping(name: &str, start: &[u8]) -> bool {
    let mut data_files = backend::ALL.iter().flat_map(|backend| &backend.data_files);
    Binary::sniff(start).is_some()
        || file_name(name) == BundleRecord::FILE_NAME
        || data_files.any(|files| (files.is_one)(name, start))
}

/// The path that a member is unpacked to. Python's `zipfile` drops these same steps.
fn tidy(name: &str) -> String {
    let steps = name.split('/').filter(|step| !["", ".", ".."].contains(step));
    steps.collect::<Vec<_>>().join("/")
}

/// The one folder that holds every member, unless that is already the bundle's `bin`.
fn shared_folder(members: &[ArchiveEntry]) -> Option<String> {
    let mut first_steps = members
        .iter()
        .filter(|member| member.node != Node::Folder)
        .map(|member| tidy(&member.name).split_once('/').map(|(first, _)| first.to_owned()));
    let folder = first_steps.next()??;
    (folder != "bin" && first_steps.all(|step| step.as_ref() == Some(&folder))).then_some(folder)
}
