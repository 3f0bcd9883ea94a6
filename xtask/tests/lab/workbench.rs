//! Makes tiny binaries for any system with clang and lld, and reads the gate's verdict on them.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use xtask::audit::gate::{Finding, Rule};
use xtask::host::files;
use xtask::model::Severity;

use crate::harness::{Project, Run};

pub const ELF: &str = "-fPIC";
pub const PE: &str = "--target=x86_64-pc-windows-msvc -nostdlib";
pub const MACHO: &str = "--target=arm64-apple-macos14 -nostdlib";
pub const ARM: &str = "--target=aarch64-linux-gnu -nostdlib";
pub const ORIGIN: &str = "-Wl,--disable-new-dtags,-rpath,$ORIGIN:$ORIGIN/lib";

pub const PLUGIN_EXPORTS: &str =
    "API int ggml_backend_init(void) { return 0; } API int ggml_backend_score(void) { return 1; }";

/// The bundle under test is the folder `bundle`. What is only linked against goes in `sdk`.
pub struct Workbench(pub Project);

impl Deref for Workbench {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Workbench {
    pub fn new() -> Self {
        Self(Project::new())
    }

    /// For tests of the shipped legs and their `[strings]` entries.
    pub fn shipped() -> Self {
        let project = Project::shipped();
        let text = project.read("targets.toml");
        let lines = text.split_inclusive('\n').filter(|line| !line.starts_with("profiles"));
        project.write("targets.toml", lines.collect::<String>());
        // The files that a test compiles are unsigned.
        let text = project.read("targets.toml").replace("signer = \"azure\"\n", "");
        project.write("targets.toml", text);
        Self(project)
    }

    /// Runs a command line, which is split at spaces.
    #[track_caller]
    pub fn tool(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        Run::of(Command::new(words.next().unwrap()).args(words).current_dir(self.path("")))
            .exits(0)
            .stdout
    }

    #[track_caller]
    pub fn compile(&self, out: &str, code: &str, flags: &str) {
        self.write("unit.c", code);
        files::create_parent(&self.path(out)).unwrap();
        self.tool(&format!("clang -w -fuse-ld=lld -o {out} unit.c {flags}"));
    }

    /// The format follows from the extension. The library is known by its file name. One with a
    /// plugin's name gets ggml's entry points, unless its code has any.
    #[track_caller]
    pub fn library(&self, out: &str, code: &str, flags: &str) {
        let name = out.rsplit('/').next().unwrap();
        let format = match name.rsplit_once('.').unwrap() {
            (stem, "dll") => format!("{PE} -Wl,/noentry,/implib:{stem}.lib"),
            (_, "dylib") => format!("{MACHO} -Wl,-install_name,@rpath/{name}"),
            _ => format!("{ELF} -Wl,-soname,{name}"),
        };
        let export = if name.ends_with(".dll") { "__declspec(dllexport)" } else { "" };
        let is_plugin = name.contains("ggml-") && !name.contains("ggml-base");
        let entry_points =
            if is_plugin && !code.contains("ggml_backend_") { PLUGIN_EXPORTS } else { "" };
        let code = format!("{code}\n{entry_points}");
        self.compile(out, &code.replace("API", export), &format!("-shared {format} {flags}"));
    }

    /// Makes `sd-cli` and `sd-server`, with `format` one of the constants above.
    #[track_caller]
    pub fn programs(&self, format: &str, code: &str, flags: &str) {
        let (extension, entry) = match format {
            PE => (".exe", "-Wl,/entry:main,/subsystem:console"),
            ARM => ("", "-Wl,-e,main"),
            _ => ("", ""),
        };
        let [cli, server] = ["cli", "server"].map(|name| format!("bundle/sd-{name}{extension}"));
        self.compile(&cli, code, &format!("{format} {entry} {flags}"));
        files::copy(&self.path(&cli), &self.path(&server)).unwrap();
    }

    pub fn bytes(&self, path: &str) -> Vec<u8> {
        std::fs::read(self.path(path)).unwrap()
    }

