//! A failure shows its cause, without a look into the log.

use crate::harness::Project;

#[test]
fn a_broken_compilers_own_words_are_shown() {
    let project = Project::with_source();
    let script = r#"case "$*" in *" -c "*) echo "the licence has lapsed" >&2; exit 1;; esac; exec $real "$@""#;
    project.use_shims(script);
    project.build(&[]).exits(1).says("is not able to compile").says("the licence has lapsed");
}

#[test]
fn a_compiler_that_ran_out_of_room_is_reported_as_a_full_disk() {
    let project = Project::with_source();
    let complaint = "echo 'error: broken'; seq 20; echo 'a.s: No space left on device'; exit 1";
    project.use_shims(&format!(r#"case "$*" in *main.cpp*) {complaint};; esac; exec $real "$@""#));
    project.build(&[]).exits(1).says("a disk is full: ").says("make room, or move it with");
}
