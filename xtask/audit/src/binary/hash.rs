//! The hash functions that code signatures use.

use sha2::Digest;

/// Hashes some stretches of a file as one.
pub type Algorithm = fn(&[&[u8]]) -> Vec<u8>;

pub const SHA1: Algorithm = hash::<sha1::Sha1>;
pub const SHA256: Algorithm = hash::<sha2::Sha256>;
pub const SHA384: Algorithm = hash::<sha2::Sha384>;
pub const SHA512: Algorithm = hash::<sha2::Sha512>;

fn hash<Hasher: Digest>(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().fold(Hasher::new(), Hasher::chain_update).finalize().to_vec()
}
