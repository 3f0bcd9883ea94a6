//! Divides a leg's objects among compile jobs. Each job works the division out for itself, from the
//! same timings.

use std::fmt;
use std::str::FromStr;

use super::Forecast;

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// From 1.
    index: usize,
    count: usize,
}

impl Shard {
    /// Hands each of the sorted objects to the least loaded shard.
    ///
    /// Those that should be cached are divided apart from the rest, so that the shards are even
    /// whether or not the cache has them.
    pub fn share(self, mut objects: Vec<String>, forecast: &Forecast) -> Vec<String> {
        let mut loads = [vec![0.0_f64; self.count], vec![0.0; self.count]];
        objects.retain(|object| {
            let loads = &mut loads[usize::from(forecast.is_cached(object))];
            let lightest = (0..self.count).min_by(|&a, &b| loads[a].total_cmp(&loads[b]));
            let lightest = lightest.unwrap_or(0);
            loads[lightest] += forecast.seconds(object);
            lightest + 1 == self.index
        });
        objects
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}of{}", self.index, self.count)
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
