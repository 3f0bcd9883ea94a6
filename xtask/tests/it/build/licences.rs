//! Licences are found in the source, and a component is listed only if its code was compiled.

use xtask::formats::Receipt;
use xtask::host::files;

use crate::harness::Project;

#[test]
fn every_text_ships_and_only_compiled_code_is_a_component() {
    let project = Project::with_source();
    project.bring_source_up_to_date();
    project.write("source/deep/new library/COPYING.md", "Terms that no program knows.");
    project.write("source/deep/new library/new.h", "/* Copyright The New Library */");
    project.append("source/src/version.c", "#include \"../deep/new library/new.h\"\n");
    project.build(&[]).exits(0);

    let receipt: Receipt = files::read_json(&Receipt::path_beside(&project.asset())).unwrap();
    let components = receipt.bundle.components.iter().filter(|it| it.files.is_empty());
    let found =
        components.map(|it| (&*it.name, it.licence.as_deref(), it.licence_files.join(", ")));
    let new_texts =
        "licenses/deep/new library/COPYING.md, licenses/deep/new library/notices-in-code.txt";
    let expected = [
        ("new library", None, new_texts.to_owned()),
        ("json.hpp", Some("MIT"), "licenses/thirdparty/json.hpp.txt".to_owned()),
    ];
    assert_eq!(Vec::from_iter(found), expected);

    let licences = project.unpacked().join("licenses");
    let text = |path: &str| files::read_text(&licences.join(path)).unwrap();
    assert!(text("deep/new library/notices-in-code.txt").contains("Copyright The New Library"));
    assert!(text("src/core/cuda/sageattention/LICENSE").contains("SageAttention"));
}
