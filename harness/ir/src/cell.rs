//! One scalar at run time, with how much of it LLVM IR defines.

use crate::Scalar;

/// The number of an object in the evaluator's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ObjectId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Certainty {
    Exact,
    /// Exact, and an address that may access only this object.
    Within(ObjectId),
    /// `bits` is an offset into an object whose address only the compiler knows.
    Hidden(ObjectId),
    /// The floats from `bits` up to `high`, with -0 below +0, and perhaps NaNs. The format is
    /// kept here, so that the set outlives a cast to an integer.
    Floats {
        format: Format,
        high: u64,
        has_numbers: bool,
        nans: Nans,
    },
    /// Any bits at all: poison, frozen poison, or what depends on a choice left to the compiler.
    /// Treating these alike can miss a bug, but never invents one.
    Poison,
    /// It evaluates like poison, but compiles otherwise.
    Undef,
}

/// A float's `Scalar` in one byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Format(u8);

const FORMATS: [Scalar; 4] = [Scalar::Half, Scalar::BFloat, Scalar::Float, Scalar::Double];

impl Format {
    fn scalar(self) -> Scalar {
        FORMATS[usize::from(self.0)]
    }
}

/// The NaNs in a set, of any sign and payload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Nans {
    #[default]
    None,
    Quiet,
    Any,
}

/// A `Certainty::Floats` to compute with.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct FloatSet {
    /// The least and the greatest.
    pub numbers: Option<(f64, f64)>,
    pub nans: Nans,
}

impl FloatSet {
    pub fn of(value: f64) -> Self {
        let mut set = Self::default();
        set.insert(value);
        set
    }

    pub fn insert(&mut self, value: f64) {
        if value.is_nan() {
            self.nans = self.nans.max(Nans::Quiet);
            return;
        }
        let (low, high) = self.numbers.get_or_insert((value, value));
        *low = std::cmp::min_by(*low, value, f64::total_cmp);
        *high = std::cmp::max_by(*high, value, f64::total_cmp);
    }

    /// The least interval that holds both.
    pub fn union(mut self, other: Self) -> Self {
        if let Some((low, high)) = other.numbers {
            self.insert(low);
            self.insert(high);
        }
        self.nans = self.nans.max(other.nans);
        self
    }

    pub fn contains(self, number: f64) -> bool {
        self.numbers.is_some_and(|(low, high)| {
            low.total_cmp(&number).is_le() && number.total_cmp(&high).is_le()
        })
    }

    /// Its numbers must be values of `scalar`.
    pub fn cell(self, scalar: Scalar) -> Cell {
        let Some(format) = FORMATS.iter().position(|each| *each == scalar) else {
            return Cell::POISON;
        };
        let (low, high) = self.numbers.unwrap_or((f64::NAN, f64::NAN));
        let (bits, high, has_numbers) = (scalar.round(low), scalar.round(high), !low.is_nan());
        match self.nans {
            Nans::None if !has_numbers => Cell::POISON,
            Nans::None if bits == high => Cell::exact(bits),
            nans => {
                let format = Format(format as u8);
                Cell { bits, certainty: Certainty::Floats { format, high, has_numbers, nans } }
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    /// Zero above the type's width. Of a set, one member.
    pub bits: u64,
    pub(crate) certainty: Certainty,
}

impl Cell {
    pub const POISON: Self = Self { bits: 0, certainty: Certainty::Poison };
    pub const UNDEF: Self = Self { bits: 0, certainty: Certainty::Undef };

    pub const fn exact(bits: u64) -> Self {
        Self { bits, certainty: Certainty::Exact }
    }

    pub(crate) fn exact_or_poison(bits: Option<u64>) -> Self {
        bits.map_or(Self::POISON, Self::exact)
    }

    /// The bits, if no others are allowed.
    pub fn known(self) -> Option<u64> {
        matches!(self.certainty, Certainty::Exact | Certainty::Within(_)).then_some(self.bits)
    }

    pub fn is_poison(self) -> bool {
        matches!(self.certainty, Certainty::Poison | Certainty::Undef)
    }

    /// Whether it admits everything.
    pub fn says_nothing(self) -> bool {
        self.is_poison() || matches!(self.certainty, Certainty::Hidden(_))
    }

    /// The floats of the type `scalar` that it may be, if anything is known.
    pub(crate) fn floats(self, scalar: Scalar) -> Option<FloatSet> {
        match self.certainty {
            Certainty::Exact | Certainty::Within(_) if scalar.is_signalling(self.bits) => {
                Some(FloatSet { numbers: None, nans: Nans::Any })
            }
            Certainty::Exact | Certainty::Within(_) => Some(FloatSet::of(scalar.to_f64(self.bits))),
            Certainty::Floats { format, high, has_numbers, nans } if format.scalar() == scalar => {
                let numbers = has_numbers.then(|| (scalar.to_f64(self.bits), scalar.to_f64(high)));
                Some(FloatSet { numbers, nans })
            }
            _ => None,
        }
    }

    /// With every NaN in place of some.
    pub fn with_any_nan(self, scalar: Scalar) -> Self {
        match self.floats(scalar) {
            Some(set) if scalar.is_float() && set.nans != Nans::None => {
                FloatSet { nans: Nans::Any, ..set }.cell(scalar)
            }
            _ => self,
        }
    }

    /// Whether compiled code may give `actual`. Bits above the type's width are ignored.
    pub fn admits(self, scalar: Scalar, actual: u64) -> bool {
        let actual = actual & scalar.mask();
        let Certainty::Floats { format, nans, .. } = self.certainty else {
            return self.known().is_none_or(|bits| bits == actual);
        };
        let float = format.scalar();
        match float.is_nan(actual) {
            true if float.is_signalling(actual) => nans == Nans::Any,
            true => nans != Nans::None,
            false => self.floats(float).is_some_and(|set| set.contains(float.to_f64(actual))),
        }
    }

    /// For people: `0xff80 (-128)`, `0x3c00 (1.0)`, `any NaN`.
    pub fn describe(self, scalar: Scalar) -> String {
        let bits = self.bits;
        match self.certainty {
            Certainty::Poison | Certainty::Undef => "poison".into(),
            Certainty::Hidden(_) => "an address".into(),
            Certainty::Floats { format, high, has_numbers, nans } => {
                let float = format.scalar();
                let [low, high] = [bits, high].map(|bits| Self::exact(bits).describe(float));
                let numbers = match self.floats(float).and_then(|set| set.numbers) {
                    _ if low == high => low,
                    Some((0.0, 0.0)) => "either zero".into(),
                    _ => format!("{low} to {high}"),
                };
                let nan = if nans == Nans::Any { "any NaN" } else { "a quiet NaN" };
                match nans {
                    Nans::None => numbers,
                    _ if has_numbers => format!("{numbers}, or {nan}"),
                    _ => nan.into(),
                }
            }
            _ if scalar.is_float() => format!("{bits:#x} ({:?})", scalar.to_f64(bits)),
            _ if bits < 10 => bits.to_string(),
            _ if scalar.is_pointer() => format!("{bits:#x}"),
            _ => format!("{bits:#x} ({})", scalar.signed(bits)),
        }
    }
}
