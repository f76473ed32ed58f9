//! The keywords that follow an instruction's name.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAME_SIGN = 1 << 5;
        const INBOUNDS = 1 << 6;
        /// The `i1` argument of `llvm.abs`, `llvm.ctlz` and `llvm.cttz`.
        const EDGE_IS_POISON = 1 << 7;
        const NUSW = 1 << 8;
        const WEAK = 1 << 9;
        const VOLATILE = 1 << 10;
        const REASSOC = 1 << 11;
        const NNAN = 1 << 12;
        const NINF = 1 << 13;
        const NSZ = 1 << 14;
        const ARCP = 1 << 15;
        const CONTRACT = 1 << 16;
        const AFN = 1 << 17;
        /// All fast-math flags.
        const FAST = 0x7f << 11;
    }
}

impl Flags {
    pub const NONE: Self = Self::empty();

    /// Those of integer operations and addresses whose breach gives poison.
    pub const PROMISES: Self = Self::from_bits_retain(0xff);

    /// In the order in which they are written.
    pub const KEYWORDS: [(Self, &str); 18] = [
        (Self::INBOUNDS, "inbounds"),
        (Self::NUSW, "nusw"),
        (Self::NUW, "nuw"),
        (Self::NSW, "nsw"),
        (Self::EXACT, "exact"),
        (Self::DISJOINT, "disjoint"),
        (Self::NNEG, "nneg"),
        (Self::SAME_SIGN, "samesign"),
        (Self::WEAK, "weak"),
        (Self::VOLATILE, "volatile"),
        (Self::FAST, "fast"),
        (Self::REASSOC, "reassoc"),
        (Self::NNAN, "nnan"),
        (Self::NINF, "ninf"),
        (Self::NSZ, "nsz"),
        (Self::ARCP, "arcp"),
        (Self::CONTRACT, "contract"),
        (Self::AFN, "afn"),
    ];

    pub fn has(self, flags: Self) -> bool {
        self.contains(flags)
    }

    /// Each keyword with a space before it.
    pub(crate) fn keywords(mut self) -> String {
        let mut text = String::new();
        for (flag, keyword) in Self::KEYWORDS {
            if self.has(flag) {
                self -= flag;
                text.extend([" ", keyword]);
            }
        }
        text
    }
}
