//! The rules that an instruction can break, each with its source.

use std::fmt;

use crate::features::Features;
use crate::form::{Extension, Form};
use crate::names::Modifier;
use crate::tags::{Answer, Fact, Subject};

macro_rules! rules {
    ($($variant:ident $name:literal $message:literal $($source:literal)?;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Rule { $($variant),+ }

        impl Rule {
            pub(crate) const ALL: &[Rule] = &[$(Rule::$variant),+];

            pub fn name(self) -> &'static str {
                match self { $(Rule::$variant => $name),+ }
            }

            pub fn message(self) -> &'static str {
                match self { $(Rule::$variant => $message),+ }
            }

            /// Where AMD says so. A rule without a source rests on our tables or on syntax alone.
            pub fn source(self) -> Option<&'static str> {
                match self { $(Rule::$variant => None$(.or(Some($source)))?),+ }
            }
        }
    };
}

rules! {
    Syntax "syntax" "this is not valid here";
    Nesting "nesting" "the expression is nested too deeply";
    UndefinedSymbol "undefined-symbol" "the symbol has no value";
    UnknownOpcode "unknown-opcode" "this chip has no such instruction";
    UnknownForm "unknown-form" "the instruction has no such encoding";
    MissingOperand "missing" "an operand is missing";
    MissingModifier "required" "the instruction needs this modifier";
    ModifierOrder "order" "the modifier is repeated or out of order";
    Inapplicable "inapplicable" "the instruction does not take this modifier";
    UnknownName "unknown-name" "this chip has no value of that name";
    Conflict "conflict" "two parts of the instruction ask for different values of the same bits";
    TooWide "too-wide" "the value does not fit its field"
        "field widths in the Microcode Formats chapter of each ISA manual";
    Negative "negative" "the value must not be negative"
        "RDNA2 ISA 7.1 and 8.1.2, RDNA4 ISA 8.1 and 9.1";
    FloatRange "float-range" "the number overflows or underflows the operand's type";
    FloatForInteger "float-token" "the operand takes an integer";
    ReservedValue "reserved" "the value is reserved"
        "field values in the Microcode Formats chapter of each ISA manual";
    ReservedSelector "reserved" "this chip has no such register or constant"
        "the Scalar Operands table: Vega ISA 5.2, RDNA2 ISA 5.2, RDNA3 ISA 6.2";
    Unencodable "unencodable" "the operand's field cannot hold this register or constant"
        "Vega ISA 5.2 and 6.2, RDNA2 ISA 5.2 and 6.2.2: codes above 127 are sources only";
    Class "wrong-class" "the operand does not take this kind of register or constant";
    Size "wrong-size" "the operand takes another number of registers";
    Alignment "misaligned" "the register tuple is not aligned"
        "RDNA2 ISA 3.6.3, 7.1 and 8.1.2, CDNA2 ISA 3.6.4";
    RegisterRange "out-of-range" "the registers run past the end of their file"
        "RDNA2 ISA 3.6.1 and 3.6.2, RDNA3 ISA 3.3.1.4";
    RegisterNumber "too-wide" "the register number is far outside any file"
        "RDNA2 ISA 3.6.1 and 3.6.2, RDNA3 ISA 3.3.1.4";
    RegisterHalf "half" "the operand is not written with the right register half";
    ConstantBus "constant-bus" "the instruction reads too many scalar values"
        "Vega ISA 6.2.1, RDNA2 ISA 6.2.1, RDNA3 ISA 7.2.2.3";
    SecondLiteral "second-literal" "an instruction has only one literal"
        "Vega ISA 6.2.1, RDNA2 ISA 6.2.1, RDNA3 ISA 7.2.2.3";
    DualParity "parity" "one destination must be even and the other odd"
        "RDNA3 ISA 7.6, RDNA4 ISA 7.8";
    DualBank "bank" "the two operations must read from different register banks"
        "RDNA3 ISA 7.6, RDNA4 ISA 7.8";
    DualWave "wave64" "dual instructions need wave32"
        "RDNA3 ISA 7.6, RDNA4 ISA 7.8";
    Overlap "overlap" "the destination must not overlap this source";
    ImageMask "illegal-mask" "the opcode does not take this dmask"
        "RDNA2 ISA 8.2.1, 8.2.5 and 12.16, RDNA3 ISA 10.1";
    ImageDimension "illegal-dim" "the opcode does not take this dimension";
    AddressCount "address-count" "the opcode and dim need another number of addresses"
        "RDNA2 ISA 8.2.2 to 8.2.5";
    Combination "combination" "the modifier cannot be combined with another in use";
}

