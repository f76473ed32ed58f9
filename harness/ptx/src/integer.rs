//! Integer, logic and shift instructions on one element.

use crate::opcode::{Class, Name, Opcode, flag, mask};

/// What an instruction reads and writes besides its operands.
#[derive(Default)]
pub struct Context {
    pub carry: bool,
    /// Stands for a result that the manual leaves unspecified.
    pub garbage: u64,
}

/// Bits above the type's are left for the destination register to cut.
pub fn compute(opcode: &Opcode, [a, b, c, d]: [u64; 4], context: &mut Context) -> Option<u64> {
    let kind = opcode.result;
    let (bits, x, y) = (kind.bits, kind.number(a), kind.number(b));
    let unsigned = a & mask(bits);
    let floor = if opcode.has(flag::RELU) { 0 } else { i128::MIN };
    // Amounts are .u32 whatever the instruction's type.
    let amount =
        |raw: u64| if opcode.has(flag::CLAMP) { (raw as u32).min(32) } else { raw as u32 & 31 };
    Some(match opcode.name {
        Name::Add if opcode.has(flag::SAT) => kind.clamp(x + y) as u64,
        Name::Sub if opcode.has(flag::SAT) => kind.clamp(x - y) as u64,
        Name::Add | Name::Addc | Name::Sub | Name::Subc => {
            let carry = matches!(opcode.name, Name::Addc | Name::Subc) && context.carry;
            let term = i128::from(b & mask(bits)) + i128::from(carry);
            let adds = matches!(opcode.name, Name::Add | Name::Addc);
            let total = i128::from(unsigned) + if adds { term } else { -term };
            if opcode.has(flag::CC) {
                context.carry = total >> bits != 0;
            }
            total as u64
        }
        Name::Mul | Name::Mad => {
            let part = x.wrapping_mul(y) >> if opcode.has(flag::HI) { bits } else { 0 };
            (part as u64).wrapping_add(if opcode.name == Name::Mad { c } else { 0 })
        }
        Name::Div => x.checked_div(y).map_or(context.garbage, |quotient| quotient as u64),
        Name::Rem => x.checked_rem(y).map_or(context.garbage, |remainder| remainder as u64),
        Name::Abs => x.unsigned_abs() as u64,
        Name::Neg => a.wrapping_neg(),
        Name::Min => x.min(y).max(floor) as u64,
        Name::Max => x.max(y).max(floor) as u64,
        Name::And => a & b,
        Name::Or => a | b,
        Name::Xor => a ^ b,
        Name::Not => !a,
        Name::Shl => (x << (b as u32).min(bits)) as u64,
        Name::Shr => (x >> (b as u32).min(bits)) as u64,
        Name::Shf if opcode.has(flag::LEFT) => pair(a, b) << amount(c) >> 32,
        Name::Shf => pair(a, b) >> amount(c),
        Name::Popc => unsigned.count_ones().into(),
        Name::Clz => (unsigned.leading_zeros() - (64 - bits)).into(),
        Name::Brev => a.reverse_bits() >> (64 - bits),
        Name::Bfe => field(x, b as u8, c as u8, kind.class),
        Name::Szext => field(x, 0, amount(b) as u8, kind.class),
        Name::Bmsk => mask(amount(b)) << amount(a),
        Name::Bfi => {
            let position = u32::from(c as u8);
            let place = |value: u64| value.checked_shl(position).unwrap_or(0);
            let window = place(mask((d as u8).into()));
            b & !window | place(a) & window
        }
        Name::Prmt if opcode.has(flag::F4E) => pair(a, b) >> (8 * (c & 3)),
        Name::Prmt => permute(pair(a, b), c),
        _ => return None,
    })
}

fn pair(low: u64, high: u64) -> u64 {
    high << 32 | low & mask(32)
}

/// `number` is already extended, which gives the bits past the top of the type.
fn field(number: i128, position: u8, length: u8, class: Class) -> u64 {
    let (shifted, length) = ((number >> position.min(64)) as u64, u32::from(length).min(64));
    let negative = class == Class::Signed && length > 0 && shifted >> (length - 1) & 1 == 1;
    if negative { shifted | !mask(length) } else { shifted & mask(length) }
}

/// Each nibble of `selectors` picks a byte, or with its top bit set that byte's sign.
fn permute(bytes: u64, selectors: u64) -> u64 {
    let pick = |index: usize| {
        let selector = selectors >> (4 * index);
        let byte = bytes.to_le_bytes()[selector as usize & 7];
        if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    };
    u32::from_le_bytes(std::array::from_fn(pick)).into()
}
