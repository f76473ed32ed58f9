//! Turns minimal faults into findings, probing for the configurations and the pass at fault.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use wavediff_ir::Module;

use super::cause::{self, SETTINGS, Setting};
use super::compiler::{Breakdown, Config};
use super::trials::{Effort, Search};
use super::{Case, Codegen, Fault, HINT, Problem, checks};
use crate::Result;
use crate::finding::{
    Blame, Details, Evidence, Expectation, Finding, Kind, Lane, Mode, Severity, State,
};
use crate::hunter::{Judgement, ProgramLane};
use crate::lanes::program::compile::gist;

impl Codegen {
    pub(super) fn findings(&self, minimal: &[Fault]) -> Result<Vec<Finding>> {
        // The other selector has the same fault only if the same input shows it.
        let everywhere = |fault: &Fault| {
            Config::ALL.map(|config| {
                let mut case = fault.retry(fault.case.module.clone(), config);
                if config.is_global_isel != fault.case.config.is_global_isel {
                    case.search.effort = Effort::Repeating;
                }
                case
            })
        };
        let cases: Vec<_> = minimal.iter().flat_map(everywhere).collect();
        let judgements = self.judge(&cases, usize::MAX, &mut BTreeMap::new())?;
        let describe = |(fault, judgements): (&Fault, &[Judgement<Fault>])| {
            let alike =
                Config::ALL.iter().zip(judgements).filter_map(
                    |(config, judgement)| match judgement {
                        _ if *config == fault.case.config => Some(fault),
                        Judgement::Fault(other) if is_alike(fault, other) => Some(other),
                        _ => None,
                    },
                );
            self.finding(fault, &alike.collect::<Vec<_>>())
        };
        minimal.iter().zip(judgements.chunks(Config::ALL.len())).map(describe).collect()
    }

    /// `alike` is the fault in each configuration that has it, the most usual first.
    fn finding(&self, fault: &Fault, alike: &[&Fault]) -> Result<Finding> {
        let module = self.adapt(&fault.case.module)?.expect("it was compiled");
        let configs: Vec<_> = alike.iter().map(|each| each.case.config).collect();
        // The same program gets the same name, whichever configuration met it.
        let usual = alike[0];
        let details = Details {
            extent: configs.iter().map(Config::to_string).collect::<Vec<_>>().join(", "),
            expectation: Expectation::Meaning,
            command: self.compiler.common.command(&usual.case.config.arguments()),
            ..Details::default()
        };
        let mut finding = Finding {
            id: String::new(),
            signature: String::new(),
            lane: Lane::Codegen,
            kind: Kind::WrongResult,
            blame: Blame::Llvm,
            evidence: Evidence::Simulator,
            severity: Severity::High,
            state: State::New,
            target: self.place.chip.clone(),
            mattr: self.place.features.clone(),
            llvm: self.place.build.version.clone(),
            mode: Mode::Ll,
            input: module.print(self.compiler.common.pointers),
            hits: 0,
            details,
        };
        match &usual.problem {
            Problem::Wrong(_) => {
                self.probe_settings(&fault.case.module, &[usual.case.config, fault.case.config])?;
                self.explain_result(usual, &configs, &module, &mut finding)?;
            }
            Problem::Broken(how) => self.explain_breakdown(usual, how, &module, &mut finding)?,
        }
        finding.id = Finding::id_of(&finding.signature);
        Ok(finding)
    }

    fn probe_settings(&self, module: &Module, configs: &[Config]) -> Result<()> {
        let mut known = self.settings.lock().expect("no job panicked");
        for setting in SETTINGS.iter().filter(|setting| (setting.is_in)(module)) {
            for &config in configs {
                if let Entry::Vacant(entry) = known.entry((setting.name, config)) {
                    let module = wavediff_ir::parse(setting.probe).expect("a valid probe").module;
                    let case = Case { module, config, search: Search::default() };
                    let judged = self.judge(&[case], usize::MAX, &mut BTreeMap::new())?;
                    entry.insert(matches!(
                        judged[0],
                        Judgement::Fault(Fault { problem: Problem::Wrong(_), .. })
                    ));
                }
            }
        }
        Ok(())
    }

    /// The first setting of the module that a probe has found broken.
    pub(super) fn broken_setting(&self, module: &Module, config: Config) -> Option<&Setting> {
        let known = self.settings.lock().expect("no job panicked");
        let is_broken = |setting: &Setting| known.get(&(setting.name, config)) == Some(&true);
        SETTINGS.iter().find(|setting| is_broken(setting) && (setting.is_in)(module))
    }

