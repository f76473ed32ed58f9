//! Prints the simulator's speed, the time that a comparison takes, and the opcodes that it lacks.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use wavediff_isa::{CHIPS, Instruction, Isa, Target};
use wavediff_sim::{Comparison, Program, Register, Wave, compare};

const MIXED: &str = "v_add_nc_u32 v2, v0, v1; v_xor_b32 v3, 0x9e3779b9, v2; v_lshlrev_b32 v4, 3, v3
    v_mul_lo_u32 v5, v4, v0; v_and_b32 v6, 0xffff, v5; v_cvt_f32_u32 v7, v6; v_mul_f32 v8, 0.5, v7
    v_fma_f32 v9, v7, -v8, 1.0; v_add_f32 v10, v9, v8; v_cmp_lt_f32 vcc_lo, v9, v7
    v_cndmask_b32 v11, v9, v10, vcc_lo; v_max_f32 v12, v11, v8; v_bfe_u32 v13, v12, 4, 9
    v_add_co_u32 v1, vcc_lo, v13, v1; v_min_i32 v14, s4, v1; v_fmac_f32 v15, v7, v8";

fn speed() -> Result<()> {
    let isa = Isa::of(Target::new("gfx1030", "")?);
    let mut code = Vec::new();
    for line in MIXED.split([';', '\n']) {
        code.extend(isa.parse(line)?.bytes());
    }
    let program = Program::new(isa, &code.repeat(16));
    for (name, exec) in [("all lanes", u64::MAX), ("sparse EXEC", 0x6db6_a5a5)] {
        let mut wave = Wave::new(isa);
        wave.set_lanes(Register::Vgpr(0), |lane| lane as u32);
        wave.set_exec(exec);
        // The best of many short rounds is not disturbed by other work on the machine.
        let mut best = 0.0f64;
        for _ in 0..200 {
            let (start, mut steps) = (Instant::now(), 0);
            for _ in 0..100 {
                wave.rewind();
                steps += program.run(&mut wave, u64::MAX)?;
            }
            best = best.max(steps as f64 / start.elapsed().as_secs_f64());
        }
        println!("{name}: {:.1}M wave32 instructions a second", best / 1e6);
    }
    Ok(())
}

/// A legal instruction of each form whose operands can all be their first allowed register.
fn samples(isa: &'static Isa) -> impl Iterator<Item = Instruction> {
    isa.forms().filter(|form| form.partner.is_none()).filter_map(|form| {
        let mut words = form.template;
        for (value, index) in form.values().zip(0..) {
            let choices = [256 + 32 * index, 512 + 32 * index, 16 * index, 128];
            value.set(
                &mut words,
                choices.into_iter().find(|&s| value.class.has(s)).unwrap_or(106),
                false,
            );
        }
        Some(Instruction::new(form, words)).filter(|instruction| instruction.check().is_ok())
    })
}

fn comparisons() -> Result<()> {
    let mut families = BTreeSet::new();
    for chip in CHIPS.iter().filter(|chip| families.insert(chip.family)) {
        let isa = Isa::of(Target::new(chip.name, "")?);
        let (mut times, mut known, mut all) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for instruction in samples(isa) {
            let start = Instant::now();
            let comparison = compare(&[instruction], &[]);
            let is_known = match &comparison {
                Comparison::Unsupported(reason) => !reason.contains("does not model"),
                _ => true,
            };
            all.insert(instruction.form.opcode.name);
            if is_known {
                known.insert(instruction.form.opcode.name);
                let first = start.elapsed();
                compare(&[instruction], &[instruction]);
                times.push((first.max(start.elapsed() - first), instruction.form.opcode.name));
            }
        }
        times.sort();
        let [median, high] = [50, 99].map(|percent| times[times.len() * percent / 100].0);
        println!(
            "{}: {} of {} opcodes; compare takes {median:.0?} (median), {high:.0?} (p99)",
            chip.name,
            known.len(),
            all.len()
        );
        eprintln!("{} lacks {:?}", chip.name, &all - &known);
    }
    Ok(())
}

fn main() -> Result<()> {
    speed()?;
    comparisons()
}
