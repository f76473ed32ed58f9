//! Runs a program in the IR evaluator and its PTX in the interpreter, on the same inputs.

use wavediff_ir::{
    Byte, Cell, Evaluator, Function, Instruction, Memory, Module, Op, Parameter, Sampler, Scalar,
    Type, Undefined,
};
use wavediff_ptx::{Bytes, Machine, Stop};

use wavediff_core::Counterexample;

pub const KERNEL: &str = "ptx_kernel";

/// An `i1` in memory means something only if the rest of its byte is clear.
const BYTE_MASKS: [u8; 8] = [0xff, 0x01, 0xff, 0x01, 0x03, 0x0f, 0x01, 0x07];

/// An input on which the IR does not end costs as much as a thousand others.
const MAX_ENDLESS: usize = 3;

/// Room behind a value, where a store that is too wide would show.
const MARGIN: u64 = 16;
const INDEXED_BYTES: u64 = 1024;

#[derive(Clone)]
pub enum Misbehaviour {
    Stopped(Stop),
    Differs(Counterexample),
}

/// Memory packs the elements of such a vector, llc gives each a byte, and NVIDIA's ABI is silent.
pub fn has_known_layout(ty: &Type) -> bool {
    let mut is_known = true;
    ty.for_each_part(0, &mut |part, _| {
        if let Type::Vector(_, element) = part {
            is_known &= matches!(element.bits(), 8 | 16 | 32 | 64);
        }
    });
    is_known
}

/// Why the first function cannot be called from outside and compared, if so.
pub fn obstacle(module: &Module) -> Option<&'static str> {
    let entry = &module.functions[0];
    let parameters = || module.functions.iter().flat_map(|function| &function.parameters);
    let instructions = || module.functions.iter().flat_map(|function| &function.body);
    let mut types = parameters().map(|p| &p.ty).chain(instructions().map(|i| &i.ty));
    let has_pointer = |ty: &Type| ty.leaves().iter().any(|leaf| leaf.scalar.is_pointer());
    let has_stack = parameters().any(|parameter| parameter.attributes.byval.is_some())
        || instructions().any(|instruction| matches!(instruction.op, Op::Alloca { .. }));
    let shows_address = |instruction: &Instruction| {
        matches!(instruction.op, Op::Store { .. } | Op::ICmp(_) | Op::AddrSpaceCast)
            && has_pointer(&instruction.operands[0].ty)
    };
    if !entry.parameters.iter().map(|p| &p.ty).chain([&entry.result]).all(has_known_layout) {
        Some("no ABI lays out a vector of odd-sized integers, so it needs a caller in the file")
    } else if types.any(|ty| matches!(ty.element(), Some(Scalar::Pointer(2..)))) {
        Some("address spaces other than generic and global are outside the supported subset")
    } else if has_stack && (has_pointer(&entry.result) || instructions().any(shows_address)) {
        Some("using the address of a local variable as a value is outside the supported subset")
    } else {
        None
    }
}

