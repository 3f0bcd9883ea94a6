//! Checks a Mach-O code signature as the kernel does: by the hash of every page. Who signed it
//! plays no part, since the linker's ad hoc signature is enough to run.

use anyhow::{Result, bail, ensure};
use object::read::macho::CodeDirectory;
use object::{BigEndian, Endianness, macho};

use super::{fields, hash};

pub fn verify(image: &[u8], command: &macho::LinkeditDataCommand<Endianness>) -> Result<()> {
    let signed_size = command.dataoff.get(Endianness::Little).into();
    let signed = fields::slice(image, 0, signed_size)?;
    // A later directory repeats the first with a stronger hash, which the kernel prefers.
    let mut strongest = None;
    let mut blobs = command.code_signature(Endianness::Little, image)?.blobs();
    while let Some(blob) = blobs.next()? {
        strongest = blob.code_directory()?.or(strongest);
    }
    match strongest {
        Some(directory) => verify_pages(signed, &directory),
        None => bail!("its code signature lists no hashes"),
    }
}

fn verify_pages(signed: &[u8], directory: &CodeDirectory<'_>) -> Result<()> {
    let header = directory.header();
    let algorithm = match header.hash_type {
        macho::CS_HASHTYPE_SHA1 => hash::SHA1,
        macho::CS_HASHTYPE_SHA256 | macho::CS_HASHTYPE_SHA256_TRUNCATED => hash::SHA256,
        macho::CS_HASHTYPE_SHA384 => hash::SHA384,
        other => bail!("its code signature uses the unknown hash type {}", other.0),
    };
    ensure!(
        (12..=16).contains(&header.page_size) && header.hash_size >= 20,
        "its code signature has an impossible page or hash size"
    );
    let pages = signed.chunks(1 << header.page_size);
    ensure!(
        directory.code_limit() == signed.len() as u64
            && header.n_code_slots.get(BigEndian) as usize == pages.len(),
        "its code signature does not cover the file"
    );
    for (index, page) in (0..).zip(pages) {
        ensure!(
            algorithm(&[page]).starts_with(directory.code_hash(index)?),
            "page {index} was changed after the code signature was made"
        );
    }
    Ok(())
}
