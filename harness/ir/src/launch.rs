//! What the runtime and the hardware give a function, apart from its arguments.

use std::ops::Range;

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkItem {
    pub id: [u32; 3],
    pub wave: u32,
    pub lane: u32,
}

/// Where what pointer arguments point to may be put. An empty range means nowhere.
#[derive(Clone, Debug)]
pub struct Arenas {
    /// With 2^44 bytes, any 32-bit index stays inside its buffer.
    pub global: Range<u64>,
    /// For address space 6, as full addresses within one block of 4 GiB.
    pub constant32: Range<u64>,
    pub shared: Range<u64>,
    /// The same in each work-item's own memory.
    pub private: Range<u64>,
}

/// One workgroup, or some lanes of one wave.
#[derive(Clone, Debug)]
pub struct Launch {
    pub wave_size: u32,
    /// Of an AMD chip, such as 9 for gfx900.
    pub generation: u8,
    /// The active ones, sorted by wave and lane. There are at least 1 and at most 1,024.
    pub items: Vec<WorkItem>,
    pub workgroup_size: [u32; 3],
    pub workgroup_id: [u32; 3],
    pub workgroup_count: [u32; 3],
    /// The flat address of the start of LDS. An aperture has 4 GiB.
    pub shared_aperture: u64,
    pub private_aperture: u64,
    /// Reading one that is `None` gives poison.
    pub dispatch_ptr: Option<u64>,
    pub queue_ptr: Option<u64>,
    pub kernarg_ptr: Option<u64>,
    pub implicitarg_ptr: Option<u64>,
    pub dispatch_id: Option<u64>,
    /// Read-only global memory that the caller fills, by its address. `None` is a byte not known.
    pub constants: Vec<(u64, Vec<Option<u8>>)>,
    /// The addresses of globals in their own address spaces. One that is absent is like an alloca:
    /// neither its address nor its contents are compared.
    pub symbols: FxHashMap<String, u64>,
    pub arenas: Arenas,
    /// The last word of a descriptor of an untyped buffer without swizzling.
    pub buffer_word3: u32,
    /// A run that takes more is given up, as one that takes very many always is.
    pub most_steps: usize,
}

impl Launch {
    /// Waves are filled in order, with x counting fastest.
    pub fn workgroup(size: [u32; 3], wave_size: u32) -> Self {
        let [x, y, z] = size;
        let item = |number| WorkItem {
            id: [number % x, number / x % y, number / (x * y)],
            wave: number / wave_size,
            lane: number % wave_size,
        };
        Self {
            wave_size,
            generation: 9,
            items: (0..x * y * z).map(item).collect(),
            workgroup_size: size,
            workgroup_id: [0; 3],
            workgroup_count: [1; 3],
            shared_aperture: 1 << 48,
            private_aperture: 2 << 48,
            dispatch_ptr: None,
            queue_ptr: None,
            kernarg_ptr: None,
            implicitarg_ptr: None,
            dispatch_id: None,
            constants: Vec::new(),
            symbols: FxHashMap::default(),
            arenas: Arenas {
                global: 1 << 44..2 << 44,
                constant32: 0..0,
                shared: 0..1 << 15,
                private: 0..0,
            },
            buffer_word3: 0,
            most_steps: usize::MAX,
        }
    }

    /// The lanes of `exec` in a workgroup of one wave.
    pub fn wave(exec: u64, wave_size: u32) -> Self {
        let mut launch = Self::workgroup([wave_size, 1, 1], wave_size);
        launch.items.retain(|item| exec >> item.lane & 1 == 1);
        launch
    }
}