/// `Err` says why nothing is known. `entry` is the first function's name in the PTX.
pub fn compare(
    module: &Module,
    ptx: &wavediff_ptx::Module,
    entry: &str,
    trials: usize,
) -> Result<Option<Misbehaviour>, String> {
    let function = &module.functions[0];
    let evaluator = Evaluator::new(module);
    let mut sampler = Sampler::new(module, 0);
    let (size, align) = buffer_layout(module);
    let (mut is_judged, mut undefined, mut endless) = (false, String::new(), 0);
    for trial in 0..trials {
        let machine = Machine::new(ptx, trial as u64);
        let mut call = Call { memory: Memory::default(), machine, inputs: Vec::new() };
        for parameter in &function.parameters {
            let mask = BYTE_MASKS[trial % BYTE_MASKS.len()];
            call.add(parameter, &mut sampler, (size, align), mask).map_err(|e| e.to_string())?;
        }
        let cells: Vec<Cell> = call.inputs.iter().flat_map(|input| input.cells.clone()).collect();
        let expected = match evaluator.run(0, &cells, &mut call.memory) {
            Ok(expected) => expected,
            Err(why) => {
                undefined = format!("every input that was tried is undefined, as by {why}");
                endless += usize::from(why == Undefined::TooLong);
                if endless == MAX_ENDLESS {
                    break;
                }
                continue;
            }
        };
        let difference = match call.difference(function, entry, &expected) {
            Ok(difference) => difference,
            Err(stop @ (Stop::Unsupported(_) | Stop::OutOfSteps)) => return Err(stop.to_string()),
            Err(stop) => return Ok(Some(Misbehaviour::Stopped(stop))),
        };
        if let Some((wanted, actual)) = difference {
            // ptxas may fuse, and code need not suit our choice not to.
            call.restart(Machine::new(ptx, trial as u64).fusing(), align);
            if !matches!(call.difference(function, entry, &expected), Ok(None)) {
                let input = call.describe(function);
                let example = Counterexample { input, expected: wanted, actual };
                return Ok(Some(Misbehaviour::Differs(example)));
            }
        }
        is_judged = true;
    }
    if is_judged { Ok(None) } else { Err(undefined) }
}

/// Buffers hold whatever the program accesses, and are aligned no better than it claims.
fn buffer_layout(module: &Module) -> (u64, u64) {
    let moved = super::parts::moved(module);
    let claims = moved.iter().filter(|(_, way, _)| way.is_in_memory()).map(|(.., align)| *align);
    let parameters = module.functions.iter().flat_map(|function| &function.parameters);
    let align = claims.chain(parameters.filter_map(|p| p.attributes.align)).max().unwrap_or(1);
    let mut instructions = module.functions.iter().flat_map(|function| &function.body);
    let is_indexed = instructions.any(|instruction| matches!(instruction.op, Op::GetElementPtr(_)));
    let largest = moved.iter().map(|(ty, ..)| ty.size()).max().unwrap_or(0);
    (largest + if is_indexed { INDEXED_BYTES } else { MARGIN }, align)
}

struct Input {
    cells: Vec<Cell>,
    /// As the parameter holds it.
    bytes: Bytes,
    /// The address and first contents of what a pointer points to.
    buffer: Option<(u64, Vec<u8>)>,
}

/// Both sides number their buffers alike, so that pointers are values like any other.
struct Call<'a> {
    memory: Memory,
    machine: Machine<'a>,
    inputs: Vec<Input>,
}

impl<'a> Call<'a> {
    fn add(
        &mut self,
        Parameter { ty, attributes }: &Parameter,
        sampler: &mut Sampler,
        (size, align): (u64, u64),
        mask: u8,
    ) -> Result<(), Stop> {
        if matches!(ty, Type::Scalar(Scalar::Pointer(_))) {
            // Distinct bytes tell most about a misplaced one.
            let seed =
                wavediff_core::quick_hash((sampler.draw(Scalar::Int(64)), mask, self.inputs.len()));
            let mut contents = vec![0; size as usize];
            fastrand::Rng::with_seed(seed).fill(&mut contents);
            contents.iter_mut().for_each(|byte| *byte &= mask);
            let written: Bytes = contents.iter().copied().map(Some).collect();
            let address = self.machine.buffer(&written, align as usize)?;
            assert_eq!(self.memory.allocate(&contents, align), address);
            let pointer = || address.to_le_bytes().map(Some).to_vec();
            let bytes = if attributes.byval.is_some() { written } else { pointer() };
            let (cells, buffer) = (vec![Cell::exact(address)], Some((address, contents)));
            self.inputs.push(Input { cells, bytes, buffer });
            return Ok(());
        }
        let (mut cells, mut bytes) = (Vec::new(), vec![None; ty.size().max(4) as usize]);
        let is_extended = attributes.is_signext || attributes.is_zeroext;
        for leaf in ty.leaves() {
            let bits = sampler.draw(leaf.scalar);
            cells.push(Cell::exact(bits));
            let wide = if attributes.is_signext { leaf.scalar.signed(bits) as u64 } else { bits };
            let length = if is_extended { 8 } else { leaf.scalar.bits().div_ceil(8) as usize };
            let place = bytes.iter_mut().skip(leaf.bit_offset as usize / 8).take(length);
            place.zip(wide.to_le_bytes()).for_each(|(byte, value)| *byte = Some(value));
        }
        self.inputs.push(Input { cells, bytes, buffer: None });
        Ok(())
    }

