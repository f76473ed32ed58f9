//! The processor and the settings that code was built for.

use std::fmt;

use crate::chip::Chip;

/// What an ELF header says, or a target ID such as `gfx90a:sramecc+:xnack-`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TargetId {
    /// Empty if none is named. We may have no table for it.
    pub processor: String,
    /// Nothing if the code runs with either setting. Without the feature, it is nothing or off.
    pub xnack: Option<bool>,
    pub sramecc: Option<bool>,
}

/// The values of `EF_AMDGPU_MACH` from 0x20 on. LLVM 19 still has gfx940 and gfx941.
const PROCESSORS: &str = "\
    gfx600 gfx601 gfx700 gfx701 gfx702 gfx703 gfx704 - gfx801 gfx802 gfx803 gfx810 gfx900 gfx902 \
    gfx904 gfx906 gfx908 gfx909 gfx90c gfx1010 gfx1011 gfx1012 gfx1030 gfx1031 gfx1032 gfx1033 \
    gfx602 gfx705 gfx805 gfx1035 gfx1034 gfx90a gfx940 gfx1100 gfx1013 gfx1150 gfx1103 gfx1036 \
    gfx1101 gfx1102 gfx1200 gfx1250 gfx1151 gfx941 gfx942 - gfx1201 gfx950 - gfx9-generic \
    gfx10-1-generic gfx10-3-generic gfx11-generic gfx1152 - - gfx1153 gfx12-generic gfx1251 - - - \
    - gfx9-4-generic";

impl TargetId {
    pub(super) fn of_flags(flags: u32, version: Option<u8>) -> TargetId {
        let machine = flags as usize & 0xff;
        let named = machine.checked_sub(0x20).and_then(|index| PROCESSORS.split(' ').nth(index));
        let processor = match named {
            _ if machine == 0 => String::new(),
            Some(name) if name != "-" => name.into(),
            _ => format!("processor {machine:#x}"),
        };
        let setting = |shift: u32| match flags >> shift & 3 {
            2 => Some(false),
            3 => Some(true),
            _ => None,
        };
        // Before version 4, and for other runtimes, each has one bit that is set for "on or any".
        let bit = |shift: u32| (flags >> shift & 1 == 0).then_some(false);
        match version {
            Some(4..) => TargetId { processor, xnack: setting(8), sramecc: setting(10) },
            _ => TargetId { processor, xnack: bit(8), sramecc: bit(9) },
        }
    }

    /// Reads a target ID, alone or after its triple as in `amdgcn-amd-amdhsa--gfx90a:xnack+`.
    /// Before code object version 4, a setting was written as `+xnack`.
    pub fn parse(text: &str) -> TargetId {
        let id = text.find("gfx").map_or_else(
            || text.rsplit_once("--").map_or(text, |(_, id)| id),
            |start| &text[start..],
        );
        let (processor, settings) = id.split_at(id.find([':', '+']).unwrap_or(id.len()));
        let setting = |name: &str| {
            let at = settings.find(name)?;
            Some(!settings[at + name.len()..].starts_with('-'))
        };
        let sramecc = setting("sramecc").or(setting("sram-ecc"));
        TargetId { processor: processor.into(), xnack: setting("xnack"), sramecc }
    }

    pub fn chip(&self) -> Option<&'static Chip> {
        Chip::named(&self.processor)
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(is_on) = setting {
                write!(f, ":{name}{}", if is_on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}
