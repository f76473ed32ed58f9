//! The inputs that a function is run on, with the results that the IR allows.

use fastrand::Rng;
use wavediff_ir::{
    Cell, Evaluator, Function, Math, Memory, Module, Op, Sampler, Scalar, Type, Undefined,
};

use super::abi::Frame;

/// The size of what each pointer argument points to.
pub const BUFFER_BYTES: usize = 2048;

/// By how much the number of inputs is multiplied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Effort {
    /// Only the input of the hints.
    Repeating = 0,
    #[default]
    Fuzzing = 1,
    Shrinking = 4,
    Checking = 64,
}

/// How to look for a wrong result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Search {
    pub effort: Effort,
    /// The first input, as far as it goes, and values to favour in the others.
    pub hints: Vec<u64>,
}

/// One input on which the function is defined.
pub struct Trial {
    /// The lanes that get it.
    pub lanes: u64,
    /// One for each leaf of the parameters. A pointer is an address in `memory`.
    pub arguments: Vec<u64>,
    /// The leaves of the result, then those of `Trials::inner`.
    pub expected: Vec<Cell>,
    /// The address of each buffer, and what it holds at the start.
    pub buffers: Vec<(u64, Vec<u8>)>,
    /// As the function must leave it.
    pub memory: Memory,
}

/// The inputs for one adapted module. They depend on nothing but the module and the search.
pub struct Trials {
    pub frame: Frame,
    /// For each run of a wave. Its trials agree on all uniform arguments.
    pub waves: Vec<Vec<Trial>>,
    /// The type of the floats whose bits are returned as another type. Of a NaN's bits little is
    /// known, but read as a float they must be a NaN.
    pub inner: Option<Type>,
}

impl Trials {
    /// Whether one of a few inputs gives a result that says anything. For a function without
    /// pointers.
    pub fn is_worthwhile(module: &Module) -> bool {
        let (evaluator, mut sampler) = (Evaluator::new(module), Sampler::new(module, 0));
        let leaves: Vec<_> =
            module.functions[0].parameters.iter().flat_map(|each| each.ty.leaves()).collect();
        (0..4).any(|_| {
            let cells: Vec<_> =
                leaves.iter().map(|leaf| Cell::exact(sampler.draw(leaf.scalar))).collect();
            let result = evaluator.run(0, &cells, &mut Memory::default());
            result.is_ok_and(|result| result.iter().any(|cell| !cell.is_poison()))
        })
    }

    /// One trial for each input of a function that takes one scalar, and is defined on all.
    pub fn of_inputs(module: &Module, lanes: usize, inputs: &[u64]) -> Trials {
        let (frame, evaluator) =
            (Frame::of(&module.functions[0]).expect("an adapted function"), Evaluator::new(module));
        let trial = |(lane, &input): (usize, &u64)| {
            let mut memory = Memory::default();
            let expected =
                evaluator.run(0, &[Cell::exact(input)], &mut memory).expect("it is defined");
            Trial {
                lanes: 1 << lane,
                arguments: vec![input],
                expected,
                buffers: Vec::new(),
                memory,
            }
        };
        let waves = inputs.chunks(if frame.arguments[0].is_uniform() { 1 } else { lanes });
        let waves = waves.map(|wave| wave.iter().enumerate().map(trial).collect()).collect();
        Trials { frame, waves, inner: None }
    }

    /// `lanes` is the size of a wave. It fails if no input is found on which to judge.
    pub fn new(module: &Module, lanes: usize, search: &Search) -> Result<Trials, String> {
        let entry = &module.functions[0];
        let frame = Frame::of(entry).expect("an adapted function");
        let mut oracle = module.clone();
        let (inner, asks_lane) =
            (expose_inner(&mut oracle.functions[0]), pass_lane(&mut oracle.functions[0]));
        let seed = wavediff_core::quick_hash(&entry.body);
        let mut source = TrialSource {
            evaluator: Evaluator::new(&oracle),
            sampler: Sampler::new(module, seed),
            frame: &frame,
            loaded: loaded_scalars(module),
            inner: inner.as_ref().and_then(Type::element),
            asks_lane,
            arguments: search.hints.clone(),
        };
        source.sampler.suggest(&search.hints);
        source.arguments.resize(frame.arguments.len(), 0);
        let uniform = frame.arguments.iter().filter(|slot| slot.is_uniform()).count();
        // Lanes that share memory could race, so such a function gets one at a time.
        let is_alone = asks_lane || frame.arguments.iter().any(|slot| slot.scalar.is_pointer());
        let (wave_count, trial_count) = match uniform {
            _ if search.effort == Effort::Repeating => (1, 1),
            _ if is_alone => (8, 1),
            _ if frame.arguments.is_empty() => (1, 1),
            0 => (2, lanes),
            _ if uniform == frame.arguments.len() => (32, 1),
            _ => (12, 8),
        };
        let wave_count = (wave_count * search.effort as usize).max(1);
        let (mut rng, mut waves, mut obstacle) = (Rng::with_seed(!seed), Vec::new(), None);
        for number in 0..3 * wave_count {
            let mut order: Vec<usize> = (0..lanes).collect();
            rng.shuffle(&mut order);
            let active = if number % 4 == 0 { lanes } else { rng.usize(lanes / 4..lanes) };
            let active = &order[..if is_alone { 1 } else { active }];
            let mut wave = Vec::new();
            for (at, share) in active.chunks(active.len().div_ceil(trial_count)).enumerate() {
                if (number, at) != (0, 0) || search.hints.is_empty() {
                    source.draw(at == 0);
                }
                match source.trial(share) {
                    Ok(trial) => wave.push(trial),
                    Err(undefined) => obstacle = Some(undefined),
                }
            }
            waves.extend((!wave.is_empty()).then_some(wave));
            if waves.len() == wave_count {
                break;
            }
        }
        match obstacle.filter(|_| waves.is_empty()) {
            Some(undefined) => Err(format!("every input that was tried leads to {undefined}")),
            None => Ok(Trials { frame, waves, inner }),
        }
    }
}

