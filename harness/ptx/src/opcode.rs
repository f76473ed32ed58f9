//! Reads a word such as `cvt.rzi.s32.f32`. A form that is not listed here is unsupported.

use rustc_apfloat::Round;

use crate::memory::Space;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bits,
    Unsigned,
    Signed,
    Float,
    BFloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    /// Of one element. A predicate has one bit.
    pub bits: u32,
    /// Two in `.f16x2` and its like.
    pub lanes: u32,
}

pub fn mask(bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - bits.min(64)).unwrap_or(0)
}

impl Type {
    pub fn parse(word: &str) -> Option<Self> {
        if word == "pred" {
            return Some(Self { class: Class::Bits, bits: 1, lanes: 1 });
        }
        let (word, lanes) = word.strip_suffix("x2").map_or((word, 1), |element| (element, 2));
        if word == "bf16" {
            return Some(Self { class: Class::BFloat, bits: 16, lanes });
        }
        let (letter, bits) = word.split_at_checked(1)?;
        let class = match letter {
            "b" => Class::Bits,
            "u" => Class::Unsigned,
            "s" => Class::Signed,
            "f" => Class::Float,
            _ => return None,
        };
        let bits = bits.parse().ok()?;
        let exists = matches!(bits, 16 | 32 | 64) || bits == 8 && class != Class::Float;
        (exists && bits * lanes <= 64).then_some(Self { class, bits, lanes })
    }

