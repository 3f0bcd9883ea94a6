//! A 1.7 MB ESRGAN upscaler with seeded random weights: a real computation with no download.

use serde_json::{Map, Value, json};

pub const SCALE: u32 = 4;

const KERNEL_SIDE: usize = 3;
const FEATURES: usize = 64;
const GROWTH: usize = 32;
const COLOURS: usize = 3;

struct Convolution {
    name: String,
    inputs: usize,
    outputs: usize,
    /// Of the weights' deviation, against the one that keeps the signal's strength.
    gain: f32,
    bias: f32,
}

/// The model as a safetensors file.
pub fn upscaler() -> Vec<u8> {
    let mut header = Map::new();
    let mut data = Vec::new();
    let mut add = |name: String, shape: &[usize], values: Vec<f32>| {
        let start = data.len();
        data.extend(values.into_iter().flat_map(|value| half_precision(value).to_le_bytes()));
        header.insert(
            name,
            json!({ "dtype": "F16", "shape": shape, "data_offsets": [start, data.len()] }),
        );
    };
    let mut noise = noise();
    for Convolution { name, inputs, outputs, gain, bias } in convolutions() {
        let fan_in = inputs * KERNEL_SIDE * KERNEL_SIDE;
        let deviation = gain / (fan_in as f32).sqrt();
        let weights = noise.by_ref().take(outputs * fan_in).map(|value| value * deviation);
        add(
            format!("{name}.weight"),
            &[outputs, inputs, KERNEL_SIDE, KERNEL_SIDE],
            weights.collect(),
        );
        add(format!("{name}.bias"), &[outputs], vec![bias; outputs]);
    }
    let header = Value::Object(header).to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
}

/// The bits of the nearest 16-bit float, for a value within that type's range.
fn half_precision(value: f32) -> u16 {
    let sign = u16::from(value.is_sign_negative()) << 15;
    // The exponents of the two types are biased by 127 and 15, and their fractions differ by 13 bits.
    let rebiased = (value.abs() * 2_f32.powi(15 - 127)).to_bits();
    sign | ((rebiased + (1 << 12)) >> 13) as u16
}

fn convolutions() -> Vec<Convolution> {
    let plain = |name: &str, inputs, outputs| Convolution {
        name: name.to_owned(),
        inputs,
        outputs,
        gain: 1.0,
        bias: 0.0,
    };
    let mut layers = vec![plain("conv_first", COLOURS, FEATURES)];
    for block in 1..=3 {
        for (index, outputs) in [GROWTH, GROWTH, GROWTH, GROWTH, FEATURES].into_iter().enumerate() {
            let name = format!("body.0.rdb{block}.conv{}", index + 1);
            layers.push(plain(&name, FEATURES + index * GROWTH, outputs));
        }
    }
    layers.extend(
        ["conv_body", "conv_up1", "conv_up2", "conv_hr"]
            .map(|name| plain(name, FEATURES, FEATURES)),
    );
    // Centred on grey, so that the picture has contrast and is seldom clipped.
    layers.push(Convolution { gain: 0.5, bias: 0.5, ..plain("conv_last", FEATURES, COLOURS) });
    layers
}

/// Uniform values with a deviation of 1, from Marsaglia's xorshift generator.
fn noise() -> impl Iterator<Item = f32> {
    let mut state: u32 = 2_463_534_242;
    std::iter::repeat_with(move || {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        (state as f32 / u32::MAX as f32 - 0.5) * 12_f32.sqrt()
    })
}
