//! Branches and calls. Work-items that go the same way run in step, as the lanes of a wave do.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::machine::{Frame, Machine, Member};
use super::plan::{Call, Step};
use super::promise::Promises;
use super::{Result, Undefined, access};
use crate::cell::Certainty;
use crate::extract::Symbol;
use crate::{Attributes, CallSite, Cell, Function, Op};

const MAX_CALL_DEPTH: usize = 1024;
/// How often one function may be among the calls in progress. Compiled code needs a stack for that.
const MAX_RECURSION: usize = 8;

/// Work-items that are about to enter a block.
#[derive(Default)]
struct Waiting {
    block: usize,
    members: Vec<Member>,
    has_gone_back: bool,
}

impl<'a> Machine<'a> {
    /// Runs a function in all work-items. Arguments and results are those of each in a row.
    pub fn enter(&mut self, entry: usize, arguments: &[Cell]) -> Result<Vec<Cell>> {
        let items: Vec<_> = (0..self.launch.items.len()).collect();
        self.call(entry, &items, arguments)
    }

    fn call(&mut self, number: usize, items: &[usize], arguments: &[Cell]) -> Result<Vec<Cell>> {
        if self.evaluator.facts(number).obstacle.is_some() {
            return Err(Undefined::Open);
        }
        let recursion = self.calls.iter().filter(|&&caller| caller == number).count();
        if self.calls.len() == MAX_CALL_DEPTH || recursion == MAX_RECURSION {
            return Err(Undefined::TooLong);
        }
        let (function, stack_base) = (&self.evaluator.module.functions[number], self.stack.len());
        let members = items.iter().enumerate().map(|(slot, &item)| Member { item, slot });
        let members: Vec<_> = members.collect();
        let mut frame = self.new_frame(number, &members, arguments)?;
        self.calls.push(number);
        let mut results = vec![Cell::POISON; items.len() * function.result.leaf_count()];
        let mut waiting = BTreeMap::from([(0, Waiting { members, ..Waiting::default() })]);
        while let Some((_, mut group)) = waiting.pop_first() {
            group.members.sort_unstable();
            if group.members.len() == self.launch.items.len() {
                self.has_waited.fill(false);
            } else if group.has_gone_back {
                let others = waiting.values().flat_map(|other| &other.members);
                others.for_each(|other| self.has_waited[other.item] = true);
            }
            let last = self.run_block(&mut frame, group.block, &mut group.members)?;
            match last.instruction.op {
                Op::Return => self.leave(&frame, last, &group.members, &mut results)?,
                _ => self.branch(&mut frame, last, &group, &mut waiting)?,
            }
        }
        self.calls.pop();
        for object in self.stack.split_off(stack_base) {
            self.memory.free(object);
        }
        Ok(results)
    }

