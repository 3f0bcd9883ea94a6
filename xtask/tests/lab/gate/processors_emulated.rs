//! `gate --run` under qemu-user, with a ggml that is just large enough to choose and multiply.

use xtask::audit::gate::Rule;

use crate::harness::Run;
use crate::workbench::*;

const GGML: &str = r#"
    #include <dlfcn.h>
    #include <glob.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    static float tensors[3][4096], (**device)(float *, float *); static int count;
    void ggml_backend_load_all_from_path(const char *folder) {
        char pattern[4096]; glob_t found; int best = 0;
        sprintf(pattern, "%s/libggml-cpu-*.so", folder); glob(pattern, 0, 0, &found);
        for (int i = 0; i < found.gl_pathc; i++) {
            void *plugin = dlopen(found.gl_pathv[i], RTLD_NOW);
            int score = ((int (*)())dlsym(plugin, "ggml_backend_score"))();
            if (score > best) best = score, device = ((void *(*)())dlsym(plugin, "ggml_backend_init"))();
        }
    }
    void *ggml_backend_init_by_name() { return device; }
    void *ggml_backend_get_device() { return device; }
    void *ggml_init() { count = 0; return tensors; }
    void *ggml_new_tensor_2d() { return tensors[count++]; }
    void *ggml_mul_mat() { return tensors[2]; }
    void *ggml_new_graph() { return tensors; }
    void *ggml_backend_alloc_ctx_tensors() { return tensors; }
    void ggml_build_forward_expand() {}
    long ggml_quantize_chunk(int type, void *from, void *to, long start, long rows, long length) {
        memcpy(to, from, rows * length * 4); return rows * length * 4;
    }
    void ggml_backend_tensor_set(void *tensor, void *data, long at, long size) { memcpy(tensor, data, size); }
    void ggml_backend_tensor_get(void *tensor, void *data, long at, long size) { memcpy(data, tensor, size); }
    int ggml_backend_graph_compute() {
        for (int i = 0; i < 64; i++) tensors[2][i] = (*device)(tensors[0] + i % 8 * 256, tensors[1] + i / 8 * 256);
        return 0;
    }
"#;

const LEG: &str = "linux-x64-cpu --run";
const PROGRAM: &str = r#"int puts(); void *ggml_init(); const char *volatile entry = "ggml_backend_init";
    int main(void) { puts("stable-diffusion.cpp"); return !ggml_init(); }"#;

fn bundle() -> Workbench {
    let bench = Workbench::new();
    bench.library("bundle/libggml.so", GGML, "");
    bench.programs(ELF, PROGRAM, &format!("{ORIGIN} bundle/libggml.so"));
    variant(&bench, "x64", "1", "");
    variant(&bench, "haswell", "2 * HAS(\"avx2\")", "");
    bench
}

/// `last` is a statement that runs at the end of each dot product.
fn variant(bench: &Workbench, name: &str, score: &str, last: &str) {
    let code = format!(
        "#define HAS(feature) (__builtin_cpu_init(), !!__builtin_cpu_supports(feature))
        static float dot(float *a, float *b) {{ float sum = 0; for (int i = 0; i < 256; i++) sum += a[i] * b[i]; {last}; return sum; }}
        static void *device = dot; void *ggml_backend_init(void) {{ return &device; }}
        int ggml_backend_score(void) {{ return {score}; }}"
    );
    bench.library(&format!("bundle/libggml-cpu-{name}.so"), &code, "");
}

fn notes(verdict: &Verdict) -> String {
    verdict.json["notes"].to_string()
}

#[test]
fn each_processor_gets_its_variant_and_computes() {
    let notes = notes(&bundle().gate(LEG).passes_clean());
    for text in ["the first x86-64 (libggml-cpu-x64.so)", "Haswell (libggml-cpu-haswell.so)"] {
        assert!(notes.contains(text), "{notes}");
    }
}

#[test]
fn a_wrong_score_or_a_wrong_product_is_found() {
    let bench = bundle();
    variant(&bench, "haswell", "2", "");
    bench
        .gate(LEG)
        .fails(Rule::CpuBaseline, "chooses libggml-cpu-haswell.so and not libggml-cpu-x64.so");
    variant(&bench, "haswell", "2 * HAS(\"avx2\")", "sum /= 2");
    bench
        .gate(LEG)
        .fails(Rule::CpuBaseline, "on Haswell, emulated by qemu, its ggml fails: a product");
}

#[test]
fn a_test_of_the_wrong_feature_is_found_by_running() {
    let bench = bundle();
    variant(&bench, "x64", "1", "if (HAS(\"sse2\")) __asm__(\"vzeroupper\")");
    bench.gate("linux-x64-cpu").passes_clean();
    bench.gate(LEG).fails(Rule::CpuBaseline, "on the first x86-64");
}

#[test]
fn each_processor_that_was_not_emulated_is_listed_as_not_checked() {
    let bench = bundle();
    let with_own_path = || {
        let arguments = ["gate", "bundle", "--leg", "linux-x64-cpu", "--run", "--json"];
        Verdict::of(Run::of(bench.command(&arguments).env("PATH", bench.path("bin"))))
            .passes_clean()
    };
    assert!(!bench.gate(LEG).json["not_checked"].to_string().contains("processors"));
    with_own_path().leaves_unchecked("running it on older processors: install qemu-user");

    let qemu = which::which("qemu-x86_64").unwrap();
    let old = r#"[ "$1" = --version ] && echo "qemu-x86_64 version 6.2.0" && exit"#;
    bench.write("bin/qemu-x86_64", format!("#!/bin/sh\n{old}\nexec {} \"$@\"\n", qemu.display()));
    bench.tool("chmod +x bin/qemu-x86_64");
    with_own_path()
        .notes("Nehalem")
        .leaves_unchecked("running it on Sandy Bridge: that needs qemu 7.2")
        .leaves_unchecked("running it on Haswell: that needs qemu 7.2");

    variant(&bench, "skylakex", "3 * HAS(\"avx512f\")", "");
    bench.gate(LEG).passes_clean().leaves_unchecked("the CPU variants skylakex");
}

#[test]
fn only_a_stranger_s_name_can_excuse_it_from_emulation() {
    let bench = bundle();
    bench.tool("mv bundle tool-avx512");
    let stranger = bench.judge("gate tool-avx512 --run").passes_clean();
    assert!(stranger.leaves_unchecked("qemu cannot emulate").json["cpu_baseline"].is_null());
    bench.judge(&format!("gate tool-avx512 --leg {LEG}")).passes_clean().notes("Haswell");
}