    fn explain_result(
        &self,
        fault: &Fault,
        configs: &[Config],
        module: &Module,
        finding: &mut Finding,
    ) -> Result<()> {
        let Problem::Wrong(mismatch) = &fault.problem else { return Ok(()) };
        let config = fault.case.config;
        let is_shared = configs.iter().any(|each| each.is_global_isel != config.is_global_isel);
        let setting = self.broken_setting(&fault.case.module, config);
        let needs_optimizer =
            setting.is_none() && !configs.contains(&Config { is_optimized: false, ..config });
        let pass =
            if needs_optimizer { self.first_bad_pass(fault, module, is_shared)? } else { None };
        let selector = if is_shared && setting.is_none() { "isel" } else { config.selector() };
        let stage = pass.as_deref().unwrap_or(selector);
        let level = if config.is_optimized { "" } else { ":O0" };
        let name = if pass.is_some() { cause::name_in_pass } else { cause::name };
        let what =
            setting.map_or_else(|| name(&fault.case.module) + level, |each| each.name.into());
        finding.signature = format!("{stage}/wrong-result/{what}");
        let hints: Vec<_> = mismatch.arguments.iter().map(|bits| format!("{bits:#x}")).collect();
        if !hints.is_empty() {
            finding.input = format!("{HINT} {}\n{}", hints.join(", "), finding.input);
        }
        let details = &mut finding.details;
        details.ours = mismatch.example.expected.clone();
        details.theirs = format!("compiles this to wrong code with {config}");
        details.reason = "The simulated code gives a result that the IR does not allow.".into();
        details.counterexample = Some(mismatch.example.clone());
        details.listing = self.assembly(module, config)?.map(|lines| lines.join("\n"));
        details.pass = pass;
        Ok(())
    }

    fn explain_breakdown(
        &self,
        fault: &Fault,
        breakdown: &Breakdown,
        module: &Module,
        finding: &mut Finding,
    ) -> Result<()> {
        let config = fault.case.config;
        // Whether a release aborts or exits where GlobalISel gives up, a batch cannot tell.
        let alone = self.compiler.run(module, config, &["-filetype=obj"])?.err();
        let Breakdown { kind, message, .. } = alone.as_ref().unwrap_or(breakdown);
        let pass = breakdown.pass.as_deref().filter(|pass| !is_selector(pass)).map(gist);
        let class = if breakdown.is_gap { Kind::CompileFailure } else { *kind };
        let what = match (breakdown.gist.as_str(), &pass) {
            ("", None) => cause::name(&fault.case.module),
            ("", Some(_)) => format!("after-{}", config.selector()),
            (gist, _) => gist.into(),
        };
        let stage = pass.as_deref().unwrap_or(config.selector());
        finding.signature = format!("{stage}/{class}/{what}");
        (finding.kind, finding.evidence) = (*kind, Evidence::Law);
        finding.severity =
            if class == Kind::CompileFailure { Severity::Medium } else { Severity::High };
        finding.details.ours = "valid IR".into();
        finding.details.theirs = format!("{message:.300}, with {config}");
        finding.details.reason = "llc must compile valid IR.".into();
        finding.details.pass = pass;
        Ok(())
    }

    /// The instructions and labels of an adapted module.
    pub(super) fn assembly(&self, module: &Module, config: Config) -> Result<Option<Vec<String>>> {
        let output = self.compiler.run(module, config, &[])?.ok();
        Ok(output.map(|output| checks::statements(&String::from_utf8_lossy(&output.stdout))))
    }

    /// The first optional pass with which the code is wrong, unless that is the selector. A pass
    /// on IR counts only if both selectors go wrong, as it may just have led one to its own bug.
    fn first_bad_pass(
        &self,
        fault: &Fault,
        module: &Module,
        is_shared: bool,
    ) -> Result<Option<String>> {
        let case = fault.retry(module.clone(), fault.case.config);
        let names: Vec<_> = module.functions.iter().map(|function| &function.name).collect();
        let attempt = |limit: usize| -> Result<Option<(bool, String)>> {
            let arguments = ["-filetype=obj", &format!("-opt-bisect-limit={limit}")];
            let Ok(output) = self.compiler.run(module, case.config, &arguments)? else {
                return Ok(None);
            };
            let compiled = self.compiler.object(&output)?.link(&names).into();
            let is_wrong = matches!(self.simulate(&case, module, compiled), Judgement::Fault(_));
            Ok(Some((is_wrong, output.stderr)))
        };
        let Some((true, log)) = attempt(i32::MAX as usize - 1)? else { return Ok(None) };
        let passes: Vec<&str> = passes(&log).collect();
        let selector = passes.iter().position(|pass| is_selector(pass)).map_or(0, |at| at + 1);
        let (mut right, mut wrong) = (if is_shared { 0 } else { selector }, passes.len());
        if !matches!(attempt(right)?, Some((false, _))) {
            return Ok(None);
        }
        while right + 1 < wrong {
            let middle = right.midpoint(wrong);
            *if matches!(attempt(middle)?, Some((true, _))) { &mut wrong } else { &mut right } =
                middle;
        }
        Ok(passes.get(right).filter(|pass| !is_selector(pass)).map(|pass| gist(pass)))
    }
}

fn is_alike(fault: &Fault, other: &Fault) -> bool {
    let is_same_selector = fault.case.config.is_global_isel == other.case.config.is_global_isel;
    match (&fault.problem, &other.problem) {
        (Problem::Wrong(a), Problem::Wrong(b)) => is_same_selector || a.example == b.example,
        (Problem::Broken(a), Problem::Broken(b)) => (&a.gist, &a.pass) == (&b.gist, &b.pass),
        _ => false,
    }
}

/// The passes in the log of `-opt-bisect-limit`.
fn passes(log: &str) -> impl Iterator<Item = &str> {
    let entries = log.lines().filter(|line| line.starts_with("BISECT: "));
    entries.filter_map(|line| Some(line.split_once(") ")?.1.rsplit_once(" on ")?.0))
}

/// Releases name a pass by its title or by its option.
fn is_selector(pass: &str) -> bool {
    let pass = pass.to_lowercase().replace(['-', ' '], "");
    ["instructionselect", "irtranslator", "amdgpuisel"].iter().any(|name| pass.contains(name))
}