    /// Gives a new machine the buffers as they were at first.
    fn restart(&mut self, machine: Machine<'a>, align: u64) {
        self.machine = machine;
        for (_, contents) in self.inputs.iter().filter_map(|input| input.buffer.as_ref()) {
            let written: Bytes = contents.iter().copied().map(Some).collect();
            self.machine.buffer(&written, align as usize).expect("it fitted before");
        }
    }

    /// Runs the PTX. What is expected and what is there, if they differ.
    fn difference(
        &mut self,
        function: &Function,
        entry: &str,
        expected: &[Cell],
    ) -> Result<Option<(String, String)>, Stop> {
        let arguments: Vec<Bytes> = self.inputs.iter().map(|input| input.bytes.clone()).collect();
        let returned = self.machine.call(entry, &arguments)?;
        Ok(result_difference(function, expected, &returned).or_else(|| self.memory_difference()))
    }

    fn memory_difference(&self) -> Option<(String, String)> {
        self.inputs.iter().enumerate().find_map(|(index, input)| {
            let (address, _) = input.buffer.as_ref()?;
            let pairs = self.memory.bytes(*address).iter().zip(self.machine.contents(*address));
            let differs = |(expected, actual): &(&Byte, &Option<u8>)| {
                !actual.is_some_and(|actual| expected.admits(actual))
            };
            let (offset, (expected, actual)) = pairs.enumerate().find(|(_, pair)| differs(pair))?;
            let expected = format!("{:#04x} in byte {offset} of %a{index}", expected.bits);
            Some((expected, format!("{:#04x}", actual.unwrap_or(0))))
        })
    }

    fn describe(&self, function: &Function) -> String {
        let inputs = self.inputs.iter().zip(&function.parameters).enumerate();
        let inputs = inputs.map(|(index, (input, parameter))| match &input.buffer {
            Some((_, contents)) => {
                let shown = &contents[..(contents.len() - MARGIN as usize).min(64)];
                let bytes: Vec<_> = shown.iter().map(|byte| format!("{byte:02x}")).collect();
                format!("%a{index} pointing to [{}]", bytes.join(" "))
            }
            None => format!("%a{index} = {}", show(&parameter.ty, &input.cells)),
        });
        let inputs: Vec<_> = inputs.collect();
        if inputs.is_empty() { "no input".into() } else { inputs.join(", ") }
    }
}

fn show(ty: &Type, cells: &[Cell]) -> String {
    let leaves = ty.leaves().into_iter().zip(cells);
    let leaves: Vec<_> = leaves.map(|(leaf, cell)| cell.describe(leaf.scalar)).collect();
    if leaves.len() == 1 { leaves.concat() } else { format!("<{}>", leaves.join(", ")) }
}

/// The expected and the actual result, if they differ.
fn result_difference(
    function: &Function,
    expected: &[Cell],
    returned: &Bytes,
) -> Option<(String, String)> {
    let (mut actual, mut is_right) = (Vec::new(), true);
    for (leaf, expected) in function.result.leaves().into_iter().zip(expected) {
        let first = leaf.bit_offset as usize / 8;
        let mut places = (first..first + leaf.scalar.bits().div_ceil(8) as usize).rev();
        let bits =
            places.try_fold(0, |bits, at| Some(bits << 8 | u64::from((*returned.get(at)?)?)));
        is_right &= bits.map_or(expected.is_poison(), |bits| expected.admits(leaf.scalar, bits));
        actual.push(bits.map_or(Cell::POISON, |bits| Cell::exact(bits & leaf.scalar.mask())));
    }
    let show = |cells| show(&function.result, cells);
    (!is_right).then(|| (show(expected), show(&actual).replace("poison", "never written")))
}
