//! What the gate and the probe found, for people and for scripts.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use crate::formats::BundleRecord;
use crate::host::text::{first_of, one_line};
use crate::model::{Feature, GpuCode, Promise, Severity};

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// Checks that could not run. They never count as passed.
    pub not_checked: Vec<String>,
    /// Facts that are no fault, such as what the host must supply.
    pub notes: Vec<String>,
    /// What the bundle's bytes prove it to have.
    pub features: Vec<Feature>,
    /// Work that is known to run on the CPU although the bundle is for a GPU.
    pub cpu_fallbacks: Vec<String>,
    /// The oldest processor on which the gate found the bundle to run, such as `x86-64-v3 (AVX2)`.
    /// Among the baselines of one system and architecture, a later processor sorts later.
    pub cpu_baseline: Option<String>,
    /// For each part of the bundle: its platform, backend, GPU targets, floor and processor.
    pub held_to: Vec<String>,
    /// Whether a record or a leg stated the promise. A stranger's promise is only inferred.
    pub is_ours: bool,
    /// What the bundle was checked against. `None` if it has no binary to infer that from.
    pub promise: Option<Promise>,
    /// The code in a stranger's bundle, or the code that ours promises.
    pub gpu_code: GpuCode,
    pub record: Option<BundleRecord>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    /// Relative to the bundle's top folder, or the bundle's name for a fault of the whole.
    pub file: String,
    pub message: String,
}

/// `docs/gate.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    Resolve,
    WrongCopy,
    /// Only what a build machine newer than the floor causes, which a local build may ignore.
    Floor,
    SearchPath,
    Backend,
    GpuTarget,
    KernelData,
    CpuBaseline,
    Loadable,
    Archive,
    Strings,
    Licence,
    Signature,
    Run,
    Probe,
}

/// One thing that a rule has to say.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    Finding(Finding),
    NotChecked(String),
    Note(String),
    Feature(Feature),
    CpuFallback(String),
}

impl Report {
    pub fn passed(&self) -> bool {
        self.count(Severity::Error) == 0
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    pub fn has_error(&self, rule: Rule) -> bool {
        self.findings.iter().any(|found| (found.rule, found.severity) == (rule, Severity::Error))
    }

    /// Each process of a run loads the same libraries, so a repeated error is dropped.
    pub fn error(&mut self, rule: Rule, file: &str, message: impl Into<String>) {
        let finding = Finding::error(rule, file, message);
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    /// For a bundle that is to run on the machine at hand, and is not being released.
    pub fn forgive_floor(&mut self) {
        let floors = self.findings.iter_mut().filter(|finding| finding.rule == Rule::Floor);
        floors.for_each(|finding| finding.severity = Severity::Warning);
    }

    /// Two programs that share a library share its faults, so repeats are dropped.
    pub fn extend(&mut self, remarks: Vec<Remark>) {
        let mut seen = BTreeSet::new();
        for remark in remarks {
            if !seen.insert(remark.clone()) {
                continue;
            }
            match remark {
                Remark::Finding(finding) => self.findings.push(finding),
                Remark::NotChecked(text) => self.not_checked.push(text),
                Remark::Note(text) => self.notes.push(text),
                Remark::Feature(feature) => self.features.push(feature),
                Remark::CpuFallback(text) => self.cpu_fallbacks.push(text),
            }
        }
    }

    /// Makes one finding of a fault that three or more files share.
    pub fn merge_repeats(&mut self) {
        const LISTED: usize = 40;
        let fault = |finding: &Finding| (finding.rule, finding.severity, finding.message.clone());
        let mut files_by_fault: BTreeMap<_, Vec<String>> = BTreeMap::new();
        for finding in &self.findings {
            files_by_fault.entry(fault(finding)).or_default().push(finding.file.clone());
        }
        files_by_fault.retain(|_, files| files.len() > 2);
        let mut merged = BTreeSet::new();
        self.findings.retain_mut(|finding| {
            let Some(files) = files_by_fault.get(&fault(finding)) else { return true };
            let is_first = merged.insert(fault(finding));
            if is_first {
                finding.message +=
                    &format!(". The same goes for {}", first_of(&files[1..], LISTED));
            }
            is_first
        });
    }
}

impl Finding {
    pub fn error(rule: Rule, file: impl Into<String>, message: impl Into<String>) -> Self {
        Self { rule, severity: Severity::Error, file: file.into(), message: message.into() }
    }
}

impl Rule {
    pub fn error(self, file: &str, message: impl Into<String>) -> Remark {
        self.at(Severity::Error, file, message)
    }

    pub fn warning(self, file: &str, message: impl Into<String>) -> Remark {
        self.at(Severity::Warning, file, message)
    }

    pub fn at(self, severity: Severity, file: &str, message: impl Into<String>) -> Remark {
        Remark::Finding(Finding { severity, ..Finding::error(self, file, message) })
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut report = serializer.serialize_struct("Report", 9)?;
        report.serialize_field("passed", &self.passed())?;
        report.serialize_field("findings", &self.findings)?;
        report.serialize_field("not_checked", &self.not_checked)?;
        report.serialize_field("notes", &self.notes)?;
        report.serialize_field("features", &self.features)?;
        report.serialize_field("cpu_fallbacks", &self.cpu_fallbacks)?;
        report.serialize_field("cpu_baseline", &self.cpu_baseline)?;
        report.serialize_field("held_to", &self.held_to)?;
        report.serialize_field("promise", &self.promise)?;
        report.end()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for terms in &self.held_to {
            writeln!(formatter, "held to: {terms}")?;
        }
        if let Some(processor) = &self.cpu_baseline {
            writeln!(formatter, "oldest processor: {processor}")?;
        }
        for feature in &self.features {
            writeln!(formatter, "feature: {}", one_line(&feature.to_string()))?;
        }
        for note in &self.notes {
            writeln!(formatter, "note: {}", one_line(note))?;
        }
        for check in &self.not_checked {
            writeln!(formatter, "not checked: {}", one_line(check))?;
        }
        for severity in [Severity::Warning, Severity::Error] {
            for finding in self.findings.iter().filter(|finding| finding.severity == severity) {
                writeln!(formatter, "{finding}")?;
            }
        }
        let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        write!(
            formatter,
            "{}: {}, {}, {} not checked",
            if self.passed() { "passed" } else { "failed" },
            counted(self.count(Severity::Error), "error"),
            counted(self.count(Severity::Warning), "warning"),
            self.not_checked.len(),
        )
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, severity, file, message } = self;
        severity.serialize(&mut *formatter)?;
        write!(formatter, "[{rule}] {}: {}", one_line(file), one_line(message))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
