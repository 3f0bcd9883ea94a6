//! Finds this machine's AMD GPUs, without an installed ROCm.

use std::path::Path;

use anyhow::Result;

use crate::backend::driver::{self, Driver, FoundGpu};
use crate::host::files;
use crate::model::{Gfx, Os};

pub fn ask(driver: &mut Driver) -> Result<()> {
    match Os::HOST {
        Os::Windows => ask_hip(driver)?,
        _ => read_topology(Path::new("/sys/class/kfd/kfd/topology/nodes"), driver),
    }
    driver.is_usable = !driver.gpus.is_empty();
    Ok(())
}

/// Reads Linux's list of AMD GPUs. It gives gfx90a as 90010: the major version, then two decimal
/// digits each for the minor version and the stepping.
pub fn read_topology(topology: &Path, driver: &mut Driver) {
    // Without the driver, or without the right to ask it, no GPU can be used.
    let mut nodes = files::list(topology).unwrap_or_default();
    // HIP numbers the GPUs in the order of the nodes' numbers.
    nodes.sort_by_key(|node| files::name(node).parse::<u32>().ok());
    for node in nodes {
        let properties = files::read_text(&node.join("properties")).unwrap_or_default();
        let value = properties.lines().find_map(|line| line.strip_prefix("gfx_target_version "));
        // The processor is a node too, with the number 0.
        let Some(Ok(number @ 1..)) = value.map(|text| text.trim().parse::<u32>()) else { continue };
        let gfx = format!("gfx{}{:x}{:x}", number / 10000, number / 100 % 100, number % 100);
        driver.note(&gfx, &properties);
        driver.gpus.push(FoundGpu { name: "AMD GPU".to_owned(), gfx: gfx.parse().ok() });
    }
}

/// AMD's driver for Windows installs HIP itself.
fn ask_hip(driver: &mut Driver) -> Result<()> {
    type Properties = unsafe extern "C" fn(*mut u64, i32) -> i32;
    let hip = driver::open("amdhip64_7.dll").or_else(|_| {
        driver.note("hip", "older than 7");
        driver::open("amdhip64_6.dll")
    })?;
    let mut count = 0;
    // SAFETY: each type is the function's declaration, and the buffer is larger than hipDeviceProp_t.
    unsafe {
        hip.get::<unsafe extern "C" fn(&mut i32) -> i32>("hipGetDeviceCount")?(&mut count);
        for device in 0..count {
            let mut words = [0; 512];
            hip.get::<Properties>("hipGetDevicePropertiesR0600")?(words.as_mut_ptr(), device);
            // The structure starts with the name, and its only other text is the target.
            let bytes = words.map(u64::to_ne_bytes).concat();
            let gfx = Gfx::named_in(&String::from_utf8_lossy(&bytes));
            driver.gpus.push(FoundGpu { name: driver::text_in(&bytes), gfx });
        }
    }
    Ok(())
}