    fn new_frame(
        &mut self,
        number: usize,
        members: &[Member],
        arguments: &[Cell],
    ) -> Result<Frame<'a>> {
        let (function, plan) =
            (&self.evaluator.module.functions[number], self.evaluator.plan(number));
        self.spend(1, members.len() * plan.frame_size / 4)?;
        let mut constants = Cow::Borrowed(&plan.constants[..]);
        for (place, operand) in &plan.late_constants {
            constants.to_mut()[place.range()].copy_from_slice(&self.constant(operand));
        }
        let cells = vec![Cell::POISON; members.len() * plan.frame_size];
        let mut frame = Frame { function: number, plan, cells, constants };
        let length = arguments.len() / members.len();
        for &member in members {
            let own = &arguments[member.slot * length..][..length];
            for (parameter, planned) in function.parameters.iter().zip(&plan.parameters) {
                let place = frame.place(member, planned.place);
                place.copy_from_slice(&own[planned.place.range()]);
                let outcome = match (&parameter.attributes.byval, &planned.promises) {
                    // The entry's copy is made by whoever draws its arguments.
                    (Some(_), _) if !self.calls.is_empty() => {
                        access::copy_by_value(self, parameter, place, member.item)
                    }
                    (_, Some(promises)) => promises.apply(&parameter.ty, place),
                    _ => Ok(()),
                };
                self.note(member.item, outcome)?;
            }
        }
        Ok(frame)
    }

    /// Runs a block up to its terminator, which it gives.
    fn run_block(
        &mut self,
        frame: &mut Frame<'a>,
        block: usize,
        group: &mut Vec<Member>,
    ) -> Result<&'a Step> {
        let plan = frame.plan;
        for step in &plan.steps[plan.flow.starts[block]..] {
            group.retain(|member| !self.has_stopped(member.item));
            self.spend(1, group.len() * (1 + step.result.length / 4))?;
            match (step.meaning, &step.instruction.op) {
                (_, op) if op.is_terminator() => return Ok(step),
                _ if group.is_empty() => {}
                (Some(meaning), _) => self.execute(frame, step, meaning, group)?,
                (None, Op::Asm(_)) => self.assembly(frame, step, group)?,
                (None, Op::Phi) => {}
                (None, _) => self.call_from(frame, step, group)?,
            }
        }
        unreachable!("a verified block has a terminator")
    }

    fn leave(
        &mut self,
        frame: &Frame,
        step: &Step,
        group: &[Member],
        results: &mut [Cell],
    ) -> Result<()> {
        let function = &self.evaluator.module.functions[frame.function];
        if function.result_attributes.is_inreg {
            self.require_uniform(frame, step, 0, group)?;
        }
        for &member in group {
            let value = frame.call(step, member).all(0);
            let result = &mut results[member.slot * value.len()..][..value.len()];
            result.copy_from_slice(value);
            if let Some(promises) = &frame.plan.result_promises {
                self.note(member.item, promises.apply(&function.result, result))?;
            }
        }
        Ok(())
    }

    fn branch(
        &mut self,
        frame: &mut Frame,
        step: &Step,
        group: &Waiting,
        waiting: &mut BTreeMap<usize, Waiting>,
    ) -> Result<()> {
        let (plan, from, mut incoming) = (frame.plan, group.block, Vec::new());
        for &member in &group.members {
            let to = match successor(&frame.call(step, member)) {
                Ok(block) => block,
                Err(undefined) => {
                    self.note(member.item, Err(undefined))?;
                    continue;
                }
            };
            let steps = plan.steps[plan.flow.starts[to]..].iter();
            let phis = steps.take_while(|step| step.instruction.op == Op::Phi);
            // All phis read before any is written.
            incoming.clear();
            for phi in phis.clone() {
                let edge = phi.instruction.blocks.iter().position(|&block| block == from);
                let value = frame.call(phi, member).all(edge.expect("a verified phi"));
                incoming.extend(
                    value.iter().map(|&cell| phi.float_mode.pass(&phi.instruction.ty, cell)),
                );
            }
            let mut rest = &incoming[..];
            for phi in phis {
                let own;
                (own, rest) = rest.split_at(phi.result.length);
                frame.place(member, phi.result).copy_from_slice(own);
            }
            let order = plan.order.as_ref().expect("there are several blocks");
            let next = waiting.entry(order.rank(from, to)).or_default();
            next.block = to;
            next.members.push(member);
            next.has_gone_back |= order.goes_back(from, to);
        }
        Ok(())
    }

    fn call_from(&mut self, frame: &mut Frame, step: &Step, group: &[Member]) -> Result<()> {
        let mut by_callee = BTreeMap::<_, Vec<_>>::new();
        for &member in group {
            match self.callee(&frame.call(step, member)) {
                Some(callee) => by_callee.entry(callee).or_default().push(member),
                None => self.note(member.item, Err(Undefined::BadCall))?,
            }
        }
        for (number, members) in by_callee {
            let callee = &self.evaluator.module.functions[number];
            let arguments = self.arguments(frame, step, callee, &members)?;
            let items: Vec<_> = members.iter().map(|member| member.item).collect();
            let results = self.call(number, &items, &arguments)?;
            for (at, &member) in members.iter().enumerate() {
                let length = step.result.length;
                self.finish(frame, step, member, &results[at * length..][..length])?;
            }
        }
        Ok(())
    }

    fn arguments(
        &mut self,
        frame: &Frame,
        step: &Step,
        callee: &Function,
        members: &[Member],
    ) -> Result<Vec<Cell>> {
        let mut promises = vec![Promises::default(); callee.parameters.len()];
        let site = step.instruction.call_site().into_iter().flat_map(|site| &site.arguments);
        promises.iter_mut().zip(site).for_each(|(own, attributes)| own.add_attributes(attributes));
        for (at, parameter) in callee.parameters.iter().enumerate() {
            if parameter.attributes.is_inreg {
                self.require_uniform(frame, step, at, members)?;
            }
        }
        let mut arguments = Vec::new();
        for &member in members {
            for (at, parameter) in callee.parameters.iter().enumerate() {
                let start = arguments.len();
                arguments.extend_from_slice(frame.call(step, member).all(at));
                self.note(member.item, promises[at].apply(&parameter.ty, &mut arguments[start..]))?;
            }
        }
        Ok(arguments)
    }

    /// `None` if the call is undefined.
    fn callee(&self, call: &Call) -> Option<usize> {
        let instruction = call.instruction();
        let (number, arguments) = match (&instruction.op, &instruction.operands[..]) {
            (Op::Call(name), arguments) => match self.evaluator.symbols.get(name.as_str())? {
                Symbol::Function(number) => (*number, arguments),
                _ => return None,
            },
            (_, [arguments @ .., _]) => match call.at(arguments.len(), 0) {
                Cell { bits: 0, certainty: Certainty::Hidden(object) } => {
                    (self.memory.object(object).function?, arguments)
                }
                _ => return None,
            },
            _ => return None,
        };
        let callee = &self.evaluator.module.functions[number];
        let is_direct = instruction.op != Op::CallIndirect;
        let site_fits = match instruction.call_site() {
            Some(site) => passes_alike(site, callee, is_direct),
            None => is_direct || passes_alike(&CallSite::default(), callee, false),
        };
        let is_callable = !callee.is_kernel()
            && (!callee.convention.starts_with("amdgpu_") || callee.convention == "amdgpu_gfx");
        (site_fits && is_callable && callee.accepts(arguments, &instruction.ty)).then_some(number)
    }
}

