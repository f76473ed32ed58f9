//! Runs rocRAND's Philox kernel for every chip in the library, and compares its numbers with those
//! of the algorithm as Salmon et al. published it ("Parallel random numbers: as easy as 1, 2, 3").

use anyhow::{Context, Result, ensure};
use wavediff_isa::code_object::CodeObject;
use wavediff_isa::code_object::bundle::Bundles;
use wavediff_isa::{Isa, Target};
use wavediff_sim::launch::{Dispatch, Executable, Launch};

/// The kernel of rocRAND 5.3 that fills a buffer with uniform 32-bit integers.
const KERNEL: &str = "generate_kernelIj20uniform_distributionIjEEEvNS0_27philox4x32_10";

const KEY: [u32; 2] = [0xdead_beef, 0x1234_5678];
const BUFFER: u64 = 0x1_ffff_0000;
const COUNT: u64 = 100_003;

fn philox(counter: u64) -> [u32; 4] {
    let (mut words, mut key) = ([counter as u32, (counter >> 32) as u32, 0, 0], KEY);
    for _ in 0..10 {
        let [a, b] =
            [(0xd251_1f53, words[0]), (0xcd9e_8d57, words[2])].map(|(m, x)| m * u64::from(x));
        words = [
            (b >> 32) as u32 ^ words[1] ^ key[0],
            b as u32,
            (a >> 32) as u32 ^ words[3] ^ key[1],
            a as u32,
        ];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    words
}

fn run(object: &CodeObject) -> Result<()> {
    let isa = Isa::of(Target::new(&object.target_id.processor, "")?);
    let executable = Executable::load(isa, object, Executable::BASE, |_| None)?;
    let name = executable.kernel_names().into_iter().find(|name| name.contains(KERNEL));
    let entry = name.and_then(|name| executable.kernel(name)).context("the kernel is missing")?;
    // The engine's counter, its current result, its key and how much of the result is used up.
    let engine = [[0; 4], philox(0), [KEY[0], KEY[1], 0, 0]];
    let mut dispatch = Dispatch { grid: [1024, 1, 1], ..Dispatch::new([256, 1, 1]) };
    dispatch.arguments.extend(engine.as_flattened().iter().flat_map(|word| word.to_le_bytes()));
    dispatch.arguments.extend([BUFFER, COUNT].iter().flat_map(|value| value.to_le_bytes()));
    let mut launch = Launch::new(&executable, entry, dispatch);
    launch.global.map(BUFFER..=BUFFER + 4 * COUNT - 1);
    let (mut steps, mut waves) = (0, 0);
    for workgroup in launch.dispatch.workgroups() {
        launch.start(workgroup);
        steps += launch.run(1 << 24).map_err(|stopped| stopped.error)?;
        waves += launch.waves.len();
    }
    for index in 0..COUNT {
        let expected = philox(index / 4)[index as usize % 4];
        ensure!(launch.global.word(BUFFER + 4 * index) == expected, "number {index} is wrong");
    }
    println!(
        "{}: {COUNT} numbers are right; {waves} waves ran {steps} instructions",
        object.target_id
    );
    Ok(())
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).context("give the path of librocrand.so")?;
    let file = std::fs::read(path)?;
    for bundle in Bundles::of(&file)? {
        for entry in bundle?.entries()?.iter().filter(|entry| entry.id.contains("amdgcn")) {
            run(&CodeObject::parse(entry.bytes)?).with_context(|| entry.id.to_string())?;
        }
    }
    Ok(())
}
