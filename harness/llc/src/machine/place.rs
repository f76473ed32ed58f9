//! Launches a function with the input of a trial.

use std::sync::Arc;

use wavediff_ir::{Arenas, Function, Module, Segment as Where, Trial, WorkItem, space};
use wavediff_isa::code_object::Os;
use wavediff_isa::{Features, Isa};
use wavediff_sim::launch::{
    self, Contract, Dispatch, Entry, Launch, PAGE_SIZE, Resources, Shader, Stage,
};
use wavediff_sim::{Accuracy, PRIVATE_APERTURE, Region, Register, SHARED_APERTURE, Segment, Wave};

use super::code::Code;
use super::convention::{Convention, expected_mode, own_feature};
use super::frame::{Area, Frame, Home, Slot, Word};
use super::shape::Shape;
use super::uses::Uses;

/// As much as every chip has.
const LDS_SIZE: u32 = 32 << 10;

/// What a runtime adds to a stack of unknown size: all that the simulator has.
const DYNAMIC_STACK: u32 = 1 << 20;

/// The room that the caller's frames leave between what they pass and the stack pointer.
const STACK_GAPS: [u32; 4] = [0x30, 0, 0x1010, 0x400];

/// One function's launches.
pub struct Run<'a> {
    pub module: &'a Module,
    pub code: &'a Code,
    pub function: &'a Function,
    pub frame: Frame,
    pub launch: Launch<'a>,
    pub contract: Contract,
    /// The launch as the evaluator sees it.
    pub described: wavediff_ir::Launch,
    /// The bytes of LDS in which the code keeps its own variables.
    pub own_lds: u32,
    /// Whether it may write a global whose address only the compiler knows.
    pub has_hidden_globals: bool,
    /// How many instructions have run.
    pub steps: u64,
    pub has_implicit_arguments: bool,
    /// Where it expects the ids of its work-item, if not in v31.
    ids_vgpr: Option<u8>,
}

fn number_attribute(function: &Function, name: &str) -> Option<u32> {
    let value = function.attribute(name)?;
    value
        .strip_prefix("0x")
        .map_or(value.parse().ok(), |digits| u32::from_str_radix(digits, 16).ok())
}

fn entry_of(
    module: &Module,
    index: usize,
    code: &Code,
    frame: &Frame,
    uses: &Uses,
) -> Result<Entry, &'static str> {
    let (executable, function) = (&code.executable, &module.functions[index]);
    let addresses =
        code.addresses(index, &function.name).ok_or("the object has no symbol for it")?;
    let mut resources = Resources::undeclared(expected_mode(function, executable.isa));
    // As much as its variables can take, in any order.
    let sizes = uses
        .lds_variables()
        .map(|global| global.ty.size() + global.align.unwrap_or(global.ty.alignment()).max(16));
    resources.lds_size = sizes.fold(0, u64::saturating_add).min(1 << 18) as u32;
    let convention = match frame.convention {
        Convention::Kernel => {
            return executable
                .kernel(&code.name(index, &function.name))
                .ok_or("the kernel has no descriptor");
        }
        Convention::Shader(stage) => {
            // PAL's metadata merges the shaders of a stage.
            let mut rivals =
                module.functions.iter().filter(|each| each.convention == function.convention);
            let is_alone =
                executable.functions.len() <= module.functions.len() && rivals.nth(1).is_none();
            if is_alone && let Some(declared) = executable.stage_resources(stage) {
                // The driver sizes the LDS of the other stages from the whole pipeline.
                let lds_size =
                    if stage == Stage::Cs { declared.lds_size } else { resources.lds_size };
                resources = Resources { lds_size, ..declared };
            }
            launch::Convention::Shader(Shader {
                stage,
                end: addresses.end,
                offset_sgpr: code.scratch_offset_sgpr.or(Some(frame.sgprs)),
                table_high_half: number_attribute(function, "amdgpu-git-ptr-high")
                    .filter(|&high| high != u32::MAX),
            })
        }
        _ => launch::Convention::Function(frame.call),
    };
    Ok(Entry { address: addresses.start, resources, convention })
}

