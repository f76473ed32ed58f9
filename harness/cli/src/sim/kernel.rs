//! `wavediff sim --kernel`.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use wavediff_isa::code_object::{Argument, KernelMetadata};
use wavediff_sim::launch::{Convention, Dispatch, Entry, Executable, Launch, Stopped};
use wavediff_sim::{Region, Segment};

use super::load::{Request, kernel_named};
use super::output::Printer;
use super::{Sim, stopped};
use crate::state;

#[derive(Args)]
pub struct KernelOptions {
    /// Launch this kernel as its descriptor says; a part of its name is enough
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// The number of work-items in each dimension [default: one workgroup]
    #[arg(long, value_name = "X[,Y[,Z]]", requires = "kernel", value_parser = sizes)]
    grid: Option<[u32; 3]>,
    /// The size of a workgroup [default: the required one, or up to 256 in X]
    #[arg(long, value_name = "X[,Y[,Z]]", requires = "kernel", value_parser = sizes)]
    workgroup: Option<[u32; 3]>,
    /// The next argument: 7, 1.5, words as 1,2,3, buffer+BYTES, buffer=1,2,3 or lds+BYTES
    #[arg(long = "arg", value_name = "VALUE", requires = "kernel", allow_hyphen_values = true)]
    arguments: Vec<String>,
    /// Bytes of LDS to add to those that the kernel declares
    #[arg(long, value_name = "BYTES", requires = "kernel", default_value_t = 0)]
    dynamic_lds: u32,
    /// Decides the order of the waves, and the garbage in registers and memory
    #[arg(long, value_name = "N", requires = "kernel", default_value_t = 0)]
    seed: u64,
}

const MAX_WORKGROUP: u32 = 1024;
const MAX_KERNARG: u32 = 1 << 24;

/// In bytes for each work-item, for a kernel whose stack has no fixed size.
const DYNAMIC_STACK: u32 = 1 << 16;

fn sizes(text: &str) -> Result<[u32; 3]> {
    let mut sizes = [1; 3];
    let parts: Vec<&str> = text.split([',', 'x']).collect();
    ensure!(parts.len() <= 3, "give at most three sizes");
    for (size, part) in sizes.iter_mut().zip(parts) {
        *size = part.trim().parse()?;
        ensure!(*size > 0, "a size is at least 1");
    }
    Ok(sizes)
}

impl Sim {
    pub(super) fn launch(
        &self,
        request: &Request,
        contents: &[u8],
        mut printer: Printer,
    ) -> Result<()> {
        let file = || request.name.to_owned();
        let executable = request.executable(contents, Executable::BASE)?;
        let name = kernel_named(&executable.kernel_names(), request.kernel.unwrap_or_default())
            .with_context(file)?;
        let entry = executable
            .kernel(name)
            .context("the kernel's descriptor is cut short")
            .with_context(file)?;
        let (dispatch, buffers) = self.kernel.dispatch(&entry)?;
        let mut launch = Launch::new(&executable, entry, dispatch);
        buffers.into_iter().for_each(|buffer| launch.global.add(buffer));
        for mapping in &self.memory {
            state::map_memory(&mut launch.global, mapping)
                .with_context(|| format!("--memory {mapping}"))?;
        }
        let mut steps = 0;
        for workgroup in launch.dispatch.workgroups() {
            launch.start(workgroup);
            let mut before = if printer.traces { launch.waves.clone() } else { Vec::new() };
            let mut printed = Ok(());
            let ended = launch.trace(self.max_steps, |index, address, instruction, wave| {
                if printer.traces && printed.is_ok() {
                    let (origin, offset) = (Some((workgroup, index)), address - executable.base);
                    printed = printer.step(origin, offset, instruction, wave, &mut before[index]);
                }
            });
            printed?;
            steps += ended.map_err(|Stopped { wave, error }| {
                let (offset, [x, y, z]) =
                    (launch.waves[wave].pc.wrapping_sub(executable.base), workgroup);
                stopped(
                    &format!("{}+{offset:#x}: wave {wave} of workgroup {x},{y},{z}", request.name),
                    &error,
                )
            })?;
        }
        Ok(printer.end(steps, None, &[(Segment::Global, &launch.global)])?)
    }
}

