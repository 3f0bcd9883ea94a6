//! Writes random, valid files of each GPU format, each with what a reader should find in it.

use std::collections::BTreeSet;
use std::io::Write;

use fastrand::Rng;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};

use crate::binary::cuda::FatBinary;

type Names = BTreeSet<String>;

/// With the number that an ELF header has for each.
const TARGETS: [(&str, u8); 4] =
    [("gfx90a", 0x3f), ("gfx1030", 0x36), ("gfx1201", 0x4e), ("gfx11-generic", 0x54)];

fn targets(random: &mut Rng) -> Names {
    (0..random.usize(1..4)).map(|_| random.choice(TARGETS).unwrap().0.to_owned()).collect()
}

fn payload(random: &mut Rng) -> Vec<u8> {
    (0..random.usize(1..80)).map(|_| random.u8(..)).collect()
}

pub fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    compress_to_vec(bytes, CompressionLevel::Fastest)
}

/// Several records, with zeros between them.
pub fn section<Fact>(
    random: &mut Rng,
    write: fn(&mut Rng) -> (Vec<u8>, Fact),
) -> (Vec<u8>, Vec<Fact>) {
    let (mut bytes, mut facts) = (Vec::new(), Vec::new());
    for _ in 0..random.usize(1..4) {
        bytes.resize(bytes.len().next_multiple_of(128), 0);
        let (record, fact) = write(random);
        bytes.extend(record);
        facts.push(fact);
    }
    (bytes, facts)
}

pub fn kpack(random: &mut Rng) -> (Vec<u8>, Names) {
    let (targets, is_compressed) = (targets(random), random.bool());
    let mut table = json!({ "gfx_arches": targets, "compression_scheme": "none" });
    let (mut kernels, mut blobs) = ((targets.len() as u32).to_le_bytes().to_vec(), Vec::new());
    for (ordinal, target) in targets.iter().enumerate() {
        let kernel = if is_compressed { zstd(&payload(random)) } else { payload(random) };
        kernels.extend((kernel.len() as u32).to_le_bytes());
        blobs.push(json!({ "offset": 64 + kernels.len(), "size": kernel.len() }));
        kernels.extend(kernel);
        table["toc"]["rocblas#0"][target] = json!({ "type": "hsaco", "ordinal": ordinal });
    }
    if is_compressed {
        table["compression_scheme"] = json!("zstd-per-kernel");
        table["zstd_offset"] = json!(64);
        table["zstd_size"] = json!(kernels.len());
    } else {
        table["blobs"] = json!(blobs);
    }
    let (offset, table) = (64 + kernels.len() as u64, rmp_serde::to_vec(&table).unwrap());
    ([&b"KPAK\x01\0\0\0"[..], &offset.to_le_bytes(), &[0; 48], &kernels, &table].concat(), targets)
}

/// Plain, or in any version of the compressed format.
pub fn offload_bundle(random: &mut Rng) -> (Vec<u8>, Names) {
    const TABLE_SIZE: usize = 256;
    let (targets, mut code) = (targets(random), Vec::new());
    let mut table =
        [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &(targets.len() as u64).to_le_bytes()].concat();
    for target in &targets {
        let features = random.choice(["", ":xnack-"]).unwrap();
        let (id, kernel) =
            (format!("hipv4-amdgcn-amd-amdhsa--{target}{features}"), payload(random));
        let fields = [TABLE_SIZE + code.len(), kernel.len(), id.len()];
        table.extend(fields.iter().flat_map(|field| (*field as u64).to_le_bytes()));
        table.extend(id.bytes());
        code.extend(kernel);
    }
    table.resize(TABLE_SIZE, 0);
    let plain = [table, code].concat();
    match random.u16(0..4) {
        0 => (plain, targets),
        version => (compressed_bundle(&plain, version, random.bool()), targets),
    }
}

fn compressed_bundle(plain: &[u8], version: u16, is_zstd: bool) -> Vec<u8> {
    let stream = if is_zstd { zstd(plain) } else { zlib(plain) };
    let sizes = match version {
        1 => (plain.len() as u32).to_le_bytes().to_vec(),
        2 => [24 + stream.len() as u32, plain.len() as u32].map(u32::to_le_bytes).concat(),
        _ => [32 + stream.len() as u64, plain.len() as u64].map(u64::to_le_bytes).concat(),
    };
    let method = u16::from(is_zstd).to_le_bytes();
    [&b"CCOB"[..], &version.to_le_bytes(), &method, &sizes, &[0; 8], &stream].concat()
}

/// A header, some code, and a table of one section.
pub fn elf_code_object(random: &mut Rng) -> (Vec<u8>, Names) {
    let ((target, number), code) = (random.choice(TARGETS).unwrap(), payload(random));
    let mut header = [0; 64];
    header[..4].copy_from_slice(b"\x7fELF");
    header[40..48].copy_from_slice(&(64 + code.len() as u64).to_le_bytes());
    // The machine, the target, and the counts of segments and of sections.
    (header[18], header[48], header[56], header[60]) = (224, number, 1, 1);
    ([&header[..], &code, &[0; 64]].concat(), Names::from([target.to_owned()]))
}

pub fn fat_binary(random: &mut Rng) -> (Vec<u8>, FatBinary) {
    let (mut entries, mut fact) = (Vec::new(), FatBinary::default());
    for _ in 0..random.usize(1..5) {
        let (is_ptx, capability, code) = (random.bool(), random.u32(50..130), payload(random));
        let mut header = [0; 64];
        (header[0], header[4]) = (if is_ptx { 1 } else { 2 }, 64);
        header[8..16].copy_from_slice(&(code.len() as u64).to_le_bytes());
        header[28..32].copy_from_slice(&capability.to_le_bytes());
        entries.extend([&header[..], &code].concat());
        if is_ptx { &mut fact.ptx } else { &mut fact.native }.insert(capability);
    }
    let size = (entries.len() as u64).to_le_bytes();
    ([&b"\x50\xed\x55\xba\x01\0\x10\0"[..], &size, &entries].concat(), fact)
}

pub fn catalogue(random: &mut Rng, rows: usize) -> (Vec<u8>, Names) {
    let name = |_| format!("TensileLibrary_{}{}", "x".repeat(random.usize(..90)), random.u32(..));
    let parts: Names = (0..rows).map(name).collect();
    let row = |part| json!({ "predicate": value(random, 2), "library": { "value": part } });
    let rows: Vec<Value> = parts.iter().map(row).collect();
    (rmp_serde::to_vec(&json!({ "solutions": [], "library": { "rows": rows } })).unwrap(), parts)
}

/// Numbers, strings and lists of each width that MessagePack tells apart.
fn value(random: &mut Rng, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 5 } else { 7 }) {
        0 => json!(random.choice([None, Some(true), Some(false)])),
        1 => json!(random.u64(..) >> random.u32(..64)),
        2 => json!(random.i64(..) >> random.u32(..64)),
        3 => json!(random.f64()),
        4 => json!("T".repeat(random.choice([0, 5, 20, 40, 300]).unwrap())),
        5 => (0..random.usize(..20)).map(|_| value(random, depth - 1)).collect(),
        _ => (0..random.usize(..20)).map(|key| (key.to_string(), value(random, 0))).collect(),
    }
}