struct TrialSource<'a> {
    evaluator: Evaluator<'a>,
    sampler: Sampler,
    frame: &'a Frame,
    /// The types to fill buffers with.
    loaded: Vec<Scalar>,
    inner: Option<Scalar>,
    asks_lane: bool,
    arguments: Vec<u64>,
}

impl TrialSource<'_> {
    fn draw(&mut self, also_uniform: bool) {
        for (argument, slot) in self.arguments.iter_mut().zip(&self.frame.arguments) {
            if also_uniform || !slot.is_uniform() {
                *argument = self.sampler.draw(slot.scalar);
            }
        }
    }

    fn trial(&mut self, lanes: &[usize]) -> Result<Trial, Undefined> {
        let (mut memory, mut buffers) = (Memory::default(), Vec::new());
        for (argument, slot) in self.arguments.iter_mut().zip(&self.frame.arguments) {
            if slot.scalar.is_pointer() {
                let scalar = self.loaded[*argument as usize % self.loaded.len()];
                let values = std::iter::repeat_with(|| self.sampler.draw(scalar).to_le_bytes());
                let size = Type::from(scalar).size() as usize;
                let bytes = values.flat_map(|bytes| bytes.into_iter().take(size));
                let bytes: Vec<u8> = bytes.take(BUFFER_BYTES).collect();
                *argument = memory.allocate(&bytes, 256);
                buffers.push((*argument, bytes));
            }
            *argument &= slot.scalar.mask();
        }
        let lane = self.asks_lane.then_some(lanes[0] as u64);
        let cells: Vec<Cell> =
            self.arguments.iter().copied().chain(lane).map(Cell::exact).collect();
        let mut expected = self.evaluator.run(0, &cells, &mut memory)?;
        // All NaNs count as equal, also where another type carries them.
        let (outer, inner) = expected.split_at_mut(self.frame.results.len());
        if self.inner.is_some_and(|scalar| inner.iter().any(|cell| scalar.is_nan(cell.bits))) {
            outer.fill(Cell::POISON);
        }
        let lanes = lanes.iter().map(|lane| 1 << lane).sum();
        Ok(Trial { lanes, arguments: self.arguments.clone(), expected, buffers, memory })
    }
}

fn loaded_scalars(module: &Module) -> Vec<Scalar> {
    let instructions = module.functions.iter().flat_map(|function| &function.body);
    let loads = instructions.filter(|instruction| matches!(instruction.op, Op::Load { .. }));
    loads.filter_map(|load| load.ty.element()).chain([Scalar::Int(32)]).collect()
}

/// Makes the work-item's number a last parameter, if the function asks for it.
fn pass_lane(function: &mut Function) -> bool {
    let is_query = |index: &usize| function.body[*index].op == Op::WorkItem;
    let queries: Vec<usize> = (0..function.body.len()).filter(is_query).collect();
    if !queries.is_empty() {
        let lane = function.add_parameter(Type::int(32).into());
        queries
            .iter()
            .for_each(|index| function.replace_uses(function.parameters.len() + index, &lane));
    }
    !queries.is_empty()
}

/// Where the result is floats cast to another type, returns those floats after it.
fn expose_inner(function: &mut Function) -> Option<Type> {
    let mut returns = function.body.iter().enumerate().filter(|(_, each)| each.op == Op::Return);
    let (Some((index, only)), None) = (returns.next(), returns.next()) else { return None };
    let (mut value, mut inner, mut widened) = (only.operands.first()?, None, None);
    let definition =
        |number: usize| function.body.get(number.checked_sub(function.parameters.len())?);
    // A few steps suffice for any carrier, and unreachable code may hold a cycle.
    for _ in 0..3 {
        let Some(cast) = value.value().and_then(definition) else { break };
        match cast.op {
            Op::Bitcast => {}
            Op::Math(Math::ZExt) if widened.is_none() => widened = Some(cast.ty.leaf_count()),
            _ => break,
        }
        value = &cast.operands[0];
        // The floats must lie evenly spaced in the result.
        let is_even = widened.is_none_or(|count| count == value.ty.leaf_count());
        if is_even && value.ty.element().is_some_and(Scalar::is_float) {
            inner = Some(value.clone());
        }
    }
    let inner = inner?;
    let ty = inner.ty.clone();
    function.body[index].operands.push(inner);
    Some(ty)
}
