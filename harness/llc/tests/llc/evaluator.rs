//! The IR evaluator against the host, through `lli`.

use std::fmt::Write;
use std::time::Duration;

use arbitrary::Unstructured;
use wavediff_ir::{
    Byte, Cell, Evaluator, Function, Launch, Module, Op, Operand, Sampler, Trials, Type,
    Vocabulary, generate,
};
use wavediff_llvm::{Build, Llc, Piece};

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

/// A generated function with its callers, each with the bytes that it must store.
struct Program {
    module: Module,
    expected: Vec<(String, Vec<Byte>)>,
}

fn program(number: usize) -> Program {
    let vocabulary = Vocabulary { excluded: Vec::new(), ..Default::default() };
    let mut bytes = [0; 512];
    fastrand::Rng::with_seed(number as u64).fill(&mut bytes);
    let mut callee = generate(&mut Unstructured::new(&bytes), &vocabulary).unwrap();
    callee.name = format!("f_{number}");
    let mut module = Module::from(callee.clone());
    let mut sampler = Sampler::new(&module, number as u64);
    let callers = (0..3).map(|trial| caller(format!("t{trial}_{number}"), &callee, &mut sampler));
    module.functions.extend(callers);
    let evaluator = Evaluator::new(&module);
    let expected = (1..module.functions.len()).filter_map(|at| {
        let trial = Trials::new(&evaluator, at, 0).next(&Launch::wave(1, 64)).ok()?;
        let (out, size) = (&trial.buffers[0], callee.result.store_size() as usize);
        let bytes = &out.pieces[0].after[(out.pointer - out.pieces[0].address) as usize..][..size];
        Some((module.functions[at].name.clone(), bytes.to_vec()))
    });
    Program { expected: expected.collect(), module }
}

/// A module whose `main` writes each result to standard output.
fn executable<'a>(programs: impl Iterator<Item = &'a Program>) -> String {
    let (mut module, mut main) = (Module::default(), String::new());
    for program in programs {
        module.functions.extend(program.module.functions.clone());
        for (caller, _) in &program.expected {
            writeln!(main, "call void @{caller}(ptr %out)").unwrap();
            writeln!(main, "call i64 @write(i32 1, ptr %out, i64 {RESULT_BYTES})").unwrap();
        }
    }
    format!(
        "{module}declare i64 @write(i32, ptr, i64)
        define i32 @main() {{\n%out = alloca [{RESULT_BYTES} x i8]\n{main}ret i32 0\n}}"
    )
}

#[test]
fn the_evaluator_agrees_with_the_host() {
    let programs: Vec<_> = (0..400).map(program).collect();
    let build = Build::find("22").unwrap();
    // lli reads a module and fails as llc does, so the same driver serves.
    let mut lli = Llc::new(&build, "amdgcn", "gfx900", "").unwrap();
    (lli.path, lli.patience) = (build.tool("lli").unwrap(), Duration::from_secs(300));
    lli.target_arguments.clear();
    let text = |numbers: &[usize]| executable(numbers.iter().map(|&number| &programs[number]));
    let (mut compared, mut wrong) = (0, String::new());
    // Some of the host's extensions are miscompiled, so the code uses none.
    // The host's back end has crashes of its own, which a batch steps around.
    for piece in lli
        .batch(&["-O0", "-jit-kind=mcjit", "-mcpu=generic"], programs.len(), usize::MAX, text)
        .unwrap()
    {
        let Piece::Passed(numbers, output) = piece else { continue };
        let mut results = output.stdout.chunks(RESULT_BYTES);
        for Program { module, expected } in numbers.iter().map(|&number| &programs[number]) {
            for (caller, bytes) in expected {
                let actual = results.next().unwrap();
                compared += 1;
                if bytes.iter().zip(actual).any(|(byte, &actual)| !byte.admits(actual)) {
                    let bytes: Vec<u8> = bytes.iter().map(|byte| byte.bits).collect();
                    let program = module.extract(module.position(caller).unwrap());
                    writeln!(wrong, "{program}ours {bytes:02x?}\nhost {actual:02x?}").unwrap();
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    assert!(compared > 1000, "{compared}");
}