    /// Replaces every `old` by `new`, which is as long.
    #[track_caller]
    pub fn patch(&self, path: &str, old: &[u8], new: &[u8]) {
        let mut bytes = self.bytes(path);
        let places: Vec<usize> = memchr::memmem::find_iter(&bytes, old).collect();
        assert!(!places.is_empty(), "{path} lacks {old:?}");
        places.iter().for_each(|&at| bytes[at..at + old.len()].copy_from_slice(new));
        std::fs::write(self.path(path), bytes).unwrap();
    }

    #[track_caller]
    pub fn rename(&self, from: &str, to: &str) {
        files::move_file(&self.path(from), &self.path(to)).unwrap();
    }

    #[track_caller]
    pub fn remove(&self, path: &str) {
        assert!(self.path(path).exists(), "{path}");
        files::remove(&self.path(path)).unwrap();
    }

    /// `leg` may be followed by more flags.
    #[track_caller]
    pub fn gate(&self, leg: &str) -> Verdict {
        self.judge(&format!("gate bundle --leg {leg}"))
    }

    #[track_caller]
    pub fn judge(&self, line: &str) -> Verdict {
        Verdict::of(Run::of(self.command(&Vec::from_iter(line.split_whitespace())).arg("--json")))
    }
}

/// A `main` that returns what this imported function does.
pub fn calling(function: &str) -> String {
    format!("int {function}(void); int main(void) {{ return {function}(); }}")
}

pub fn defining(function: &str) -> String {
    format!("API int {function}(void) {{ return 0; }}")
}

pub fn forwarding(function: &str, to: &str) -> String {
    format!("int {to}(void); API int {function}(void) {{ return {to}(); }}")
}

pub const MAIN: &str = "int main(void) { return 0; }";

pub struct Verdict {
    pub findings: Vec<Finding>,
    pub json: serde_json::Value,
}

impl Verdict {
    #[track_caller]
    pub fn of(run: Run) -> Self {
        let json = run.json();
        run.exits(i32::from(json["passed"] != true));
        Self { findings: serde_json::from_value(json["findings"].clone()).unwrap(), json }
    }

    #[track_caller]
    pub fn passes_clean(self) -> Self {
        assert_eq!(self.findings, []);
        self
    }

    /// This rule, and no other, has an error, whose file or message has `text`.
    #[track_caller]
    pub fn fails(self, rule: Rule, text: &str) -> Self {
        let is_other = |it: &Finding| it.severity == Severity::Error && it.rule != rule;
        assert!(!self.findings.iter().any(is_other), "{:#?}", self.findings);
        self.has(Severity::Error, rule, text)
    }

    #[track_caller]
    pub fn warns(self, rule: Rule, text: &str) -> Self {
        assert_eq!(self.json["passed"], true, "{:#?}", self.findings);
        self.has(Severity::Warning, rule, text)
    }

    #[track_caller]
    pub fn has(self, severity: Severity, rule: Rule, text: &str) -> Self {
        let is_it = |it: &Finding| {
            (it.severity, it.rule) == (severity, rule) && it.to_string().contains(text)
        };
        assert!(self.findings.iter().any(is_it), "no {rule} with {text:?} in {:#?}", self.findings);
        self
    }

    #[track_caller]
    pub fn notes(self, text: &str) -> Self {
        assert!(self.json["notes"].to_string().contains(text), "{:#}", self.json);
        self
    }

    #[track_caller]
    pub fn leaves_unchecked(self, text: &str) -> Self {
        assert!(self.json["not_checked"].to_string().contains(text), "{:#}", self.json);
        self
    }
}

/// A folder that outlives the test run, and that `fill` populates only the first time.
pub fn kept_folder(name: &str, fill: impl FnOnce(&Path)) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _lock = files::lock(&folder).unwrap();
    let mark = folder.with_added_extension("complete");
    if !mark.exists() {
        files::recreate_folder(&folder).unwrap();
        fill(&folder);
        files::write(&mark, "").unwrap();
    }
    folder
}
