//! Who compiles what, and in which order, so that the last compiler ends as early as it can.

pub(super) mod jobs;
pub(super) mod shard;
pub(super) mod times;
