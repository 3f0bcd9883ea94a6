//! Names the reason why a GPU stayed idle. The causes are data, in a `causes.toml` beside each backend.

mod cause;
mod facts;

use std::fmt;

use anyhow::Result;
use serde::Serialize;

pub use self::cause::Cause;
pub use self::facts::{Facts, fit_on};
pub use super::environment::Environment;
use crate::host::console;
use crate::host::text::one_line;
use crate::model::Backend;

/// How far a run got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Nothing,
    DriverFindsGpu,
    Works,
}

#[derive(Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Diagnosis {
    Works { summary: String },
    Cause { name: String, cause: String, evidence: Vec<String>, remedy: String, proven: bool },
    NoCause { ruled_out: Vec<String> },
}

/// `reached` is how far the run in `environment` got, and `retry` runs the bundle in another.
pub fn diagnose(
    backend: Backend,
    mut facts: Facts,
    environment: &Environment,
    reached: Progress,
    mut retry: impl FnMut(Environment) -> Result<Progress>,
) -> Result<Diagnosis> {
    facts.set("works", if reached == Progress::Works { "yes" } else { "no" });
    let causes = Cause::all(backend);
    let candidates = causes.iter().filter_map(|cause| Some((cause, cause.test(&facts)?)));
    let mut candidates: Vec<(&Cause, Facts)> = candidates.collect();
    // A cause that can be proven outranks every cause that only fits the facts.
    for (cause, facts) in &mut candidates {
        let Some(plan) = &cause.retry else { continue };
        for change in plan.changes(facts, environment)? {
            let trial = format!("{} {}", change.preposition, change.culprit);
            console::note(format!("trying again, to test for {}", cause.name));
            let proof = match retry(change.environment)? {
                progress if progress <= reached => continue,
                Progress::Works => format!("{trial}, the GPU works"),
                _ => format!("{trial}, the driver finds the GPU, but something else still fails"),
            };
            facts.set("culprit", change.culprit);
            return Ok(named(cause, facts, Some(proof)));
        }
    }
    candidates.retain(|(cause, _)| cause.retry.is_none() || cause.stands_unproven);
    Ok(match candidates.first() {
        Some((cause, facts)) => named(cause, facts, None),
        None if reached == Progress::Works => Diagnosis::Works { summary: facts.get("summary") },
        None => {
            Diagnosis::NoCause { ruled_out: causes.into_iter().map(|cause| cause.name).collect() }
        }
    })
}

fn named(cause: &Cause, facts: &Facts, proof: Option<String>) -> Diagnosis {
    let evidence = Some(facts.fill(&cause.evidence)).filter(|text| !text.is_empty());
    Diagnosis::Cause {
        name: cause.name.clone(),
        cause: facts.fill(&cause.cause),
        proven: proof.is_some(),
        evidence: evidence.into_iter().chain(proof).collect(),
        remedy: facts.fill(&cause.remedy),
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Works { summary } => write!(formatter, "verdict: {}", one_line(summary)),
            Self::Cause { name, cause, evidence, remedy, .. } => {
                writeln!(formatter, "verdict: {} [{name}]", one_line(cause))?;
                writeln!(formatter, "evidence: {}", one_line(&evidence.join("; ")))?;
                write!(formatter, "remedy: {}", one_line(remedy))
            }
            Self::NoCause { ruled_out } => {
                writeln!(
                    formatter,
                    "verdict: the GPU did not do the work, and no cause was found"
                )?;
                write!(formatter, "ruled out: {}", ruled_out.join(", "))
            }
        }
    }
}
