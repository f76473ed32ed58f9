//! Compiles the library that `src/fork_server.rs` embeds. Stable cargo cannot depend on a cdylib.

use std::env;
use std::process::Command;

const SOURCE: &str = "preload/fork_server.rs";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let variable = |name| env::var(name).expect("cargo sets it");
    let status = Command::new(variable("RUSTC"))
        .args([SOURCE, "--crate-type=cdylib", "--edition=2024"])
        .args(["-Copt-level=s", "-Cpanic=abort", "-Cstrip=symbols"])
        .args(["--target", &variable("TARGET"), "--out-dir", &variable("OUT_DIR")])
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .status();
    assert!(status.expect("rustc runs").success(), "{SOURCE} does not compile");
}
