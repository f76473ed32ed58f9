//! The scalar integer ALU. Each operation is written once for 32 and 64 bits.

use wavediff_isa::{Access, Chip, Encoding, Features, Instruction, Role};

use crate::error::Fault;
use crate::operand::{Operands, Place, Uniform, ones, sign_extend};
use crate::program::{Lowered, action};
use crate::register::slot;

struct Inputs {
    a: u64,
    b: u64,
    /// What the destination held.
    old: u64,
    scc: bool,
    /// The size of the operation.
    bits: u32,
}

impl Inputs {
    fn signed(&self) -> (i64, i64) {
        (sign_extend(self.a, self.bits), sign_extend(self.b, self.bits))
    }

    /// A bit position, of which only the low bits count.
    fn position(&self, value: u64) -> u32 {
        value as u32 & (self.bits - 1)
    }

    /// The offset and width of a bit field.
    fn field(&self) -> (u32, u32) {
        (self.position(self.b), (self.b as u32 >> 16 & 0x7f).min(self.bits))
    }

    fn groups_in_use(&self) -> impl Iterator<Item = u32> {
        (0..self.bits / 4).filter(|group| self.a >> (4 * group) & 15 != 0)
    }
}

#[derive(Clone, Copy)]
enum Operation {
    KeepsScc(fn(&Inputs) -> u64),
    /// SCC says whether the result is not zero.
    TestsResult(fn(&Inputs) -> u64),
    SetsScc(fn(&Inputs) -> (u64, bool)),
    /// Writes nothing but SCC.
    Tests(fn(&Inputs) -> bool),
}

use Operation::{KeepsScc, SetsScc, Tests, TestsResult};

/// Whether the opcode is one that the vector ALU defines.
pub fn is_float(name: &str) -> bool {
    name.contains("_f16") || name.contains("_f32")
}

pub fn lower(instruction: &Instruction) -> Lowered {
    let name = instruction.name();
    let (stem, suffix) = name[2..].rsplit_once('_').ok_or(Fault::OPCODE)?;
    let bits = if suffix.ends_with("64") { 64 } else { 32 };
    if let Some((logic, kind @ ("saveexec" | "wrexec"))) = stem.rsplit_once('_') {
        return change_exec(instruction, logic, kind == "saveexec", bits);
    }
    let is_signed = suffix.starts_with('i');
    let operation = operation(stem, suffix, instruction.form.isa.target.chip)
        .or_else(|| comparison(stem, is_signed));
    let operation = operation.ok_or(Fault::OPCODE)?;
    let old =
        instruction.place(Role::Sdst).and_then(Place::uniform).unwrap_or(Uniform::Constant(0));
    let [a, b] = if instruction.form.encoding == Encoding::Sopk {
        let raw = instruction.number(Role::Simm16).into();
        let immediate = if is_signed { sign_extend(raw, 16) as u64 & ones(32) } else { raw };
        let immediate = Uniform::Constant(immediate);
        if stem.ends_with("movk") { [immediate, old] } else { [old, immediate] }
    } else {
        sources(instruction)?
    };
    let is_wide = instruction.registers(Role::Sdst) == 2;
    let result_mask = ones(if is_wide { 64 } else { 32 });
    let destination = match operation {
        Tests(_) => slot::DISCARD,
        _ => instruction.place(Role::Sdst)?.destination()?,
    };
    let bits = if stem.starts_with("bitset") && is_wide { 64 } else { bits };
    action(move |wave| {
        let registers = &mut wave.registers;
        let [a, b, old] = [a, b, old].map(|source| source.read(registers));
        let inputs = Inputs { a, b, old, scc: registers.scc(), bits };
        let (result, scc) = match operation {
            KeepsScc(compute) => (compute(&inputs), inputs.scc),
            TestsResult(compute) => {
                let result = compute(&inputs) & result_mask;
                (result, result != 0)
            }
            SetsScc(compute) => compute(&inputs),
            Tests(test) => (0, test(&inputs)),
        };
        registers.write(destination, is_wide, result);
        registers.set_scc(scc);
    })
}

fn sources(instruction: &Instruction) -> Result<[Uniform; 2], Fault> {
    let mut sources = [Uniform::Constant(0); 2];
    let operands =
        instruction.form.operands.iter().filter(|operand| operand.access == Access::Read);
    for (source, operand) in sources.iter_mut().zip(operands) {
        *source = Place::of(instruction, operand)?.uniform()?;
    }
    Ok(sources)
}

