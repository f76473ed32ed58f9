use wavediff_ir::{Cell, Evaluator, Memory, Pointers, limits, parse};

use crate::COMPILED;

#[test]
fn a_compilers_file_is_read_however_it_is_saved() {
    let parsed = parse(COMPILED).unwrap();
    assert_eq!((parsed.refusals, parsed.lines), (vec![], vec![9, 30]));
    let saved = format!("\u{feff}{}", COMPILED.replace('\n', "\r\n"));
    assert_eq!(parse(&saved).unwrap().module, parsed.module);
    let mut memory = Memory::default();
    let pair = memory.allocate(&[9, 0xff, 0x7f, 5, 0], 1);
    let sum = Evaluator::new(&parsed.module).run(0, &[1, pair].map(Cell::exact), &mut memory);
    assert_eq!(sum, Ok(vec![Cell::exact(0x7fff)]));
}

#[test]
fn typed_pointers_are_written_and_read() {
    let typed = parse(COMPILED).unwrap().module.print(Pointers::Typed);
    assert!(typed.contains("load i16, i16* %p") && !typed.contains(" ptr "), "{typed}");
    assert_eq!(parse(&typed).unwrap().refusals, []);
}

#[test]
fn a_function_outside_the_subset_is_named_and_the_others_stay() {
    for (line, reason) in [
        ("%r = fadd fast float %a, %a", "the fast-math flag `fast` is outside"),
        ("%r = call float @llvm.sin.f32(float %a)", "@llvm.sin.f32 is outside"),
        (
            "%r = call float @llvm.fmuladd.f32(float %a, float %a, float %a)",
            "fmuladd.f32 is outside",
        ),
        ("%r = fdiv float %a, %a, !fpmath !0", "!fpmath is outside"),
        ("%r = call float asm \".include\", \"=v\"()", "inline assembly"),
        ("%r = call float @other(float %a)", "the call of @other is outside"),
        ("%r = load float, ptr @global", "the global @global is outside"),
        ("%r = fptosi float %a to i128", "the type i128 is outside"),
        ("%r = fadd float %a, %b", "%b is not defined"),
        ("%r = fadd float %a, %r", "may not be defined"),
        ("%r = add float %a, %a", "the types do not fit"),
    ] {
        let text = format!("define float @f(float %a) {{\n{line}\nret float %r\n}}\n{COMPILED}");
        let parsed = parse(&text).unwrap();
        let refusal = parsed.refusals[0].to_string();
        assert!(refusal.starts_with("line 2: @f: ") && refusal.contains(reason), "{refusal}");
        assert_eq!(parsed.module.functions.len(), 2);
    }
}

#[test]
fn an_attribute_that_changes_results_is_refused() {
    let parsed = parse(&COMPILED.replace("ieee,ieee", "preserve-sign")).unwrap();
    assert!(parsed.refusals[0].reason.contains("denormal-fp-math is outside"));
}

#[test]
fn limits_are_kept() {
    let nested = format!("{}i8{}", "{".repeat(100_000), "}".repeat(100_000));
    for (ty, reason) in
        [(&*nested, "nested over"), ("[4000000000 x i8]", "of over"), ("%t", "nested over")]
    {
        let text = format!("%t = type {{ %t }}\ndefine void @f({ty} %a) {{ ret void }}");
        assert!(parse(&text).unwrap().refusals[0].reason.contains(reason));
    }
    assert!(parse(&" ".repeat(limits::FILE_BYTES + 1)).unwrap_err().reason.contains("larger"));
    assert!(parse("; nothing").unwrap_err().reason.contains("no function"));
}
