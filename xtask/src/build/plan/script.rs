//! A plan as commands to paste into the leg's own shell.

use crate::model::{Backend, Download, Invocation, Leg, Os, Tag};

/// Stands for the SDK's root. Both shells read it as a variable.
pub const SDK: &str = "${SDK}";

/// `program` is how the reader calls this tool.
pub fn render(leg: &Leg, tag: &Tag, invocation: &Invocation, program: &str) -> String {
    let shell = if leg.promise.os == Os::Windows { Shell::PowerShell } else { Shell::Posix };
    let (id, build) = (&leg.id, format!("build/{}", leg.id));
    let mut lines = vec![
        format!("# {id}: {}", leg.asset(tag)),
        format!("# For {}, in the source folder.", shell.name()),
    ];
    if leg.toolchain.pin().is_some() {
        lines.push(shell.capture_sdk(&format!("{program} toolchain {id}")));
    }
    lines.extend(invocation.environment.iter().map(|(name, value)| shell.export(name, value)));
    lines.extend(leg.downloads.iter().map(|Download { option, define, url, .. }| {
        format!("# Where the source has {option}, build-leg turns it on, with {define} from {url}")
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
        let escaped = word.split(SDK).map(|literal| {
            let prefix = |letter| special.contains(letter).then_some(escape);
            literal.chars().flat_map(|letter| prefix(letter).into_iter().chain([letter])).collect()
        });
        format!("\"{}\"", escaped.collect::<Vec<String>>().join(SDK))
    }
}