    pub fn width(self) -> u32 {
        self.bits * self.lanes
    }

    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float | Class::BFloat)
    }

    /// The number that the low bits of a register stand for.
    pub fn number(self, raw: u64) -> i128 {
        let unused = 64 - self.bits;
        match self.class {
            Class::Signed => i128::from((raw << unused) as i64 >> unused),
            _ => i128::from(raw & mask(self.bits)),
        }
    }

    pub fn clamp(self, number: i128) -> i128 {
        let least = if self.class == Class::Signed { -1 << (self.bits - 1) } else { 0 };
        number.clamp(least, least + i128::from(mask(self.bits)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Name {
    Add, Addc, Sub, Subc, Mul, Mad, Fma, Div, Rem, Rcp, Sqrt, Abs, Neg, Min, Max, Copysign, Testp,
    And, Or, Xor, Not, Shl, Shr, Shf, Popc, Clz, Brev, Bfe, Bfi, Szext, Bmsk, Prmt,
    Setp, Selp, Mov, Cvt, Cvta, Ld, St, Atom,
}

/// What `atom` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Exchange,
    CompareExchange,
    Increment,
    Decrement,
    Apply(Name),
}

/// The modifiers that are only present or absent, as bits.
pub mod flag {
    pub const FTZ: u32 = 1;
    pub const SAT: u32 = 1 << 1;
    pub const RELU: u32 = 1 << 2;
    pub const NAN: u32 = 1 << 3;
    pub const HI: u32 = 1 << 4;
    pub const WIDE: u32 = 1 << 5;
    pub const CC: u32 = 1 << 6;
    pub const LEFT: u32 = 1 << 7;
    pub const CLAMP: u32 = 1 << 8;
    pub const TO: u32 = 1 << 9;
    pub const F4E: u32 = 1 << 10;
    /// `.rni` and its like.
    pub const INTEGRAL: u32 = 1 << 11;
    /// `.rn` and its like.
    pub const ROUNDED: u32 = 1 << 12;
}

/// The outcomes that make `setp` true, as bits.
pub mod outcome {
    pub const LESS: u8 = 1;
    pub const EQUAL: u8 = 2;
    pub const GREATER: u8 = 4;
    pub const UNORDERED: u8 = 8;
}

/// The classes that make `testp` true, as bits.
pub mod category {
    pub const NAN: u8 = 1;
    pub const INFINITE: u8 = 2;
    pub const SUBNORMAL: u8 = 4;
    /// The manual counts zero as normal.
    pub const NORMAL: u8 = 8;
}

#[derive(Clone, Copy, Debug)]
pub struct Opcode {
    pub name: Name,
    pub result: Type,
    /// The second type in the word, or else the first.
    pub source: Type,
    pub round: Round,
    pub flags: u32,
    /// Bits of [`outcome`] or [`category`].
    pub accepted: u8,
    /// How `setp` joins its answer with a further predicate.
    pub join: Option<Name>,
    pub update: Option<Update>,
    /// `None` is the generic space.
    pub space: Option<Space>,
    pub elements: usize,
}

impl Opcode {
    pub fn parse(word: &str) -> Option<Self> {
        let mut parts = word.split('.');
        let (name, rule) = rule(parts.next()?)?;
        let mut types = parts.clone().filter_map(Type::parse);
        let result = types.next()?;
        let source = types.next().unwrap_or(result);
        let mut opcode = Self {
            name,
            result,
            source,
            round: Round::NearestTiesToEven,
            flags: 0,
            accepted: 0,
            join: None,
            update: None,
            space: None,
            elements: 1,
        };
        let allowed = if result.is_float() { rule.float } else { rule.integer }?;
        for modifier in parts.filter(|part| Type::parse(part).is_none()) {
            allowed.split(' ').find(|&word| word == modifier && !word.is_empty())?;
            opcode.apply(modifier);
        }
        let widens = result.is_float() && (result.bits, source.bits, source.lanes) == (32, 16, 1);
        let mixes =
            source.is_float() && widens && matches!(name, Name::Add | Name::Sub | Name::Fma);
        let typed = types.next().is_none() && (source == result || name == Name::Cvt || mixes);
        let tests = matches!(name, Name::Setp | Name::Testp);
        (typed && tests == (opcode.accepted != 0)).then_some(opcode)
    }

    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    /// Whether the instruction exists with so many operands. An address counts as two inputs.
    pub fn takes(&self, outputs: usize, inputs: usize) -> bool {
        use Name::*;
        let arity = match self.name {
            Ld => return (outputs, inputs) == (self.elements, 2),
            St => return (outputs, inputs) == (0, 2 + self.elements),
            Atom => {
                let values = 1 + usize::from(self.update == Some(Update::CompareExchange));
                return self.update.is_some() && (outputs, inputs) == (1, 2 + values);
            }
            Mov => return matches!((outputs, inputs), (1, 1 | 2 | 4) | (2 | 4, 1)),
            Setp => {
                let answers = outputs == 2 || outputs == self.source.lanes as usize;
                return answers && inputs == 2 + usize::from(self.join.is_some());
            }
            Min | Max if inputs == 3 && self.result.is_float() => 3,
            Cvt if self.source.lanes == 1 => self.result.lanes as usize,
            Cvt => return false,
            Rcp | Sqrt | Abs | Neg | Testp | Not | Popc | Clz | Brev | Cvta => 1,
            Add | Addc | Sub | Subc | Mul | Div | Rem | Min | Max | Copysign => 2,
            And | Or | Xor | Shl | Shr | Szext | Bmsk => 2,
            Mad | Fma | Shf | Bfe | Prmt | Selp => 3,
            Bfi => 4,
        };
        (outputs, inputs) == (1, arity)
    }

    fn apply(&mut self, modifier: &str) {
        match self.name {
            Name::Setp => self.accepted |= comparison(modifier),
            Name::Testp => self.accepted |= categories(modifier),
            Name::Atom => self.update = self.update.or(update(modifier)),
            _ => {}
        }
        match modifier {
            "rz" | "rzi" => self.round = Round::TowardZero,
            "rm" | "rmi" => self.round = Round::TowardNegative,
            "rp" | "rpi" => self.round = Round::TowardPositive,
            "and" => self.join = Some(Name::And),
            "or" => self.join = Some(Name::Or),
            "xor" => self.join = Some(Name::Xor),
            "v2" => self.elements = 2,
            "v4" => self.elements = 4,
            "v8" => self.elements = 8,
            "param" | "param::func" | "param::entry" => self.space = Some(Space::Param),
            "local" => self.space = Some(Space::Local),
            "global" | "const" => self.space = Some(Space::Global),
            "shared" => self.space = Some(Space::Shared),
            _ => {}
        }
        self.flags |= match modifier {
            "ftz" => flag::FTZ,
            "sat" => flag::SAT,
            "relu" => flag::RELU,
            "NaN" => flag::NAN,
            "hi" => flag::HI,
            "wide" => flag::WIDE,
            "cc" => flag::CC,
            "l" => flag::LEFT,
            "clamp" => flag::CLAMP,
            "to" => flag::TO,
            "f4e" => flag::F4E,
            "rni" | "rzi" | "rmi" | "rpi" => flag::INTEGRAL,
            "rn" | "rz" | "rm" | "rp" => flag::ROUNDED,
            _ => 0,
        };
    }
}

fn update(modifier: &str) -> Option<Update> {
    match modifier {
        "exch" => Some(Update::Exchange),
        "cas" => Some(Update::CompareExchange),
        "inc" => Some(Update::Increment),
        "dec" => Some(Update::Decrement),
        operation => rule(operation).map(|(name, _)| Update::Apply(name)),
    }
}

fn comparison(modifier: &str) -> u8 {
    use outcome::*;
    match modifier {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        _ => modifier.strip_suffix('u').map_or(0, |ordered| comparison(ordered) | UNORDERED),
    }
}

fn categories(modifier: &str) -> u8 {
    use category::*;
    match modifier {
        "finite" => NORMAL | SUBNORMAL,
        "infinite" => INFINITE,
        "number" => NORMAL | SUBNORMAL | INFINITE,
        "notanumber" => NAN,
        "normal" => NORMAL,
        _ => SUBNORMAL,
    }
}

/// The modifiers that an instruction takes with each class of type, if it has that class.
struct Rule {
    integer: Option<&'static str>,
    float: Option<&'static str>,
}

/// `.approx` and `.full` are in no row: their results are not defined to the bit.
fn rule(name: &str) -> Option<(Name, Rule)> {
    use Name::*;
    const ARITHMETIC: &str = "rn rz rm rp ftz sat";
    const CONVERSION: &str = "rn rz rm rp rni rzi rmi rpi ftz sat relu";
    const ACCESS: &str = "param param::func param::entry local global const shared v2 v4 v8 \
                          volatile nc mmio relaxed acquire release cta cluster gpu sys";
    const ATOMIC: &str = "global shared relaxed acquire release acq_rel cta cluster gpu sys \
                          exch cas inc dec add and or xor min max noftz";
    const INTEGER_TESTS: &str = "eq ne lt le gt ge lo ls hi hs and or xor";
    const FLOAT_TESTS: &str = "eq ne lt le gt ge equ neu ltu leu gtu geu num nan and or xor ftz";
    let both = |integer, float| Rule { integer: Some(integer), float: Some(float) };
    let integer = |modifiers| Rule { integer: Some(modifiers), float: None };
    let float = |modifiers| Rule { integer: None, float: Some(modifiers) };
    Some(match name {
        "add" => (Add, both("sat cc", ARITHMETIC)),
        "addc" => (Addc, integer("cc")),
        "sub" => (Sub, both("sat cc", ARITHMETIC)),
        "subc" => (Subc, integer("cc")),
        "mul" => (Mul, both("lo hi wide", ARITHMETIC)),
        "mad" => (Mad, integer("lo hi wide")),
        "fma" => (Fma, float("rn rz rm rp ftz sat relu")),
        "div" => (Div, both("", "rn rz rm rp ftz")),
        "rem" => (Rem, integer("")),
        "rcp" => (Rcp, float("rn rz rm rp ftz")),
        "sqrt" => (Sqrt, float("rn ftz")),
        "abs" => (Abs, both("", "ftz")),
        "neg" => (Neg, both("", "ftz")),
        "min" => (Min, both("relu", "ftz NaN")),
        "max" => (Max, both("relu", "ftz NaN")),
        "copysign" => (Copysign, float("")),
        "testp" => (Testp, float("finite infinite number notanumber normal subnormal")),
        "and" => (And, integer("")),
        "or" => (Or, integer("")),
        "xor" => (Xor, integer("")),
        "not" => (Not, integer("")),
        "shl" => (Shl, integer("")),
        "shr" => (Shr, integer("")),
        "shf" => (Shf, integer("l r wrap clamp")),
        "popc" => (Popc, integer("")),
        "clz" => (Clz, integer("")),
        "brev" => (Brev, integer("")),
        "bfe" => (Bfe, integer("")),
        "bfi" => (Bfi, integer("")),
        "szext" => (Szext, integer("wrap clamp")),
        "bmsk" => (Bmsk, integer("wrap clamp")),
        "prmt" => (Prmt, integer("f4e")),
        "setp" => (Setp, both(INTEGER_TESTS, FLOAT_TESTS)),
        "selp" => (Selp, both("", "")),
        "mov" => (Mov, both("", "")),
        "cvt" => (Cvt, both("rni rzi rmi rpi ftz sat", CONVERSION)),
        "cvta" => (Cvta, integer("to param local global const shared")),
        "ld" | "ldu" => (Ld, both(ACCESS, ACCESS)),
        "atom" => (Atom, both(ATOMIC, ATOMIC)),
        "st" => (St, both(ACCESS, ACCESS)),
        _ => return None,
    })
}