/// Whether a call puts everything where its callee looks. A direct call that lacks an attribute
/// takes it from the callee.
fn passes_alike(site: &CallSite, callee: &Function, is_direct: bool) -> bool {
    let abi = |each: &Attributes| {
        [each.is_inreg, each.is_zeroext, each.is_signext, each.byval.is_some(), each.sret.is_some()]
    };
    let agree = |given: &Attributes, own: &Attributes| {
        let mut pairs = abi(given).into_iter().zip(abi(own));
        pairs.all(|(given, own)| given == own || is_direct && own)
            && (given.byval.is_none() || (&given.byval, given.align) == (&own.byval, own.align))
    };
    let none = Attributes::default();
    let mut parameters = callee.parameters.iter().enumerate();
    site.convention == callee.convention
        && site.fixed_count.is_some() == callee.is_variadic
        && agree(&site.result, &callee.result_attributes)
        && parameters
            .all(|(at, own)| agree(site.arguments.get(at).unwrap_or(&none), &own.attributes))
}

/// The block that a terminator leads to.
fn successor(call: &Call) -> Result<usize> {
    let (blocks, value) = (&call.instruction().blocks, call.all(0));
    if value.iter().any(|cell| cell.known().is_none()) {
        return Err(Undefined::Branch);
    }
    let is_case = |&at: &usize| call.all(at).iter().zip(value).all(|(a, b)| a.bits == b.bits);
    Ok(match call.instruction().op {
        Op::Branch => blocks[usize::from(value.first().is_some_and(|cell| cell.bits == 0))],
        Op::Switch => blocks[(1..blocks.len()).find(is_case).unwrap_or(0)],
        _ => return Err(Undefined::Unreachable),
    })
}
