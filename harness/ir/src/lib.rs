//! Typed SSA programs in a subset of LLVM IR, with the meaning that LLVM's language reference
//! gives them. No I/O.
//!
//! ```
//! use wavediff_ir::{Cell, Evaluator, Memory, parse};
//!
//! let parsed = parse("define i8 @f(i8 %a) {\n %r = add nsw i8 %a, 1\n ret i8 %r\n}")?;
//! let evaluator = Evaluator::new(&parsed.module);
//! let run = |a| evaluator.run(0, &[Cell::exact(a)], &mut Memory::default());
//! assert_eq!(run(1), Ok(vec![Cell::exact(2)]));
//! assert_eq!(run(127), Ok(vec![Cell::POISON]));
//! # Ok::<(), wavediff_ir::Error>(())
//! ```

mod cell;
mod edit;
mod evaluate;
mod flow;
mod generate;
mod math;
mod parse;
mod print;
mod program;
mod property;
mod sample;
mod shrink;
mod types;
mod verify;

pub use cell::{Cell, Certainty};
pub use evaluate::{Byte, Evaluator, Memory, Undefined};
pub use generate::{Vocabulary, generate};
pub use math::{Flags, FloatPredicate, IntPredicate, Math, Shape};
pub use parse::{Error, Parsed, Refusal, limits, parse};
pub use print::Pointers;
pub use program::{Attributes, Function, Instruction, Module, Op, Operand, Parameter, Source};
pub use property::parses_and_runs;
pub use sample::Sampler;
pub use types::{Leaf, Scalar, Struct, Type};
