//! Follows each function from its start.
//!
//! Code sections also hold jump tables and constants, which decode as anything at all. So this
//! follows branches, and reads a byte that they skip only as the case of a `switch`.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result};

use super::decode::{Decoder, Effect, Flow, Role};
use super::function::{Body, Functions};
use super::image::Image;
use crate::binary::fields::u32_at;

/// Functions can share code. A real file stays far below reading each byte this many times.
const MOST_READINGS: u64 = 64;

// Each byte of code has one of these marks, or zero.
const START: u8 = 1;
const HOLE: u8 = 2;

struct Region<'a> {
    base: u64,
    code: &'a [u8],
    marks: Vec<u8>,
    /// Whether the current function has been to each byte.
    seen: Vec<u8>,
}

pub struct Walker<'a> {
    image: &'a Image<'a>,
    decoder: Decoder,
    regions: Vec<Region<'a>>,
    starts: BTreeSet<u64>,
    bytes_left: u64,
}

impl<'a> Walker<'a> {
    pub fn new(image: &'a Image<'a>) -> Self {
        let regions = Vec::from_iter(image.code.iter().map(|&(base, code)| Region {
            base,
            code,
            marks: vec![0; code.len()],
            seen: vec![0; code.len()],
        }));
        let bytes_left =
            regions.iter().map(|region| region.code.len() as u64 * MOST_READINGS).sum();
        let decoder = Decoder::new(image.is_x64);
        let mut walker = Self { image, decoder, regions, starts: BTreeSet::new(), bytes_left };
        let mut holes = image.holes.clone();
        let mut filled = 0;
        holes.sort_by_key(|hole| hole.start);
        for hole in holes {
            walker.fill(hole.start.max(filled)..hole.end, |region| &mut region.marks, HOLE);
            filled = filled.max(hole.end);
        }
        walker
    }

    pub fn functions(&mut self) -> Result<Functions> {
        let mut pending = self.image.starts.clone();
        pending.retain(|&start| self.add_start(start));
        let mut functions = Functions::new();
        while let Some(start) = pending.pop() {
            let function = self.body(start, false)?.summary();
            pending.extend(function.calls.iter().filter(|&&target| self.add_start(target)));
            if self.image.is_windows() && self.image.is_x64 {
                // MSVC fills the room before a function with `int3`, which tells it from a table.
                let image = self.image;
                let is_function = |at: u64| image.bytes_at(at.wrapping_sub(1)).starts_with(&[0xcc]);
                let aligned = function.references.iter().filter(|&&at| at % 16 == 0);
                pending.extend(aligned.filter(|&&at| is_function(at) && self.add_start(at)));
            }
            functions.insert(start, function);
        }
        Ok(functions)
    }

    /// Unless `is_complete`, the body omits the many instructions that [`Body::summary`] ignores.
    pub fn body(&mut self, start: u64, is_complete: bool) -> Result<Body> {
        let mut body = Body { pending: vec![start], ..Body::default() };
        let mut searched = 0;
        loop {
            if let Some(address) = body.pending.pop() {
                self.run(start, address, is_complete, &mut body);
            } else if !self.find_cases(start, &mut searched, &mut body) {
                break;
            }
        }
        for run in &body.runs {
            let left = self.bytes_left.checked_sub(run.end.wrapping_sub(run.start));
            self.bytes_left = left.context("its functions overlap")?;
            self.fill(run.clone(), |region| &mut region.seen, 0);
        }
        Ok(body)
    }

    pub fn effect(&mut self, address: u64) -> Effect {
        self.decoder.effect(self.image.bytes_at(address), address)
    }

