//! The instructions of one function, and the summary of them that is kept.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Extensions;
use super::decode::{Flow, Role, Step};

/// A stub is a few instructions that jump through a pointer.
const STUB_BYTES: u64 = 24;
/// Tables are compared in pairs, so this bounds the work.
const MOST_TABLES: usize = 16;

pub type Functions = BTreeMap<u64, Function>;

#[derive(Default)]
pub struct Function {
    pub extensions: Extensions,
    pub calls: Vec<u64>,
    /// The addresses of variables and functions to which the function refers.
    pub references: Vec<u64>,
    /// What the function calls or refers to only after a test of the processor. `guards` moves them here.
    pub guarded: Vec<u64>,
    /// Whether it has an instruction such as `cpuid`.
    pub has_query: bool,
    pub loads_atomics_flag: bool,
    /// The pointer that it jumps through, if that is all that it does.
    pub stub_for: Option<u64>,
}

#[derive(Default)]
pub struct Body {
    pub steps: Vec<Step>,
    /// The other functions that it jumps or runs into.
    pub exits: Vec<u64>,
    /// Where its `switch` statements can lead, each with the jump that leads there if that is known.
    pub cases: Vec<(Option<u64>, u64)>,
    /// The stretches of code that were read.
    pub runs: Vec<Range<u64>>,
    /// The targets of branches that are still to be read.
    pub pending: Vec<u64>,
    /// The jumps that may be a `switch`.
    pub switches: Vec<u64>,
}

impl Body {
    /// Says whether the next instruction can follow this one.
    pub fn add(&mut self, step: &Step, is_complete: bool) -> bool {
        let is_plain = matches!(
            step,
            Step {
                flow: Flow::Next | Flow::Branch(_),
                extension: None,
                reference: None,
                role: Role::Plain | Role::Padding,
                ..
            }
        );
        if is_complete || !is_plain {
            self.steps.push(*step);
        }
        match step.flow {
            Flow::Branch(target) | Flow::Jump(target) => self.pending.push(target),
            Flow::JumpPointer if step.reference.is_none() && !self.is_stub_so_far(step) => {
                self.switches.push(step.address);
            }
            _ => {}
        }
        matches!(step.flow, Flow::Next | Flow::Call(_) | Flow::CallPointer | Flow::Branch(_))
    }

    /// Nothing marks the end of a jump table, so reading one runs on into the next table. This
    /// drops the cases that belong to that next table.
    pub fn cases_of(&self, jump: u64) -> Vec<u64> {
        let mut own = self.cases_read_for(jump);
        let others =
            self.switches.iter().take(MOST_TABLES).map(|&other| self.cases_read_for(other));
        let following = others.filter(|cases| cases.len() < own.len() && own.ends_with(cases));
        own.truncate(own.len() - following.map(|cases| cases.len()).max().unwrap_or(0));
        own
    }

    fn cases_read_for(&self, jump: u64) -> Vec<u64> {
        let own = self.cases.iter().filter(|(from, _)| from.is_none_or(|from| from == jump));
        own.map(|&(_, case)| case).collect()
    }

    /// On Arm a stub loads its pointer before the jump, and the jump itself names no address.
    fn is_stub_so_far(&self, jump: &Step) -> bool {
        let is_near = |step: &Step| jump.address.wrapping_sub(step.address) <= 8;
        self.runs.is_empty()
            && self.pending.is_empty()
            && self.steps.first().is_some_and(|step| step.reference.is_some() && is_near(step))
    }

    pub fn summary(self) -> Function {
        let mut function = Function { calls: self.exits, ..Function::default() };
        for step in &self.steps {
            function.extensions = function.extensions.with(step.extension.as_slice());
            function.references.extend(step.reference);
            match (step.flow, step.reference, step.role) {
                (Flow::Call(target), ..)
                | (Flow::CallPointer | Flow::JumpPointer, Some(target), _) => {
                    function.calls.push(target);
                }
                (.., Role::Query) => function.has_query = true,
                (.., Role::LoadsAtomicsFlag) => function.loads_atomics_flag = true,
                _ => {}
            }
        }
        if let ([run], Some(Step { flow: Flow::JumpPointer, .. })) =
            (&self.runs[..], self.steps.last())
            && run.end - run.start <= STUB_BYTES
        {
            function.stub_for = function.references.first().copied();
            function.calls.extend(function.stub_for);
        }
        for addresses in [&mut function.calls, &mut function.references] {
            addresses.sort_unstable();
            addresses.dedup();
        }
        function
    }
}
