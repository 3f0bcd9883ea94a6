//! Divides a leg's objects among compile jobs. Each job works the division out for itself, so it
//! depends on nothing but the objects' names.

use std::cmp::Reverse;
use std::str::FromStr;

/// Rough seconds on one core, from real HIP and CUDA builds, by the first text that an object's
/// name contains. A wrong figure only makes the shards less even.
const HOST_COSTS: &[(&str, u64)] = &[
    ("stable-diffusion.cpp.o", 100),
    ("examples/", 12),
    ("/ops.cpp", 10),
    ("stable-diffusion.dir", 8),
    ("repack.cpp", 5),
    (".cpp", 2),
];
/// Likewise, for each GPU target.
const KERNEL_COSTS: &[(&str, u64)] =
    &[("fattn-tile-instance", 28), ("mmq-instance", 22), ("/mmv", 18), ("-instance", 12), ("", 2)];

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// From 1.
    index: usize,
    count: usize,
}

impl Shard {
    /// Hands the costliest object to the least loaded shard until none is left.
    pub fn share(self, mut objects: Vec<String>, gpu_targets: usize) -> Vec<String> {
        objects.sort_by_cached_key(|object| (Reverse(cost(object, gpu_targets)), object.clone()));
        objects.dedup();
        let mut loads = vec![0; self.count];
        objects.retain(|object| {
            let lightest = (0..self.count).min_by_key(|&shard| loads[shard]).unwrap_or(0);
            loads[lightest] += cost(object, gpu_targets);
            lightest + 1 == self.index
        });
        objects
    }
}

fn cost(object: &str, gpu_targets: usize) -> u64 {
    let look_up = |costs: &[(&str, u64)]| {
        costs.iter().find(|(text, _)| object.contains(text)).map_or(1, |&(_, seconds)| seconds)
    };
    if object.contains(".cu.") {
        look_up(KERNEL_COSTS) * gpu_targets.max(1) as u64
    } else {
        look_up(HOST_COSTS)
    }
}

impl FromStr for Shard {
    type Err = String;

    /// `2of8` is for artifact names, which cannot hold a slash.
    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').or_else(|| text.split_once("of"));
        match numbers.map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count @ ..=256))) if (1..=count).contains(&index) => {
                Ok(Self { index, count })
            }
            _ => Err("write INDEX/COUNT, from 1/8 to 8/8 for example".to_owned()),
        }
    }
}
