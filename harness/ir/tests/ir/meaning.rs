use wavediff_ir::{Cell, Evaluator, Scalar, Type, Undefined};

use crate::module;

/// `body` leaves `%r` of the type `ty`.
fn evaluate_with(attributes: &str, ty: &str, body: &str) -> Result<String, Undefined> {
    let module = module(&format!("define {ty} @f() {attributes} {{\n{body}\nret {ty} %r\n}}"));
    let cells = Evaluator::new(&module).run(0, &[])?;
    let leaves = module.functions[0].result.leaves().into_iter().zip(cells);
    Ok(leaves.map(|(leaf, cell)| cell.describe(leaf.scalar)).collect::<Vec<_>>().join(", "))
}

fn evaluate(ty: &str, body: &str) -> Result<String, Undefined> {
    evaluate_with("", ty, body)
}

#[test]
fn instructions_and_intrinsics_give_what_their_sources_say() {
    for row in include_str!("meaning.txt").lines().filter(|row| !row.starts_with('#')) {
        let [ty, body, expected] = row.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let (attributes, body) = body.split_once(": ").unwrap_or(("", body));
        let body = body.replace("@.", "@llvm.amdgcn.");
        let result = evaluate_with(attributes, ty, &body).unwrap_or_else(|why| format!("{why:?}"));
        assert_eq!(result, expected, "{row}");
    }
}

#[test]
fn what_the_language_leaves_open_is_not_asked_for() {
    let nan = "%n = fdiv float 0.0, 0.0";
    let zero = "%z = call float @llvm.minnum.f32(float 0.0, float -0.0)";
    for (ty, before, last, expected) in [
        ("<2 x i8>", "", "shl <2 x i8> <i8 1, i8 1>, <i8 1, i8 8>", "2, poison"),
        ("i8", "", "add nuw i8 -1, 1", "poison"),
        ("i8", "", "or disjoint i8 3, 1", "poison"),
        ("i8", "", "ashr exact i8 3, 1", "poison"),
        ("i8", "", "fptoui float -1.0 to i8", "poison"),
        ("i8", "", "fptoui float -0.5 to i8", "0"),
        ("i8", "", "select i1 true, i8 1, i8 poison", "1"),
        ("i8", "", "freeze i8 undef", "poison"),
        ("i32", nan, "bitcast float %n to i32", "a quiet NaN"),
        ("float", nan, "call float @llvm.copysign.f32(float 1.0, float %n)", "poison"),
        ("float", nan, "call float @llvm.minnum.f32(float 1.0, float %n)", "0x3f800000 (1.0)"),
        ("half", "", "call half @llvm.minnum.f16(half 1.0, half 0xH7C01)", "poison"),
        ("float", zero, "fneg float %z", "either zero"),
        ("float", zero, "fadd float %z, 1.0", "0x3f800000 (1.0)"),
        ("float", zero, "fdiv float 1.0, %z", "0xff800000 (-inf) to 0x7f800000 (inf)"),
    ] {
        assert_eq!(evaluate(ty, &format!("{before}\n%r = {last}")).unwrap(), expected, "{last}");
    }
}

#[test]
fn undefined_behaviour_gives_no_result() {
    for (body, expected) in [
        ("%r = udiv i8 1, 0", Undefined::Division),
        ("%r = srem i8 -128, -1", Undefined::Division),
        ("%r = add i8 0, 0 br i1 poison, label %a, label %a a:", Undefined::Branch),
        ("%r = add i8 0, 0 br label %a a: br i1 true, label %a, label %b b:", Undefined::TooLong),
        (
            "%p = alloca i8, addrspace(5) %r = load i8, ptr addrspace(5) %p, align 2",
            Undefined::Misaligned,
        ),
    ] {
        assert_eq!(evaluate("i8", body), Err(expected), "{body}");
    }
}

#[test]
fn a_double_is_rounded_to_half_once() {
    let just_over_a_tie = f64::from_bits((1.0 + 2_f64.powi(-11)).to_bits() + 1);
    assert_eq!(Scalar::Half.round(just_over_a_tie), 0x3c01);
}

#[test]
fn a_nan_that_is_only_moved_keeps_its_bits() {
    assert!(!Cell::exact(0x7e00).admits(Scalar::Half, 0xfe01));
    assert!(Cell::exact(0x7e00).with_any_nan(Scalar::Half).admits(Scalar::Half, 0xfc01));
}

#[test]
fn padding_is_no_data() {
    let packed = Type::structure(vec![Type::int(16), Type::int(8)], true);
    let ty = Type::structure(vec![packed, Type::Vector(3, Scalar::Int(8)), Type::BOOL], false);
    assert_eq!(ty.data_bits(), [255, 255, 255, 0, 255, 255, 255, 0, 1, 0, 0, 0]);
}
