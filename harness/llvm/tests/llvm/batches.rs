//! Each case of a batch gets its own reply, whatever its neighbours are.

use wavediff_llvm::{Assembled, Disassembled, Reply, is_safe_statement};

use crate::{RELEASES, decoded, encoded, mc, numbered};

fn refused(column: usize, message: &str) -> Reply<Assembled> {
    Reply::Answer(Assembled::Refused { column, message: message.into() })
}

#[test]
fn valid_and_invalid_lines_each_get_their_reply() {
    let (lines, replies): (Vec<_>, Vec<_>) = [
        ("no_such_opcode", refused(1, "invalid instruction")),
        ("s_movk_i32 s5, 0x2b7", encoded(&[0xb7, 0x02, 0x05, 0xb0])),
        ("s_mov_b64 s[3:4], 0", refused(11, "invalid register alignment")),
        ("v_add_f32 v1, v2", refused(1, "too few operands for instruction")),
        ("s_branch nowhere", Reply::Answer(Assembled::Unresolved)),
        ("s_xor_b32 s11, s23, 0x4d2c1", encoded(&[0x17, 0xff, 0x0b, 0x89, 0xc1, 0xd2, 0x04, 0])),
        ("s_mov_b32 s1, v2", refused(15, "invalid operand for instruction")),
    ]
    .into_iter()
    .unzip();
    for release in RELEASES {
        assert_eq!(mc(release, "gfx1030").assemble(&lines, 0).unwrap(), replies, "{release}");
    }
}

#[test]
fn replies_stay_in_step_through_a_large_batch() {
    let case = |number| match (number % 7, numbered(number)) {
        (3, _) => ("s_mov_b64 s[3:4], 0".into(), refused(11, "invalid register alignment")),
        (_, (line, code)) => (line, encoded(&code)),
    };
    let (lines, replies): (Vec<String>, Vec<_>) = (0..5000).map(case).unzip();
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    assert_eq!(mc("22", "gfx1030").assemble(&lines, 0).unwrap(), replies);
}

#[test]
fn bytes_do_not_run_into_the_next_case() {
    let undecodable = || Reply::Answer(Disassembled::Undecodable);
    let partial = |text: &str| Reply::Answer(Disassembled::Partial(text.into()));
    let cases: [(&[u8], _); 7] = [
        (&[0xb7, 0x02], undecodable()),
        (&[0xb7, 0x02, 0x05, 0xb0], decoded("s_movk_i32 s5, 0x2b7")),
        (&[0xff; 4], undecodable()),
        (&[0x17, 0xff, 0x0b, 0x89, 0xc1, 0xd2, 0x04, 0], decoded("s_xor_b32 s11, s23, 0x4d2c1")),
        // The driver marks the end of a case with an `s_nop`, which these must not pass for.
        (&[0x01, 0x00, 0x80, 0xbf, 0x00, 0x00, 0x80, 0xbf], partial("s_nop 1")),
        (&[0x02, 0x00, 0x80, 0xbf, 0xff], partial("s_nop 2")),
        (&[0x00, 0x00, 0x80, 0xbf], decoded("s_nop 0")),
    ];
    let (cases, replies): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    for release in RELEASES {
        assert_eq!(mc(release, "gfx1030").disassemble(&cases, 0).unwrap(), replies, "{release}");
    }
}

#[test]
fn echo_gives_the_text_that_llvm_prints() {
    let replies = mc("22", "gfx1030").echo(&["v_mov_b32 v4, 2+4"]).unwrap();
    let code = Assembled::Encoded([0x86, 0x02, 0x08, 0x7e].into_iter().collect());
    assert_eq!(replies, [Reply::Answer((code, "v_mov_b32_e32 v4, 6".into()))]);
}

#[test]
fn only_a_single_instruction_is_safe_to_send() {
    for line in ["s_endpgm", "s_nop /* why */ 0", "ds_swizzle_b32 v1, v2 offset:swizzle(A,\"01\")"]
    {
        assert!(is_safe_statement(line), "{line:?}");
    }
    let statements = ["", ".include \"x\"", "a: .byte 1", "a : .byte 1", "a = 1", "a\n.byte 1"];
    let open_ended = ["s_nop 0 /*", "s_nop 0 /*/", "s_nop */ 0 /*", "s_nop \"", "s_nop '"];
    for line in statements.into_iter().chain(open_ended) {
        assert!(!is_safe_statement(line), "{line:?}");
    }
}