impl<'a> Run<'a> {
    pub fn new(
        module: &'a Module,
        index: usize,
        code: &'a Code,
        frame: Frame,
        uses: &Uses,
    ) -> Result<Run<'a>, &'static str> {
        let (executable, function) = (&*code.executable, &module.functions[index]);
        let (isa, entry) = (executable.isa, entry_of(module, index, code, &frame, uses)?);
        // The runtime puts an array of no size after the variables of fixed size.
        let has_dynamic_lds = uses.lds_variables().any(|global| global.ty.size() == 0);
        let own_lds = entry.resources.lds_size + if has_dynamic_lds { LDS_SIZE / 2 } else { 0 };

        let mut dispatch = Dispatch::new([1; 3]);
        dispatch.allows_unaligned =
            own_feature(function, "unaligned-access-mode").unwrap_or(executable.os == Os::Hsa);
        // From version 5 on, a kernel says so itself.
        let has_dynamic_stack = match &entry.convention {
            launch::Convention::Kernel(kernel) if executable.version >= Some(5) => {
                kernel.descriptor.uses_dynamic_stack()
            }
            _ => uses.has_dynamic_stack,
        };
        dispatch.dynamic_stack_size = if has_dynamic_stack { DYNAMIC_STACK } else { 0 };

        let mut described = wavediff_ir::Launch::wave(1, isa.target.lanes() as u32);
        described.generation = isa.target.chip.generation;
        (described.shared_aperture, described.private_aperture) =
            (SHARED_APERTURE, PRIVATE_APERTURE);
        // All four channels in order, 32-bit elements, and a range check in bytes.
        described.buffer_word3 =
            if isa.has(Features::OOB_SELECT) { 0x3101_6fac } else { 0x0002_7fac };
        let high_half =
            u64::from(number_attribute(function, "amdgpu-32bit-address-high-bits").unwrap_or(0))
                << 32;
        described.arenas = Arenas {
            global: 0x1000_0000_0000..0x3000_0000_0000,
            constant32: high_half + (1 << 28)..high_half + (15 << 28),
            shared: own_lds.next_multiple_of(16).into()
                ..LDS_SIZE.max(own_lds.next_multiple_of(16)).into(),
            private: 0..if frame.convention.is_called() { 1 << 14 } else { 0 },
        };
        let mut has_hidden_globals = false;
        for &(number, global) in
            uses.globals.iter().filter(|(_, global)| global.space != space::SHARED)
        {
            match code.addresses(number, &global.name) {
                Some(addresses) => {
                    _ = described.symbols.insert(global.name.clone(), addresses.start)
                }
                None => has_hidden_globals |= !global.is_constant,
            }
        }
        let contract = Contract {
            results: frame.result_registers(),
            sets_mode: uses.sets_mode,
            // It was learned for the convention that goes with the runtime.
            saved_sgprs: if frame.convention.os() == executable.os { code.saved_sgprs } else { 0 },
            has_known_callers: ["internal", "private"]
                .iter()
                .any(|word| function.linkage.contains(word)),
        };
        let (launch, has_implicit_arguments) =
            (Launch::new(executable, entry, dispatch), uses.has_implicit_arguments);
        let has_moved_ids = code.has_ids_after_arguments
            && frame.convention == Convention::Callable
            && has_implicit_arguments;
        let ids_vgpr = match frame.free_vgpr {
            _ if !has_moved_ids => None,
            None => return Err("this release may pass the ids of the work-item on the stack"),
            free => free,
        };
        Ok(Run {
            ids_vgpr,
            module,
            code,
            function,
            frame,
            launch,
            contract,
            described,
            own_lds,
            has_hidden_globals,
            steps: 0,
            has_implicit_arguments,
        })
    }

