//! A plan as commands to paste into the leg's own shell.

use super::PlannedLeg;
use crate::model::{Backend, Download, Gfx, Invocation, Leg, Os};

// Both shells read these placeholders as variables.
pub const SDK: &str = "${SDK}";
pub(super) const WORK: &str = "${WORK}";
pub(super) const CACHE: &str = "${CACHE}";
pub(super) const NINJA: &str = "${NINJA}";
pub(super) const CCACHE: &str = "${CCACHE}";
pub(super) const COMPILER_ID: &str = "${COMPILER_ID}";
pub const COMMIT: &str = "${COMMIT}";
pub(super) const DATE: &str = "${DATE}";

/// Each placeholder but the SDK, and a value that suits a build by hand, in sh and in PowerShell.
const EXAMPLES: [(&str, [&str; 2]); 7] = [
    (WORK, [r#""$PWD/build""#, r#""$PWD/build".Replace("\", "/")"#]),
    (CACHE, [r#""$WORK/cache""#; 2]),
    (NINJA, [r#""$(command -v ninja)""#, r#""ninja""#]),
    (
        CCACHE,
        [r#""$(command -v ccache || true)""#, "(Get-Command ccache -ErrorAction Ignore).Name"],
    ),
    (COMPILER_ID, ["by-hand", r#""by-hand""#]),
    (COMMIT, ["0000000", r#""0000000""#]),
    (DATE, ["315532800"; 2]),
];

/// `program` is how the reader calls this tool.
pub fn render(leg: &Leg, planned: &PlannedLeg, invocation: &Invocation, program: &str) -> String {
    let shell = if leg.promise.os == Os::Windows { Shell::PowerShell } else { Shell::Posix };
    let id = &leg.id;
    let build = format!("build/{id}");
    let mut lines = vec![
        format!("# {id}: {}", planned.whole_bundle().name),
        format!("# For {}, in the source folder.", shell.name()),
    ];
    let values = || invocation.cache.values().chain(invocation.environment.values());
    let used = EXAMPLES
        .iter()
        .filter(|(placeholder, _)| values().any(|value| value.contains(placeholder)));
    lines.extend(
        used.map(|(placeholder, examples)| shell.assign(placeholder, examples[shell as usize])),
    );
    if values().any(|value| value.contains(WORK)) {
        lines.insert(
            2,
            "# build-leg sets these variables itself. Their values here are examples.".into(),
        );
        lines.push(shell.create_folder(&format!("{WORK}/legs/{id}")));
    }
    let mut install = format!("{program} toolchain {id}");
    if !leg.downloads.is_empty() {
        install += &format!(" --with-downloads --work-dir {}", shell.quote(WORK));
    }
    if leg.toolchain.is_some() {
        lines.push(shell.capture_sdk(&install));
    } else if !leg.downloads.is_empty() {
        lines.push(install);
    }
    if leg.has_sdk() && leg.toolchain.is_none() {
        lines.push(format!("# Set SDK to the folder of your {} SDK.", leg.promise.backend));
    }
    lines.extend(invocation.environment.iter().map(|(name, value)| shell.export(name, value)));
    lines.extend(leg.downloads.iter().map(|Download { option, define, url, .. }| {
        format!("# Leave out {option} and {define} for a source without that option. It gets {url}")
    }));
    let mut configure = vec![format!("cmake -S . -B {build} -G Ninja")];
    configure.extend(invocation.definitions().map(|definition| shell.quote(&definition)));
    lines.push(configure.join(shell.continuation()));
    let mut targets = Vec::from_iter(leg.promise.products().iter().map(String::as_str));
    if invocation.has_plugins() && leg.promise.backend != Backend::Cpu {
        targets.push(leg.promise.backend.ggml_target());
    }
    lines.push(format!("cmake --build {build} --target {}", targets.join(" ")));
    lines.push(format!("# `{program} build-leg {id}` does this, then stages, packs and gates."));
    lines.extend(planned.profiles().iter().map(|profile| {
        let targets = Gfx::join(&profile.promise.gfx, " ");
        format!("# From the same objects it makes {}, for {targets}.", profile.name)
    }));
    lines.join("\n")
}

#[derive(Clone, Copy)]
enum Shell {
    Posix,
    PowerShell,
}

impl Shell {
    fn name(self) -> &'static str {
        match self {
            Self::Posix => "sh",
            Self::PowerShell => "Visual Studio's x64 Developer PowerShell",
        }
    }

    fn continuation(self) -> &'static str {
        match self {
            Self::Posix => " \\\n    ",
            Self::PowerShell => " `\n    ",
        }
    }

    fn assign(self, placeholder: &str, value: &str) -> String {
        let name = placeholder.trim_matches(['$', '{', '}']);
        match self {
            Self::Posix => format!("{name}={value}"),
            Self::PowerShell => format!("${name} = {value}"),
        }
    }

    fn create_folder(self, path: &str) -> String {
        match self {
            Self::Posix => format!("mkdir -p {}", self.quote(path)),
            Self::PowerShell => format!("$null = mkdir -Force {}", self.quote(path)),
        }
    }

    fn capture_sdk(self, command: &str) -> String {
        match self {
            Self::Posix => format!("SDK=\"$({command})\""),
            Self::PowerShell => format!("$SDK = {command}"),
        }
    }

    fn export(self, name: &str, value: &str) -> String {
        match self {
            Self::Posix => format!("export {name}={}", self.quote(value)),
            Self::PowerShell => format!("$env:{name} = {}", self.quote(value)),
        }
    }

    /// PowerShell splits a bare `-DA=1.2` at the dot, so there every word is quoted.
    fn quote(self, word: &str) -> String {
        let is_bare = |letter: char| letter.is_ascii_alphanumeric() || "-_=.,/+@:".contains(letter);
        let (escape, special) = match self {
            Self::Posix if word.chars().all(is_bare) => return word.to_owned(),
            Self::Posix => ('\\', "\\\"$`"),
            Self::PowerShell => ('`', "`\"$"),
        };
        let escape = |text: &str| -> String {
            let prefix = |letter| special.contains(letter).then_some(escape);
            text.chars().flat_map(|letter| prefix(letter).into_iter().chain([letter])).collect()
        };
        // The placeholders alone are left for the shell to expand.
        let placeholders = EXAMPLES.iter().map(|(placeholder, _)| *placeholder).chain([SDK]);
        let restore = |text: String, placeholder| text.replace(&escape(placeholder), placeholder);
        format!("\"{}\"", placeholders.fold(escape(word), restore))
    }
}
