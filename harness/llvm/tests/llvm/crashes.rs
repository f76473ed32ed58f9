//! Bytes that really kill the disassembler are traced to their case.

use wavediff_llvm::{Death, Disassembled, Reply};

use crate::{decoded, mc, numbered};

/// `v_mov_b32` without the literal that it announces. It kills release 22, but not 19.
const CUT_LITERAL: &[u8] = &[0xff, 0x02, 0x06, 0x7e];
/// `v_add_f32_sdwa` with the reserved select 7. It kills both.
const SELECT_7: &[u8] = &[0xf9, 0x0c, 0x0a, 0x06, 0x04, 0x06, 0x07, 0x06];

/// Disassembles numbered instructions with `odd` cases among them. Gives the places of those that
/// crashed and of those left untried, and demands the right text for all other numbered ones.
fn run(release: &str, count: u16, odd: &[(usize, &[u8])], max_deaths: usize) -> [Vec<usize>; 2] {
    let (texts, codes): (Vec<_>, Vec<_>) = (0..count).map(numbered).unzip();
    let mut cases: Vec<&[u8]> = codes.iter().map(|code| &code[..]).collect();
    for &(index, case) in odd {
        cases[index] = case;
    }
    let replies = mc(release, "gfx1030").disassemble(&cases, max_deaths).unwrap();
    assert_eq!(replies.len(), cases.len());
    let (mut crashed, mut untried) = (Vec::new(), Vec::new());
    for (index, reply) in replies.into_iter().enumerate() {
        match reply {
            Reply::Died(Death::Crash { signal: Some(_), .. }) => crashed.push(index),
            Reply::Untried => untried.push(index),
            _ if cases[index] == codes[index] => assert_eq!(reply, decoded(&texts[index])),
            _ => assert_eq!(reply, Reply::Answer(Disassembled::Undecodable)),
        }
    }
    [crashed, untried]
}

#[test]
fn crashes_are_isolated_and_the_rest_is_answered() {
    let odd = [(0, CUT_LITERAL), (4, SELECT_7), (5, CUT_LITERAL), (7, &[0xff; 4]), (9, SELECT_7)];
    assert_eq!(run("22", 10, &odd, usize::MAX), [vec![0, 4, 5, 9], vec![]]);
    assert_eq!(run("19", 10, &odd, usize::MAX), [vec![4, 9], vec![]]);
}

/// A large batch has a marker only after every 256 cases.
#[test]
fn crashes_are_found_in_a_large_batch() {
    let odd = [(255, SELECT_7), (512, CUT_LITERAL), (4999, SELECT_7)];
    assert_eq!(run("22", 5000, &odd, usize::MAX), [vec![255, 512, 4999], vec![]]);
}

/// Long cases show how far the output got, and the search starts near there.
#[test]
fn crashes_are_found_after_much_output() {
    const LONG_AND_UNDECODABLE: &[u8] = &[0xff; 8];
    let mut odd = Vec::from_iter((0..20_000).step_by(100).map(|at| (at, LONG_AND_UNDECODABLE)));
    odd.extend([(9001, SELECT_7), (9002, CUT_LITERAL), (19_999, SELECT_7)]);
    assert_eq!(run("22", 20_000, &odd, usize::MAX), [vec![9001, 9002, 19_999], vec![]]);
}

#[test]
fn cases_after_the_last_allowed_death_are_left_untried() {
    let odd = [(2, SELECT_7), (4, CUT_LITERAL)];
    assert_eq!(run("22", 6, &odd, 1), [vec![2], vec![3, 4, 5]]);
}
