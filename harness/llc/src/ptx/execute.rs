//! Runs a program in the IR evaluator and its PTX in the interpreter, on the same inputs.

use wavediff_core::Counterexample;
use wavediff_ir::{
    Arenas, Buffer, Cell, Evaluator, Function, Launch, Module, Parameter, Scalar, Segment, Trial,
    Trials, Type, Undefined, WorkItem, space,
};
use wavediff_ptx::{
    Bytes, FREE_GLOBAL, FREE_NEAR, LOCAL_WINDOW, Machine, SHARED_WINDOW, Space, Stop, Thread,
};

pub const KERNEL: &str = "ptx_kernel";

/// After so many searches for an input in a row have failed, the rest would too.
const MAX_FAILURES: usize = 4;
/// Instructions of IR over all trials, so that a long loop gets fewer.
const MAX_STEPS: usize = 400_000;

/// Each number is another, so that a wrong register shows.
const THREAD: Thread = Thread {
    id: [3, 2, 1],
    block_size: [8, 4, 5],
    block_id: [6, 7, 9],
    block_count: [10, 11, 12],
    lane: 19,
};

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
            is_known &= matches!(element.bits(), 8 | 16 | 32 | 64 | 128);
        }
    });
    is_known
}

/// Why the first function cannot be called from outside and compared, if so.
pub fn obstacle(module: &Module) -> Option<String> {
    let entry = &module.functions[0];
    let has_launch_bounds = !module.named_metadata.is_empty()
        || entry.attributes.iter().any(|attribute| attribute.starts_with("\"nvvm."));
    let reads_ids = module.functions.iter().any(|each| each.calls("llvm.nvvm.read.ptx.sreg."));
    let reason =
        if !entry.parameters.iter().map(|p| &p.ty).chain([&entry.result]).all(has_known_layout) {
            "no ABI lays out a vector of odd-sized integers, so it needs a caller in the file"
        } else if entry.is_variadic
            || entry.parameters.iter().any(|each| each.attributes.byref.is_some())
        {
            "it is variadic, or has a `byref` parameter"
        } else if has_launch_bounds && reads_ids {
            "it reads the numbers of its thread, and may have bounds on them"
        } else {
            return Evaluator::new(module).obstacle(0).map(Into::into);
        };
    Some(reason.into())
}

fn launch(module: &Module) -> Launch {
    let mut launch = Launch::wave(1, 32);
    launch.items = vec![WorkItem { id: THREAD.id, wave: 0, lane: THREAD.lane }];
    (launch.workgroup_size, launch.workgroup_id) = (THREAD.block_size, THREAD.block_id);
    launch.workgroup_count = THREAD.block_count;
    (launch.shared_aperture, launch.private_aperture) = (SHARED_WINDOW, LOCAL_WINDOW);
    // An annotation can make a kernel of a function, and a kernel's generic pointers are global.
    let has = |space| {
        let mut types = module.functions[0].parameters.iter().map(|parameter| &parameter.ty);
        module.named_metadata.is_empty()
            || types.any(|ty| ty.element().and_then(Scalar::space) == Some(space))
    };
    // Address 0 is left out, as it is the null pointer.
    let near = |space| if has(space) { 16..FREE_NEAR.end } else { 0..0 };
    launch.arenas = Arenas {
        global: FREE_GLOBAL,
        constant32: 0..0,
        shared: near(space::SHARED),
        private: near(space::PRIVATE),
    };
    launch
}

/// Whether one of a few inputs gives a result that says anything.
pub fn is_worthwhile(module: &Module) -> bool {
    let trial = Trials::new(&Evaluator::new(module), 0, 0).next(&launch(module));
    trial.is_ok_and(|trial| trial.says_something())
}

