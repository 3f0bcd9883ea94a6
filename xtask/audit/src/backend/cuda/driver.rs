//! Asks NVIDIA's driver for its version and its GPUs, and knows which driver a build needs.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::backend::Fit;
use crate::backend::driver::{self, Driver, FoundGpu};
use crate::host::process;
use crate::model::{Gfx, Os, Version};

/// The attributes that hold the two digits of a compute capability.
const CAPABILITY: [i32; 2] = [75, 76];

/// Each version of CUDA, and the first driver that supports it.
#[rustfmt::skip]
const FIRST_DRIVERS: &[([u32; 2], u32)] = &[
    ([11, 0], 450), ([12, 0], 525), ([12, 4], 550), ([12, 8], 570), ([13, 0], 580), ([13, 1], 590),
    ([13, 2], 595), ([13, 3], 610),
];

pub fn library(os: Os) -> &'static str {
    if os == Os::Windows { "nvcuda.dll" } else { "libcuda.so.1" }
}

/// The CUDA version that a driver must support to run a build by `toolkit`, and that in words.
pub fn lowest_driver(toolkit: &Version, fit: Option<Fit>) -> (Version, String) {
    let cuda = match toolkit.major() {
        // A driver compiles only the PTX of toolkits that are no newer than itself.
        _ if fit == Some(Fit::Portable) => toolkit.clone(),
        // From 12.8 ggml compresses its kernels, in a form that came with 12.4.
        12 if *toolkit >= Version::new(&[12, 8]) => Version::new(&[12, 4]),
        major => Version::new(&[major, 0]),
    };
    let words = match FIRST_DRIVERS.iter().find(|(version, _)| Version::new(version) == cuda) {
        Some((_, driver)) => format!("NVIDIA driver {driver} or later (CUDA {cuda})"),
        None => format!("an NVIDIA driver for CUDA {cuda} or later"),
    };
    (cuda, words)
}

pub fn ask(driver: &mut Driver) -> Result<()> {
    let started = start(driver);
    // nvidia-smi can still list a GPU that CUDA cannot use, or that a variable hides.
    let mut command = Command::new("nvidia-smi");
    command.args(["--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]);
    let listing = process::capture(command, Some(Duration::from_secs(5)));
    for line in listing.iter().flat_map(|outcome| outcome.stdout.lines()) {
        let [name, capability, rest @ ..] = &Vec::from_iter(line.split(", "))[..] else { continue };
        let Ok(gfx) = capability.parse() else { continue };
        driver.note("release", rest.concat());
        if !driver.is_usable {
            driver.gpus.push(FoundGpu { name: (*name).to_owned(), gfx: Some(gfx) });
        }
    }
    started
}

fn start(driver: &mut Driver) -> Result<()> {
    type Query = unsafe extern "C" fn(&mut i32) -> i32;
    type Attribute = unsafe extern "C" fn(&mut i32, i32, i32) -> i32;
    type Name = unsafe extern "C" fn(*mut u8, i32, i32) -> i32;
    let cuda = driver::open(library(Os::HOST))?;
    // SAFETY: each type is the function's declaration in cuda.h, and the buffer has the stated size.
    unsafe {
        let mut version = 0;
        if cuda.get::<Query>("cuDriverGetVersion")?(&mut version) == 0 {
            driver.note("cuda", format!("{}.{}", version / 1000, version % 1000 / 10));
        }
        driver.note("init", cuda.get::<unsafe extern "C" fn(u32) -> i32>("cuInit")?(0));
        let mut count = 0;
        cuda.get::<Query>("cuDeviceGetCount")?(&mut count);
        for device in 0..count {
            let mut name = [0; 256];
            cuda.get::<Name>("cuDeviceGetName")?(name.as_mut_ptr(), 255, device);
            let mut digits = [0; 2];
            for (digit, attribute) in digits.iter_mut().zip(CAPABILITY) {
                cuda.get::<Attribute>("cuDeviceGetAttribute")?(digit, attribute, device);
            }
            let gfx = Gfx::Nvidia((digits[0] * 10 + digits[1]).cast_unsigned());
            driver.gpus.push(FoundGpu { name: driver::text_in(&name), gfx: Some(gfx) });
        }
        driver.is_usable = count > 0;
    }
    Ok(())
}