/// `s_and_saveexec` and its relatives, whose second source is EXEC.
fn change_exec(instruction: &Instruction, logic: &str, saves_old: bool, bits: u32) -> Lowered {
    let compute = bitwise(logic).ok_or(Fault::OPCODE)?;
    let source = instruction.place(Role::Ssrc0)?.uniform()?;
    let destination = instruction.place(Role::Sdst)?.destination()?;
    let is_wide = bits == 64;
    action(move |wave| {
        let registers = &mut wave.registers;
        let old = registers.read(slot::EXEC, is_wide);
        let inputs = Inputs { a: source.read(registers), b: old, old, scc: false, bits };
        let new = compute(&inputs) & ones(bits);
        registers.write(slot::EXEC, is_wide, new);
        registers.write(destination, is_wide, if saves_old { old } else { new });
        registers.set_scc(registers.read(slot::EXEC, is_wide) != 0);
    })
}

fn bitwise(stem: &str) -> Option<fn(&Inputs) -> u64> {
    Some(match stem {
        "and" => |x| x.a & x.b,
        "or" => |x| x.a | x.b,
        "xor" => |x| x.a ^ x.b,
        "nand" => |x| !(x.a & x.b),
        "nor" => |x| !(x.a | x.b),
        "xnor" => |x| !(x.a ^ x.b),
        "andn1" | "and_not0" => |x| !x.a & x.b,
        "andn2" | "and_not1" => |x| x.a & !x.b,
        "orn1" | "or_not0" => |x| !x.a | x.b,
        "orn2" | "or_not1" => |x| x.a | !x.b,
        "not" => |x| !x.a,
        _ => return None,
    })
}

fn operation(stem: &str, suffix: &str, chip: &Chip) -> Option<Operation> {
    let is_signed = suffix.starts_with('i');
    Some(match stem {
        "mov" | "movk" => KeepsScc(|x| x.a),
        "cmov" | "cmovk" => KeepsScc(|x| if x.scc { x.a } else { x.old }),
        "cselect" => KeepsScc(|x| if x.scc { x.a } else { x.b }),

        "add" | "add_nc" if suffix == "u64" => KeepsScc(|x| x.a.wrapping_add(x.b)),
        "sub" | "sub_nc" if suffix == "u64" => KeepsScc(|x| x.a.wrapping_sub(x.b)),
        "add" | "add_co" | "addk" | "addk_co" if is_signed => {
            SetsScc(|x| with_overflow(x.signed().0 + x.signed().1))
        }
        "sub" | "sub_co" if is_signed => SetsScc(|x| with_overflow(x.signed().0 - x.signed().1)),
        "add" | "add_co" => SetsScc(|x| with_carry(x.a + x.b)),
        "sub" | "sub_co" => SetsScc(|x| with_carry(x.a.wrapping_sub(x.b))),
        "addc" | "add_co_ci" => SetsScc(|x| with_carry(x.a + x.b + u64::from(x.scc))),
        "subb" | "sub_co_ci" => SetsScc(|x| with_carry(x.a.wrapping_sub(x.b + u64::from(x.scc)))),
        "lshl1_add" => SetsScc(|x| with_carry((x.a << 1) + x.b)),
        "lshl2_add" => SetsScc(|x| with_carry((x.a << 2) + x.b)),
        "lshl3_add" => SetsScc(|x| with_carry((x.a << 3) + x.b)),
        "lshl4_add" => SetsScc(|x| with_carry((x.a << 4) + x.b)),
        "mul" | "mulk" => KeepsScc(|x| x.a.wrapping_mul(x.b)),
        "mul_hi" if is_signed => KeepsScc(|x| ((x.signed().0 * x.signed().1) >> 32) as u64),
        "mul_hi" => KeepsScc(|x| (x.a * x.b) >> 32),
        "abs" => TestsResult(|x| x.signed().0.unsigned_abs()),
        "absdiff" => TestsResult(|x| (x.a.wrapping_sub(x.b) as i32).unsigned_abs().into()),
        "min" if is_signed => SetsScc(|x| first_if(x, x.signed().0 < x.signed().1)),
        "min" => SetsScc(|x| first_if(x, x.a < x.b)),
        // For equal sources, the manuals from RDNA3.5 and CDNA3 on set SCC, and the earlier ones clear it.
        "max" if is_signed && chip.has(Features::MAX_SETS_SCC_IF_EQUAL) => {
            SetsScc(|x| first_if(x, x.signed().0 >= x.signed().1))
        }
        "max" if chip.has(Features::MAX_SETS_SCC_IF_EQUAL) => SetsScc(|x| first_if(x, x.a >= x.b)),
        "max" if is_signed => SetsScc(|x| first_if(x, x.signed().0 > x.signed().1)),
        "max" => SetsScc(|x| first_if(x, x.a > x.b)),

        "lshl" => TestsResult(|x| x.a << x.position(x.b)),
        "lshr" => TestsResult(|x| x.a >> x.position(x.b)),
        "ashr" => TestsResult(|x| (x.signed().0 >> x.position(x.b)) as u64),
        "bfm" => KeepsScc(|x| ones(x.position(x.a)) << x.position(x.b)),
        "bfe" if is_signed => {
            TestsResult(|x| sign_extend((x.signed().0 >> x.field().0) as u64, x.field().1) as u64)
        }
        "bfe" => TestsResult(|x| x.a >> x.field().0 & ones(x.field().1)),
        "brev" => KeepsScc(|x| x.a.reverse_bits() >> (64 - x.bits)),
        "bitset0" => KeepsScc(|x| x.old & !(1 << x.position(x.a))),
        "bitset1" => KeepsScc(|x| x.old | 1 << x.position(x.a)),
        "bitcmp0" => Tests(|x| x.a >> x.position(x.b) & 1 == 0),
        "bitcmp1" => Tests(|x| x.a >> x.position(x.b) & 1 == 1),
        "bitreplicate_b64" => KeepsScc(|x| (0..32).map(|i| ((x.a >> i & 1) * 3) << (2 * i)).sum()),
        "wqm" => TestsResult(|x| x.groups_in_use().map(|group| 15 << (4 * group)).sum()),
        "quadmask" => TestsResult(|x| x.groups_in_use().map(|group| 1 << group).sum()),
        "sext_i32" if suffix == "i8" => KeepsScc(|x| x.a as i8 as u64),
        "sext_i32" => KeepsScc(|x| x.a as i16 as u64),
        "pack_ll_b32" => KeepsScc(|x| x.a & 0xffff | x.b << 16),
        "pack_lh_b32" => KeepsScc(|x| x.a & 0xffff | x.b & 0xffff_0000),
        "pack_hl_b32" => KeepsScc(|x| x.a >> 16 | x.b << 16),
        "pack_hh_b32" => KeepsScc(|x| x.a >> 16 | x.b & 0xffff_0000),

        "bcnt0_i32" => TestsResult(|x| (x.bits - x.a.count_ones()).into()),
        "bcnt1_i32" => TestsResult(|x| x.a.count_ones().into()),
        "ff0_i32" => KeepsScc(|x| lowest_one(!x.a & ones(x.bits)).into()),
        "ff1_i32" | "ctz_i32" => KeepsScc(|x| lowest_one(x.a).into()),
        "flbit" | "flbit_i32" | "cls" | "cls_i32" if is_signed => {
            KeepsScc(|x| sign_bits(x.signed().0, x.bits).into())
        }
        "flbit_i32" | "clz_i32" => KeepsScc(|x| highest_one(x.a, x.bits).into()),
        _ => TestsResult(bitwise(stem)?),
    })
}