/// `Err` says why nothing is known. `program` is the module's number in a batch, if it was in one.
pub fn compare(
    module: &Module,
    ptx: &wavediff_ptx::Module,
    program: Option<usize>,
    trial_count: usize,
) -> Result<Option<Misbehaviour>, String> {
    if let Some(why) = obstacle(module) {
        return Err(why);
    }
    let name =
        |number, own: &str| program.map_or(own.into(), |program| Module::symbol(program, number));
    let mut launch = launch(module);
    for (number, own) in module.symbols().enumerate() {
        launch.symbols.extend(ptx.address(&name(number, own)).map(|address| (own.into(), address)));
    }
    let (function, evaluator) = (&module.functions[0], Evaluator::new(module));
    let (entry, mut trials) = (name(0, &function.name), Trials::new(&evaluator, 0, 0));
    let (mut outcome, mut failures, mut steps) = (Err("it was given no input".into()), 0, 0);
    for seed in 0..trial_count as u64 {
        let trial = match trials.next(&launch) {
            Ok(trial) if trial.says_something() => trial,
            failed => {
                failures +=
                    if matches!(failed, Err(Undefined::TooLong)) { MAX_FAILURES } else { 1 };
                outcome = outcome.or(Err(match failed {
                    Ok(_) => "on every input that was tried, the IR allows any result".into(),
                    Err(why) => format!("every input that was tried leads to {why}"),
                }));
                if failures >= MAX_FAILURES {
                    break;
                }
                continue;
            }
        };
        let machine = || Machine::new(ptx, seed).on_thread(THREAD);
        match difference(machine(), function, &entry, &trial) {
            Err(stop @ (Stop::Unsupported(_) | Stop::OutOfSteps)) => return Err(stop.to_string()),
            Err(stop) => return Ok(Some(Misbehaviour::Stopped(stop))),
            // ptxas may fuse, and code need not suit our choice not to.
            Ok(Some((expected, actual)))
                if difference(machine().fusing(), function, &entry, &trial) != Ok(None) =>
            {
                let input = describe(function, &trial);
                return Ok(Some(Misbehaviour::Differs(Counterexample { input, expected, actual })));
            }
            Ok(_) => (outcome, failures, steps) = (Ok(None), 0, steps + trial.steps),
        }
        if steps > MAX_STEPS || function.parameters.is_empty() && trial.buffers.is_empty() {
            break;
        }
    }
    outcome
}

fn state_space(buffer: &Buffer) -> Space {
    match buffer.segment {
        Segment::Global => Space::Global,
        Segment::Shared => Space::Shared,
        Segment::Private(_) => Space::Local,
    }
}

/// Each parameter with its number and its leaves.
fn arguments<'a>(
    function: &'a Function,
    trial: &'a Trial,
) -> impl Iterator<Item = (usize, &'a Parameter, &'a [u64])> {
    let mut rest = &trial.arguments[0][..];
    function.parameters.iter().enumerate().map(move |(at, parameter)| {
        let own;
        (own, rest) = rest.split_at(parameter.ty.leaf_count());
        (at, parameter, own)
    })
}

fn pointee(trial: &Trial, parameter: usize) -> Option<&[u8]> {
    trial.pointees.iter().find(|own| own.0 == parameter).map(|own| &own.1[0][..])
}

/// As the parameter holds it.
fn passed(Parameter { ty, attributes }: &Parameter, leaves: &[u64]) -> Bytes {
    let mut bytes = vec![None; ty.size().max(4) as usize];
    let is_extended = (attributes.is_signext || attributes.is_zeroext) && !ty.is_vector();
    for (leaf, &bits) in ty.leaves().into_iter().zip(leaves) {
        let wide = if attributes.is_signext { leaf.scalar.signed(bits) as u64 } else { bits };
        let length = if is_extended { 8 } else { leaf.scalar.bits().div_ceil(8) as usize };
        let place = bytes.iter_mut().skip(leaf.bit_offset as usize / 8).take(length);
        place.zip(wide.to_le_bytes()).for_each(|(byte, value)| *byte = Some(value));
    }
    bytes
}

