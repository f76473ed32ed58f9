//! A violation as a finding, and the checks of its test.

use wavediff_audit::Place;
use wavediff_core::{
    Blame, Details, Evidence, Finding, Grade, ProgramReproducer, Reproducer, Unguarded,
};

use super::Violation;

impl Violation {
    pub fn grade(&self) -> Grade {
        match self.diagnostic.rule.evidence {
            wavediff_audit::Evidence::Erratum => Grade(Blame::Llvm, Evidence::Erratum),
            _ => Grade(Blame::Llvm, Evidence::Manual),
        }
    }

    /// `how` ends a sentence, and says how llc was run.
    pub fn details(&self, how: &str, extent: String, reproducer: ProgramReproducer) -> Details {
        let diagnostic = &self.diagnostic;
        let text = |place: Place| place.instruction.map(|instruction| instruction.to_string());
        let unguarded = Unguarded {
            producer: diagnostic.producer.and_then(text),
            consumer: text(diagnostic.consumer),
            fix: diagnostic.fix.clone(),
        };
        let after = unguarded.producer.as_ref().map(|producer| format!(" after `{producer}`"));
        let consumer =
            unguarded.consumer.as_ref().map_or("its end".into(), |text| format!("`{text}`"));
        Details {
            ours: unguarded.to_string(),
            theirs: format!(
                "emits {consumer}{} {how} ({})",
                after.unwrap_or_default(),
                diagnostic.message
            ),
            reason: format!(
                "The rule `{}` rests on {}.",
                diagnostic.rule.name, diagnostic.rule.source
            ),
            extent,
            reproducer: Reproducer::Program(ProgramReproducer {
                unguarded: Some(unguarded),
                ..reproducer
            }),
        }
    }
}

/// The mnemonic, whatever the encoding.
fn stem(instruction: &str) -> &str {
    let mnemonic = instruction.split(' ').next().unwrap_or(instruction);
    mnemonic.trim_end_matches("_e32").trim_end_matches("_e64")
}

/// Matches the first instruction of a fix, also where it is joined with a wait for more.
fn wait_pattern(fix: &str) -> String {
    let wait = fix.split("; ").next().unwrap_or(fix);
    let (mnemonic, operands) = wait.split_once(' ').unwrap_or((wait, ""));
    let counter = operands
        .split_once('(')
        .and_then(|(name, rest)| Some((name, rest.split(')').next()?.parse::<u8>().ok()?)));
    match (mnemonic, counter, mnemonic.strip_prefix("s_wait_")) {
        ("s_waitcnt", Some((name, 0)), _) => format!("s_waitcnt{{{{.*}}}} {name}(0)"),
        ("s_waitcnt", Some((name, most)), _) => {
            let counts: Vec<String> = (0..=most).map(|count| count.to_string()).collect();
            format!("s_waitcnt{{{{.*}}}} {name}({{{{({})}}}})", counts.join("|"))
        }
        (.., Some(counter)) => format!("s_wait_{{{{[a-z_]*}}}}{counter}"),
        _ => mnemonic.into(),
    }
}

/// Ways to check llc's assembly for a finding. The first ask for the wait between producer and
/// consumer. The last forbid the stretch of code that lacks it.
pub fn checks(finding: &Finding) -> Vec<String> {
    let Some(unguarded) = finding.reproducer().unguarded() else { return Vec::new() };
    let (listing, comment) = (finding.reproducer().listing().unwrap_or(""), finding.mode.comment());
    let line = |directive: &str, pattern: Option<&str>| {
        pattern.map_or(String::new(), |pattern| format!("{comment} {directive}: {pattern}\n"))
    };
    let (producer, consumer) = (unguarded.producer.as_deref(), unguarded.consumer.as_deref());
    let mut ways = Vec::new();
    if !unguarded.fix.is_empty() {
        let (first, last) = (line("CHECK", producer.map(stem)), line("CHECK", consumer.map(stem)));
        let not_yet = line("CHECK-NOT", consumer.map(stem));
        let wait = wait_pattern(&unguarded.fix);
        ways.push(format!("{first}{not_yet}{}{last}", line("CHECK", Some(&wait))));
        // The consumer's like may come earlier and do no harm, and the producer's too.
        let exact = |text| line("CHECK", text);
        ways.push(format!("{}{}{}", exact(producer), exact(Some(&wait)), exact(consumer)));
    }
    let lines: Vec<&str> = listing.lines().collect();
    let is = |text: Option<&str>, line: &str| match text {
        Some(text) if lines.contains(&text) => line == text,
        text => text.is_some_and(|text| stem(text) == stem(line)),
    };
    for last in (0..lines.len()).filter(|&at| is(consumer, lines[at])).take(4) {
        let first = lines[..last].iter().rposition(|line| is(producer, line));
        let stretch = match (first, unguarded.fix.is_empty()) {
            (Some(first), _) => first..=last,
            (None, true) => last..=last,
            (None, false) => last.saturating_sub(1)..=last,
        };
        let instructions = lines[stretch].iter().filter(|line| !line.ends_with(':'));
        // Comments and labels may stand between them, and no instruction.
        let gap = "{{[[:space:]]+([;.][[:print:]]*[[:space:]]+)*}}";
        ways.push(line("CHECK-NOT", Some(&instructions.copied().collect::<Vec<_>>().join(gap))));
    }
    ways
}
