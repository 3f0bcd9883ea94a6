//! Decodes the little of AArch64 that matters here: branches, addresses and integer values.

use super::arm_extension::extension;
use super::{CONDITION_FLAGS, Effect, Flow, Place, Registers, Role, Step};

const NOP: u32 = 0xd503_201f;

#[derive(Default)]
pub struct Decoder {
    /// What `adrp` last put in each register, or zero. An address takes two instructions.
    pages: [u64; 32],
}

impl Decoder {
    pub fn run(&mut self, code: &[u8], start: u64, mut visit: impl FnMut(&Step) -> bool) -> bool {
        let mut address = start;
        for &bytes in code.as_chunks().0 {
            let word = u32::from_le_bytes(bytes);
            let flow = flow(word, address);
            let reference = self.reference(word, address);
            let extension = extension(word);
            let role = role(word);
            if !visit(&Step { address, length: 4, flow, extension, reference, role }) {
                return true;
            }
            address = address.wrapping_add(4);
        }
        false
    }

    fn reference(&mut self, word: u32, address: u64) -> Option<u64> {
        let (target, base) = ((word & 31) as usize, ((word >> 5) & 31) as usize);
        if is_adr(word) {
            let value = adr(word, address);
            let is_page = word >> 31 == 1;
            self.pages[target] = if is_page { value } else { 0 };
            return (!is_page).then_some(value);
        }
        let page = self.pages[base];
        if page == 0 || !(is_add(word) || has_scaled_offset(word)) {
            return None;
        }
        let effect = effect(word, address);
        if effect.writes == bit(word, 0) {
            self.pages[target] = 0;
        }
        Some(page.wrapping_add(effect.place?.offset))
    }
}

fn role(word: u32) -> Role {
    match word {
        NOP => Role::Padding,
        _ if word & 0xffff_f000 == 0xd538_0000 => Role::Query, // mrs from an ID register
        _ if word & 0xffc0_03ff == 0x3940_0210 => Role::LoadsAtomicsFlag, // ldrb w16, [x16, ...]
        _ => Role::Plain,
    }
}

/// The signed field that is `bits` wide from bit `lowest`.
fn signed(word: u32, lowest: u32, bits: u32) -> i64 {
    ((word << (32 - lowest - bits)).cast_signed() >> (32 - bits)).into()
}

fn flow(word: u32, address: u64) -> Flow {
    let target = |lowest, bits| address.wrapping_add_signed(signed(word, lowest, bits) * 4);
    match word {
        _ if word & 0xffff_0000 == 0 => Flow::Trap, // udf
        _ if word & 0x1c00_0000 != 0x1400_0000 => Flow::Next,
        _ if word & 0xfc00_0000 == 0x1400_0000 => Flow::Jump(target(0, 26)), // b
        _ if word & 0xfc00_0000 == 0x9400_0000 => Flow::Call(target(0, 26)), // bl
        _ if word & 0xff00_0000 == 0x5400_0000 => Flow::Branch(target(5, 19)), // b.cond
        _ if word & 0x7e00_0000 == 0x3400_0000 => Flow::Branch(target(5, 19)), // cbz, cbnz
        _ if word & 0x7e00_0000 == 0x3600_0000 => Flow::Branch(target(5, 14)), // tbz, tbnz
        _ if word & 0xfee0_0000 == 0xd600_0000 => Flow::JumpPointer,         // br
        _ if word & 0xfee0_0000 == 0xd620_0000 => Flow::CallPointer,         // blr
        _ if word & 0xfe20_0000 == 0xd600_0000 => Flow::Return,
        _ if word & 0xffe0_0000 == 0xd420_0000 => Flow::Trap, // brk
        _ => Flow::Next,
    }
}

fn is_adr(word: u32) -> bool {
    word & 0x1f00_0000 == 0x1000_0000
}

/// The result of `adr` or `adrp`.
fn adr(word: u32, address: u64) -> u64 {
    let distance = signed(word, 5, 19) * 4 + i64::from((word >> 29) & 3);
    match word >> 31 {
        0 => address.wrapping_add_signed(distance),
        _ => (address & !0xfff).wrapping_add_signed(distance << 12),
    }
}

/// An `add` of a small constant.
fn is_add(word: u32) -> bool {
    word & 0xffc0_0000 == 0x9100_0000
}

fn has_scaled_offset(word: u32) -> bool {
    word & 0x3b00_0000 == 0x3900_0000
}

/// The register whose number starts at bit `lowest`. Number 31 is zero or the stack pointer.
fn bit(word: u32, lowest: u32) -> Registers {
    (1 << ((word >> lowest) & 31)) & !(1 << 31)
}

