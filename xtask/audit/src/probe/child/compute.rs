//! Has a shared ggml multiply two small matrices on one device, and says which of its files did it.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};

use super::Libraries;
use super::ggml::{ContextParameters, Pointer, c_path, functions};

const F32: c_int = 0;
/// Each of these types has kernels of its own in every variant.
const WEIGHT_TYPES: [(c_int, &str); 4] = [(F32, "f32"), (1, "f16"), (2, "q4_0"), (8, "q8_0")];
const ROW_LENGTH: usize = 256;
const ROWS: usize = 8;
/// Quantising changes each product by far less than this share of it.
const TOLERANCE: f32 = 0.02;

functions!(Registry {
    ggml_backend_load_all_from_path(*const c_char);
    ggml_backend_init_by_name(*const c_char, *const c_char) -> Pointer;
});

functions!(Linked {
    ggml_backend_cpu_init() -> Pointer;
});

functions!(Ggml {
    ggml_init(ContextParameters) -> Pointer;
    ggml_new_tensor_2d(Pointer, c_int, i64, i64) -> Pointer;
    ggml_mul_mat(Pointer, Pointer, Pointer) -> Pointer;
    ggml_new_graph(Pointer) -> Pointer;
    ggml_build_forward_expand(Pointer, Pointer);
    ggml_quantize_chunk(c_int, *const f32, Pointer, i64, i64, i64, *const f32) -> usize;
    ggml_backend_get_device(Pointer) -> Pointer;
    ggml_backend_alloc_ctx_tensors(Pointer, Pointer) -> Pointer;
    ggml_backend_tensor_set(Pointer, *const c_void, usize, usize);
    ggml_backend_tensor_get(Pointer, Pointer, usize, usize);
    ggml_backend_graph_compute(Pointer, Pointer) -> c_int;
});

/// Returns the path of the file that holds the device's backend, or `None` if ggml's functions are
/// not exported. Without a `plugin_folder` the backend is one that is linked in.
pub fn multiply(
    libraries: &Libraries,
    plugin_folder: Option<&Path>,
    device: &str,
) -> Result<Option<String>> {
    let Ok(ggml) = Ggml::find(libraries) else { return Ok(None) };
    // SAFETY: the texts are C strings, and a backend's parameters may be null.
    let backend = unsafe {
        match (Registry::find(libraries), Linked::find(libraries)) {
            (_, Ok(linked)) if plugin_folder.is_none() && device == "CPU" => {
                (linked.ggml_backend_cpu_init)()
            }
            (Ok(registry), _) => {
                if let Some(folder) = plugin_folder {
                    (registry.ggml_backend_load_all_from_path)(c_path(folder)?.as_ptr());
                }
                (registry.ggml_backend_init_by_name)(CString::new(device)?.as_ptr(), null())
            }
            _ => return Ok(None),
        }
    };
    ensure!(!backend.is_null(), "ggml finds no {device} backend");
    // All are positive, so that no sum is near zero, and each weight is exact in four bits.
    let weights = Vec::from_iter((0..ROWS * ROW_LENGTH).map(|index| (index * 7 % 9) as f32));
    let input =
        Vec::from_iter((0..ROWS * ROW_LENGTH).map(|index| (index % 5 + index / ROW_LENGTH) as f32));
    let expected = product(&weights, &input);
    for (kind, name) in WEIGHT_TYPES {
        for (got, expected) in ggml.product(backend, kind, &weights, &input)?.iter().zip(&expected)
        {
            let is_close = (got - expected).abs() <= TOLERANCE * expected;
            ensure!(is_close, "a product with {name} weights is {got}, and should be {expected}");
        }
    }
    // SAFETY: the backend is this ggml's.
    Ok(Some(file_that_holds(unsafe { (ggml.ggml_backend_get_device)(backend) })))
}

fn product(weights: &[f32], input: &[f32]) -> Vec<f32> {
    let dot = |one: &[f32], other: &[f32]| one.iter().zip(other).map(|(a, b)| a * b).sum();
    let rows = input.chunks(ROW_LENGTH);
    rows.flat_map(|row| weights.chunks(ROW_LENGTH).map(move |column| dot(column, row))).collect()
}

impl Ggml {
    fn product(
        &self,
        backend: Pointer,
        kind: c_int,
        weights: &[f32],
        input: &[f32],
    ) -> Result<Vec<f32>> {
        let (length, rows) = (ROW_LENGTH as i64, ROWS as i64);
        let (mut packed, mut result) = (vec![0_f32; weights.len()], vec![0_f32; ROWS * ROWS]);
        let parameters =
            ContextParameters { mem_size: 1 << 20, mem_buffer: null_mut(), no_alloc: true };
        // SAFETY: each buffer is as large as its tensor, since no type here is wider than f32.
        unsafe {
            let context = (self.ggml_init)(parameters);
            ensure!(!context.is_null(), "ggml_init failed");
            let [left, right] =
                [kind, F32].map(|kind| (self.ggml_new_tensor_2d)(context, kind, length, rows));
            let product = (self.ggml_mul_mat)(context, left, right);
            let graph = (self.ggml_new_graph)(context);
            (self.ggml_build_forward_expand)(graph, product);
            let buffer = (self.ggml_backend_alloc_ctx_tensors)(context, backend);
            ensure!(!buffer.is_null(), "ggml cannot allocate three small tensors");
            let packed = packed.as_mut_ptr().cast();
            let size =
                (self.ggml_quantize_chunk)(kind, weights.as_ptr(), packed, 0, rows, length, null());
            (self.ggml_backend_tensor_set)(left, packed, 0, size);
            (self.ggml_backend_tensor_set)(right, input.as_ptr().cast(), 0, size_of_val(input));
            let status = (self.ggml_backend_graph_compute)(backend, graph);
            ensure!(status == 0, "ggml fails to multiply, with status {status}");
            (self.ggml_backend_tensor_get)(
                product,
                result.as_mut_ptr().cast(),
                0,
                size_of_val(&result[..]),
            );
        }
        Ok(result)
    }
}

/// The CPU device is a static variable, so its address tells which variant ggml chose.
#[cfg(unix)]
fn file_that_holds(device: Pointer) -> String {
    // SAFETY: the structure holds only pointers, and its name stays null if the lookup fails.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(device, &raw mut info);
        super::text(info.dli_fname)
    }
}

/// Only the emulation of Linux bundles uses the answer.
#[cfg(not(unix))]
fn file_that_holds(_: Pointer) -> String {
    String::new()
}
