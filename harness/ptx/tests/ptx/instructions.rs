use wavediff_ptx::{Machine, Module, Stop};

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
        "add.s32 %r, %s;",
        "add.f32 %r, %s, 1;",
        "mov.u32 %r, %clock;",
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

#[test]
fn only_a_product_and_a_sum_that_name_no_rounding_are_fused() {
    // The square of 1 + 2^-12 is 1 + 2^-11 + 2^-24, and rounding loses the last term.
    let lost = 2f32.powi(-24);
    for (code, expected) in [
        ("mul.f32 %r, %r, %r; sub.f32 %r, %r, %s;", lost),
        ("mul.f32 %r, %r, %r; sub.f32 %r, %s, %r;", -lost),
        ("mul.f32 %r, %r, %r; neg.f32 %s, %s; add.f32 %r, %s, %r;", lost),
        ("mul.rn.f32 %r, %r, %r; sub.f32 %r, %r, %s;", 0.0),
        ("mul.f32 %r, %r, %r; sub.rn.f32 %r, %r, %s;", 0.0),
        ("mul.f32 %r, %r, %r; mov.b32 %r, %s; sub.f32 %r, %r, %s;", 0.0),
    ] {
        let text = format!(
            ".func (.param .b32 out) f() {{
                .reg .b32 %r, %s; mov.b32 %r, 0x3f800800; mov.b32 %s, 0x3f801000;
                {code} st.param.b32 [out], %r; ret;
            }}"
        );
        let module = Module::parse(&text);
        let bytes = |number: f32| Ok(number.to_le_bytes().map(Some).to_vec());
        assert_eq!(Machine::new(&module, 0).call("f", &[]), bytes(0.0), "{code}");
        assert_eq!(Machine::new(&module, 0).fusing().call("f", &[]), bytes(expected), "{code}");
    }
}

#[test]
fn an_atomic_sum_of_f32_flushes_subnormals_only_in_global_memory() {
    for (space, expected) in [("global", 0u32), ("shared", 3)] {
        let text = format!(
            ".{space} .align 4 .b32 w;
            .func (.param .b32 out) f() {{
                .reg .b32 %r; .reg .b64 %d; cvta.{space}.u64 %d, w; st.b32 [%d], 1;
                atom.add.f32 %r, [%d], 0f00000002; ld.b32 %r, [%d]; st.param.b32 [out], %r; ret;
            }}"
        );
        let result = Machine::new(&Module::parse(&text), 0).call("f", &[]);
        assert_eq!(result, Ok(expected.to_le_bytes().map(Some).to_vec()), "{space}");
    }
}
