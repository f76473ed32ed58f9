//! Turns minimal faults into findings, probing for the configurations and the pass at fault.

use std::collections::BTreeMap;

use wavediff_ir::Module;

use super::compiler::{Breakdown, Config, link};
use super::{Codegen, Fault, HINT, Problem, cause, checks};
use crate::Result;
use crate::finding::{
    Blame, Details, Evidence, Expectation, Finding, Kind, Lane, Mode, Severity, State,
};
use crate::hunter::{Judgement, ProgramLane};

impl Codegen {
    pub(super) fn findings(&self, minimal: &[Fault]) -> Result<Vec<Finding>> {
        let everywhere =
            |fault: &Fault| Config::ALL.map(|each| fault.retry(fault.case.module.clone(), each));
        let cases: Vec<_> = minimal.iter().flat_map(everywhere).collect();
        let judgements = self.judge(&cases, usize::MAX, &mut BTreeMap::new())?;
        let describe = |(fault, judgements): (&Fault, &[Judgement<Fault>])| {
            let kind = self.symptom(fault).kind;
            let alike = judgements.iter().filter_map(|judgement| match judgement {
                Judgement::Fault(other) if self.symptom(other).kind == kind => Some(other),
                _ => None,
            });
            self.finding(fault, &alike.collect::<Vec<_>>())
        };
        minimal.iter().zip(judgements.chunks(Config::ALL.len())).map(describe).collect()
    }

    /// `alike` are the faults of the same kind that the program has, in any configuration.
    fn finding(&self, fault: &Fault, alike: &[&Fault]) -> Result<Finding> {
        let module = self.adapt(&fault.case.module)?.expect("it was compiled");
        let configs: Vec<_> = alike.iter().map(|each| each.case.config.to_string()).collect();
        let details = Details {
            extent: configs.join(", "),
            expectation: Expectation::Meaning,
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
            input: module.to_string(),
            hits: 0,
            details,
        };
        let config = match &fault.problem {
            Problem::Wrong(_) => {
                // The same program gets the same name, whichever configuration met it.
                let usual = alike.first().unwrap_or(&fault);
                self.explain_result(usual, alike, &module, &mut finding)?;
                usual.case.config
            }
            Problem::Broken(breakdown) => {
                self.explain_breakdown(fault, breakdown, &module, &mut finding)?;
                fault.case.config
            }
        };
        finding.details.command = [vec!["llc".into()], self.compiler.arguments(config)].concat();
        finding.id = Finding::id_of(&finding.signature);
        Ok(finding)
    }

    fn explain_result(
        &self,
        fault: &Fault,
        alike: &[&Fault],
        module: &Module,
        finding: &mut Finding,
    ) -> Result<()> {
        let Problem::Wrong(mismatch) = &fault.problem else { return Ok(()) };
        let config = fault.case.config;
        let shows_in = |other: Config| alike.iter().any(|each| each.case.config == other);
        let is_shared = shows_in(Config { is_global_isel: !config.is_global_isel, ..config });
        let needs_optimizer =
            config.is_optimized && !shows_in(Config { is_optimized: false, ..config });
        let pass = if needs_optimizer { self.first_bad_pass(fault, module)? } else { None };
        let selector = if is_shared { "isel" } else { config.selector() };
        let stage = pass.as_deref().unwrap_or(selector);
        let level = if config.is_optimized { "" } else { ":O0" };
        finding.signature =
            format!("{stage}/wrong-result/{}{level}", cause::name(&fault.case.module));
        let hints: Vec<_> = mismatch.arguments.iter().map(|bits| format!("{bits:#x}")).collect();
        if !hints.is_empty() {
            finding.input = format!("{HINT} {}\n{}", hints.join(", "), finding.input);
        }
        let details = &mut finding.details;
        details.ours = mismatch.example.expected.clone();
        details.theirs = format!("compiles this to wrong code with {config}");
        details.reason = "The IR is defined on this input, and the simulated code gives a result that it does not allow.".into();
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
        let stage = breakdown.pass.as_deref().map_or(config.selector().into(), slug);
        let class = if breakdown.is_gap { Kind::CompileFailure } else { *kind };
        let what = match breakdown.gist.as_str() {
            "" => cause::name(&fault.case.module),
            gist => gist.replace([' ', '/'], "-"),
        };
        finding.signature = format!("{stage}/{class}/{what}");
        (finding.kind, finding.evidence) = (*kind, Evidence::Law);
        finding.severity =
            if class == Kind::CompileFailure { Severity::Medium } else { Severity::High };
        finding.details.ours = "valid IR".into();
        finding.details.theirs = format!("{message:.300} ({config})");
        finding.details.reason = "llc must compile valid IR.".into();
        finding.details.pass = breakdown.pass.clone();
        Ok(())
    }

    /// The instructions and labels of an adapted module.
    pub(super) fn assembly(&self, module: &Module, config: Config) -> Result<Option<Vec<String>>> {
        let output = self.compiler.run(module, config, &[])?.ok();
        Ok(output.map(|output| checks::statements(&String::from_utf8_lossy(&output.stdout))))
    }

    /// The first optional pass with which the code is wrong. Nothing if it is wrong without any,
    /// or if that pass is the selector itself.
    fn first_bad_pass(&self, fault: &Fault, module: &Module) -> Result<Option<String>> {
        let case = fault.retry(module.clone(), fault.case.config);
        let attempt = |limit: i64| -> Result<Option<(bool, String)>> {
            let arguments = ["-filetype=obj", &format!("-opt-bisect-limit={limit}")];
            let Ok(output) = self.compiler.run(module, case.config, &arguments)? else {
                return Ok(None);
            };
            let compiled = link(&self.compiler.object(&output)?, module, "");
            let is_wrong = matches!(self.simulate(&case, module, compiled), Judgement::Fault(_));
            Ok(Some((is_wrong, output.stderr)))
        };
        let Some((false, log)) = attempt(0)? else { return Ok(None) };
        let (mut right, mut wrong, mut name) = (0, 2 * passes(&log).count().max(1) as i64, None);
        while wrong - right > 1 {
            let middle = (right + wrong) / 2;
            match attempt(middle)? {
                Some((true, log)) => {
                    wrong = middle;
                    name = passes(&log).nth(middle as usize - 1).map(slug);
                }
                _ => right = middle,
            }
        }
        Ok(name.filter(|name| !name.contains("isel") && !name.contains("instructionselect")))
    }
}

/// The passes in the log of `-opt-bisect-limit`, whether they ran or not.
fn passes(log: &str) -> impl Iterator<Item = &str> {
    let entries = log.lines().filter(|line| line.starts_with("BISECT: "));
    entries.filter_map(|line| Some(line.split_once(") ")?.1.rsplit_once(" on ")?.0))
}

/// A pass's title as a word of a signature.
fn slug(title: &str) -> String {
    if title.contains("DAG->DAG") {
        return "dag-isel".into();
    }
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}