/// Runs the PTX. What is expected and what is there, if they differ.
fn difference(
    mut machine: Machine,
    function: &Function,
    entry: &str,
    trial: &Trial,
) -> Result<Option<(String, String)>, Stop> {
    let pieces = || {
        trial
            .buffers
            .iter()
            .flat_map(|buffer| buffer.pieces.iter().map(move |piece| (buffer, piece)))
    };
    for (buffer, piece) in pieces().filter(|(_, piece)| !piece.is_from_object) {
        machine.map(
            &buffer.name,
            state_space(buffer),
            buffer.pointer,
            piece.address,
            &piece.before,
        )?;
    }
    let bytes =
        arguments(function, trial).map(|(at, parameter, leaves)| match pointee(trial, at) {
            Some(bytes) => bytes.iter().copied().map(Some).collect(),
            None => passed(parameter, leaves),
        });
    let returned = machine.call(entry, &bytes.collect::<Vec<_>>())?;
    if let Some(difference) = result_difference(function, &trial.results[0], &returned) {
        return Ok(Some(difference));
    }
    for (buffer, piece) in pieces() {
        let actual = machine.read(state_space(buffer), piece.address, piece.before.len())?;
        let mut actual: Vec<u8> = actual.into_iter().map(Option::unwrap_or_default).collect();
        actual.resize(piece.before.len(), 0);
        if let Some(found) = piece.difference(&actual) {
            let offset = found.address.wrapping_sub(buffer.pointer) as i64;
            return Ok(Some((
                format!("{} in byte {offset} of {}", found.expected, buffer.name),
                found.actual,
            )));
        }
    }
    Ok(None)
}

fn describe(function: &Function, trial: &Trial) -> String {
    let hex = |bytes: &[u8]| {
        bytes.iter().take(64).map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
    };
    let mut parts = Vec::new();
    for (at, parameter, leaves) in arguments(function, trial) {
        let name = format!("%a{at}");
        let cells: Vec<_> = leaves.iter().copied().map(Cell::exact).collect();
        match pointee(trial, at) {
            Some(bytes) => parts.push(format!("{name} pointing to [{}]", hex(bytes))),
            None if trial.buffers.iter().any(|buffer| buffer.name == name) => {}
            None => parts.push(format!("{name} = {}", show(&parameter.ty, &cells))),
        }
    }
    for buffer in &trial.buffers {
        for piece in buffer.pieces.iter().filter(|piece| !piece.is_from_object).take(4) {
            let offset = match piece.address.wrapping_sub(buffer.pointer) as i64 {
                0 => String::new(),
                offset => format!("{offset:+}"),
            };
            parts.push(format!("{}{offset} pointing to [{}]", buffer.name, hex(&piece.before)));
        }
    }
    if parts.is_empty() { "no input".into() } else { parts.join(", ") }
}

fn show(ty: &Type, cells: &[Cell]) -> String {
    let leaves = ty.leaves().into_iter().zip(cells);
    let leaves: Vec<_> = leaves.map(|(leaf, cell)| cell.describe(leaf.scalar)).collect();
    if leaves.len() == 1 { leaves.concat() } else { format!("<{}>", leaves.join(", ")) }
}

/// `None` if one of the bytes was never written.
fn number_at(returned: &Bytes, first: usize, length: usize) -> Option<u64> {
    (first..first + length)
        .rev()
        .try_fold(0, |bits, at| Some(bits << 8 | u64::from((*returned.get(at)?)?)))
}

/// The expected and the actual result, if they differ.
fn result_difference(
    function: &Function,
    expected: &[Cell],
    returned: &Bytes,
) -> Option<(String, String)> {
    let (mut actual, mut is_right) = (Vec::new(), true);
    for (leaf, expected) in function.result.leaves().into_iter().zip(expected) {
        let bits = number_at(
            returned,
            leaf.bit_offset as usize / 8,
            leaf.scalar.bits().div_ceil(8) as usize,
        );
        is_right &= bits.map_or(expected.says_nothing(), |bits| expected.admits(leaf.scalar, bits));
        actual.push(bits.map_or(Cell::POISON, |bits| Cell::exact(bits & leaf.scalar.mask())));
    }
    if !is_right {
        let show = |cells| show(&function.result, cells);
        return Some((show(expected), show(&actual).replace("poison", "never written")));
    }
    let (Type::Scalar(scalar @ Scalar::Int(..32)), [cell]) = (&function.result, expected) else {
        return None;
    };
    let extended = match &function.result_attributes {
        attributes if attributes.is_signext => u64::from(scalar.signed(cell.known()?) as u32),
        attributes if attributes.is_zeroext => cell.known()?,
        _ => return None,
    };
    let whole = number_at(returned, 0, 4);
    let actual = whole.map_or("never written".into(), |bits| format!("{bits:#x}"));
    (whole != Some(extended)).then(|| (format!("extended to {extended:#x}"), actual))
}