fn comparison(stem: &str, is_signed: bool) -> Option<Operation> {
    let condition = stem.strip_prefix("cmp_").or(stem.strip_prefix("cmpk_"))?;
    Some(Tests(match (condition, is_signed) {
        ("eq", _) => |x| x.a == x.b,
        ("lg", _) => |x| x.a != x.b,
        ("lt", false) => |x| x.a < x.b,
        ("le", false) => |x| x.a <= x.b,
        ("gt", false) => |x| x.a > x.b,
        ("ge", false) => |x| x.a >= x.b,
        ("lt", true) => |x| x.signed().0 < x.signed().1,
        ("le", true) => |x| x.signed().0 <= x.signed().1,
        ("gt", true) => |x| x.signed().0 > x.signed().1,
        ("ge", true) => |x| x.signed().0 >= x.signed().1,
        _ => return None,
    }))
}

fn with_carry(sum: u64) -> (u64, bool) {
    (sum, sum >> 32 != 0)
}

fn with_overflow(sum: i64) -> (u64, bool) {
    (sum as u64, i32::try_from(sum).is_err())
}

fn first_if(inputs: &Inputs, condition: bool) -> (u64, bool) {
    (if condition { inputs.a } else { inputs.b }, condition)
}

/// The position of the lowest 1, or -1.
#[inline]
pub fn lowest_one(value: u64) -> u32 {
    if value == 0 { u32::MAX } else { value.trailing_zeros() }
}

/// The number of zeros above the highest 1, or -1.
#[inline]
pub fn highest_one(value: u64, bits: u32) -> u32 {
    if value == 0 { u32::MAX } else { value.leading_zeros() - (64 - bits) }
}

/// The number of leading bits that equal the sign, or -1 if all do.
#[inline]
pub fn sign_bits(value: i64, bits: u32) -> u32 {
    highest_one((value ^ value >> 63) as u64, bits)
}
