//! Asks a shared ggml for its devices, and which weight types each of them can multiply.
//!
//! Tensors stay opaque pointers, since their layout differs from one ggml to the next.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};

use super::{Libraries, text};
use crate::host::files;
use crate::probe::device::{Device, WeightType};

pub type Pointer = *mut c_void;

const F32: c_int = 0;
/// Well beyond the 42 types of mid-2026.
const MOST_TYPES: c_int = 128;
/// Indices and intermediate results, in which no model stores its weights.
const NOT_WEIGHTS: [&str; 6] = ["f64", "i16", "i32", "i64", "q8_1", "q8_K"];
/// A multiple of every block size.
const ROW_LENGTH: i64 = 1024;
const ROWS: i64 = 64;
const INT8_GROUP_SIZE: c_int = 256;
/// For the descriptions of tensors. Their data is never allocated.
const CONTEXT_BYTES: usize = 4 << 20;

#[repr(C)]
pub struct ContextParameters {
    pub mem_size: usize,
    pub mem_buffer: Pointer,
    pub no_alloc: bool,
}

#[repr(C)]
struct GgufParameters {
    no_alloc: bool,
    context: *mut Pointer,
}

/// Declares a struct of C functions that are looked up by name.
macro_rules! functions {
    ($table:ident { $($name:ident($($argument:ty),*) $(-> $result:ty)?;)* }) => {
        struct $table {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl $table {
            fn find(libraries: &Libraries) -> Result<Self> {
                // SAFETY: each type is the function's declaration in ggml's headers.
                Ok(Self { $($name: unsafe { libraries.function(stringify!($name)) }?,)* })
            }
        }
    };
}
pub(super) use functions;

functions!(Ggml {
    ggml_backend_load_all_from_path(*const c_char);
    ggml_backend_dev_count() -> usize;
    ggml_backend_dev_get(usize) -> Pointer;
    ggml_backend_dev_name(Pointer) -> *const c_char;
    ggml_backend_dev_description(Pointer) -> *const c_char;
    ggml_backend_dev_supports_op(Pointer, Pointer) -> bool;
    ggml_init(ContextParameters) -> Pointer;
    ggml_new_tensor_2d(Pointer, c_int, i64, i64) -> Pointer;
    ggml_mul_mat(Pointer, Pointer, Pointer) -> Pointer;
    ggml_type_name(c_int) -> *const c_char;
    gguf_init_from_file(*const c_char, GgufParameters) -> Pointer;
});

// Only in the fork of ggml that current stable-diffusion.cpp uses.
functions!(Int8 {
    ggml_quantize_i8_convrot(Pointer, Pointer, c_int) -> Pointer;
    ggml_mul_mat_i8_tensorwise(Pointer, Pointer, Pointer, Pointer, Pointer, c_int) -> Pointer;
});

/// The operations that a device must all support in order to multiply by one type of weight.
struct Multiplication {
    type_name: String,
    operations: Vec<Pointer>,
}

pub fn is_exported(libraries: &Libraries) -> bool {
    Ggml::find(libraries).is_ok()
}

/// Without a `plugin_folder`, ggml looks where it does by default: beside the running program.
pub fn devices(libraries: &Libraries, plugin_folder: Option<&Path>) -> Result<Vec<Device>> {
    let ggml = Ggml::find(libraries)?;
    let multiplications = ggml.multiplications(Int8::find(libraries).ok().as_ref())?;
    let folder = plugin_folder.map(c_path).transpose()?;
    // SAFETY: the path is null or a C string, and each index is below ggml's own count.
    let devices: Vec<Pointer> = unsafe {
        (ggml.ggml_backend_load_all_from_path)(
            folder.as_ref().map_or(null(), |path| path.as_ptr()),
        );
        (0..(ggml.ggml_backend_dev_count)())
            .map(|index| (ggml.ggml_backend_dev_get)(index))
            .collect()
    };
    Ok(devices.into_iter().map(|device| ggml.describe(device, &multiplications)).collect())
}

impl Ggml {
    fn describe(&self, device: Pointer, multiplications: &[Multiplication]) -> Device {
        // SAFETY: the device and the tensors come from this ggml, and are never freed.
        unsafe {
            let supports =
                |&operation: &Pointer| (self.ggml_backend_dev_supports_op)(device, operation);
            let weight_types = multiplications.iter().map(|multiplication| WeightType {
                name: multiplication.type_name.clone(),
                supported: multiplication.operations.iter().all(supports),
            });
            Device {
                name: text((self.ggml_backend_dev_name)(device)),
                description: text((self.ggml_backend_dev_description)(device)),
                weight_types: weight_types.collect(),
            }
        }
    }

    fn multiplications(&self, int8: Option<&Int8>) -> Result<Vec<Multiplication>> {
        let parameters =
            ContextParameters { mem_size: CONTEXT_BYTES, mem_buffer: null_mut(), no_alloc: true };
        // SAFETY: the parameters have ggml's layout.
        let context = unsafe { (self.ggml_init)(parameters) };
        ensure!(!context.is_null(), "ggml_init failed");
        let multiplication = |kind: c_int| {
            // SAFETY: ggml knows this type, and the shapes are ones that can be multiplied.
            unsafe {
                let type_name = text((self.ggml_type_name)(kind));
                let tensor =
                    |kind, length, rows| (self.ggml_new_tensor_2d)(context, kind, length, rows);
                let (weights, input) =
                    (tensor(kind, ROW_LENGTH, ROWS), tensor(F32, ROW_LENGTH, ROWS));
                let operations = match int8 {
                    Some(int8) if type_name == "i8" => {
                        int8.operations(context, weights, input, tensor(F32, ROWS, 1))
                    }
                    _ => vec![(self.ggml_mul_mat)(context, weights, input)],
                };
                Multiplication { type_name, operations }
            }
        };
        let all = self.known_types()?.into_iter().map(multiplication);
        Ok(all.filter(|product| !NOT_WEIGHTS.contains(&&*product.type_name)).collect())
    }

    /// ggml does not export its number of types, and aborts or reads past its table when given
    /// an unknown one. Only its model reader returns an error for one.
    fn known_types(&self) -> Result<Vec<c_int>> {
        let scratch = tempfile::tempdir()?;
        let model = scratch.path().join("model.gguf");
        let name = c_path(&model)?;
        let mut known = Vec::new();
        for kind in 0..MOST_TYPES {
            files::write(&model, model_with_one_tensor(kind))?;
            let parameters = GgufParameters { no_alloc: true, context: null_mut() };
            // SAFETY: the name is a C string, and the parameters have ggml's layout.
            if !unsafe { (self.gguf_init_from_file)(name.as_ptr(), parameters) }.is_null() {
                known.push(kind);
            }
        }
        ensure!(known.contains(&F32), "its ggml reads no GGUF file of version 3");
        Ok(known)
    }
}

impl Int8 {
    /// # Safety
    ///
    /// The tensors must belong to `context`, with one scale for each row of the I8 weights.
    unsafe fn operations(
        &self,
        context: Pointer,
        weights: Pointer,
        input: Pointer,
        scales: Pointer,
    ) -> Vec<Pointer> {
        // SAFETY: the caller vouches for the tensors, and the bias is optional.
        unsafe {
            let packed = (self.ggml_quantize_i8_convrot)(context, input, INT8_GROUP_SIZE);
            let multiply = self.ggml_mul_mat_i8_tensorwise;
            vec![packed, multiply(context, weights, packed, scales, null_mut(), INT8_GROUP_SIZE)]
        }
    }
}

fn model_with_one_tensor(kind: c_int) -> Vec<u8> {
    let (version, tensors, metadata_entries) = (3_u32, 1_u64, 0_u64);
    let (name, dimensions, offset) = (b"w", 1_u32, 0_u64);
    let widest_row = [0; ROW_LENGTH as usize * size_of::<f64>()];
    let parts: [&[u8]; _] = [
        b"GGUF",
        &version.to_le_bytes(),
        &tensors.to_le_bytes(),
        &metadata_entries.to_le_bytes(),
        &(name.len() as u64).to_le_bytes(),
        name,
        &dimensions.to_le_bytes(),
        &ROW_LENGTH.to_le_bytes(),
        &kind.to_le_bytes(),
        &offset.to_le_bytes(),
        &widest_row,
    ];
    parts.concat()
}

/// ggml takes UTF-8 on every system.
pub fn c_path(path: &Path) -> Result<CString> {
    Ok(CString::new(path.to_string_lossy().as_bytes())?)
}