/// Why an instruction is not legal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub rule: Rule,
    /// The operand or modifier at fault, or empty.
    pub subject: &'static str,
    /// The class of its value, such as `vgpr`, or empty.
    pub value: &'static str,
    /// The form that came closest.
    pub form: Option<&'static Form>,
    /// The offset in the text. 0 if the instruction was not parsed from text.
    pub offset: usize,
}

impl Refusal {
    pub(crate) fn new(rule: Rule, subject: &'static str) -> Refusal {
        Refusal { rule, subject, value: "", form: None, offset: 0 }
    }

    pub(crate) fn of(self, value: &'static str) -> Refusal {
        Refusal { value, ..self }
    }

    /// Where AMD states the rule: for this opcode if the tables have it, else in general.
    pub fn source(&self) -> Option<&'static str> {
        if let Some(fact) = self.fact() {
            return (!fact.is_inferred()).then_some(fact.source);
        }
        let form_has = |test: fn(&Form) -> bool| self.form.is_some_and(test);
        let is_vop3 = |form: &Form| form.encoding.is_vector_alu() && form.words == 2;
        match (self.rule, self.subject, self.value) {
            (Rule::Class, _, "literal") if form_has(|form| form.extension.is_some()) => Some(
                "RDNA2 ISA 6.8 and 6.9, RDNA3 ISA 7.2.2.3: the extension word takes the place of a literal",
            ),
            (Rule::Class, _, "literal")
                if form_has(is_vop3) && form_has(|form| !form.isa.has(Features::VOP3_LITERAL)) =>
            {
                Some("Vega ISA 6.1: VOP3 cannot use a literal")
            }
            // The literal's field has 32 bits, also where the operand reads fewer.
            (Rule::TooWide, _, "literal") => None,
            (Rule::Inapplicable, "neg" | "abs", _) => Some(
                "RDNA3 ISA 7.2.2.1: input modifiers are for float inputs of the encodings that have them",
            ),
            (Rule::Inapplicable, "sext", _)
                if form_has(|f| f.extension != Some(Extension::Sdwa)) =>
            {
                Some(
                    "Vega ISA 13.3.7, RDNA3 ISA 7.2.2.1: only SDWA has SEXT, and NEG is undefined for an integer",
                )
            }
            _ => self.rule.source(),
        }
    }

    /// Whether it rests on a line of the tables that no document states.
    pub fn is_inferred(&self) -> bool {
        self.fact().is_some_and(Fact::is_inferred)
    }

    /// The line of the tables that makes the refusal.
    fn fact(&self) -> Option<&'static Fact> {
        let form = self.form?;
        let (subject, answer) = match (self.rule, self.subject.parse()) {
            (Rule::Inapplicable, Ok(modifier)) if modifier != Modifier::DppCtrl => {
                (Subject::Modifier(modifier), Answer::No)
            }
            (Rule::MissingModifier, Ok(modifier)) => (Subject::Needs(modifier), Answer::Yes),
            (Rule::ReservedValue, Ok(modifier)) => {
                (Subject::Reserved(modifier, form.modifier(modifier)?.reserved_bits), Answer::Yes)
            }
            (rule, _) => (Subject::Rule(self.subject, rule), Answer::Yes),
        };
        form.facts.about(subject).filter(|fact| fact.answer == answer)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.subject.is_empty() {
            write!(f, "{}: ", self.subject)?;
        }
        write!(f, "{} [{}]", self.rule.message(), self.rule.name())
    }
}

impl std::error::Error for Refusal {}
