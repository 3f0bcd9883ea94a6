//! Who compiles what, and in which order, so that the last compiler ends as early as it can.

mod forecast;
pub(super) mod jobs;
pub(super) mod measure;
mod shard;

pub use self::forecast::{Forecast, Workload};
pub use self::shard::Shard;
