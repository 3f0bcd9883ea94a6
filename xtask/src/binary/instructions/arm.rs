//! Decodes the little of AArch64 that matters here: branches, and the extensions that ggml uses.

use super::{Extension, Flow, Step};

/// `None` where the bytes are no instruction.
pub fn step(code: &[u8], base: u64, offset: usize) -> Option<Step> {
    let word = u32::from_le_bytes(*code[offset..].first_chunk()?);
    let flow = flow(word, base.wrapping_add(offset as u64));
    Some(Step { length: 4, flow, extension: extension(word), is_cpuid: false })
}

fn flow(word: u32, address: u64) -> Flow {
    // The distance is a signed count of instructions, `bits` wide from bit `lowest`.
    let target = |lowest: u32, bits: u32| {
        let distance = (word << (32 - lowest - bits)).cast_signed() >> (32 - bits);
        address.wrapping_add_signed(i64::from(distance) * 4)
    };
    match word {
        _ if word & 0xfc00_0000 == 0x1400_0000 => Flow::Jump(target(0, 26)), // b
        _ if word & 0xfc00_0000 == 0x9400_0000 => Flow::Call(target(0, 26)), // bl
        _ if word & 0xff00_0000 == 0x5400_0000 => Flow::Branch(target(5, 19)), // b.cond
        _ if word & 0x7e00_0000 == 0x3400_0000 => Flow::Branch(target(5, 19)), // cbz, cbnz
        _ if word & 0x7e00_0000 == 0x3600_0000 => Flow::Branch(target(5, 14)), // tbz, tbnz
        _ if word & 0xfe20_0000 == 0xd600_0000 => Flow::End,                 // br, ret
        _ if word & 0xffe0_0000 == 0xd420_0000 => Flow::End,                 // brk
        _ if word & 0xffff_0000 == 0 => Flow::End,                           // udf
        _ => Flow::Next,
    }
}

fn extension(word: u32) -> Option<Extension> {
    match word {
        _ if word & 0x1e00_0000 == 0x0400_0000 => Some(Extension::Sve),
        _ if word & 0x9e00_0000 == 0x8000_0000 => Some(Extension::Sme),
        _ if word & 0xdfe0_f400 == 0x4e80_a400 => Some(Extension::Int8Matrix), // smmla, ummla, usmmla
        _ if word & 0x9fe0_fc00 == 0x0e80_9400 => Some(Extension::DotProduct), // sdot, udot
        _ if word & 0x9fc0_f400 == 0x0f80_e000 => Some(Extension::DotProduct), // the same, by lane
        _ => None,
    }
}