pub fn effect(word: u32, address: u64) -> Effect {
    let (d, n, m, base) = (bit(word, 0), bit(word, 5), bit(word, 16), Some((word >> 5) & 31));
    let constant = u64::from(word >> 10 & 0xfff);
    let moves = |reads, writes| Effect { reads, writes, ..Effect::default() };
    let points = |base, offset| Effect { place: Place::address(base, offset), ..moves(0, d) };
    let sets_flags = |is_set: bool| if is_set { CONDITION_FLAGS } else { 0 };
    let (arithmetic, logic) = (sets_flags(word >> 29 & 1 == 1), sets_flags(word >> 29 & 3 == 3));
    match word {
        _ if is_adr(word) => points(None, adr(word, address)),
        _ if is_add(word) => points(base, constant),
        _ if word & 0xffc0_0000 == 0xd100_0000 => points(base, constant.wrapping_neg()), // sub
        _ if word & 0xffe0_ffe0 == 0xaa00_03e0 => points(Some(word >> 16 & 31), 0),      // mov
        _ if word & 0x0a00_0000 == 0x0800_0000 => load_or_store(word),
        _ if word & 0x1f00_0000 == 0x1100_0000 => moves(n, d | arithmetic), // add, cmp
        _ if word & 0x1f80_0000 == 0x1200_0000 => moves(n, d | logic),      // and, tst
        _ if word & 0x1f80_0000 == 0x1280_0000 => moves(0, d),              // mov of a constant
        _ if word & 0x7f80_0000 == 0x3300_0000 => moves(n | d, d),          // bfi
        _ if word & 0x1f00_0000 == 0x1300_0000 => moves(n, d),              // shifts, ubfx
        _ if word & 0x1f00_0000 == 0x0a00_0000 => moves(n | m, d | logic),
        _ if word & 0x1f00_0000 == 0x0b00_0000 => moves(n | m, d | arithmetic),
        // These are ccmp and csel, which also stands for cset.
        _ if word & 0x1fe0_0000 == 0x1a40_0000 => moves(n | CONDITION_FLAGS, CONDITION_FLAGS),
        _ if word & 0x1fe0_0000 == 0x1a80_0000 => {
            Effect { is_choice: true, ..moves(n | m | CONDITION_FLAGS, d) }
        }
        _ if word & 0x1e00_0000 == 0x1a00_0000 => moves(n | m, d), // mul, div and the rest
        _ if word & 0xff00_0000 == 0x5400_0000 => moves(CONDITION_FLAGS, 0), // b.cond
        _ if word & 0x7c00_0000 == 0x3400_0000 => moves(d, 0),     // cbz, tbz
        _ if word & 0xfec0_0000 == 0xd600_0000 => Effect { writes: 0, ..points(base, 0) }, // br, blr
        _ if word & 0xfff0_0000 == 0xd530_0000 => moves(0, d),                             // mrs
        _ if word & 0xff20_3c00 == 0x1e20_2000 => moves(0, CONDITION_FLAGS),               // fcmp
        _ => Effect::default(),
    }
}

fn load_or_store(word: u32) -> Effect {
    let (is_vector, is_pair) = (word >> 26 & 1 == 1, word & 0x3800_0000 == 0x2800_0000);
    let (mut values, mut size) = (bit(word, 0), 1 << (word >> 30));
    let mut loads = word >> 22 & 1 == 1;
    let mut offset = 0;
    if is_pair {
        let each = 4 << (word >> 31);
        (values, size, offset) = (values | bit(word, 10), 2 * each, signed(word, 15, 7) * each);
    } else if word & 0x3800_0000 == 0x3800_0000 {
        let has_high_opcode = word >> 23 & 1 == 1;
        // That bit widens a vector to 16 bytes, and makes an integer's load a signed one.
        size = if is_vector && has_high_opcode { 16 } else { size };
        loads |= !is_vector && has_high_opcode;
        if has_scaled_offset(word) {
            offset = i64::from(word >> 10 & 0xfff) * size;
        } else if word >> 21 & 1 == 0 {
            offset = signed(word, 12, 9);
        }
    }
    let values = if is_vector { 0 } else { values };
    let (offset, size) = (offset.cast_unsigned(), size.cast_unsigned());
    Effect {
        reads: if loads { 0 } else { values },
        writes: if loads { values } else { 0 },
        place: Some(Place { base: Some(word >> 5 & 31), offset, size, loads, stores: !loads }),
        is_choice: false,
    }
}
