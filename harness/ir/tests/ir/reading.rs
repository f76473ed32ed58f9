use wavediff_ir::{
    Denormals, Evaluator, Extractor, Module, Pointers, Scalar, Target, limits, parse,
};

use crate::{COMPILED, KERNEL, module};

#[test]
fn a_compilers_file_is_read_however_it_is_saved() {
    let parsed = parse(COMPILED, Target::Amdgpu).unwrap();
    assert_eq!((parsed.refusals, parsed.lines), (vec![], vec![9, 30]));
    assert_eq!(module(&format!("\u{feff}{}", COMPILED.replace('\n', "\r\n"))), parsed.module);
}

#[test]
fn a_function_is_printed_with_its_own_attributes_metadata_and_globals() {
    let original = module(KERNEL);
    let text = original.extract(0).to_string();
    for part in [
        "@tile = internal addrspace(3) global [64 x i32] poison, align 16",
        "ptr addrspace(4) getelementptr inbounds (i8, ptr addrspace(4) @table, i64 3), i32 -16 }",
        "define protected amdgpu_kernel void @reverse(ptr addrspace(1) align 16 noalias %a0",
        "nounwind align 256 \"amdgpu-flat-work-group-size\"=\"64,64\"",
        "tail call fastcc noundef i128 @widen(ptr byval(%struct.0) %v6, i32 inreg %a2)",
        "cmpxchg weak ptr addrspace(3) %v4, i32 %v13, i32 1 acq_rel monotonic, align 4",
        "call float asm sideeffect \"; def $0\", \"=v,~{v7}\"()",
        "fdiv nsz arcp float %v15, 3.0, !fpmath !{float 2.5}",
        "add i128 %v5, -18446744073709551617",
        "!2 = !{i32 1, !\"amdhsa_code_object_version\", i32 500}",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
    let kernel = &original.functions[0];
    assert_eq!(original.required_workgroup_size(kernel), Some([64, 1, 1]));
    assert_eq!(kernel.workgroup_sizes(), Some(64..=64));
    assert_eq!(
        [Scalar::Float, Scalar::Half].map(|s| kernel.denormals(s)),
        [Denormals::Flushed, Denormals::Ieee]
    );
    let callee = original.extract(1);
    assert_eq!(callee.symbols().collect::<Vec<_>>(), ["widen", "links", "table"]);
    assert_eq!(callee.nodes.len(), 1);
}

#[test]
fn typed_pointers_are_written_and_read() {
    for text in [COMPILED, KERNEL] {
        let typed = module(text).print(Pointers::Typed);
        assert!(typed.contains("* %p") && !typed.contains(" ptr "), "{typed}");
        assert_eq!(module(&typed).functions.len(), 2);
    }
}

#[test]
fn joined_programs_keep_their_own_symbols_and_share_their_settings() {
    let (first, second) =
        (module(KERNEL), module(&KERNEL.replace("i32 0, i32 64", "i32 0, i32 32")));
    assert_eq!(first.batch_key(), second.batch_key());
    assert_ne!(first.batch_key(), module(&KERNEL.replace("500", "400")).batch_key());
    let joined = module(&Module::join([(3, &first), (8, &second)]).to_string());
    assert_eq!(joined.named_metadata.len(), 1);
    let again = joined.extract(joined.position(&Module::symbol(8, 0)).unwrap());
    assert!(again.symbols().all(|name| name.ends_with("_8")));
    assert!(again.to_string().contains("!{i32 0, i32 32}"));
}

#[test]
fn the_programs_of_a_call_chain_are_together_as_long_as_the_chain() {
    let link = |at| {
        format!("define i32 @f{at}(i32 %a) {{ %r = call i32 @f{}(i32 %a) ret i32 %r }}\n", at + 1)
    };
    let chain = module(&((0..900).map(link).collect::<String>() + "declare i32 @f900(i32)"));
    let extractor = Extractor::new(&chain);
    for at in [0, 450, 899] {
        let program = extractor.program(at);
        assert!(program.functions.len() <= 10 && program.declarations.is_empty());
        assert_eq!(Evaluator::new(&program).obstacle(0), None);
    }
}

#[test]
fn what_cannot_be_evaluated_is_named_and_still_printed() {
    for (line, reason) in [
        ("%r = call float @llvm.amdgcn.image.load.1d.f32.i32(i32 1)", "lacks llvm.amdgcn.image"),
        ("%r = call float asm \"; $0\", \"=v,*m\"(ptr null)", "an operand in memory"),
        ("%r = call float @llvm.nvvm.prmt.f4e(i32 1, i32 2, i32 3)", "lacks llvm.nvvm.prmt.f4e"),
        ("%r = va_arg ptr null, float", "lacks `va_arg`"),
        ("%r = fptrunc fp128 poison to float", "lacks the type fp128"),
        ("%r = extractvalue [5000 x float] poison, 0", "a value of over 4096 scalars"),
    ] {
        let module = module(&format!("define float @f() {{\n{line}\nret float %r\n}}\n{COMPILED}"));
        let evaluator = Evaluator::new(&module);
        assert!(evaluator.obstacle(0).unwrap().contains(reason), "{line}");
        let mut program = module.extract(0);
        program.functions[0].tidy();
        assert!(program.to_string().contains(&line[5..]), "{line}");
        assert_eq!(evaluator.obstacle(1), None);
    }
}

#[test]
fn an_invalid_function_is_refused_with_its_line_and_the_others_stay() {
    for (line, reason) in [
        ("%r = fadd float %a, %b", "line 2: @f: %b is not defined"),
        ("%r = fadd float %a, %r", "line 2: @f: a value is used where it may not be defined"),
        ("%r = add float %a, %a", "line 2: @f: the types do not fit the operation"),
        ("%r = frob float %a", "line 2: @f: expected an instruction, found `frob`"),
        ("%r = load float, ptr @lost", "line 1: @f: @lost is not defined"),
    ] {
        let text = format!("define float @f(float %a) {{\n{line}\nret float %r\n}}\n{COMPILED}");
        let parsed = parse(&text, Target::Amdgpu).unwrap();
        assert_eq!(parsed.refusals[0].to_string(), reason);
        assert_eq!(parsed.module.functions.len(), 2);
    }
}

#[test]
fn no_assembly_that_could_name_a_file_is_printed() {
    for body in [
        r#"call void asm ".include \22secret\22", ""()"#,
        r#"call void asm "; fine\0A\2Eincbin secret", ""()"#,
        r#"call void asm "${0:c} secret", "i"(i32 0)"#,
        r#"%q = fpext float 0.0 to fp128 call void asm "l: .incbin secret", ""()"#,
        r#"%q = fpext float 0.0 to fp128 %r = call i32asm ".incbin secret", "=v"()"#,
    ] {
        let text = format!(
            "module asm \".include secret\"\ndefine void @f() {{ {body} ret void }}{COMPILED}"
        );
        let parsed = parse(&text, Target::Amdgpu).unwrap();
        assert_eq!(parsed.refusals.len(), 1, "{body}");
        assert!(!parsed.module.to_string().contains("secret"));
    }
}

#[test]
fn the_order_of_uses_is_ignored() {
    let text = "@g = global i8 0 align 1 define i8 @f(i8 %a) { %r = add i8 %a, %a ret i8 %r }";
    let ordered = text.replace('}', "uselistorder i8 %a, { 1, 0 } } uselistorder ptr @g, { 1, 0 }");
    assert_eq!(module(&ordered), module(text));
}

#[test]
fn a_phi_may_have_any_number_of_entries() {
    let cases: String = (0..1500).map(|at| format!("i32 {at}, label %end ")).collect();
    let entries = vec!["[ 7, %0 ]"; 1501].join(", ");
    let text = format!(
        "define i32 @f(i32 %a) {{ switch i32 %a, label %end [ {cases} ] end: %r = phi i32 {entries} ret i32 %r }}"
    );
    let result = Evaluator::new(&module(&text)).run(0, &[wavediff_ir::Cell::exact(1499)]);
    assert_eq!(result.unwrap()[0].known(), Some(7));
}

#[test]
fn a_limit_that_is_passed_is_named() {
    let nested = format!("{}i8{}", "{".repeat(100_000), "}".repeat(100_000));
    for (ty, reason) in [
        (&*nested, "nesting over 32 deep"),
        ("%t", "nesting over 32 deep"),
        ("[4000000000 x i8]", "a value of over 4096 scalars"),
        ("i9000", "an integer of over 8192 bits"),
    ] {
        let module = module(&format!("%t = type {{ %t }}\ndefine void @f({ty} %a) {{ ret void }}"));
        assert_eq!(module.functions[0].verbatim.as_ref().unwrap().reason, reason);
    }
    let error = |text: &str| parse(text, Target::Amdgpu).unwrap_err().reason;
    assert!(error(&" ".repeat(limits::FILE_BYTES + 1)).contains("larger than 64 MiB"));
    assert!(error("; nothing").contains("no function"));
}
