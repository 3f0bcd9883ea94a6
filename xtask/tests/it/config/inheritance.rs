//! `[[defaults]]`, from which legs inherit keys.

use serde_json::Value;

use crate::harness::Project;

const TABLES: &str = "
[strings.a]
text = 'a'
in = 'programs'
present = true
reason = 'a'
[strings.b]
text = 'b'
in = 'programs'
present = true
reason = 'b'
";

fn with(defaults: &str) -> Project {
    let project = Project::new();
    project.append("targets.toml", &format!("{TABLES}{defaults}"));
    project
}

fn legs(project: &Project) -> String {
    let config = xtask::config::Config::load(&project.path("targets.toml")).unwrap();
    format!("{:#?}", config.legs)
}

#[test]
fn lists_add_up_tables_merge_and_the_nearest_value_wins() {
    let inheriting = with(
        "
[[defaults]]
select = 'Linux-x64-{cpu,rocm}'
strings = ['a']
defines = { ONE = 1, TWO = 1 }
timeout_minutes = 1
runner = 'never'
[[defaults]]
select = 'linux-*64-rocm'
strings = ['b', 'a']
gfx = 'gfx1200'
defines = { TWO = 2, THREE = 2 }
timeout_minutes = 2
floor = 'ubuntu-24'
",
    );
    inheriting.add_to_leg("linux-x64-rocm", "defines.THREE = 3\nstrings = ['b']");
    let text = inheriting.read("targets.toml");
    let (before, rocm) = text.split_once("id = \"linux-x64-rocm\"").unwrap();
    let rocm = rocm.replacen("floor = \"ubuntu-24\"\n", "", 1);
    inheriting.write("targets.toml", format!("{before}id = 'linux-x64-rocm'{rocm}"));
    inheriting.run(&["check"]).exits(0);

    let spelled_out = with("");
    let cpu = "strings = ['a']\ndefines = { ONE = 1, TWO = 1 }\ntimeout_minutes = 1";
    spelled_out.add_to_leg("linux-x64-cpu", cpu);
    let rocm =
        "strings = ['a', 'b']\ndefines = { ONE = 1, TWO = 2, THREE = 3 }\ntimeout_minutes = 2";
    spelled_out.add_to_leg("linux-x64-rocm", rocm);
    spelled_out.edit("targets.toml", "gfx = [\"radeon\"]", "gfx = ['gfx1200', 'radeon']");
    assert_eq!(legs(&inheriting), legs(&spelled_out));
}

#[test]
fn a_mistake_in_an_inherited_key_points_at_its_own_line() {
    let mistakes = [
        ("select = '*'\nstrngs = ['a']", "did you mean `strings`?"),
        ("select = '*'\nstrings = ['a', 'b', 'c']", "[strings] has no `c`"),
        ("select = '*'\nstrings = 'a'", "expected a sequence"),
        ("select = '*'\nshards = 'two'", "invalid type"),
        ("select = '*'\nsigner = 'any'", "`linux-x64-cpu` is not for Windows"),
        ("select = '*'\nid = 'all'", "an id belongs to one leg"),
        ("select = '{linux'", "not a glob"),
        ("# No pattern.\nselect = ['a']", "expected a string"),
    ];
    for (keys, remedy) in mistakes {
        let project = with(&format!("[[defaults]]\n{keys}\n"));
        project.add_to_leg("linux-x64-cpu", "strings = ['b']");
        let line = project.read("targets.toml").lines().count();
        project.run(&["check"]).exits(2).says(&format!("targets.toml:{line}:")).says(remedy);
    }
}

#[test]
fn defaults_that_select_no_leg_are_named_by_check() {
    let project = with("[[defaults]]\nselect = 'windos-*'\nstrings = ['a', 'b']\n");
    project.run(&["check"]).exits(0).says("`windos-*` selects no leg").says("[strings.a]");
}

#[test]
fn editors_know_that_any_key_but_the_id_can_be_inherited() {
    let schema: Value = Project::empty().run(&["schema"]).exits(0).json();
    let [leg, defaults] = ["LegEntry", "DefaultsEntry"].map(|name| &schema["$defs"][name]);
    assert_eq!(
        [&leg["required"], &defaults["required"]],
        [&Value::from(["id"]), &Value::from(["select"])]
    );
    assert_eq!(defaults["properties"]["signer"], leg["properties"]["signer"]);
    assert!(defaults["properties"].get("id").is_none());
}
