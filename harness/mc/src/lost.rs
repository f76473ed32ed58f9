//! The law that needs no table: what the assembler takes, it encodes and prints back.
//!
//! Without a table we know no defaults and no aliases, so only a loss that no other spelling could
//! explain counts.

use wavediff_isa::Modifier;
use wavediff_isa::program::evaluate;

use crate::draft::{pieces, role_name};

fn integer(text: &str) -> Option<i64> {
    evaluate(text, &|_| None)
}

/// The first part of `source` that `printed`, the text of its bytes, lacks or has with another value.
pub fn lost_part(source: &str, printed: &str) -> Option<String> {
    if printed.contains("/*") {
        return None;
    }
    let (written, printed) = (pieces(source), pieces(printed));
    let is_shorter = printed.len() < written.len();
    let named = |piece: &str| piece.split_once(':').is_some_and(|(name, _)| is_name(name));
    for (name, value) in
        written.iter().filter(|piece| named(piece)).filter_map(|piece| piece.split_once(':'))
    {
        let back = printed.iter().find_map(|piece| piece.strip_prefix(name)?.strip_prefix(':'));
        let is_lost = match (integer(value), back) {
            (Some(value), Some(back)) => {
                value != 0 && integer(back).is_some_and(|back| back != value)
            }
            // 0 or 1 may be the default, and a modifier may be printed by another name.
            (Some(value), None) => !(0..=1).contains(&value) && is_shorter,
            (None, None) if name.starts_with("neg") && value.contains('1') => {
                return Some(format!("{}:dropped", role_name(name)));
            }
            (None, _) => false,
        };
        if is_lost {
            return Some(format!("{}:too-wide", role_name(name)));
        }
    }
    // `scc` is also a source.
    let is_flag = |piece: &&&str| piece.parse::<Modifier>().is_ok() && **piece != "scc";
    if is_shorter
        && let Some(flag) = written.iter().filter(is_flag).find(|flag| !printed.contains(flag))
    {
        return Some(format!("{flag}:dropped"));
    }
    let count = |pieces: &[&str]| pieces.iter().take_while(|piece| !named(piece)).count();
    if count(&written) != count(&printed) {
        return None;
    }
    written
        .iter()
        .zip(&printed)
        .take(count(&written))
        .skip(1)
        .find_map(|(own, back)| lost_operand(own, back))
        .map(String::from)
}

fn is_name(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn lost_operand(written: &str, printed: &str) -> Option<&'static str> {
    let bare = |text: &str| {
        integer(text.strip_prefix("lit64").or(text.strip_prefix("lit")).unwrap_or(text))
    };
    let is_widened = written.starts_with("lit(") && printed.starts_with("lit64(");
    if let Some((written, printed)) = bare(written).zip(bare(printed)) {
        let is_alike = |bits: u32| {
            let fits = |value: i64| (-(1 << (bits - 1))..1 << bits).contains(&value);
            fits(written) && fits(printed) && (written - printed) % (1 << bits) == 0
        };
        // The literal of a double holds its high half.
        let is_same = written == printed
            || is_alike(16)
            || is_alike(32)
            || written == printed << 32
            || printed == written << 32;
        return if is_same {
            is_widened.then_some("literal:widened")
        } else {
            Some("immediate:too-wide")
        };
    }
    let (own, back) = (registers(written)?, registers(printed)?);
    let signs = |text: &str| {
        (
            text.starts_with('-') || text.contains("neg("),
            text.contains('|') || text.contains("abs("),
            text.contains("sext("),
        )
    };
    match (own == back, signs(written) == signs(printed)) {
        // The addresses of an image may be written as a larger tuple than it reads.
        (false, _) if own.0 != back.0 || own.1 >= 1 << 16 => Some("register:too-wide"),
        (_, false) => Some("input-modifier:dropped"),
        _ => None,
    }
}

/// The first and the last number of `v[4:7]` or `-|s4|`.
fn registers(operand: &str) -> Option<(u64, u64)> {
    let inner = operand.rsplit('(').next()?.trim_matches(['-', '|', ')']);
    let numbers = inner.strip_prefix(['v', 's'])?.split('.').next()?.trim_matches(['[', ']']);
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    Some((first.parse().ok()?, last.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::lost_part;

    #[test]
    fn a_loss_is_told_from_another_spelling() {
        let rows = [
            ("op v0, v1 offset:65537", "op v0, v1 offset:1", Some("offset:too-wide")),
            ("op v0, v1 offset:65536", "op v0, v1", Some("offset:too-wide")),
            ("op v0, v1 clamp", "op v0, v1", Some("clamp:dropped")),
            ("op v0, -v1", "op v0, v1", Some("input-modifier:dropped")),
            ("op v0, v[4:134217732]", "op v0, v4", Some("register:too-wide")),
            ("op lit(0x500000007)", "op lit64(0x7)", Some("immediate:too-wide")),
            ("op lit(3)", "op lit64(0x3)", Some("literal:widened")),
            ("op 65537", "op 1", Some("immediate:too-wide")),
            ("op v0, v1 offset:0x10 mul:1", "op_e64 v0, v1 offset:16", None),
            ("op v0, neg(v[1]), -1", "op v0, -v1, 0xffff", None),
            ("op v0 format:22", "op v0 format:[BUF_FMT_32_FLOAT]", None),
            ("op v[0:1], 0x1234567800000000", "op v[0:1], 0x12345678", None),
        ];
        for (source, printed, lost) in rows {
            assert_eq!(lost_part(source, printed).as_deref(), lost, "{source}");
        }
    }
}
