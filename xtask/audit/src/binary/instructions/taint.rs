//! Taint analysis of one function, which finds the branches that depend on the processor.
//!
//! A query is `cpuid`, or a system call such as `getauxval`. A value is tainted if a query returned
//! it, or if it was computed from a tainted value. A branch on a tainted value is a test.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::decode::{CONDITION_FLAGS, Convention, Flow, Place, RESULT, Registers, Role, STACK};
use super::image::Image;
use super::paths::{Node, Paths};

/// How much of a structure counts as tainted once its address has gone to a querying function.
pub const STRUCTURE_BYTES: u64 = 64;

/// Set among the tainted registers once the function has taken the address of a local variable.
const STACK_IS_SHARED: Registers = STACK << 1;

/// Where taint comes from, as far as that is known for the whole file.
#[derive(Default)]
pub struct Sources {
    /// The system's queries, and the functions that make a query themselves.
    pub querying_functions: BTreeSet<u64>,
    /// The functions whose result is tainted.
    pub tainted_functions: BTreeSet<u64>,
    /// Each byte of the tainted variables, such as MSVC's `__isa_available`.
    pub tainted_variables: BTreeSet<u64>,
    /// The function or the import that each stub stands for.
    pub stubs: BTreeMap<u64, u64>,
}

impl Sources {
    pub fn behind_stub(&self, address: u64) -> u64 {
        *self.stubs.get(&address).unwrap_or(&address)
    }

    fn returns_taint(&self, function: u64) -> bool {
        self.querying_functions.contains(&function) || self.tainted_functions.contains(&function)
    }
}

/// What one function does with tainted values. Each `usize` is the index of a node.
#[derive(Default)]
pub struct Taint {
    pub tests: BTreeSet<usize>,
    /// Whether a tainted condition picks a value without a branch, as `cmov` does.
    pub has_conditional_move: bool,
    pub is_result_tainted: bool,
    pub calls_querying_function: bool,
    pub calls: BTreeMap<usize, u64>,
    /// The variables that the function writes, and whether the written value is tainted.
    pub stores: BTreeMap<usize, (Range<u64>, bool)>,
    /// The addresses that the function passes to a querying function, which may write there.
    pub output_arguments: BTreeSet<u64>,
}

#[derive(Clone, Copy, Default)]
struct State {
    tainted: Registers,
    /// The address that each register is known to hold, or zero.
    addresses: [u64; 32],
}

pub struct Tracer<'a> {
    pub image: &'a Image<'a>,
    pub sources: &'a Sources,
    pub convention: &'a Convention,
}

