//! Neither a file of this machine nor a password leaves by way of a source.

use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::Path;

use xtask::host::files;

use super::cache::cached;
use super::{archived_text, prepare, run_source, unpacked, write_tree};
use crate::harness::repository::{Repository, Upstream};
use crate::harness::{Project, entries};

#[track_caller]
fn refuses(project: &Project, source: &str) {
    run_source(project, &["--source", source]).exits(1).says("outside the source");
    project.run(&["build-leg", "--source", source]).exits(1);
    assert!(cached(project, "trees").is_empty() && entries(&project.path("dist")).is_empty());
}

fn write_tar_with_links(folder: &Path, archive: &Path) {
    let mut tar = tar::Builder::new(Vec::new());
    tar.follow_symlinks(false);
    tar.append_dir_all("sd", folder).unwrap();
    files::write(archive, tar.into_inner().unwrap()).unwrap();
}

#[test]
fn a_link_to_a_file_or_folder_outside_is_refused_in_a_folder_and_an_archive() {
    let links =
        [("NOTICE", "private/notes"), ("src/more", "private"), ("sd-source.json", "private/notes")];
    for (link, target) in links {
        let project = Project::new();
        project.write("private/notes", "private");
        write_tree(&project.path("sd"));
        symlink(project.path(target), project.path("sd").join(link)).unwrap();
        refuses(&project, "sd");
        write_tar_with_links(&project.path("sd"), &project.path("sd.tar"));
        refuses(&project, "sd.tar");
    }
}

#[test]
fn a_link_to_outside_is_refused_in_a_commit_a_submodule_and_a_patch() {
    let upstream = Upstream::new();
    let Upstream { project, sd, ggml } = &upstream;
    project.write("private/kernel.c", "abort();\n");
    let private = project.path("private");
    let clean = sd.head();

    symlink(private.join("kernel.c"), sd.folder.join("NOTICE")).unwrap();
    sd.git(&["add", "NOTICE"]);
    sd.commit("linked", "");
    refuses(project, "trial");

    sd.git(&["reset", "--quiet", "--hard", &clean]);
    symlink(&private, ggml.folder.join("more")).unwrap();
    sd.stage_submodule("ggml", &ggml.commit_all());
    sd.commit("moved", "");
    refuses(project, "trial");

    sd.git(&["reset", "--quiet", "--hard", &clean]);
    let header = "diff --git a/more b/more\nnew file mode 120000\n--- /dev/null\n+++ b/more\n";
    let hunk = format!("@@ -0,0 +1 @@\n+{}\n\\ No newline at end of file\n", private.display());
    project.write("link.patch", format!("{header}{hunk}"));
    upstream.configure("patches = [{ file = 'link.patch' }]");
    refuses(project, "trial");

    // Nor does a later patch write through the link.
    project.write("kernel.patch", super::patches::KERNEL_PATCH);
    project.edit("targets.toml", "patch' }", "patch' }, { file = 'kernel.patch', in = 'more' }");
    refuses(project, "trial");
    assert_eq!(project.read("private/kernel.c"), "abort();\n");
}

#[test]
fn a_link_inside_the_source_becomes_a_copy_unless_it_leads_into_git() {
    let Upstream { project, sd, .. } = Upstream::new();
    symlink("ggml/kernel.c", sd.folder.join("inner.c")).unwrap();
    sd.git(&["add", "inner.c"]);
    sd.commit("linked", "");
    assert_eq!(archived_text(&project, &prepare(&project, "trial"), "inner.c"), "abort();\n");

    write_tree(&project.path("sd"));
    let checkout = Repository::init(&project.path("sd"));
    symlink(".git/config", project.path("sd/NOTICE")).unwrap();
    symlink("ggml", project.path("sd/alias")).unwrap();
    checkout.commit_all();
    let run = run_source(&project, &["--source", "sd"]).exits(0).never_says("local only");
    let tree = unpacked(&project, &run.json());
    assert!(tree.join("alias/kernel.c").is_file() && !tree.join("NOTICE").exists());
}

#[test]
fn a_link_that_git_writes_as_text_makes_the_source_local_only() {
    let Upstream { project, sd, ggml } = Upstream::new();
    symlink("kernel.c", ggml.folder.join("inner.c")).unwrap();
    sd.stage_submodule("ggml", &ggml.commit_all());
    symlink("src", sd.folder.join("alias")).unwrap();
    sd.git(&["add", "alias"]);
    sd.commit("linked", "");
    run_source(&project, &["--source", "trial", "--cache-dir", "other"])
        .exits(0)
        .never_says("local only");

    // Git on Windows has this setting.
    let git = which::which("git").unwrap();
    let script = format!("exec '{}' -c core.symlinks=false \"$@\"", git.display());
    project.write_script("bin/git", &script);
    let mut command = super::source_command(&project, &["--source", "trial"]);
    let run = crate::harness::Run::of(command.env("PATH", project.path("bin"))).exits(0);
    run.says("local only").says("the link alias").says("the link inner.c");
}

#[test]
fn a_password_in_an_address_reaches_git_and_no_log_or_file() {
    let Upstream { project, .. } = Upstream::new();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let address = format!("http://me:PASSW0RD@{closed}/");
    project.edit("targets.toml", "git = \"up/sd\"", &format!("git = \"{address}up/sd\""));
    let arguments = ["--source", "trial", "--verbose"];
    run_source(&project, &arguments).exits(1).says("cannot fetch").never_says("PASSW0RD");

    // Only the whole address, with its password, is redirected to the repositories.
    let rewrite =
        format!("[url \"{}/\"]\ninsteadOf = {address}\n", project.path("github").display());
    let mut command = super::source_command(&project, &arguments);
    project.append("gitconfig", &rewrite);
    let prepared = crate::harness::Run::of(&mut command).exits(0).never_says("PASSW0RD").json();
    assert_eq!(prepared["source_repo"], format!("http://{closed}/up/sd"));
    for folder in [unpacked(&project, &prepared), project.path("target")] {
        for file in files::files_below(&folder).unwrap() {
            let content = std::fs::read(folder.join(&file)).unwrap();
            assert!(!String::from_utf8_lossy(&content).contains("PASSW0RD"), "{file:?}");
        }
    }

    project.edit("targets.toml", "/up/sd\"", "/up/sd\" mistake");
    project.run(&["check"]).exits(2).says("mistake").never_says("PASSW0RD");
}
