//! A lane whose programs are words, and whose tool has known bugs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use wavediff_core::*;
use wavediff_llvm::Build;

/// The letters that a word must hold to show each bug.
pub const BUGS: [(&str, Kind); 4] = [
    ("x", Kind::Crash),
    ("a", Kind::WrongResult),
    ("bc", Kind::WrongResult),
    ("d", Kind::WrongResult),
];

pub fn has(word: &str, letters: &str) -> bool {
    letters.chars().all(|letter| word.contains(letter))
}

pub struct Toy {
    target: TargetBuild,
    known: KnownCauses<String>,
    pub calls: AtomicUsize,
    pub crashes: AtomicUsize,
    /// How many more times the tool dies of something other than its input.
    pub flukes: AtomicUsize,
}

impl Toy {
    pub fn new() -> Toy {
        let target = TargetBuild::new(&Build::find("22").unwrap(), "toy", "");
        let (known, calls, crashes, flukes) = Default::default();
        Toy { target, known, calls, crashes, flukes }
    }
}

fn without(word: &str, trigger: &str) -> Cut<String> {
    match word.replace(|letter| trigger.contains(letter), "") {
        _ if !has(word, trigger) => Cut::Impossible,
        rest if rest.is_empty() => Cut::Nothing,
        rest => Cut::Rest(rest),
    }
}

impl Lane for Toy {
    type Case = String;
    type Fault = (String, Kind);

    fn name(&self) -> &'static str {
        "toy"
    }

    fn target(&self) -> &TargetBuild {
        &self.target
    }

    fn fork(&self) -> Toy {
        Toy { known: self.known.clone(), ..Toy::new() }
    }

    fn unit_size(&self) -> usize {
        1000
    }

    fn generate(&self, unit: Unit) -> Result<Vec<String>> {
        let mut rng = unit.rng(self.name(), &self.target.chip);
        Ok((0..unit.cases)
            .map(|_| (0..rng.usize(1..12)).map(|_| rng.lowercase()).collect())
            .collect())
    }

    fn read(&self, document: Document) -> Result<Vec<Located<String>>> {
        let located = |word: &str| Located::new(word, None, Ok(word.into()));
        Ok(document.text()?.split_whitespace().map(located).collect())
    }

    fn judge(
        &self,
        words: &[String],
        max_deaths: usize,
        _: &mut Counts,
    ) -> Result<Vec<Judgement<Self::Fault>>> {
        self.calls.fetch_add(1, Relaxed);
        let (mut judgements, mut deaths) = (Vec::new(), 0);
        for word in words {
            if deaths == max_deaths {
                judgements.push(Judgement::Untried);
                continue;
            }
            let is_fluke = self.flukes.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1)).is_ok();
            let bug = BUGS.iter().find(|(letters, _)| has(word, letters)).map(|(_, kind)| *kind);
            let kind = if is_fluke { Some(Kind::Crash) } else { bug };
            deaths += usize::from(kind == Some(Kind::Crash));
            judgements.push(
                kind.map_or(Judgement::Agreed, |kind| Judgement::Fault((word.clone(), kind))),
            );
        }
        self.crashes.fetch_add(deaths, Relaxed);
        Ok(judgements)
    }

    fn symptom(&self, (_, kind): &Self::Fault) -> Symptom {
        Symptom { kind: *kind, detail: String::new() }
    }

    fn avoid(&self, words: &[String]) -> Vec<(usize, Repeat<String>)> {
        self.known.avoid(words, |trigger, word| without(word, trigger))
    }

    fn recognize(&self, fault: &Self::Fault) -> Option<Repeat<String>> {
        self.known.recognize(&self.symptom(fault), |trigger| without(&fault.0, trigger))
    }

    fn neighbours(&self, (word, _): &Self::Fault) -> Vec<String> {
        (0..word.len()).map(|at| [&word[..at], &word[at + 1..]].concat()).collect()
    }

    fn describe(&self, reduced: &[Self::Fault]) -> Result<Vec<Arc<Finding>>> {
        let mut findings = Vec::new();
        for fault @ (word, kind) in reduced {
            let mut letters: Vec<char> = word.chars().collect();
            letters.sort_unstable();
            let trigger = String::from_iter(letters);
            let cause = Cause::new(Stage::Assembler, *kind, Trigger::part(&trigger));
            let grade = Grade(Blame::Llvm, Evidence::Law);
            let (ours, theirs, reason, extent) = Default::default();
            let reproducer = Reproducer::Program(ProgramReproducer::default());
            let details = Details { ours, theirs, reason, extent, reproducer };
            let finding =
                self.target.finding("toy", cause, grade, (Mode::Asm, word.clone()), details);
            findings.push(self.known.learn(self.symptom(fault), trigger, kind.is_death(), finding));
        }
        Ok(findings)
    }
}
