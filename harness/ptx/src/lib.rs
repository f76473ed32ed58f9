//! Runs the PTX that llc emits for nvptx64 on one thread, by NVIDIA's PTX ISA manual.
//!
//! Every access is checked against the size and `.align` that its variable declares. A byte that
//! nothing wrote is `None` in memory and garbage in a register, so a wrong result is always one
//! that real hardware may give. An unknown or approximate instruction stops the run.
//!
//! ```
//! use wavediff_ptx::{Machine, Module};
//!
//! let module = Module::parse(
//!     ".func (.param .b32 result) twice(.param .b32 x) {
//!          .reg .b32 %r<2>;
//!          ld.param.b32 %r0, [x];
//!          shl.b32 %r1, %r0, 1;
//!          st.param.b8 [result], %r1;
//!          ret;
//!      }",
//! );
//! let result = Machine::new(&module, 0).call("twice", &[21u32.to_le_bytes().map(Some).to_vec()]);
//! assert_eq!(result, Ok(vec![Some(42), None, None, None]));
//! ```

mod atomic;
mod convert;
mod float;
mod fusion;
mod integer;
mod machine;
mod memory;
mod module;
mod opcode;
mod parse;
mod stop;

pub use machine::{Machine, Thread};
pub use memory::{Bytes, FREE_GLOBAL, FREE_NEAR, LOCAL_WINDOW, SHARED_WINDOW, Space};
pub use module::Module;
pub use stop::{Access, Stop};

/// The property that the fuzzer and the tests check: any text parses and runs without a panic, and
/// runs alike twice.
pub fn parses_and_runs(text: &str) {
    let module = Module::parse(text);
    for name in module.names() {
        let run = || {
            let mut machine = Machine::new(&module, 1).with_steps(1000);
            let address = FREE_GLOBAL.start;
            machine.map("a buffer", Space::Global, address, address, &[1; 64])?;
            machine.call(name, &vec![address.to_le_bytes().map(Some).to_vec(); module.arity(name)?])
        };
        assert_eq!(run(), run());
    }
}
