//! The grid, and what the runtime puts in memory for it.

use super::PAGE_SIZE;
use super::entry::{Convention, Entry};
use crate::memory::{AddressQuirk, PRIVATE_APERTURE, Region, SHARED_APERTURE, Space};
use crate::vector::Accuracy;

#[derive(Clone, Debug)]
pub struct Dispatch {
    /// In work-items. The last workgroup of each dimension may be partial.
    pub grid: [u32; 3],
    pub workgroup_size: [u32; 3],
    /// The bytes of a kernel's own arguments. The hidden ones are added to them.
    pub arguments: Vec<u8>,
    /// Bytes that the runtime adds to those that the code declares.
    pub dynamic_lds_size: u32,
    pub dynamic_stack_size: u32,
    /// Whether the driver has set the alignment mode to UNALIGNED, as HSA does.
    pub allows_unaligned: bool,
    pub waived: Option<AddressQuirk>,
    pub accuracy: Accuracy,
    /// Decides the garbage, the order of the waves, and each setting that the code must work with
    /// either way.
    pub seed: u64,
}

/// A value that the runtime passes after a kernel's own arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HiddenArgument {
    /// Its `.value_kind`, without `hidden_`.
    pub kind: &'static str,
    pub offset: u32,
    pub size: u32,
    pub value: u64,
}

/// The offset and size of the hidden arguments of code object version 5, as kernels' metadata gives
/// them. A function has no metadata to say so.
const HIDDEN_ARGUMENTS: [(&str, u32, u32); 17] = [
    ("block_count_x", 0, 4),
    ("block_count_y", 4, 4),
    ("block_count_z", 8, 4),
    ("group_size_x", 12, 2),
    ("group_size_y", 14, 2),
    ("group_size_z", 16, 2),
    ("remainder_x", 18, 2),
    ("remainder_y", 20, 2),
    ("remainder_z", 22, 2),
    ("global_offset_x", 40, 8),
    ("global_offset_y", 48, 8),
    ("global_offset_z", 56, 8),
    ("grid_dims", 64, 2),
    ("dynamic_lds_size", 120, 4),
    ("private_base", 192, 4),
    ("shared_base", 196, 4),
    ("queue_ptr", 200, 8),
];

/// Before version 5, three global offsets of zero come first.
const EARLY_HIDDEN_ARGUMENTS: [(&str, u32, u32); 3] =
    [("global_offset_x", 0, 8), ("global_offset_y", 8, 8), ("global_offset_z", 16, 8)];

impl Dispatch {
    pub const PACKET: u64 = 0x7000_0000_1040;
    pub const QUEUE: u64 = 0x7000_0000_3000;
    /// The arguments lie across a multiple of 4 GiB, if there are enough.
    pub const KERNARG: u64 = 0x7001_ffff_ff00;
    pub const ID: u64 = 0x1_0000_0007;

    /// One workgroup.
    pub fn new(workgroup_size: [u32; 3]) -> Dispatch {
        Dispatch {
            grid: workgroup_size,
            workgroup_size,
            arguments: Vec::new(),
            dynamic_lds_size: 0,
            dynamic_stack_size: 0,
            allows_unaligned: true,
            waived: None,
            accuracy: Accuracy::Nearest,
            seed: 0,
        }
    }

    /// The ids of all workgroups, with X changing fastest.
    pub fn workgroups(&self) -> impl Iterator<Item = [u32; 3]> + use<> {
        let [xs, ys, zs] = [0, 1, 2].map(|at| self.grid[at].div_ceil(self.workgroup_size[at]));
        (0..zs).flat_map(move |z| (0..ys).flat_map(move |y| (0..xs).map(move |x| [x, y, z])))
    }

    pub fn size_of(&self, workgroup: [u32; 3]) -> [u32; 3] {
        [0, 1, 2].map(|at| {
            let size = self.workgroup_size[at];
            size.min(self.grid[at].saturating_sub(workgroup[at].saturating_mul(size)))
        })
    }

    pub(super) fn lds_size(&self, entry: &Entry) -> u32 {
        entry.resources.lds_size.saturating_add(self.dynamic_lds_size)
    }

    pub(super) fn scratch_size(&self, entry: &Entry) -> u32 {
        let size = entry.resources.scratch_size.saturating_add(self.dynamic_stack_size);
        if entry.resources.has_scratch { size.min(1 << 20).next_multiple_of(4) } else { 0 }
    }

    fn dimensions(&self) -> u16 {
        self.grid.iter().rposition(|&size| size > 1).map_or(1, |last| last as u16 + 1)
    }

