//! Square RGB pictures, and how far two of them differ.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Serialize;

const CHANNELS: usize = 3;

pub struct Picture {
    pub side: u32,
    samples: Vec<u8>,
}

/// On a scale of 0 to 255.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Difference {
    pub mean: f64,
    pub most: u8,
}

impl Picture {
    /// Two gradients and a chequerboard, so that there are both smooth areas and edges.
    pub fn test_card(side: u32) -> Self {
        let ramp = |position: u32| (position * 255 / side) as u8;
        let pixel = |x: u32, y: u32| {
            [ramp(x), ramp(y), if (x / 8 + y / 8).is_multiple_of(2) { 0 } else { 255 }]
        };
        Self {
            side,
            samples: (0..side * side).flat_map(|at| pixel(at % side, at / side)).collect(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let mut decoder = png::Decoder::new(BufReader::new(File::open(path)?));
        decoder.set_transformations(png::Transformations::normalize_to_color8());
        let mut reader = decoder.read_info()?;
        let mut bytes = vec![0; reader.output_buffer_size().unwrap_or_default()];
        let frame = reader.next_frame(&mut bytes)?;
        let channels = frame.color_type.samples();
        ensure!(
            frame.width == frame.height && channels >= CHANNELS,
            "it is no square colour picture"
        );
        let samples = bytes.chunks_exact(channels).flat_map(|pixel| &pixel[..CHANNELS]);
        Ok(Self { side: frame.width, samples: samples.copied().collect() })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let mut encoder = png::Encoder::new(File::create(path)?, self.side, self.side);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.samples)?;
        Ok(writer.finish()?)
    }

    /// The mean distance of a sample from its colour's mean. A picture of one colour has none.
    pub fn contrast(&self) -> f64 {
        let spread = |channel: usize| {
            let samples = || {
                self.samples.iter().skip(channel).step_by(CHANNELS).map(|&sample| f64::from(sample))
            };
            let centre = mean(samples());
            mean(samples().map(|sample| (sample - centre).abs()))
        };
        mean((0..CHANNELS).map(spread))
    }

    pub fn difference(&self, other: &Self) -> Difference {
        let distances =
            || self.samples.iter().zip(&other.samples).map(|(ours, &theirs)| ours.abs_diff(theirs));
        Difference { mean: mean(distances().map(f64::from)), most: distances().max().unwrap_or(0) }
    }
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1);
    values.sum::<f64>() / count as f64
}
