//! Packs the stand-in's folders as AMD does: three kinds of wheel, and one sdist.

use std::io::{Cursor, Write};
use std::os::unix::fs::PermissionsExt;

use xtask::model::Os;

use super::TheRock;
use crate::harness::fixture::listing;

/// A path, a mode and the contents.
type Member = (String, u32, Vec<u8>);

impl TheRock {
    /// Packs the project's folder of that name, and lists it in the index, with no hash.
    pub fn offer(&self, package: &str) {
        let stem = format!("{}-{}", package.replace('-', "_"), self.version);
        let platform = if self.os == Os::Windows { "win_amd64" } else { "linux_x86_64" };
        let wheel = format!("{stem}-py3-none-{platform}.whl");
        let (name, bytes) = match package {
            "rocm" => (format!("{stem}.tar.gz"), self.sdist(&stem)),
            "rocm-sdk-devel" => (wheel, self.wheel(package, &stem, self.devel())),
            _ => (wheel, self.wheel(package, &stem, self.members(package))),
        };
        self.mirror.add(&format!("{package}/"), format!("<a href=\"../{name}\">{name}</a>"));
        self.mirror.add(&name, bytes);
    }

    fn members(&self, package: &str) -> Vec<Member> {
        let member = |file: String| {
            let path = format!("{package}/{file}");
            let mode = self.bench.path(&path).metadata().unwrap().permissions().mode();
            (file, mode, self.bench.bytes(&path))
        };
        listing(&self.bench.path(package)).into_iter().map(member).collect()
    }

    fn sdist(&self, stem: &str) -> Vec<u8> {
        let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let mut tar = tar::Builder::new(gzip);
        tar.append_dir_all(stem, self.bench.path("rocm")).unwrap();
        tar.into_inner().unwrap().finish().unwrap()
    }

    fn wheel(&self, package: &str, stem: &str, mut members: Vec<Member>) -> Vec<u8> {
        let described = [
            ("METADATA", format!("Name: {package}\nVersion: {}\n", self.version)),
            ("top_level.txt", package.replace('-', "_")),
        ];
        let path = |name| format!("{stem}.dist-info/{name}");
        members.extend(described.map(|(name, text)| (path(name), 0o644, text.into())));
        let record: String = members.iter().map(|(file, ..)| format!("{file},,\n")).collect();
        members.push((path("RECORD"), 0o644, format!("{record}{},,\n", path("RECORD")).into()));
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (file, mode, bytes) in members {
            let options = zip::write::SimpleFileOptions::default().unix_permissions(mode);
            let options = options.compression_method(zip::CompressionMethod::Stored);
            zip.start_file(file, options).unwrap();
            zip.write_all(&bytes).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }

    /// A wheel cannot hold links, so this one holds a tar: its own files, and a link to each file
    /// of the runtime's wheels.
    fn devel(&self) -> Vec<Member> {
        let mut tar = tar::Builder::new(Vec::new());
        let mut own = vec![("_rocm_sdk_devel/__init__.py".to_owned(), 0o644, Vec::new())];
        own.extend(self.members("rocm-sdk-devel"));
        let mut links = vec![("llvm".to_owned(), "lib/llvm".to_owned())];
        for package in ["rocm-sdk-core", "rocm-sdk-libraries"] {
            for file in listing(&self.bench.path(package)) {
                let place = file.split_once('/').unwrap().1;
                let target = "../".repeat(file.matches('/').count()) + &file;
                let unversioned = place.split_once(".so.").map(|(stem, _)| format!("{stem}.so"));
                links.extend(unversioned.map(|name| (name, target.clone())));
                links.push((place.to_owned(), target));
            }
        }
        let own = own.into_iter().map(|(path, mode, bytes)| (path, mode, bytes, None));
        let links = (links.into_iter())
            .map(|(path, to)| (format!("_rocm_sdk_devel/{path}"), 0o777, Vec::new(), Some(to)));
        let mut entries = Vec::from_iter(own.chain(links));
        // AMD's script empties each folder when it first meets it, so parents come first.
        entries.sort_by_key(|(path, ..)| path.matches('/').count());
        for (path, mode, bytes, target) in entries {
            let mut header = tar::Header::new_gnu();
            header.set_mode(mode);
            header.set_size(bytes.len() as u64);
            match target {
                Some(target) => {
                    header.set_entry_type(tar::EntryType::Symlink);
                    tar.append_link(&mut header, path, target).unwrap();
                }
                None => tar.append_data(&mut header, path, &bytes[..]).unwrap(),
            }
        }
        vec![
            ("rocm_sdk_devel/__init__.py".to_owned(), 0o644, Vec::new()),
            ("rocm_sdk_devel/_devel.tar".to_owned(), 0o644, tar.into_inner().unwrap()),
        ]
    }
}
