//! What users wrote for an earlier release keeps its meaning.

use crate::harness::{Project, Run};

#[test]
fn the_first_configuration_gives_the_plans_that_it_gave() {
    let project = Project::empty();
    project.use_first_release();
    project.run(&["check"]).exits(0);
    let plan = Run::of(project.command(&["plan", "--tag", "TAG"]).env_remove("CARGO_PKG_NAME"));
    assert_eq!(plan.exits(0).stdout, project.read("plans.txt"));
}
