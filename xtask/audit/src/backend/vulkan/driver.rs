//! Asks the Vulkan loader for its devices.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use anyhow::Result;

use crate::backend::driver::{self, Driver, FoundGpu};
use crate::model::Os;

type Handle = *mut c_void;

/// ggml asks for Vulkan 1.2.
const API_VERSION: u64 = 1 << 22 | 2 << 12;
const DEVICE_TYPE_CPU: u32 = 4;
const MOST_DEVICES: usize = 64;

/// `VkPhysicalDeviceProperties`, with room for the limits that follow the name.
#[repr(C, align(8))]
struct Properties {
    api_version: u32,
    ids: [u32; 3],
    kind: u32,
    name: [u8; 2048],
}

pub fn ask(driver: &mut Driver) -> Result<()> {
    type Create = unsafe extern "C" fn(&[u64; 8], *const c_void, &mut Handle) -> i32;
    type List = unsafe extern "C" fn(Handle, &mut u32, *mut Handle) -> i32;
    type Describe = unsafe extern "C" fn(Handle, &mut Properties);
    let name = if Os::HOST == Os::Windows { "vulkan-1.dll" } else { "libvulkan.so.1" };
    let loader = driver::open(name)?;
    // `VkApplicationInfo` and `VkInstanceCreateInfo` as words, since nearly all their fields are zero.
    let application = [0, 0, 0, 0, 0, API_VERSION << 32];
    let request = [1, 0, 0, application.as_ptr() as u64, 0, 0, 0, 0];
    let mut instance = null_mut();
    let mut devices = [null_mut(); MOST_DEVICES];
    let mut count = MOST_DEVICES as u32;
    // SAFETY: each type is the function's declaration in vulkan_core.h, and `count` is the list's size.
    unsafe {
        let result = loader.get::<Create>("vkCreateInstance")?(&request, null(), &mut instance);
        driver.note("init", result);
        let list = loader.get::<List>("vkEnumeratePhysicalDevices")?;
        if result < 0 || list(instance, &mut count, devices.as_mut_ptr()) < 0 {
            return Ok(());
        }
        for &device in &devices[..count as usize] {
            let mut found = Properties { api_version: 0, ids: [0; 3], kind: 0, name: [0; 2048] };
            loader.get::<Describe>("vkGetPhysicalDeviceProperties")?(device, &mut found);
            let name = driver::text_in(&found.name);
            if found.kind == DEVICE_TYPE_CPU {
                driver.note("software", name);
            } else if u64::from(found.api_version) < API_VERSION {
                driver.note("outdated", name);
            } else {
                driver.gpus.push(FoundGpu { name, gfx: None });
            }
        }
    }
    // A driver whose manifest is in two folders lists its GPU twice.
    driver.gpus.dedup_by(|one, other| one.name == other.name);
    driver.is_usable = !driver.gpus.is_empty();
    Ok(())
}