impl KernelOptions {
    /// With the buffers of the arguments.
    fn dispatch(&self, entry: &Entry) -> Result<(Dispatch, Vec<Region>)> {
        let Convention::Kernel(kernel) = &entry.convention else { unreachable!("it is a kernel") };
        let size = self.workgroup_size(kernel.metadata.as_ref())?;
        let mut dispatch = Dispatch::new(size);
        dispatch.grid = self.grid.unwrap_or(size);
        (dispatch.dynamic_lds_size, dispatch.seed) = (self.dynamic_lds, self.seed);
        if kernel.descriptor.uses_dynamic_stack() {
            dispatch.dynamic_stack_size = DYNAMIC_STACK;
        }
        let mut buffers = Vec::new();
        let parameters = self.parameters(kernel.metadata.as_ref())?;
        for ((parameter, text), number) in parameters.iter().zip(&self.arguments).zip(1..) {
            let lower = text.to_lowercase();
            let size = parameter.size as usize;
            ensure!(
                parameter.offset.max(parameter.size) < MAX_KERNARG,
                "the kernel's arguments take over 16 MiB"
            );
            let mut bytes = || -> Result<Vec<u8>> {
                if let Some(rest) = lower.strip_prefix("buffer") {
                    ensure!(size == 8, "the kernel takes {size} bytes here, which is no pointer");
                    let address: u64 = number << 32;
                    buffers.push(state::region(&format!("{address}{rest}"))?);
                    return Ok(address.to_le_bytes().into());
                }
                let Some(length) = lower.strip_prefix("lds+") else {
                    return state::bytes(&lower, size);
                };
                ensure!(
                    size == 4,
                    "the kernel takes {size} bytes here, which is no pointer to LDS"
                );
                let fixed = entry.resources.lds_size;
                let address = fixed
                    .saturating_add(dispatch.dynamic_lds_size)
                    .min(1 << 30)
                    .next_multiple_of(16);
                dispatch.dynamic_lds_size =
                    address.saturating_add(length.parse()?).saturating_sub(fixed);
                Ok(address.to_le_bytes().into())
            };
            let bytes = bytes().with_context(|| format!("--arg {text}"))?;
            let place = parameter.offset as usize..parameter.offset as usize + size;
            dispatch.arguments.resize(dispatch.arguments.len().max(place.end), 0);
            dispatch.arguments[place].copy_from_slice(&bytes);
        }
        Ok((dispatch, buffers))
    }

    fn workgroup_size(&self, metadata: Option<&KernelMetadata>) -> Result<[u32; 3]> {
        let required =
            metadata.and_then(|own| own.required_workgroup_size).filter(|size| !size.contains(&0));
        let most = metadata
            .and_then(|own| own.max_workgroup_size)
            .unwrap_or(MAX_WORKGROUP)
            .clamp(1, MAX_WORKGROUP);
        let width = self.grid.map_or(64, |grid| grid[0]).min(most).min(256);
        let size = self.workgroup.or(required).unwrap_or([width, 1, 1]);
        if let Some([x, y, z]) = required.filter(|required| *required != size) {
            bail!("the kernel requires --workgroup {x},{y},{z}");
        }
        let items: u128 = size.iter().map(|&size| u128::from(size)).product();
        ensure!(items <= most.into(), "a workgroup of this kernel has at most {most} work-items");
        Ok(size)
    }

    /// Without metadata, a buffer's address takes 8 bytes and each other word 4.
    fn parameters(&self, metadata: Option<&KernelMetadata>) -> Result<Vec<Argument>> {
        let Some(metadata) = metadata else {
            let mut end = 0u32;
            let parameter = |text: &String| {
                let is_buffer = text.to_lowercase().starts_with("buffer");
                let size = if is_buffer { 8 } else { 4 * text.split(',').count() as u32 };
                let offset = end.next_multiple_of(if is_buffer { 8 } else { 4 });
                end = offset + size;
                Argument { offset, size, ..Argument::default() }
            };
            return Ok(self.arguments.iter().map(parameter).collect());
        };
        let own: Vec<_> =
            metadata.arguments.iter().filter(|each| !each.is_hidden()).cloned().collect();
        if own.len() != self.arguments.len() {
            let describe = |each: &Argument| {
                format!("\n  {} of {} bytes {}", each.value_kind, each.size, each.name)
                    .trim_end()
                    .to_owned()
            };
            let list: String = own.iter().map(describe).collect();
            bail!(
                "the kernel has {} arguments, and --arg gives {}{list}",
                own.len(),
                self.arguments.len()
            );
        }
        Ok(own)
    }
}
