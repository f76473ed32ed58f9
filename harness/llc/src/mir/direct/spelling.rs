//! The opcodes, operands and classes that differ between releases and chips, learned from what llc
//! selects for a sample.

use wavediff_ir::Pointers;
use wavediff_isa::Isa;

use crate::mir::machine::{self, Machine};
use crate::mir::tools::{self, Tools};
use wavediff_core::Result;

/// The sample takes as many, so that the header reserves none of them.
pub const SCALAR_ARGUMENTS: usize = 16;

const SAMPLE: &str = "
define amdgpu_cs float @f(<4 x i32> inreg %r, <4 x i32> inreg %s, <8 x i32> inreg %rest,
                          POINTER %p, i32 %a, i64 %b) {
  %sum = add i32 %a, 100
  %product = mul i32 %sum, %a
  %left = shl i64 %b, %b
  %right = lshr i64 %left, %b
  %signed = ashr i64 %right, %b
  %low = trunc i64 %signed to i32
  store i32 %low, POINTER %p
  call void @llvm.amdgcn.raw.buffer.store.i32(i32 %product, <4 x i32> %r, i32 %a, i32 0, i32 0)
  %last = extractelement <8 x i32> %rest, i32 7
  %result = bitcast i32 %last to float
  ret float %result
}
declare void @llvm.amdgcn.raw.buffer.store.i32(i32, <4 x i32>, i32, i32, i32)
";

#[derive(Clone)]
pub struct Spelling {
    pub sample: Machine,
    pub lanes: usize,
    /// Word 3 of the descriptor of a buffer of bytes.
    pub buffer_format: u32,
}

impl Spelling {
    pub fn probe(tools: &Tools, isa: &Isa) -> Result<Spelling> {
        let compiler = tools.compiler("amdgpu_cs");
        let is_opaque = compiler.pointers == Pointers::Opaque;
        let pointer = if is_opaque { "ptr addrspace(1)" } else { "i32 addrspace(1)*" };
        let arguments = tools::stop("after", "finalize-isel");
        let output = compiler.llc.run(&arguments, &SAMPLE.replace("POINTER", pointer))?;
        let output = output.map_err(|failure| {
            compiler.llc.cannot(&format!(
                "run the mir lane, since on a sample function llc {}",
                crate::compile::behaviour(&failure)
            ))
        })?;
        let sample = tools.machines(&output, &["f".into()])?.remove(0).renumbered();
        // A format of 32 bits and, from GFX10 on, bounds that are checked by the byte.
        let buffer_format = isa.target.chip.choose(&[("6-9", 0x0002_7000), ("10+", 0x3101_6000)]);
        Ok(Spelling { sample, lanes: isa.target.lanes(), buffer_format })
    }

    /// The sample's first instruction whose opcode has all the parts.
    pub fn find(&self, parts: &[&str]) -> Option<&str> {
        let has_all = |opcode: &str| parts.iter().all(|part| opcode.contains(part));
        let mut lines = self.sample.body.iter().map(String::as_str);
        lines.find(|line| machine::opcode(line).is_some_and(has_all))
    }

    /// That instruction with other first operands, and without its results.
    pub fn like(&self, parts: &[&str], operands: &[&str]) -> Option<String> {
        let line = self.find(parts)?;
        let opcode = machine::opcode(line)?;
        let rest = line.split_once(opcode)?.1.split(", ").skip(operands.len());
        let all: Vec<_> = operands.iter().copied().chain(rest).collect();
        Some(format!("{opcode} {}", all.join(", ")))
    }

    /// The class of a pair of vector registers, which some chips align.
    pub fn vector_pair(&self) -> &str {
        let shift = self.find(&["V_LSHL", "B64"]).and_then(machine::result);
        shift.map_or("vreg_64", |(_, class)| class)
    }
}
