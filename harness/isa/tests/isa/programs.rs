//! Source text around the instructions: labels, comments, symbols, expressions and data.

use wavediff_isa::Rule;
use wavediff_isa::program::{Assembler, MAX_NESTING, SourceError};

use crate::isa;

/// The printed lines, with single spaces.
fn listing(source: &str) -> Result<Vec<String>, SourceError> {
    let (mut assembler, mut out) = (Assembler::new(isa("gfx1030")), String::new());
    for line in source.lines() {
        assembler.line(line, |statement| statement.print(&mut out))?;
    }
    Ok(out.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect())
}

#[track_caller]
fn broken_rule(source: &str) -> Rule {
    match listing(source) {
        Err(SourceError::Refused(refusal)) => refusal.rule,
        other => panic!("{source:.80} gives {other:?}"),
    }
}

#[test]
fn labels_and_unknown_symbols_become_fixups() {
    assert_eq!(
        listing(".text\ntop: s_branch top\ns_mov_b32 s1, far+4").unwrap(),
        [
            "top:",
            "s_branch top ; encoding: [A,A,0x82,0xbf]",
            "; fixup A - offset: 0, value: top, kind: fixup_si_sopp_br",
            "s_mov_b32 s1, far+4 ; encoding: [0xff,0x03,0x81,0xbe,A,A,A,A]",
            "; fixup A - offset: 4, value: far+4, kind: FK_Data_4",
        ]
    );
}

#[test]
fn the_encoding_stands_in_the_same_column_as_in_llvm_mc() {
    let mut out = String::new();
    Assembler::new(isa("gfx900")).line("s_nop 0", |statement| statement.print(&mut out)).unwrap();
    assert_eq!(out, format!("\t{:40}; encoding: [0x00,0x00,0x80,0xbf]\n", "s_nop 0"));
}

#[test]
fn symbols_can_be_set_again_and_used_in_operands() {
    assert_eq!(
        listing("n = 2\n.set n, n + 1\nv_mov_b32 v[n+1], n*2").unwrap(),
        [".set n, 2", ".set n, 3", "v_mov_b32_e32 v4, 6 ; encoding: [0x86,0x02,0x08,0x7e]"]
    );
}

#[test]
fn expressions_follow_the_gnu_assembler_and_not_c() {
    for (expression, value) in [
        ("1+2*3", 7),
        ("(1+2)*3", 9),
        ("9-3-2", 4),
        ("1<<4+1", 17),
        ("3|1+1", 4),
        ("-7/2", -3),
        ("7%4", 3),
        ("3==3", -1),
        ("~0", -1),
        ("!5", 0),
        ("0b101+017+0x10", 36),
    ] {
        let printed = listing(&format!(".quad {expression}")).unwrap();
        assert_eq!(printed, [format!(".quad {value}")], "{expression}");
    }
    assert_eq!(broken_rule(".long 1/0"), Rule::Syntax);
    assert_eq!(broken_rule(".long nowhere"), Rule::UndefinedSymbol);
}

#[test]
fn data_fits_its_directive_as_signed_or_unsigned() {
    for (directive, bits) in [(".byte", 8), (".short", 16), (".long", 32)] {
        let (least, most) = (-(1i64 << (bits - 1)), (1i64 << bits) - 1);
        assert_eq!(
            listing(&format!("{directive} {least}, {most}")).unwrap(),
            [format!("{directive} {least}"), format!("{directive} {most}")]
        );
        for value in [least - 1, most + 1] {
            assert_eq!(broken_rule(&format!("{directive} {value}")), Rule::TooWide);
        }
    }
}

#[test]
fn comments_are_dropped_and_keep_the_columns() {
    let source = "# one\n.byte 1 ; two\n.byte 2 // three\n/* four\n.byte 9 */ .byte /* 8, */ 3";
    assert_eq!(listing(source).unwrap(), [".byte 1", ".byte 2", ".byte 3"]);
    let line = "a: /* why */ s_mov_b64 s[3:4], 0";
    assert_eq!(listing(line).unwrap_err().column(), 1 + line.find("s[3").unwrap());
}

#[test]
fn other_directives_are_refused_by_name() {
    let error = listing("  .include \"other.s\"").unwrap_err();
    assert_eq!(error, SourceError::Directive { name: ".include".into(), offset: 2 });
}

#[test]
fn nesting_ends_in_a_refusal_and_not_in_a_stack_overflow() {
    let nested = |open: &str, close: &str, depth| open.repeat(depth) + "1" + &close.repeat(depth);
    let limit = MAX_NESTING as usize;
    assert_eq!(listing(&format!(".long {}", nested("(", ")", limit))).unwrap(), [".long 1"]);
    for (open, close) in [("(", ")"), ("~", ""), ("(1+", ")")] {
        for depth in [limit + 2, 100_000] {
            for start in [".long", "s_mov_b32 s0,"] {
                let line = format!("{start} {}", nested(open, close, depth));
                assert_eq!(broken_rule(&line), Rule::Nesting, "{start} {open} {depth}");
            }
        }
    }
}
