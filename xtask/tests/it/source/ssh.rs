//! Nobody is there to answer ssh, so a fetch fails where it would ask.

use std::env;

use super::source_command;
use crate::harness::{Project, Run};

#[test]
fn ssh_is_told_not_to_ask_and_its_refusal_comes_with_a_remedy() {
    let project = Project::new();
    let refusal = "echo \"$*\" >>\"$0.calls\"; echo 'Host key verification failed.' >&2; exit 255";
    project.write_script("bin/ssh", refusal);
    let path = format!("{}:{}", project.path("bin").display(), env::var("PATH").unwrap());
    project.edit("targets.toml", "leejet/stable-diffusion.cpp", "ssh://git@127.0.0.1:9/a/b.git");
    let mut command = source_command(&project, &[]);
    command.env("PATH", path).env_remove("GIT_SSH").env_remove("GIT_SSH_COMMAND");
    Run::of(&mut command).exits(1).says("Host key verification failed").says("ssh-add");
    let calls = project.read("bin/ssh.calls");
    assert!(calls.lines().count() == 1 && calls.contains("BatchMode=yes"), "{calls}");

    // The user's own command is kept.
    Run::of(command.env("GIT_SSH_COMMAND", "ssh -i own-key")).exits(1);
    assert!(project.read("bin/ssh.calls").contains("-i own-key"));
}