    pub fn isa(&self) -> &'static Isa {
        self.launch.executable.isa
    }

    /// Makes a shape the current one, and tells the evaluator of it.
    pub fn describe_launch(&mut self, shape: &Shape) -> &wavediff_ir::Launch {
        let (lanes, dispatch, described) =
            (self.isa().target.lanes(), &mut self.launch.dispatch, &mut self.described);
        dispatch.workgroup_size = shape.size;
        dispatch.grid = [0, 1, 2].map(|axis| shape.size[axis] * shape.count[axis]);
        described.items = shape.items(lanes);
        (described.workgroup_size, described.workgroup_id, described.workgroup_count) =
            (shape.size, shape.id, shape.count);
        if !self.has_implicit_arguments {
            return described;
        }
        let mut packet = dispatch.packet().map(Some).to_vec();
        // The header, the sizes of the segments and what follows are the runtime's own.
        packet[..2].fill(None);
        packet[24..].fill(None);
        let kernel = match &self.launch.entry.convention {
            launch::Convention::Kernel(kernel) => Some(kernel),
            _ => None,
        };
        let start =
            if kernel.is_some() { self.frame.argument_bytes.next_multiple_of(8) } else { 0 };
        let mut hidden = vec![None; 256];
        for argument in dispatch.hidden_arguments(self.launch.executable.version) {
            // A kernel is given only those that its metadata asks for.
            let is_given = kernel.is_none_or(|kernel| {
                let mut asked = kernel.metadata.iter().flat_map(|metadata| &metadata.arguments);
                asked.any(|each| each.value_kind.strip_prefix("hidden_") == Some(argument.kind))
            });
            // How much LDS is added depends on the trial.
            if is_given && argument.kind != "dynamic_lds_size" {
                let (place, bytes) =
                    (argument.offset as usize, argument.value.to_le_bytes().map(Some));
                hidden[place..][..argument.size as usize]
                    .copy_from_slice(&bytes[..argument.size as usize]);
            }
        }
        let implicit = Dispatch::KERNARG + u64::from(start);
        (described.dispatch_ptr, described.dispatch_id) =
            (Some(Dispatch::PACKET), Some(Dispatch::ID));
        (described.kernarg_ptr, described.implicitarg_ptr) =
            (kernel.map(|_| Dispatch::KERNARG), Some(implicit));
        described.constants = vec![(Dispatch::PACKET, packet), (implicit, hidden)];
        described
    }

    /// The address of an area of a called function, in each lane's scratch.
    pub fn stack_address(&self, area: Area) -> u32 {
        let stack_pointer = self.frame.call.stack_pointer;
        if area.address.is_some() {
            stack_pointer - area.offset
        } else {
            stack_pointer + area.offset
        }
    }

    /// Makes the waves, with the trial's arguments and memory.
    pub fn start(&mut self, shape: &Shape, trial: &Trial, seed: u64, accuracy: Accuracy) {
        let end_of = |is_wanted: fn(&Where) -> bool| {
            let buffers = trial.buffers.iter().filter(|buffer| is_wanted(&buffer.segment));
            let pieces = buffers.flat_map(|buffer| &buffer.pieces);
            pieces.map(|piece| piece.address as u32 + piece.before.len() as u32).max().unwrap_or(0)
        };
        let Launch { entry, dispatch, .. } = &mut self.launch;
        if let launch::Convention::Function(call) = &mut entry.convention {
            let used =
                end_of(|segment| matches!(segment, Where::Private(_))) + self.frame.caller_bytes;
            call.stack_pointer =
                (used + STACK_GAPS[seed as usize % 4]).next_multiple_of(self.frame.alignment);
            self.frame.call = *call;
        }
        let lds_end = end_of(|segment| matches!(segment, Where::Shared)).max(self.own_lds);
        dispatch.dynamic_lds_size = lds_end - entry.resources.lds_size;
        (dispatch.seed, dispatch.accuracy) = (seed, accuracy);
        if self.frame.convention == Convention::Kernel {
            dispatch.arguments = kernel_arguments(&self.frame, trial, seed);
        }
        self.launch.reset();
        self.launch.start_waves(shape.id, shape.waves.clone());
        for wave in &mut self.launch.waves {
            wave.set_exec(wave.exec() & shape.exec);
        }
        self.map_buffers(trial);
        if self.frame.convention != Convention::Kernel {
            self.pass_arguments(trial);
        }
    }

    fn map_buffers(&mut self, trial: &Trial) {
        let pieces = || {
            trial
                .buffers
                .iter()
                .flat_map(|buffer| buffer.pieces.iter().map(move |piece| (&buffer.segment, piece)))
        };
        let pieces =
            || pieces().filter(|(_, piece)| !piece.is_from_object && !piece.before.is_empty());
        // Reading more of a page than the IR does is harmless, and writing is not.
        let mut mapped = None;
        for (_, piece) in pieces().filter(|(segment, _)| matches!(segment, Where::Global)) {
            let pages = piece.address & !(PAGE_SIZE - 1)
                ..=(piece.address + piece.before.len() as u64 - 1) | (PAGE_SIZE - 1);
            if mapped.replace(pages.clone()) != Some(pages.clone()) {
                self.launch.global.add(Region {
                    addresses: pages,
                    is_writable: false,
                    contents: None,
                });
            }
        }
        for (segment, piece) in pieces() {
            let addresses = piece.address..=piece.address + piece.before.len() as u64 - 1;
            let region = || Region {
                addresses,
                is_writable: true,
                contents: Some(Arc::from(&piece.before[..])),
            };
            match *segment {
                Where::Global => self.launch.global.add(region()),
                Where::Shared => self.launch.lds.add(region()),
                Where::Private(item) => {
                    let WorkItem { wave, lane, .. } = self.described.items[item];
                    write_scratch(
                        &mut self.launch.waves[wave as usize],
                        lane,
                        piece.address as u32,
                        &piece.before,
                    );
                }
            }
        }
    }

    fn pass_arguments(&mut self, trial: &Trial) {
        let areas = self.frame.pointees.iter().map(|&(_, area)| area).chain(self.frame.result_area);
        let addresses: Vec<_> =
            areas.filter_map(|area| Some((area.address?, self.stack_address(area)))).collect();
        for (&(_, area), (_, contents)) in self.frame.pointees.iter().zip(&trial.pointees) {
            let address = self.stack_address(area);
            for (item, bytes) in self.described.items.iter().zip(contents) {
                write_scratch(
                    &mut self.launch.waves[item.wave as usize],
                    item.lane,
                    address,
                    bytes,
                );
            }
        }
        let (wave, stack_pointer) = (&mut self.launch.waves[0], self.frame.call.stack_pointer);
        if let Some(number) = self.ids_vgpr {
            let ids = wave.lanes(Register::Vgpr(31)).to_vec();
            wave.lanes_mut(Register::Vgpr(number)).copy_from_slice(&ids);
        }
        let items = &self.described.items;
        for (word, address) in addresses {
            set_word(wave, word, stack_pointer, items, |_| (u32::MAX, address));
        }
        for (at, slot) in self.frame.arguments.iter().enumerate() {
            let Home::Words { words, shift } = slot.home else { continue };
            for (index, &word) in words[..slot.word_count()].iter().enumerate() {
                set_word(wave, word, stack_pointer, items, |item| {
                    let (mask, bits) = slot.extend(trial.arguments[item][at]);
                    let part = |wide: u64| (wide << shift >> (32 * index)) as u32;
                    (part(mask), part(bits))
                });
            }
        }
    }
}

