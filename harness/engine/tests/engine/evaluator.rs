//! The IR evaluator against the host, through `lli`.

use std::fmt::Write;
use std::time::Duration;

use arbitrary::Unstructured;
use wavediff_ir::{
    Cell, Evaluator, Function, Memory, Module, Op, Operand, Sampler, Type, Vocabulary, generate,
};
use wavediff_llvm::{Build, Llc};

const RESULT_BYTES: usize = 32;

/// A function that calls `callee` on constants, and stores the result at its argument.
fn caller(name: String, callee: &Function, sampler: &mut Sampler) -> Function {
    let arguments = callee.parameters.iter().map(|parameter| {
        let leaves = parameter.ty.leaves().into_iter().map(|leaf| leaf.scalar);
        // The host's library quiets a signalling NaN in passing.
        let cells = leaves.map(|scalar| match sampler.draw(scalar) {
            bits if scalar.is_signalling(bits) => Cell::exact(bits | scalar.quiet_bit()),
            bits => Cell::exact(bits),
        });
        Operand::constant(parameter.ty.clone(), cells.collect::<Vec<_>>())
    });
    let mut caller = Function::new(name, vec![Type::POINTER.into()], Type::Void);
    let result =
        caller.push(Op::Call(callee.name.clone()), callee.result.clone(), arguments.collect());
    caller.push(Op::Store { align: 1 }, Type::Void, vec![result, caller.value(0)]);
    caller.push(Op::Return, Type::Void, Vec::new());
    caller
}

#[test]
fn the_evaluator_agrees_with_the_host() {
    let vocabulary = Vocabulary { excluded: Vec::new(), ..Default::default() };
    let (mut rng, mut module, mut callers) =
        (fastrand::Rng::with_seed(5), Module::default(), vec![]);
    for number in 0..500 {
        let bytes: Vec<u8> = (0..512).map(|_| rng.u8(..)).collect();
        let mut callee = generate(&mut Unstructured::new(&bytes), &vocabulary).unwrap();
        callee.name = format!("f{number}");
        let mut sampler = Sampler::new(&callee.clone().into(), number);
        for trial in 0..3 {
            callers.push(module.functions.len());
            module.functions.push(caller(format!("t{number}_{trial}"), &callee, &mut sampler));
        }
        module.functions.push(callee);
    }
    let (evaluator, mut main, mut expected) = (Evaluator::new(&module), String::new(), Vec::new());
    for at in callers {
        let mut memory = Memory::default();
        let out = memory.allocate(&[0; RESULT_BYTES], 1);
        if evaluator.run(at, &[Cell::exact(out)], &mut memory).is_ok() {
            writeln!(main, "call void @{}(ptr %out)", module.functions[at].name).unwrap();
            writeln!(main, "call i64 @write(i32 1, ptr %out, i64 {RESULT_BYTES})").unwrap();
            let size = module.functions[at].body[0].ty.store_size() as usize;
            expected.push((at, memory.bytes(out)[..size].to_vec()));
        }
    }
    let text = format!(
        "{module}declare i64 @write(i32, ptr, i64)
        define i32 @main() {{\n%out = alloca [{RESULT_BYTES} x i8]\n{main}ret i32 0\n}}"
    );
    let path = Build::find("22").unwrap().tool("lli").unwrap();
    let lli = Llc { path, target_arguments: Vec::new(), patience: Duration::from_secs(300) };
    let output = lli.run(&["-O0"], &text).unwrap().unwrap().stdout;
    assert!(expected.len() > 1300 && output.len() == expected.len() * RESULT_BYTES);
    let results = expected.iter().zip(output.chunks(RESULT_BYTES));
    let wrong = results.filter(|((_, bytes), actual)| {
        bytes.iter().zip(*actual).any(|(byte, &actual)| !byte.admits(actual))
    });
    let wrong = wrong.map(|((at, bytes), actual)| {
        let bytes: Vec<u8> = bytes.iter().map(|byte| byte.bits).collect();
        format!("{}{bytes:02x?}\n{:02x?}\n", module.extract(*at), &actual[..bytes.len()])
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}
