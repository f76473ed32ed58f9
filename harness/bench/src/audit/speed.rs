//! Times the checker on real code, and on ever larger kernels.

use anyhow::Result;
use wavediff_audit::{Function, audit};
use wavediff_isa::code_object::CodeObject;
use wavediff_isa::code_object::bundle::Bundles;
use wavediff_isa::{Isa, Subtarget};

use crate::speed::cpu;

const ROUNDS: usize = 5;

/// The instructions that were checked, and the least CPU time that it took.
fn time(functions: &[Function]) -> Result<(usize, f64)> {
    let (mut instructions, mut least) = (0, f64::MAX);
    for _ in 0..ROUNDS {
        let [start, _] = cpu()?;
        instructions = functions.iter().map(|function| audit(function).instructions).sum();
        least = least.min(cpu()?[0] - start);
    }
    Ok((instructions, least))
}

fn print(what: &str, (instructions, seconds): (usize, f64)) {
    let speed = instructions as f64 / seconds / 1e6;
    println!("{what:28} {instructions:8} instructions, {:7.1} ms, {speed:.1}M/s", seconds * 1e3);
}

/// On one core, decoding included. `library` has offload bundles.
pub fn run(library: &str) -> Result<()> {
    for bundle in Bundles::of(&std::fs::read(library)?)? {
        for entry in bundle?.entries()? {
            let Ok(object) = CodeObject::parse(entry.bytes) else { continue };
            let subtarget = Subtarget::new(&object.target_id.processor, "")?;
            let symbols = wavediff_audit::functions_of(&object, subtarget, false);
            let functions = Vec::from_iter(symbols.iter().map(|symbol| symbol.function));
            if !functions.is_empty() {
                print(&object.target_id.to_string(), time(&functions)?);
            }
        }
    }
    for chip in ["gfx942", "gfx1200"] {
        let subtarget = Subtarget::new(chip, "")?;
        for blocks in [1_000, 10_000, 100_000] {
            let code = kernel(Isa::of(subtarget.target), blocks)?;
            print(&format!("{chip}, {blocks} blocks"), time(&[Function::new(subtarget, &code)])?);
        }
    }
    Ok(())
}

/// Loads stay in flight across its blocks, and each branches to a near one, before or after it.
fn kernel(isa: &'static Isa, blocks: i32) -> Result<Vec<u8>> {
    let load = isa.parse("global_load_dword v0, v[0:1], off")?;
    let words_per_block = 4 + load.size() as i32 / 4;
    let (mut rng, mut code) = (fastrand::Rng::with_seed(1), Vec::new());
    for block in 0..blocks {
        let target = (block + rng.i32(-8..=8)).clamp(0, blocks);
        let (register, scalar) = (rng.u8(8..64), rng.u8(8..64));
        for line in [
            format!("global_load_dword v{register}, v[0:1], off"),
            format!("v_add_f32 v2, s{scalar}, v3"),
            format!("s_add_i32 s{}, s{scalar}, 1", rng.u8(8..64)),
            "s_cmp_eq_u32 s0, s1".into(),
            format!("s_cbranch_scc0 {}", (target - block - 1) * words_per_block),
        ] {
            code.extend(isa.parse(&line)?.bytes());
        }
    }
    code.extend(isa.parse("s_endpgm")?.bytes());
    Ok(code)
}
