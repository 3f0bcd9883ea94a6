//! A bundle on disk, as a user has it after unpacking.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::binary::{Binary, Kind};
use crate::bundle::plugin_name;
use crate::host::{files, process, unpack};
use crate::model::tree::{file_name, library_stem};
use crate::model::{Arch, ArchiveFormat, Os, Product, Promise};

pub struct Installed {
    /// The top folder, with no symlink in its path.
    pub root: PathBuf,
    /// This machine's first, and of those the shallowest.
    pub members: Vec<Member>,
    product: Product,
}

/// A program or library of the bundle.
pub struct Member {
    pub path: PathBuf,
    /// Relative to the top folder, as findings name it.
    pub name: String,
    pub binary: Binary,
}

impl Installed {
    /// A zip is unpacked into `scratch`. A folder is used where it is, and is not changed.
    pub fn new(path: &Path, promise: &Promise, scratch: &Path) -> Result<Self> {
        let mut root = path.to_owned();
        if path.is_file() {
            root = scratch.join("bundle");
            match ArchiveFormat::of_name(&files::name(path)) {
                ArchiveFormat::Zip => unzip(path, &promise.project.programs, &root)
                    .with_context(|| format!("cannot unpack {}", path.display()))?,
                ArchiveFormat::TarGz | ArchiveFormat::TarXz => unpack::archive(path, &root)?,
            }
        }
        if let [only] = &files::list(&root)?[..]
            && only.is_dir()
        {
            root.clone_from(only);
        }
        let root = dunce::canonicalize(root)?;
        let mut members = Vec::new();
        // A damaged file or link is for the audit to describe, and for the loader to refuse.
        for entry in WalkDir::new(&root).sort_by_file_name().into_iter().flatten() {
            let path = entry.into_path();
            if path.is_file()
                && let Ok(Some(binary)) = Binary::read(&path)
            {
                let name = files::slashed(path.strip_prefix(&root)?);
                members.push(Member { path, name, binary });
            }
        }
        // A package may have a part for each machine.
        members.retain(|member| member.binary.os == Os::HOST);
        let is_foreign = |member: &Member| !member.binary.runs_on(Os::HOST, Arch::HOST);
        members.sort_by_key(|member| (is_foreign(member), member.name.matches('/').count()));
        Ok(Self { root, members, product: promise.product })
    }

    /// The program or library that one of the product's targets became.
    pub fn entry(&self, target: &str) -> Option<&Member> {
        match self.product {
            Product::Programs => self.member(&Os::HOST.executable(target)),
            Product::Library => {
                self.members.iter().find(|member| library_stem(&member.name) == target)
            }
        }
    }

    /// The member with the file name that ends `name`.
    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| is_same_file_name(&member.name, name))
    }

    /// `start`, and every member that it needs, directly or not.
    pub fn closure<'a>(&'a self, start: &'a Member) -> Vec<&'a Member> {
        let mut closure = vec![start];
        let mut next = 0;
        while let Some(&member) = closure.get(next) {
            for needed in member.binary.needs.iter().filter_map(|need| self.member(&need.name)) {
                if !closure.iter().any(|known| known.name == needed.name) {
                    closure.push(needed);
                }
            }
            next += 1;
        }
        closure
    }

    /// Whether `entry` is or loads a ggml that can be asked for its devices.
    pub fn has_ggml(&self, entry: &Member) -> bool {
        self.closure(entry).iter().any(|member| member.is_ggml())
    }

    /// The files that ggml would try to open on behalf of `entry`.
    pub fn plugins(&self, entry: &Member) -> Vec<PathBuf> {
        let linked: Vec<String> =
            self.closure(entry).iter().map(|member| library_stem(&member.name)).collect();
        let is_plugin = |member: &&Member| {
            member.folder() == entry.folder()
                && plugin_name(&member.name).is_some()
                && !linked.contains(&library_stem(&member.name))
        };
        self.members.iter().filter(is_plugin).map(|member| member.path.clone()).collect()
    }

    /// `text` without the bundle's location, which for a zip is gone when anyone reads it.
    pub fn relative(&self, text: impl ToString) -> String {
        let root = format!("{}{}", self.root.display(), std::path::MAIN_SEPARATOR);
        text.to_string().replace(&root, "")
    }
}

impl Member {
    pub fn is_ggml(&self) -> bool {
        self.binary.kind == Kind::Library && self.binary.exports_function("ggml_backend_dev_count")
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

/// Compares the last parts of two paths as this host's loader does.
pub fn is_same_file_name(first: &str, second: &str) -> bool {
    let (first, second) = (file_name(first), file_name(second));
    if cfg!(windows) { first.eq_ignore_ascii_case(second) } else { first == second }
}

/// As Python's `zipfile` does it: a symlink becomes a small text file, and modes are lost. The
/// programs are then made executable, as an installer does.
#[cfg_attr(windows, expect(unused_variables, reason = "Windows has no modes"))]
fn unzip(zip: &Path, programs: &[String], folder: &Path) -> Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(File::open(zip)?))?;
    for index in 0..archive.len() {
        ensure!(!process::was_interrupted(), "interrupted");
        let mut member = archive.by_index(index)?;
        let path = folder.join(member.enclosed_name().context("a name leaves the archive")?);
        if member.is_dir() {
            continue;
        }
        files::create_parent(&path)?;
        io::copy(&mut member, &mut File::create(&path)?)?;
        #[cfg(unix)]
        if programs.contains(&files::name(&path)) {
            std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        }
    }
    Ok(())
}
