use wavediff_ptx::Stop;

use crate::run;

#[test]
fn instructions_compute_what_the_manual_says() {
    for row in include_str!("instructions.txt").lines().skip(1) {
        let (code, expected) = row.split_once(" => ").unwrap();
        let (register, value) = expected.split_once(' ').unwrap();
        assert_eq!(run(code, register).map(|got| format!("{got:x}")), Ok(value.into()), "{row}");
    }
}

#[test]
fn unknown_and_approximate_instructions_are_unsupported() {
    for code in [
        "frobnicate.b32 %r, %s;",
        "div.approx.f32 %r, %r, %s;",
        "div.full.f32 %r, %r, %s;",
        "add.rn.bf16 %h, %h, %g;",
        "add.s32 %r, %s;",
        "add.f32 %r, %s, 1;",
        "mov.u32 %r, %tid.x;",
        "ld.shared.b32 %r, [%d];",
        "bra nowhere;",
    ] {
        assert_eq!(run(code, "%r"), Err(Stop::Unsupported(format!("`{code}` is not supported"))));
    }
}

#[test]
fn an_endless_loop_runs_out_of_steps() {
    assert_eq!(run("L: bra.uni L;", "%r"), Err(Stop::OutOfSteps));
}

#[test]
fn conversions_to_float_round_as_the_host_does() {
    arbtest::arbtest(|u| {
        let number: i64 = u.arbitrary()?;
        let single = run(&format!("cvt.rn.f32.s64 %r, {number};"), "%r");
        assert_eq!(single, Ok((number as f32).to_bits().into()));
        Ok(())
    })
    .budget_ms(100);
}
