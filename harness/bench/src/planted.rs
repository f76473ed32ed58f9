//! Plants faults in llc's assembly, and counts those that the codegen lane's judge notices.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex_lite::Regex;
use wavediff_core::{LlcConfig, TargetBuild};
use wavediff_ir::{Module, Target};
use wavediff_llc::codegen::compiler::Compiler;
use wavediff_llc::machine::{Effort, Judge, Outcome, Search};
use wavediff_llvm::Build;

const PROGRAMS: &str = include_str!("../planted/programs.ll");
const FAULTS: &str = include_str!("../planted/faults.txt");
const CHIPS: [&str; 4] = ["gfx900", "gfx942", "gfx1100", "gfx1200"];

struct PlantedFault {
    kind: &'static str,
    function: &'static str,
    /// Empty for all.
    chips: Vec<&'static str>,
    edits: Vec<(Regex, String)>,
}

fn faults() -> Result<Vec<PlantedFault>> {
    let mut faults: Vec<PlantedFault> = Vec::new();
    let mut lines = FAULTS.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    while let Some(line) = lines.next() {
        match (line.strip_prefix("- "), faults.last_mut(), &Vec::from_iter(line.split(' '))[..]) {
            (Some(pattern), Some(fault), _) => {
                let new = lines.next().and_then(|line| line.strip_prefix('+'));
                let new = new.with_context(|| format!("no `+` after `{line}`"))?;
                fault.edits.push((Regex::new(pattern)?, new.trim().replace("\\n", "\n")));
            }
            (None, _, [kind, function, chips @ ..]) => {
                faults.push(PlantedFault { kind, function, chips: chips.into(), edits: Vec::new() })
            }
            _ => bail!("cannot read `{line}`"),
        }
    }
    Ok(faults)
}

/// A function with its right code.
struct Compiled {
    module: Module,
    assembly: String,
}

struct Tools {
    build: Build,
    compiler: Compiler,
    programs: Module,
}

impl Tools {
    fn compile(&self, name: &str) -> Result<Compiled> {
        let program =
            self.programs.extract(self.programs.position(name).context("no such function")?);
        let module = self.compiler.adapt(&program).map_err(|why| anyhow!(why))?.into_owned();
        let output = self.compiler.run(&module, LlcConfig::ALL[0], &["-asm-verbose=0"])?;
        let assembly =
            String::from_utf8(output.map_err(|failure| anyhow!(failure.message))?.stdout)?;
        let outcome = self.judge(&module, &assembly, Effort::checking(1, false))?;
        ensure!(
            matches!(outcome, Outcome::Agreed),
            "@{name} is not right to begin with: {outcome:?}"
        );
        Ok(Compiled { module, assembly })
    }

    fn judge(&self, module: &Module, assembly: &str, effort: Effort) -> Result<Outcome> {
        // llvm-mc takes the target as llc does, and fails as it does.
        let mut assembler = self.compiler.of(module).llc.clone();
        assembler.path = self.build.llvm_mc.clone();
        assembler.target_arguments[0] =
            assembler.target_arguments[0].replace("-mtriple", "-triple");
        let object = assembler.run(&["-filetype=obj"], assembly)?;
        let code =
            self.compiler.load(module, &object.map_err(|failure| anyhow!(failure.stderr))?)?;
        Ok(Judge::new(module).run(0, &code, &Search::new(effort, Vec::new())))
    }
}

/// What became of one planted fault.
struct Verdict {
    kind: &'static str,
    /// The kind of the finding, and what it names.
    finding: Option<String>,
    /// Whether the few inputs of `run` are enough, and not only those of `check`.
    is_quick: bool,
}

fn plant(build: &Build, chip: &str) -> Result<Vec<Verdict>> {
    let compiler = Compiler::new(&TargetBuild::new(build, chip, ""))?;
    let programs = wavediff_ir::parse(PROGRAMS, Target::Amdgpu)?.module;
    let tools = Tools { build: build.clone(), compiler, programs };
    let (mut compiled, mut verdicts) = (BTreeMap::new(), Vec::new());
    for PlantedFault { kind, function, chips, edits } in faults()? {
        if !chips.is_empty() && !chips.contains(&chip) {
            continue;
        }
        if !compiled.contains_key(function) {
            compiled.insert(function, tools.compile(function)?);
        }
        let (Compiled { module, assembly }, place) =
            (&compiled[function], || format!("{kind} on {chip}"));
        let mut faulty = assembly.clone();
        for (pattern, new) in &edits {
            faulty = pattern.replace(&faulty, new).into();
        }
        ensure!(faulty != *assembly, "{}: no edit matches", place());
        let judge = |effort| -> Result<Option<String>> {
            Ok(match tools.judge(module, &faulty, effort).with_context(place)? {
                Outcome::Wrong(mismatch) => Some(format!("{} {}", mismatch.kind, mismatch.what)),
                _ => None,
            })
        };
        let quick = judge(Effort::Fuzzing)?;
        let is_quick = quick.is_some();
        let finding = if is_quick { quick } else { judge(Effort::checking(1, false))? };
        verdicts.push(Verdict { kind, finding, is_quick });
    }
    Ok(verdicts)
}

pub fn run(release: &str) -> Result<()> {
    let (build, mut all) = (Build::find(release)?, Vec::new());
    for chip in CHIPS {
        let verdicts = plant(&build, chip)?;
        for Verdict { kind, finding, is_quick } in &verdicts {
            let note = if finding.is_some() && !is_quick { " (only by check)" } else { "" };
            println!("{chip:8} {kind:30} {}{note}", finding.as_deref().unwrap_or("MISSED"));
        }
        all.extend(verdicts);
    }
    let kinds = BTreeSet::from_iter(all.iter().map(|verdict| verdict.kind)).len();
    let noticed = all.iter().filter(|verdict| verdict.finding.is_some()).count();
    let quick = all.iter().filter(|verdict| verdict.is_quick).count();
    println!("{} faults of {kinds} kinds: `check` notices {noticed}, and `run` {quick}", all.len());
    Ok(())
}

#[test]
fn planted_faults_are_noticed_and_named() {
    let verdicts = plant(&Build::find("22").unwrap(), "gfx1100").unwrap();
    let missed =
        Vec::from_iter(verdicts.iter().filter(|each| each.finding.is_none()).map(|each| each.kind));
    assert!(100 * missed.len() <= 2 * verdicts.len() && verdicts.len() > 50, "{missed:?}");
    for (kind, finding) in [
        ("callee-saved-vgpr", "clobber callee-saved"),
        ("graphics-argument-sgpr", "clobber callee-saved"),
        ("inactive-lanes", "clobber inactive-lane"),
        ("stray-store", "clobber memory"),
        ("too-little-lds", "invalid-code undeclared-lds"),
        ("wave-size", "invalid-code declared-wave-size"),
    ] {
        let verdict = verdicts.iter().find(|each| each.kind == kind).unwrap();
        assert_eq!(verdict.finding.as_deref(), Some(finding));
    }
}
