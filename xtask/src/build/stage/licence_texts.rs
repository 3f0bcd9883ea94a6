//! Recognises licence texts: files by their names, and notices in the comments of source code.

use std::collections::BTreeSet;
use std::path::Path;

use memchr::memmem;

use crate::host::files;

#[rustfmt::skip]
const FILE_NAMES: &[&str] = &[
    "copying", "copyright", "eula", "licence", "license", "notice", "patents", "unlicense",
];

/// A file such as `license.cpp` or `copyright.py` is about licences, and is none.
#[rustfmt::skip]
const CODE_EXTENSIONS: &[&str] = &[
    "c", "cc", "cmake", "cpp", "cu", "cuh", "h", "hpp", "in", "js", "json", "py", "sh", "ts", "yml",
];

const NOTICE_MARKS: &[&str] = &[
    "Copyright",
    "SPDX-License-Identifier",
    "Permission is hereby granted",
    "free and unencumbered",
];

/// A phrase that only one licence has, in lower case.
const PHRASES: &[(&str, &str)] = &[
    ("permission is hereby granted, free of charge", "MIT"),
    ("apache license version 2.0", "Apache-2.0"),
    ("apache license, version 2.0", "Apache-2.0"),
    ("redistribution and use in source and binary forms", "BSD-2-Clause"),
    ("free and unencumbered software", "Unlicense"),
    ("altered source versions must be plainly marked", "Zlib"),
];

pub fn is_licence_file(path: &Path) -> bool {
    let name = files::name(path).to_lowercase();
    let is_code = CODE_EXTENSIONS.iter().any(|ending| name.ends_with(&format!(".{ending}")));
    let mut words = name.split(['.', '-', '_']);
    !is_code && (words.any(|word| FILE_NAMES.contains(&word)) || is_in_licence_folder(path))
}

/// The folder whose code a licence file covers.
pub fn covered_folder(path: &Path) -> &Path {
    let levels = if is_in_licence_folder(path) { 2 } else { 1 };
    path.ancestors().nth(levels).unwrap_or(Path::new(""))
}

fn is_in_licence_folder(path: &Path) -> bool {
    path.parent().is_some_and(|folder| files::name(folder).eq_ignore_ascii_case("licenses"))
}

/// The comments of a source file that hold a copyright or a licence.
pub fn notices(code: &[u8]) -> BTreeSet<String> {
    let marks = NOTICE_MARKS.iter().flat_map(|mark| memmem::find_iter(code, mark));
    let comments =
        marks.filter_map(|at| line_comment(code, at).or_else(|| block_comment(code, at)));
    comments
        .map(|comment| String::from_utf8_lossy(comment).replace('\r', "").trim().to_owned())
        .collect()
}

/// The run of `//` lines around the position `at`.
fn line_comment(code: &[u8], at: usize) -> Option<&[u8]> {
    let line_start =
        |end: usize| memchr::memrchr(b'\n', &code[..end]).map_or(0, |newline| newline + 1);
    let is_comment = |start: usize| {
        let line = &code[start..];
        let indent = line.iter().take_while(|byte| b" \t".contains(byte)).count();
        line[indent..].starts_with(b"//")
    };
    let mut start = Some(line_start(at)).filter(|&start| is_comment(start))?;
    while start > 0 && is_comment(line_start(start - 1)) {
        start = line_start(start - 1);
    }
    let mut end = start;
    while end < code.len() && is_comment(end) {
        end = memchr::memchr(b'\n', &code[end..]).map_or(code.len(), |length| end + length + 1);
    }
    Some(&code[start..end])
}

/// The `/* */` comment around the position `at`.
fn block_comment(code: &[u8], at: usize) -> Option<&[u8]> {
    let start = memmem::rfind(&code[..at], b"/*")?;
    let end = start + memmem::find(&code[start..], b"*/")? + 2;
    (end > at).then(|| &code[start..end])
}

/// The SPDX name of the texts' licence. `None` unless they show exactly one, because only a
/// reader can tell whether several are alternatives.
pub fn identify<'a>(texts: impl IntoIterator<Item = &'a [u8]>) -> Option<String> {
    let mut names = BTreeSet::new();
    for text in texts.into_iter().map(String::from_utf8_lossy) {
        let stated = text.lines().filter_map(|line| line.split_once("SPDX-License-Identifier:"));
        names.extend(stated.map(|(_, name)| name.trim_end_matches("*/").trim().to_owned()));
        let words = text.split_whitespace().filter(|word| !["*", "//"].contains(word));
        let prose = words.collect::<Vec<_>>().join(" ").to_lowercase();
        for (_, name) in PHRASES.iter().filter(|(phrase, _)| prose.contains(phrase)) {
            let has_third_clause = name.starts_with("BSD") && prose.contains("endorse or promote");
            names.insert(if has_third_clause { "BSD-3-Clause" } else { name }.to_owned());
        }
    }
    if names.len() == 1 { names.pop_first() } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notice_is_the_whole_comment_and_never_code() {
        let code = "// Some library\r\n// Copyright 2020 A\r\n\r\n// Adds.\nint add();\n\
                    /* plain */ char* word = \"Copyright\";\n/* Terms:\n Copyright B */\n";
        let expected = ["/* Terms:\n Copyright B */", "// Some library\n// Copyright 2020 A"];
        assert_eq!(Vec::from_iter(notices(code.as_bytes())), expected);
    }

    #[test]
    fn licence_files_are_known_by_name() {
        for path in
            ["LICENSE", "a/Licence.md", "COPYING.LESSER", "MIT-LICENSE", "LICENSES/0BSD.txt"]
        {
            assert!(is_licence_file(Path::new(path)), "{path}");
        }
        for path in ["license.cpp", "scripts/check_copyright.py", "README.md", "noticeable.txt"] {
            assert!(!is_licence_file(Path::new(path)), "{path}");
        }
    }

    #[test]
    fn a_licence_is_named_only_when_there_is_no_doubt() {
        let name = |text: &str| identify([text.as_bytes()]);
        let mit = " * Permission is hereby granted,\n * free of charge";
        assert_eq!(name(mit).unwrap(), "MIT");
        assert_eq!(name("/* SPDX-License-Identifier: BSD-3-Clause */").unwrap(), "BSD-3-Clause");
        assert_eq!(name(&format!("{mit} or free and unencumbered software")), None);
        assert_eq!(name("All rights reserved."), None);
    }
}
