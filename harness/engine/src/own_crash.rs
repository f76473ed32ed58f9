//! Turns what libFuzzer prints when our own code fails under it into a finding.

use std::path::Path;

use wavediff_core::{
    Blame, Cause, Details, Error, Evidence, Finding, Forms, Grade, Kind, Mode, Reproducer, Result,
    Stage, TargetBuild, Trigger,
};
use wavediff_isa::hex;
use wavediff_llvm::Build;

/// The `lane` of these findings. It is no lane that runs.
pub const LANE: &str = "fuzz";

/// One finding for each input that the log says was saved. The inputs are read from there.
pub fn findings(log: &str, build: &Build) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let mut rest = log;
    while let Some((report, after)) = rest.split_once("Test unit written to ") {
        let (path, after) = after.split_once('\n').unwrap_or((after, ""));
        rest = after;
        let path = Path::new(path.trim());
        let name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (kind, cause) = match name(path).split_once('-').map(|(prefix, _)| prefix) {
            Some("crash") => (Kind::Crash, "signal"),
            Some("oom") => (Kind::Crash, "out-of-memory"),
            Some("timeout") => (Kind::Hang, "timeout"),
            // libFuzzer also saves inputs that were merely slow.
            _ => continue,
        };
        // cargo-fuzz keeps each target's inputs in a folder of its name.
        let target = path.parent().map(name).unwrap_or_default();
        let input = std::fs::read(path).map_err(|e| Error::Io(path.into(), e))?;
        let panic = panic(report);
        // Without the line, which every edit of the file moves.
        let file = panic.and_then(|(place, _)| place.split(':').next()?.rsplit("harness/").next());
        let command =
            ["cargo", "fuzz", "run", "--sanitizer", "none", &target].map(String::from).into();
        let details = Details {
            ours: panic
                .map_or(cause.into(), |(place, why)| format!("panics at {place} {why:.500}")),
            theirs: String::new(),
            reason: "No input may crash or hang wavediff.".into(),
            extent: String::new(),
            reproducer: Reproducer::FuzzInput { command },
        };
        let cause = Cause {
            forms: Forms::Set(target.clone()),
            ..Cause::new(Stage::Wavediff, kind, Trigger::part(file.unwrap_or(cause)))
        };
        let (grade, input) =
            (Grade(Blame::Wavediff, Evidence::Law), (Mode::Bytes, hex::to_string(&input)));
        findings
            .push(TargetBuild::new(build, &target, "").finding(LANE, cause, grade, input, details));
    }
    Ok(findings)
}

/// The place and the first line of the message.
fn panic(report: &str) -> Option<(&str, &str)> {
    let mut lines = report.rsplit_once(" panicked at ")?.1.lines();
    Some((lines.next()?, lines.next().unwrap_or("")))
}
