//! The names of tests and of their functions, in the manner of LLVM's own.

use wavediff_core::{Finding, Forms, Kind, Mode, Trigger};
use wavediff_mc::emit::group;

/// In lower case, with this between them, and at most so many.
fn joined(text: &str, separator: &str, most: usize) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.take(most).collect::<Vec<_>>().join(separator).to_lowercase()
}

fn subject(finding: &Finding) -> String {
    let trigger = match &finding.cause.trigger {
        trigger if trigger.is_plain_opcode() => String::new(),
        Trigger::CrashSite { message, .. } => message.clone(),
        trigger => trigger.to_string().replace("vN", "vector-"),
    };
    match &finding.cause.forms {
        Forms::Opcodes(first) => format!("{first} {trigger}"),
        Forms::Any | Forms::Set(_) => trigger,
    }
}

/// Such as `ashr_i16`.
pub fn function(finding: &Finding) -> String {
    let name = joined(&subject(finding), "_", 6);
    // A name that the assembler could take for a register or a number would need quotes.
    if name.contains('_') && name.starts_with(char::is_alphabetic) {
        name
    } else {
        format!("test_{name}")
    }
}

/// Such as `gfx10_asm_mubuf_dlc.s` or `si-peephole-sdwa-ashr-i16.ll`.
pub fn file(finding: &Finding) -> String {
    let ending = match finding.kind {
        Kind::Crash => "crash",
        Kind::Hang => "hang",
        Kind::AcceptsInvalid => "err",
        _ => "",
    };
    let name = match finding.mode {
        Mode::Asm | Mode::Bytes => {
            joined(&format!("{} {} {ending}", group::stem(finding), subject(finding)), "_", 14)
        }
        Mode::Ll | Mode::Mir => {
            let level = if finding.cause.config.is_some() { "O0" } else { "" };
            joined(
                &format!("{} {} {level} {ending}", finding.cause.stage, subject(finding)),
                "-",
                14,
            )
        }
    };
    format!("{name:.100}.{}", finding.mode.extension())
}