/// Sets the bits of a mask for each work-item. The others keep their garbage.
fn set_word(
    wave: &mut Wave,
    word: Word,
    stack_pointer: u32,
    items: &[WorkItem],
    value: impl Fn(usize) -> (u32, u32),
) {
    let merged = |old: u32, item| {
        let (mask, bits) = value(item);
        old & !mask | bits
    };
    match word {
        Word::Register(register) if register.is_vector() => {
            let lanes = wave.lanes_mut(register);
            for (item, WorkItem { lane, .. }) in items.iter().enumerate() {
                lanes[*lane as usize] = merged(lanes[*lane as usize], item);
            }
        }
        Word::Register(register) => wave.set(register, merged(wave.get(register), 0)),
        Word::Stack(offset) => {
            for (item, &WorkItem { lane, .. }) in items.iter().enumerate() {
                let old = wave.memory[Segment::Scratch]
                    .word(scratch_address(lane, stack_pointer + offset));
                write_scratch(wave, lane, stack_pointer + offset, &merged(old, item).to_le_bytes());
            }
        }
    }
}

pub fn scratch_address(lane: u32, offset: u32) -> u64 {
    u64::from(lane) << 32 | u64::from(offset)
}

fn write_scratch(wave: &mut Wave, lane: u32, offset: u32, bytes: &[u8]) {
    let scratch = &mut wave.memory[Segment::Scratch];
    scratch.write(scratch_address(lane, offset), bytes).expect("a function has all of scratch");
}

/// Padding is garbage, but the rest of a value's last byte is zero, as a store leaves it.
fn kernel_arguments(frame: &Frame, trial: &Trial, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; frame.argument_bytes as usize];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    for (&Slot { scalar, home, .. }, value) in frame.arguments.iter().zip(&trial.arguments[0]) {
        if let Home::Memory { bit } = home {
            let size = scalar.bits().div_ceil(8) as usize;
            bytes[bit as usize / 8..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
    }
    for (&(_, area), (_, contents)) in frame.pointees.iter().zip(&trial.pointees) {
        let size = contents[0].len().min(area.size as usize);
        bytes[area.offset as usize..][..size].copy_from_slice(&contents[0][..size]);
    }
    bytes
}