impl Tracer<'_> {
    pub fn trace(&self, paths: &Paths) -> Taint {
        let mut found = Taint::default();
        let mut states: Vec<Option<State>> = vec![None; paths.nodes.len()];
        states[paths.entry] = Some(State::default());
        let mut pending = BTreeSet::from([paths.entry]);
        while let Some(index) = pending.pop_first() {
            let node = &paths.nodes[index];
            let mut state = states[index].unwrap_or_default();
            self.apply(index, node, &mut state, &mut found);
            for &next in &node.next {
                // Where two paths meet, taint from either counts. The first path gives the addresses.
                match &mut states[next] {
                    Some(known) if state.tainted & !known.tainted == 0 => continue,
                    Some(known) => known.tainted |= state.tainted,
                    unknown => *unknown = Some(state),
                }
                pending.insert(next);
            }
        }
        found
    }

    fn apply(&self, index: usize, node: &Node, state: &mut State, found: &mut Taint) {
        let Node { step, effect, .. } = node;
        let address = effect.place.and_then(|place| state.address_of(place));
        let is_tainted = state.tainted & effect.reads != 0
            || matches!(step.role, Role::Query | Role::LoadsAtomicsFlag)
            || effect.place.is_some_and(|place| self.is_tainted_at(place, address, state));
        let value = match effect.place {
            Some(place) if place.loads => address.and_then(|slot| self.pointer_at(slot)),
            Some(place) if !place.stores => address,
            _ => None,
        };
        let takes_address = |place: Place| !place.loads && !place.stores && self.is_on_stack(place);
        if effect.place.is_some_and(takes_address)
            && effect.writes & !self.convention.stack_pointers != 0
        {
            state.tainted |= STACK_IS_SHARED;
        }
        found.has_conditional_move |= effect.is_choice && state.tainted & CONDITION_FLAGS != 0;
        match (step.flow, effect.place) {
            (Flow::Call(target), _) => self.call(index, Some(target), state, found),
            (Flow::CallPointer, _) => self.call(index, value, state, found),
            (Flow::JumpPointer, _) if node.next.is_empty() => {
                self.call(index, value, state, found);
                found.is_result_tainted |= state.tainted & RESULT != 0;
            }
            (Flow::Return, _) => found.is_result_tainted |= state.tainted & RESULT != 0,
            (Flow::Branch(_), _) if is_tainted => drop(found.tests.insert(index)),
            (_, Some(place)) if place.stores => {
                if let Some(start) = address {
                    found
                        .stores
                        .insert(index, (start..start.saturating_add(place.size), is_tainted));
                } else if is_tainted && self.is_on_stack(place) {
                    state.tainted |= STACK;
                }
                state.set(effect.writes, is_tainted, None);
            }
            _ => state.set(effect.writes, is_tainted, value),
        }
        if let Some(exit) = node.exit {
            found.is_result_tainted |= self.sources.returns_taint(self.sources.behind_stub(exit));
        }
    }

    fn is_tainted_at(&self, place: Place, address: Option<u64>, state: &State) -> bool {
        match address {
            Some(address) => place.loads && self.sources.tainted_variables.contains(&address),
            None if self.is_on_stack(place) && place.loads => state.tainted & STACK != 0,
            None => place.base.is_some_and(|base| state.tainted >> base & 1 == 1),
        }
    }

    fn is_on_stack(&self, place: Place) -> bool {
        place.base.is_some_and(|base| self.convention.stack_pointers >> base & 1 == 1)
    }

    /// An import has no address in the file, so its slot's address stands in.
    fn pointer_at(&self, address: u64) -> Option<u64> {
        let import = self.image.imports.contains_key(&address).then_some(address);
        import.or_else(|| self.image.pointers.get(&address).copied())
    }

    fn call(&self, index: usize, target: Option<u64>, state: &mut State, found: &mut Taint) {
        found.calls.extend(target.map(|target| (index, target)));
        let target = target.map(|target| self.sources.behind_stub(target));
        if target.is_some_and(|target| self.sources.querying_functions.contains(&target)) {
            found.calls_querying_function = true;
            // The callee may write what it learns wherever its arguments point.
            state.tainted |= if state.tainted & STACK_IS_SHARED != 0 { STACK } else { 0 };
            let arguments = (0..32).filter(|number| self.convention.arguments >> number & 1 == 1);
            let addresses = arguments.map(|number| state.addresses[number]);
            found.output_arguments.extend(addresses.filter(|&address| address != 0));
        }
        state.set(self.convention.clobbered, false, None);
        state.set(RESULT, target.is_some_and(|target| self.sources.returns_taint(target)), None);
    }
}

impl State {
    fn address_of(&self, place: Place) -> Option<u64> {
        match place.base.map(|base| self.addresses[base as usize]) {
            Some(0) => None,
            base => Some(base.unwrap_or(0).wrapping_add(place.offset)),
        }
    }

    fn set(&mut self, registers: Registers, is_tainted: bool, address: Option<u64>) {
        self.tainted = self.tainted & !registers | if is_tainted { registers } else { 0 };
        let mut left = registers as u32;
        while left != 0 {
            self.addresses[left.trailing_zeros() as usize] = address.unwrap_or(0);
            left &= left - 1;
        }
    }
}
