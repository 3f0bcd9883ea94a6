//! What a bundle promises, and the names in which it says so. Plain data.

mod gfx;
mod names;
mod platform;
pub mod project;
mod promise;
mod strings;
pub mod tree;
mod version;

pub use self::gfx::{Gfx, GpuCode};
pub use self::names::{Repository, Tag, is_plain};
pub use self::platform::{Arch, Backend, Os};
pub use self::project::{ArchiveFormat, Project};
pub use self::promise::{CpuBaseline, Floor, Product, Profile, Promise, Runtime};
pub use self::strings::{Feature, Scope, Severity, SourceText, StringRule};
pub use self::version::Version;

/// GitHub refuses a release asset of this size or more.
pub const ASSET_LIMIT: u64 = 2 << 30;
/// The name of each asset that the tool builds ends in one of these.
pub const ASSET_ENDINGS: [&str; 4] = [".zip", ".sdlib", ".tar.gz", ".tar.xz"];
