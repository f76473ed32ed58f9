//! The codegen lane: how much of llc's code it can judge, and one long expansion in depth.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow};
use rayon::prelude::*;
use wavediff_core::{Lane, LlcConfig, Options, Report, TargetBuild, Unit};
use wavediff_engine::{Store, lanes};
use wavediff_ir::{Module, Sampler, Scalar, Target};
use wavediff_llc::codegen;
use wavediff_llc::codegen::compiler::{Compiled, Compiler};
use wavediff_llc::machine::{Judge, Outcome};
use wavediff_llvm::Build;

/// Judges `count` generated functions, shared among one chip of each generation. The findings go
/// to `database`, where `wavediff show` explains them.
pub fn functions(release: &str, count: usize, database: &str) -> Result<()> {
    let build = Build::find(release)?;
    let mut chips = wavediff_core::DEFAULT_TARGETS.to_vec();
    chips.retain(|chip| (codegen::LANE.fits)(chip));
    let share = count.div_ceil(chips.len());
    let mut store = Store::create(Path::new(database))?;
    store.begin_run(None)?;
    let store = Mutex::new(store);
    let reports = chips.par_iter().map(|chip| -> Result<Vec<Report>> {
        let target = TargetBuild::new(&build, chip, "");
        let Some(fuzzer) = lanes::open(&target, codegen::LANE.name, &Options::default())? else {
            return Ok(Vec::new());
        };
        let starts = (0..).zip((0..share).step_by(fuzzer.unit_size()));
        let units = starts.map(|(number, start)| {
            let cases = fuzzer.unit_size().min(share - start);
            let unit = Unit { seed: 1, number, cases };
            Ok(fuzzer.fuzz(unit, Default::default(), &mut |finding| {
                store.lock().expect("no job panicked").save(&target, finding).map(drop)
            })?)
        });
        units.collect()
    });
    let reports = reports.collect::<Result<Vec<_>>>()?;
    store.into_inner().expect("no job panicked").finish_run(true)?;
    let (mut checked, mut held_back) = (0, 0);
    let [mut hits, mut unsupported] = [(); 2].map(|()| BTreeMap::<String, usize>::new());
    for report in reports.into_iter().flatten() {
        (checked, held_back) = (checked + report.checked, held_back + report.held_back);
        report
            .hits
            .iter()
            .for_each(|hit| *hits.entry(hit.finding.signature.clone()).or_default() += 1);
        report
            .unsupported
            .into_iter()
            .for_each(|(_, why)| *unsupported.entry(why).or_default() += 1);
    }
    for (title, rows) in [("Findings", &hits), ("Unsupported", &unsupported)] {
        println!("{title}:");
        rows.iter().for_each(|(name, count)| println!("{count:>7}  {name}"));
    }
    let ([ours, theirs], left_out) = (crate::speed::cpu()?, unsupported.values().sum::<usize>());
    let percent = 100.0 * left_out as f64 / (checked as f64 + left_out as f64);
    println!("{checked} checked, {held_back} held back, {left_out} unsupported ({percent:.3}%)");
    let share = 100.0 * theirs / (ours + theirs);
    println!("{:.1} s of CPU, {share:.0}% of it in llc", ours + theirs);
    Ok(())
}

