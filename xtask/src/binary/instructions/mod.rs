//! Which optional processor instructions a file's functions use.
//!
//! Code sections also hold jump tables and constants, which decode as anything at all. So this
//! starts from known functions and follows their branches, and reads no byte that they skip.

mod arm;
mod starts;
mod x86;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::Result;
use object::{Architecture, Object, ObjectSection, SectionKind};

/// What compilers emit when told the processor, beyond the first x86-64 or Armv8.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extension {
    Sse3,
    Sse4,
    Avx,
    Avx2,
    Fma,
    F16c,
    Bmi,
    AvxVnni,
    Avx512,
    Gfni,
    Amx,
    AmdOnly,
    DotProduct,
    Int8Matrix,
    Sve,
    Sme,
}

#[derive(Debug, Default)]
pub struct Survey {
    /// The addresses of the functions that use each extension.
    pub functions: BTreeMap<Extension, BTreeSet<u64>>,
    pub function_count: usize,
    pub has_cpuid: bool,
}

/// What one instruction means for the walk.
struct Step {
    length: u64,
    flow: Flow,
    extension: Option<Extension>,
    is_cpuid: bool,
}

#[derive(Clone, Copy)]
enum Flow {
    Next,
    Call(u64),
    Branch(u64),
    Jump(u64),
    End,
}

/// `image` is one thin 64-bit program or library.
pub fn survey(image: &[u8]) -> Result<Survey> {
    let file = object::File::parse(image)?;
    let mut starts = starts::functions(&file)?;
    let mut walk = Walk::default();
    // Sections that overlap could otherwise multiply the work.
    let mut bytes_left = image.len();
    for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
        let (code, base) = (section.data()?, section.address());
        let Some(left) = bytes_left.checked_sub(code.len()) else { break };
        bytes_left = left;
        if file.architecture() == Architecture::X86_64 {
            let mut decoder = x86::Decoder::new(code, base);
            walk.section(base, code.len(), &mut starts, |offset| decoder.step(offset));
        } else {
            walk.section(base, code.len(), &mut starts, |offset| arm::step(code, base, offset));
        }
    }
    starts.sort_unstable();
    starts.dedup();
    let mut survey =
        Survey { has_cpuid: walk.has_cpuid, function_count: starts.len(), ..Survey::default() };
    for (extension, address) in walk.uses {
        let function = starts[..starts.partition_point(|&start| start <= address)].last();
        survey.functions.entry(extension).or_default().insert(*function.unwrap_or(&address));
    }
    Ok(survey)
}

#[derive(Default)]
struct Walk {
    /// The first use of each extension in each straight run of code.
    uses: Vec<(Extension, u64)>,
    has_cpuid: bool,
}

impl Walk {
    /// Adds the functions that it sees called to `starts`.
    fn section(
        &mut self,
        base: u64,
        size: usize,
        starts: &mut Vec<u64>,
        mut step_at: impl FnMut(usize) -> Option<Step>,
    ) {
        let mut visited = vec![false; size];
        let visited = &mut visited[..];
        let mut pending = starts.clone();
        while let Some(mut address) = pending.pop() {
            let earlier_uses = self.uses.len();
            while let Some(offset) = address.checked_sub(base).map(|offset| offset as usize)
                && offset < size
                && !visited[offset]
            {
                visited[offset] = true;
                let Some(step) = step_at(offset) else {
                    // The run went on past a call that never returns, and into data.
                    self.uses.truncate(earlier_uses);
                    break;
                };
                self.has_cpuid |= step.is_cpuid;
                if let Some(extension) = step.extension
                    && self.uses[earlier_uses..].iter().all(|(seen, _)| *seen != extension)
                {
                    self.uses.push((extension, address));
                }
                if let Flow::Call(target) | Flow::Branch(target) | Flow::Jump(target) = step.flow {
                    pending.push(target);
                }
                match step.flow {
                    Flow::Call(target) => starts.push(target),
                    Flow::Jump(_) | Flow::End => break,
                    Flow::Next | Flow::Branch(_) => {}
                }
                address = address.wrapping_add(step.length);
            }
        }
    }
}

impl fmt::Display for Extension {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Sse3 => "SSE3",
            Self::Sse4 => "SSE4",
            Self::Avx => "AVX",
            Self::Avx2 => "AVX2",
            Self::Fma => "FMA",
            Self::F16c => "F16C",
            Self::Bmi => "BMI",
            Self::AvxVnni => "AVX-VNNI",
            Self::Avx512 => "AVX-512",
            Self::Gfni => "GFNI",
            Self::Amx => "AMX",
            Self::AmdOnly => "AMD-only instructions",
            Self::DotProduct => "DotProd",
            Self::Int8Matrix => "I8MM",
            Self::Sve => "SVE",
            Self::Sme => "SME",
        })
    }
}