    /// Reads straight on from `address`, in the function that begins at `start`.
    fn run(&mut self, start: u64, address: u64, is_complete: bool, body: &mut Body) {
        let Some((region, first)) = locate(&mut self.regions, address) else { return };
        let (marks, seen) = (&region.marks[..], &mut region.seen[..]);
        let earlier = body.steps.len();
        let mut offset = first;
        let mut follows_call = false;
        let mut is_new = |offset: usize, address, follows_call: bool, body: &mut Body| {
            let is_other = offset < marks.len() && marks[offset] == START && address != start;
            // A call at the very end of a function is one that never returns.
            if is_other && !follows_call {
                body.exits.push(address);
            }
            let is_new = offset < marks.len() && seen[offset] == 0 && marks[offset] != HOLE;
            if is_new && !is_other {
                seen[offset] = 1;
            }
            is_new && !is_other
        };
        if !is_new(first, address, false, body) {
            return;
        }
        let is_code = self.decoder.run(&region.code[first..], address, |step| {
            offset += step.length as usize;
            if !matches!(step.role, Role::Padding) {
                follows_call = matches!(step.flow, Flow::Call(_) | Flow::CallPointer);
            }
            body.add(step, is_complete)
                && is_new(offset, step.address.wrapping_add(step.length), follows_call, body)
        });
        if !is_code {
            // The run went on past a call that never returns, and into data.
            body.steps[earlier..].iter_mut().for_each(|step| step.extension = None);
            offset += 1;
        }
        body.runs.push(address..address.saturating_add((offset - first) as u64));
    }

    /// Adds the next cases of a `switch` to `body.pending`, and says whether there were any.
    /// `searched` counts the jumps or runs that earlier calls have examined.
    fn find_cases(&mut self, start: u64, searched: &mut usize, body: &mut Body) -> bool {
        if body.switches.is_empty() {
            return false;
        }
        let end = *self.starts.range(start.saturating_add(1)..).next().unwrap_or(&u64::MAX);
        while body.pending.is_empty() {
            // Only on Windows does unmarked data lie among the code. Elsewhere a gap is a case.
            match (self.image.windows_base, body.switches.get(*searched), body.runs.get(*searched))
            {
                (Some(base), Some(&jump), _) if self.image.is_x64 => {
                    let entries = msvc_table(self.image, base, jump).into_iter().flatten();
                    body.pending.extend(entries.take_while(|case| (start..end).contains(case)));
                }
                (None, _, Some(run)) if (start..end).contains(&run.end) => {
                    body.pending.extend(self.unread_code(run.end).filter(|&case| case < end));
                }
                (None, _, Some(_)) => {}
                _ => return false,
            }
            *searched += 1;
        }
        let jump = self.image.is_windows().then(|| body.switches[*searched - 1]);
        body.cases.extend(body.pending.iter().map(|&case| (jump, case)));
        true
    }

    /// The first instruction from `address` on that is not padding, unless it has been read.
    fn unread_code(&mut self, address: u64) -> Option<u64> {
        let (region, offset) = locate(&mut self.regions, address)?;
        let mut found = address;
        self.decoder.run(&region.code[offset..], address, |step| {
            found = step.address;
            step.role == Role::Padding && region.seen[(found - region.base) as usize] == 0
        });
        (region.seen[(found - region.base) as usize] == 0).then_some(found)
    }

    /// Says whether this is a function that was not known.
    fn add_start(&mut self, address: u64) -> bool {
        let Some((region, offset)) = locate(&mut self.regions, address) else { return false };
        let is_new = region.marks[offset] == 0;
        if is_new {
            region.marks[offset] = START;
            self.starts.insert(address);
        }
        is_new
    }

    fn fill(&mut self, range: Range<u64>, bytes: Field, value: u8) {
        if let Some((region, offset)) = locate(&mut self.regions, range.start) {
            let length = range.end.saturating_sub(range.start) as usize;
            let end = offset.saturating_add(length).min(region.code.len());
            bytes(region)[offset..end].fill(value);
        }
    }
}

type Field = for<'r> fn(&'r mut Region<'_>) -> &'r mut Vec<u8>;

fn locate<'r, 'a>(regions: &'r mut [Region<'a>], at: u64) -> Option<(&'r mut Region<'a>, usize)> {
    let index = regions.partition_point(|region| region.base <= at).checked_sub(1)?;
    let offset = (at - regions[index].base) as usize;
    (offset < regions[index].code.len()).then(|| (&mut regions[index], offset))
}

/// MSVC ends a `switch` with a load from the table, a three-byte `add`, and the jump. So the
/// table's offset starts seven bytes before the jump.
fn msvc_table(image: &Image<'_>, base: u64, jump: u64) -> Option<impl Iterator<Item = u64>> {
    let table = base + u64::from(u32_at(image.bytes_at(jump.checked_sub(7)?), 0).ok()?);
    let entries = image.bytes_at(table).as_chunks().0.iter();
    Some(entries.map(move |&entry| base + u64::from(u32::from_le_bytes(entry))))
}