    /// The AQL packet, as the HSA specification lays it out, without the sizes of the segments.
    pub fn packet(&self) -> [u8; 64] {
        const KERNEL_DISPATCH: u16 = 2;
        let [x, y, z] = self.workgroup_size.map(|size| size as u16);
        let mut bytes = Vec::with_capacity(64);
        bytes.extend(
            [KERNEL_DISPATCH, self.dimensions(), x, y, z, 0].iter().flat_map(|n| n.to_le_bytes()),
        );
        bytes.extend(self.grid.iter().flat_map(|size| size.to_le_bytes()));
        bytes.resize(40, 0);
        bytes.extend(Dispatch::KERNARG.to_le_bytes());
        bytes.resize(64, 0);
        bytes.try_into().expect("64 bytes")
    }

    /// The hidden arguments where the code object version puts them, from the first one on.
    pub fn hidden_arguments(&self, version: Option<u8>) -> impl Iterator<Item = HiddenArgument> {
        let layout =
            if version >= Some(5) { &HIDDEN_ARGUMENTS[..] } else { &EARLY_HIDDEN_ARGUMENTS };
        layout.iter().map(|&(kind, offset, size)| HiddenArgument {
            kind,
            offset,
            size,
            value: self.hidden(kind),
        })
    }

    /// What has no meaning here, such as the buffer of `printf`, is null.
    fn hidden(&self, kind: &str) -> u64 {
        let (stem, last) = kind.rsplit_once('_').unwrap_or((kind, ""));
        let axis = ["x", "y", "z"].iter().position(|name| *name == last).unwrap_or(0);
        let (grid, group) = (u64::from(self.grid[axis]), u64::from(self.workgroup_size[axis]));
        match (stem, last) {
            ("block_count", _) => grid / group,
            ("group_size", _) => group,
            ("remainder", _) => grid % group,
            ("grid", "dims") => self.dimensions().into(),
            ("dynamic_lds", "size") => self.dynamic_lds_size.into(),
            ("private", "base") => PRIVATE_APERTURE >> 32,
            ("shared", "base") => SHARED_APERTURE >> 32,
            ("queue", "ptr") => Dispatch::QUEUE,
            _ => 0,
        }
    }

    /// Maps the packet, the queue and the arguments. A function finds only hidden arguments.
    pub(super) fn provide(&self, entry: &Entry, version: Option<u8>, global: &mut Space) {
        const MAX_KERNARG: usize = 1 << 24;
        let mut arguments = self.arguments.clone();
        let mut put = |offset: u32, size: u32, value: u64| {
            let place = offset as usize..offset as usize + size.min(8) as usize;
            if place.end <= MAX_KERNARG {
                // No value of the runtime's, so that code which reads between them shows.
                arguments.resize(arguments.len().max(place.end), 0xa5);
                arguments[place.clone()].copy_from_slice(&value.to_le_bytes()[..place.len()]);
            }
        };
        let mut declared = 256;
        match &entry.convention {
            Convention::Shader(_) => return,
            Convention::Function(call) if call.is_graphics => return,
            Convention::Function(_) => self
                .hidden_arguments(version)
                .for_each(|each| put(each.offset, each.size, each.value)),
            Convention::Kernel(kernel) => {
                declared = kernel.descriptor.kernarg_size.into();
                for argument in kernel.metadata.iter().flat_map(|metadata| &metadata.arguments) {
                    if let Some(kind) = argument.value_kind.strip_prefix("hidden_") {
                        put(argument.offset, argument.size, self.hidden(kind));
                    }
                }
            }
        }
        let mut packet = self.packet();
        packet[24..28].copy_from_slice(&self.scratch_size(entry).to_le_bytes());
        packet[28..32].copy_from_slice(&self.lds_size(entry).to_le_bytes());
        // The two fields of `amd_queue_t` from which GFX7 and GFX8 read the apertures.
        let mut queue = [0; 0x48];
        queue[0x40..0x44].copy_from_slice(&((SHARED_APERTURE >> 32) as u32).to_le_bytes());
        queue[0x44..].copy_from_slice(&((PRIVATE_APERTURE >> 32) as u32).to_le_bytes());

        let mut map =
            |addresses, contents| global.add(Region { addresses, is_writable: false, contents });
        let end = Dispatch::KERNARG + u64::max(declared, arguments.len() as u64);
        map(Dispatch::KERNARG..=end | (PAGE_SIZE - 1), None);
        map(Dispatch::PACKET & !(PAGE_SIZE - 1)..=Dispatch::PACKET | (PAGE_SIZE - 1), None);
        let parts = [
            (Dispatch::PACKET, &packet[..]),
            (Dispatch::QUEUE, &queue),
            (Dispatch::KERNARG, &arguments),
        ];
        for (address, bytes) in parts.into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
            map(address..=address + bytes.len() as u64 - 1, Some(bytes.into()));
        }
    }
}