/// Prints the opcodes that llc emits for `count` generated cases.
pub fn opcodes(release: &str, chip: &str, count: usize) -> Result<()> {
    let target = TargetBuild::new(&Build::find(release)?, chip, "");
    let (lane, compiler) =
        (codegen::Codegen::new(&target, &Options::default())?, Compiler::new(&target)?);
    // The first unit has a mix of its own, and odd ones have a rare flag.
    let cases = lane.generate(Unit { seed: 1, number: 2, cases: count })?;
    let (mut batches, mut opcodes) = (HashMap::<_, Vec<_>>::new(), BTreeSet::new());
    for case in &cases {
        let module = compiler.adapt(&case.module).map_err(|why| anyhow!(why))?;
        batches
            .entry((case.config, codegen::compiler::batch_key(&module)))
            .or_default()
            .push(module);
    }
    for ((config, _), modules) in batches {
        let modules = Vec::from_iter(modules.iter().map(|module| &**module));
        for compiled in compiler.compile(&modules, config, &[], usize::MAX)? {
            let Compiled::Code(code) = compiled else { continue };
            for addresses in (0..).map_while(|number| code.addresses(number, "")) {
                let mut bytes = code.executable.program.code_at(addresses.start);
                bytes = &bytes[..bytes.len().min((addresses.end - addresses.start) as usize)];
                while let Ok(instruction) = compiler.isa.decode(bytes) {
                    opcodes.insert(instruction.form.opcode.name);
                    bytes = &bytes[instruction.size()..];
                }
            }
        }
    }
    opcodes.iter().for_each(|opcode| println!("{opcode}"));
    Ok(())
}

/// Each half, the middle between it and the next, and the doubles next to both, with either sign.
fn boundaries() -> Vec<u64> {
    let value = |half| Scalar::Half.to_f64(half).min(65536.0);
    let points = (0..Scalar::Half.infinity())
        .flat_map(|half| [value(half), value(half).midpoint(value(half + 1))]);
    let points = points.chain([f64::MAX, f64::INFINITY, f64::NAN]).map(f64::to_bits);
    let near = points.flat_map(|bits| [bits.saturating_sub(1), bits, bits + 1]);
    near.flat_map(|bits| [bits, bits | 1 << 63]).collect()
}

/// Half are the lane's mix of edge values. The rest have an exponent in or near half's range.
fn random_inputs(count: usize) -> Vec<u64> {
    let (mut sampler, mut rng) = (Sampler::new(&Module::default(), 1), fastrand::Rng::with_seed(2));
    let draw = |at: usize| match at % 2 {
        0 => sampler.draw(Scalar::Double),
        _ => rng.u64(..) & !(0x7ff << 52) | rng.u64(1023 - 27..1023 + 18) << 52,
    };
    (0..count).map(draw).collect()
}

/// Runs `fptrunc double to half` on every boundary, and in vector form on `count` random inputs.
pub fn fptrunc(release: &str, count: usize) -> Result<()> {
    let (build, boundaries) = (Build::find(release)?, boundaries());
    let all = [boundaries.clone(), random_inputs(count)].concat();
    for chip in ["tahiti", "tonga", "gfx1030", "gfx1100"] {
        let compiler = Compiler::new(&TargetBuild::new(&build, chip, ""))?;
        for (form, attribute, inputs) in [("scalar", "inreg", &boundaries), ("vector", "", &all)] {
            let body = "%r = fptrunc double %a to half ret half %r";
            let text = format!("define half @f(double {attribute} %a) {{ {body} }}");
            let module = wavediff_ir::parse(&text, Target::Amdgpu)?.module;
            let module = compiler.adapt(&module).map_err(|why| anyhow!(why))?;
            let (judge, inputs) =
                (Judge::new(&module), Vec::from_iter(inputs.iter().map(|&bits| vec![bits])));
            for config in LlcConfig::ALL.into_iter().filter(|config| config.is_optimized) {
                let verdict =
                    match compiler.compile(&[&module], config, &[], 1)?.pop().context("no code")? {
                        Compiled::Code(code) => match judge.run_inputs(0, &code, &inputs) {
                            Outcome::Wrong(mismatch) => mismatch.example.to_string(),
                            Outcome::Unsupported(why) => why,
                            Outcome::Agreed => format!("right on {} inputs", inputs.len()),
                        },
                        Compiled::Failed(failure) => failure.message,
                        Compiled::Unsupported(why) => why,
                        Compiled::Untried => "not tried".into(),
                    };
                println!("{chip:8} {form} {:12} {verdict}", config.selector().to_string());
            }
        }
    }
    Ok(())
}
