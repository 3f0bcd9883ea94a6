//! The compiler cache is all that a rerun reuses, so its key must see whatever changes an object.

use crate::harness::Project;

/// Builds before and after `change`, and finds each word in the programs.
#[track_caller]
fn is_seen(project: &Project, change: impl FnOnce()) {
    project.build(&[]).exits(0).says("compiler cache:");
    assert!(project.program_has("word=old"));
    change();
    project.build(&[]).exits(0);
    assert!(project.program_has("word=new"));
}

const NEW_WORD: &str = "#define WORD \"new\"\n";
const OLD_BY_DEFAULT: &str = "#ifndef WORD\n#define WORD \"old\"\n#endif";

#[test]
fn a_new_file_that_hides_a_system_header_or_that_was_only_asked_for() {
    let cases = [
        ("#include <sys/sysinfo.h>", "include/sys/sysinfo.h"),
        ("#include <ratio>", "include/ratio"),
        ("#if __has_include(\"local.def\")\n#include \"local.def\"\n#endif", "src/local.def"),
        ("#if __has_include(\"../up/v.h\")\n#include \"../up/v.h\"\n#endif", "up/v.h"),
    ];
    for (include, file) in cases {
        let project = Project::with_source();
        project.embed_word(&format!("{include}\n{OLD_BY_DEFAULT}"));
        is_seen(&project, || project.write(&format!("source/{file}"), NEW_WORD));
    }
}

#[test]
fn a_new_file_beside_a_header_from_a_folder_that_no_flag_names() {
    let project = Project::with_source();
    project.write("source/far/outer.h", format!("#include \"sysexits.h\"\n{OLD_BY_DEFAULT}"));
    project.embed_word("#include \"../far/outer.h\"");
    is_seen(&project, || project.write("source/far/sysexits.h", NEW_WORD));
}

#[test]
fn a_new_header_that_cmake_or_the_build_generates() {
    let at_once = "configure_file(word.txt made/sysexits.h COPYONLY)";
    let later = "add_custom_command(OUTPUT made/sysexits.h COMMAND ${CMAKE_COMMAND} -E copy \
                 ${CMAKE_SOURCE_DIR}/word.txt made/sysexits.h)\n\
                 target_sources(stable-diffusion PRIVATE made/sysexits.h)";
    for generate in [at_once, later] {
        let project = Project::with_source();
        project.write("source/word.txt", NEW_WORD);
        project.embed_word(&format!("#include <sysexits.h>\n{OLD_BY_DEFAULT}"));
        let search =
            "target_include_directories(stable-diffusion PRIVATE ${CMAKE_BINARY_DIR}/made)\n";
        project.append("source/CMakeLists.txt", search);
        is_seen(&project, || project.append("source/CMakeLists.txt", generate));
    }
}

#[test]
fn a_new_header_that_the_build_copies_without_announcing_it() {
    let project = Project::with_source();
    project.write("source/public/other.h", "");
    project.embed_word(&format!("#include <sysexits.h>\n{OLD_BY_DEFAULT}"));
    let copy = "add_custom_target(copy ${CMAKE_COMMAND} -E copy_directory ${CMAKE_SOURCE_DIR}/public made)\n\
            add_dependencies(stable-diffusion copy)\n\
            target_include_directories(stable-diffusion PRIVATE ${CMAKE_BINARY_DIR}/made)\n";
    project.append("source/CMakeLists.txt", copy);
    is_seen(&project, || project.write("source/public/sysexits.h", NEW_WORD));
}

#[test]
fn a_file_that_the_assembler_embeds() {
    let project = Project::with_source();
    let embed = r#"__asm__(".section .rodata\n.incbin \"../src/data/word.txt\"\n.text");"#;
    project.write("source/include/embed.h", embed);
    project.append("source/src/stable-diffusion.cpp", "#include \"embed.h\"");
    project.write("source/data/word.txt", "word=old");
    is_seen(&project, || project.write("source/data/word.txt", "word=new"));
}

#[test]
fn a_new_file_of_the_projects_own_compiles_nothing_of_ggml() {
    let project = Project::with_source();
    // One job compiles in sequence, so the count of hits cannot depend on timing.
    project.build(&["--jobs", "1"]).exits(0).says("0 of 8 hits");
    project.write("source/src/added.cpp", "#include \"added.hpp\"");
    project.write("source/src/added.hpp", "int added;");
    project
        .append("source/CMakeLists.txt", "target_sources(stable-diffusion PRIVATE src/added.cpp)");
    // The three files in `src` are compiled. ggml's four and the programs' two are not.
    project.build(&[]).exits(0).says("6 of 9 hits");
}
