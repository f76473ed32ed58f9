//! What the tables say of an opcode. `docs/tables.md` gives the format.

use strum::EnumString;

use crate::names::Modifier;
use crate::rule::Rule;

/// A property of an opcode. The tables write it in lower case, with hyphens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString)]
#[strum(serialize_all = "kebab-case")]
#[rustfmt::skip]
pub enum Tag {
    // Implicit operands.
    ReadsScc, WritesScc, ReadsExec, WritesExec, ReadsM0, WritesM0, ReadsVcc, ReadsPc, WritesPc,
    ReadsFlatScratch, ReadsMemory, WritesMemory, WritesMode,
    /// A vector instruction that runs whatever EXEC holds.
    IgnoresExec,
    /// M0 is added to the number of a register operand.
    Relative,

    // Kinds of instruction.
    Branch, Conditional, EndsProgram, Message, WaveControl, Transcendental, Matrix, Dot,
    Atomic, Sample, Bvh, Invalidate, WriteBack, Prefetch,
    /// An atomic that takes two values and returns one.
    CompareSwap,
    /// Its data goes to LDS, or comes from there, without an `lds` modifier to say so.
    DirectLds,
    /// No wait counter follows it.
    Uncounted,
    /// Its result, or the data that it stores, is this half of a register.
    LowHalf, HighHalf,
    /// Its ADDR operand holds data.
    DataInAddr,
    /// Each source is a 32-bit float or either half of a register.
    Mixed,

    // The forms that it has.
    /// AMD's documents leave open that the chip has it.
    Optional,
    Sdwa, Dpp16, Dpp8, Vop3Dpp16, Vop3Dpp8,
    True16Only,
    AlwaysLds, NeverReturns,
    /// A scratch access may do without any address register.
    AddressOptional,
    /// It has no operands, but takes the modifiers of the cache policy.
    CachePolicy,

    // Its operands.
    /// A source takes `neg` and `abs`. With SDWA, it takes `sext` in their place.
    Neg0, Neg1, Neg2, Sext,
    /// An inline float fills both halves of a packed source.
    SplatConstants,
    /// The limit on scalar sources is one, or M0 is exempt as a lane select, or counts unnamed.
    OneScalar, FreeM0, M0OnConstantBus,
    /// With DPP, the second source is a vector register.
    DppVectorSrc1,
    /// Its registers are exempt from the chip's alignment, or even a single one is subject to it.
    Unaligned, EvenAddr,
    /// Its operands take half as many registers in a wave64.
    Wave64HalvesResults, Wave64HalvesSources,
    /// CBSZ and BLGP give the formats of the matrices, and so their sizes.
    MatrixFormats,
    /// An integer source may also be read as a 16-bit float.
    IntegerOrHalf,
    /// An image opcode moves four texels of the one component in `dmask`.
    FourTexels,
    /// Each 16-bit component of an image has a register of its own.
    UnpackedD16,
    /// It takes multisampled dimensions, or only those.
    Msaa, MsaaOnly,
    /// Its immediate has no sign.
    Unsigned,

    // Its modifiers.
    TwoOffsets, Swizzle,
    /// `op_sel` has two or four entries whatever the sources, or the last two are one bit.
    TwoOpSel, FourOpSel, TiedOpSel,
    /// OP_SEL holds `fi` and `bound_ctrl`, or `byte_sel`, or in a wave64 one more bit of `index_key`.
    LaneFlags, SourceByteSel, ResultByteSel, Wave64IndexKey,
    /// SDWA can write only the whole destination.
    WholeDstSel,

    // LLVM's spelling.
    /// An alias of the opcode means signed sources.
    SignedAlias,
    /// The short form has no `_e32`.
    BareMnemonic,
    /// The immediate is optional, or is printed in decimal.
    BareImmediate, Decimal,
    /// `op_sel` is left out where register halves say it all.
    SilentOpSel,
    /// Two spaces follow the mnemonic where there is a list of addresses.
    DoubleSpace,
}

/// What a [`Fact`] is about. A later fact replaces one with the same subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    Tag(Tag),
    Modifier(Modifier),
    Needs(Modifier),
    /// These bits of a list modifier must be 0.
    Reserved(Modifier, u32),
    /// The fact's source states this rule for this operand or modifier.
    Rule(&'static str, Rule),
}

impl From<Tag> for Subject {
    fn from(tag: Tag) -> Subject {
        Subject::Tag(tag)
    }
}

impl From<Modifier> for Subject {
    fn from(modifier: Modifier) -> Subject {
        Subject::Modifier(modifier)
    }
}

impl Subject {
    fn parse(text: &'static str) -> Option<Subject> {
        if let Ok(tag) = text.parse() {
            Some(Subject::Tag(tag))
        } else if let Ok(modifier) = text.parse() {
            Some(Subject::Modifier(modifier))
        } else if let Some(modifier) = text.strip_prefix("needs-") {
            modifier.parse().ok().map(Subject::Needs)
        } else if let Some((modifier, entries)) = text.split_once("-reserved:") {
            let bits = entries.bytes().rfold(0, |bits, entry| bits << 1 | u32::from(entry == b'1'));
            Some(Subject::Reserved(modifier.parse().ok()?, bits))
        } else {
            let rule = |name| Rule::ALL.iter().copied().find(|rule| rule.name() == name);
            let (part, name) =
                if rule(text).is_some() { ("", text) } else { text.split_once('-')? };
            Some(Subject::Rule(part, rule(name)?))
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Yes,
    Maybe,
    No,
    /// Takes back what was said before.
    Unsaid,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fact {
    pub subject: Subject,
    pub answer: Answer,
    /// Empty for AMD's data.
    pub source: &'static str,
}

impl Fact {
    pub fn parse(text: &'static str, source: &'static str) -> Fact {
        let prefixes = [("-", Answer::Unsaid), ("no-", Answer::No), ("maybe-", Answer::Maybe)];
        let prefixed = prefixes.into_iter().find_map(|(p, a)| Some((text.strip_prefix(p)?, a)));
        let (subject, answer) = prefixed.unwrap_or((text, Answer::Yes));
        let subject = Subject::parse(subject).unwrap_or_else(|| panic!("unknown tag '{text}'"));
        Fact { subject, answer, source }
    }

    pub fn is_inferred(&self) -> bool {
        self.source.starts_with("inferred")
    }
}

/// All that is said of one opcode.
#[derive(Clone, Copy)]
pub(crate) struct Facts(pub &'static [Fact]);

impl Facts {
    pub fn about(self, subject: impl Into<Subject>) -> Option<&'static Fact> {
        let subject = subject.into();
        self.0.iter().find(|fact| fact.subject == subject)
    }

    pub fn answer(self, subject: impl Into<Subject>) -> Answer {
        self.about(subject).map_or(Answer::Unsaid, |fact| fact.answer)
    }

    pub fn has(self, subject: impl Into<Subject>) -> bool {
        self.answer(subject) == Answer::Yes
    }
}
