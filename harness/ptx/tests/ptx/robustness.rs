use wavediff_ptx::{Machine, Module, Stop, parses_and_runs};

use crate::calls::CALLS;

#[test]
fn mangled_code_never_panics() {
    let rows = include_str!("instructions.txt").lines().filter_map(|row| row.split_once("=>"));
    let body: String = rows.map(|(code, _)| code).collect();
    let registers = ".reg .pred %p, %q; .reg .b16 %h; .reg .b32 %r, %s; .reg .b64 %d, %e;";
    let text = format!("{CALLS} .func f() {{ {registers} {body} }}");
    let pieces: Vec<_> = text.split_inclusive([' ', '.', ',', '[', ';']).collect();
    arbtest::arbtest(|u| {
        let mut mangled = pieces.clone();
        for _ in 0..u.int_in_range(1..=6)? {
            let piece = if u.ratio(1, 8)? { u.arbitrary()? } else { *u.choose(&pieces)? };
            mangled[u.choose_index(pieces.len())?] = piece;
        }
        parses_and_runs(&mangled.concat());
        Ok(())
    })
    .budget_ms(500);
}

#[test]
fn code_past_the_limits_is_unsupported() {
    for body in ["call f;", ".local .b8 big[99999999999];", ".reg .b32 %r<99999999999>;"] {
        let text = format!(".func f() {{ {body} }}");
        let result = Machine::new(&Module::parse(&text), 0).call("f", &[]);
        assert!(matches!(result, Err(Stop::Unsupported(_))), "{body}");
    }
}
