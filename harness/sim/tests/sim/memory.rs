use wavediff_sim::Register::Vgpr;
use wavediff_sim::{Fault, RunError, Segment, Violation, Wave};

use crate::{assignments, check_table, program, run, try_run, wave};

/// Runs with the bytes 0x80, 0x81 and so on in the 128 bytes of global memory from 0x1000.
#[track_caller]
fn assert_global(target: &str, start: &str, text: &str, end: &str) -> Wave {
    let mut wave = wave(target, start);
    wave.memory[Segment::Global].map(0x1000..=0x107f);
    wave.memory[Segment::Global].write(0x1000, &Vec::from_iter(0x80..=0xff)).unwrap();
    program(target, text).run(&mut wave, 100).unwrap();
    assignments(end).for_each(|(register, value)| assert_eq!(wave.get(register), value, "{text}"));
    wave
}

#[test]
fn lds_loads_stores_and_atomics_work() {
    check_table(
        "
        gfx900 | v1=0x8180 v0=-1 | ds_write_b16 v9, v1 offset:6; ds_read_i8 v2, v9 offset:7; ds_read_u8_d16_hi v0, v9 offset:6 | v2=0xffffff81 v0=0x80ffff
        gfx900 | v1=1 v2=2 | ds_write2st64_b32 v9, v1, v2 offset1:1; ds_read2_b32 v[9:10], v9 offset0:64 | v9=2 v10=1
        gfx1100 | v1=1 v2=2 v3=3 v4=4 | ds_store_2addr_b64 v9, v[1:2], v[3:4] offset0:1; ds_load_b128 v[5:8], v9 | v5=3 v6=4 v7=1 v8=2
        tonga | v1=5 m0=8 v0=9 | ds_write_b32 v9, v1 offset:8; ds_read_b32 v0, v9 offset:8 | v0=0
        gfx900 | v1=5 m0=8 | ds_write_b32 v9, v1 offset:8; ds_read_b32 v0, v9 offset:8 | v0=5
        gfx900 | v1=5 v9=0x10000 v0=9 | ds_write_b32 v9, v1; ds_read_b32 v0, v9 | v0=0
        gfx900 | v1=2 | ds_add_u32 v9, v1; ds_read_b32 v0, v9 | v0=128
        gfx900 | v1=9 | ds_inc_u32 v9, v1; ds_read_b32 v0, v9 | v0=4
        gfx900 | v2=7 exec_lo=1 exec_hi=0 | ds_cmpst_b32 v9, v1, v2; ds_read_b32 v0, v9 | v0=7
        gfx1100 | v2=7 exec_lo=1 | ds_cmpstore_b32 v9, v2, v1; ds_load_b32 v0, v9 | v0=7
        gfx1030 | v1=-2.0 v2=-1 | ds_min_f32 v9, v1; ds_max_rtn_i32 v0, v9, v2; ds_read_b32 v3, v9 | v0=-2.0 v3=-1
        gfx1030 | v1=1 v2=2 exec_lo=1 | ds_wrxchg2_rtn_b32 v[4:5], v9, v1, v2 offset1:1; ds_read_b64 v[6:7], v9 | v4=0 v6=1 v7=2
        ",
    );
}

#[test]
fn each_lane_has_its_own_scratch() {
    for (target, text) in [
        ("gfx900", "scratch_store_dword v1, v100, off offset:4; scratch_load_dword v0, off, s0"),
        (
            "gfx1200",
            "scratch_store_b32 v1, v100, s0 offset:-8; scratch_load_b32 v0, off, off offset:12",
        ),
        (
            "gfx1030",
            "s_mov_b64 s[2:3], src_private_base; v_mov_b32 v2, s3; flat_store_dword v[1:2], v100; scratch_load_dword v0, v1, off",
        ),
    ] {
        let wave = run(target, "v1=8 s0=12", text);
        assert_eq!(wave.lanes(Vgpr(0)), wave.lanes(Vgpr(100)), "{text}");
    }
}

#[test]
fn global_and_scalar_loads_find_their_bytes() {
    assert_global("hawaii", "v2=0x1001", "flat_load_sshort v0, v[2:3]", "v0=0xffff8281");
    assert_global(
        "gfx900",
        "v2=0x1008",
        "global_load_dwordx2 v[2:3], v[2:3], off offset:-8",
        "v2=0x83828180 v3=0x87868584",
    );
    assert_global("gfx1200", "s0=0x1000 v1=2", "global_load_u8 v0, v1, s[0:1] offset:1", "v0=0x83");
    assert_global(
        "tahiti",
        "s0=0x1000",
        "s_load_dwordx2 s[0:1], s[0:1], 1",
        "s0=0x87868584 s1=0x8b8a8988",
    );
    assert_global(
        "gfx1030",
        "s0=0x1000 s2=2",
        "s_load_dword s4, s[0:1], s2 offset:7",
        "s4=0x87868584",
    );
    assert_global(
        "gfx900",
        "s0=0x1000 s2=4 s5=9",
        "s_buffer_load_dwordx2 s[4:5], s[0:3], 0",
        "s4=0x83828180 s5=0",
    );
    let into_null = "s_load_b64 null, s[0:1], 0; s_mov_b64 s[0:1], null";
    assert_global("gfx1100", "s0=0x1000", into_null, "s0=0 s1=0");
    let swap = "global_atomic_cmpswap v0, v9, v[1:2], s[0:1] glc; global_load_dword v3, v9, s[0:1]";
    assert_global("gfx1030", "s0=0x1000 v1=5 v2=0x83828180", swap, "v0=0x83828180 v3=5");
}

#[test]
fn unmapped_memory_is_a_fault() {
    let error = try_run("gfx900", "v2=64", "global_load_dword v0, v[2:3], off").err();
    let expected = Fault::Unmapped { segment: Segment::Global, address: 64 };
    assert!(matches!(error, Some(RunError::Fault { fault, .. }) if fault == expected), "{error:?}");
}

#[test]
fn an_address_that_the_manuals_forbid_is_a_violation() {
    let misaligned = |address, alignment| Some(Violation::Misaligned { address, alignment });
    for (target, start, text, expected) in [
        ("gfx1030", "s0=0x1040 s2=48", "s_load_dword s4, s[0:1], s2 offset:-48", None),
        (
            "gfx1030",
            "s0=0x1040 s2=44",
            "s_load_dword s4, s[0:1], s2 offset:-48",
            Some(Violation::NegativeScalarOffset(-4)),
        ),
        ("gfx1200", "v1=-4", "scratch_load_b32 v0, v1, off offset:8", None),
        (
            "gfx1100",
            "v1=-4",
            "scratch_load_b32 v0, v1, off offset:8",
            Some(Violation::ScratchOffset(0x1_0000_0004)),
        ),
        (
            "gfx1200",
            "v1=4",
            "scratch_load_b32 v0, v1, off offset:-8",
            Some(Violation::ScratchOffset(-4)),
        ),
        ("gfx1100", "v1=2", "scratch_load_b32 v0, v1, off", None),
        ("gfx1100", "v1=4", "ds_add_u64 v1, v[2:3]", misaligned(4, 8)),
        ("gfx1100", "v1=8", "ds_load_2addr_b64 v[2:5], v1 offset1:1", None),
        ("gfx1100", "v1=8", "ds_load_b96 v[2:4], v1", misaligned(8, 16)),
        ("gfx1100", "v2=0x1004", "global_load_b128 v[2:5], v[2:3], off", None),
        ("gfx1100", "v2=0x1002", "global_load_b64 v[2:3], v[2:3], off", misaligned(0x1002, 4)),
    ] {
        let mut wave = wave(target, start);
        wave.memory[Segment::Global].map(0x1000..=0x107f);
        wave.rules.allows_unaligned = false;
        let violation = program(target, text).run(&mut wave, 1).err().map(|error| match error {
            RunError::Fault { fault: Fault::Violation(violation), .. } => violation,
            error => panic!("{error}"),
        });
        assert_eq!(violation, expected, "{target}: {text}");
    }
}

#[test]
fn with_ecc_a_half_load_clears_the_other_half() {
    for (has_ecc, expected) in [(false, 0xffff), (true, 0)] {
        let mut wave = wave("gfx90a", "v0=-1 v2=0x1000");
        wave.memory[Segment::Global].map(0x1000..=0x107f);
        wave.rules.has_ecc = has_ecc;
        program("gfx90a", "global_load_short_d16_hi v0, v[2:3], off").run(&mut wave, 1).unwrap();
        assert_eq!(wave.get(Vgpr(0)), expected);
    }
}

#[test]
fn memory_gives_back_what_was_last_written_at_any_alignment() {
    arbtest::arbtest(|u| {
        let mut model: Vec<u8> = (0..600).map(|at| at as u8).collect();
        let mut memory = wavediff_sim::Memory::default();
        let space = &mut memory[Segment::Global];
        let contents = Some(model[..].into());
        space.add(wavediff_sim::Region { addresses: 1001..=1600, is_writable: true, contents });
        for _ in 0..20 {
            let (at, bytes): (usize, [u8; 11]) = (u.int_in_range(0..=589)?, u.arbitrary()?);
            let bytes = &bytes[..u.int_in_range(1..=11)?];
            space.write(1001 + at as u64, bytes).unwrap();
            model[at..][..bytes.len()].copy_from_slice(bytes);
        }
        let mut read = vec![0; 600];
        space.read(1001, &mut read).unwrap();
        assert_eq!(read, model);
        assert!(space.read(1600, &mut [0; 2]).is_err());
        Ok(())
    })
    .budget_ms(50);
}

#[test]
fn buffers_check_each_word_against_their_size() {
    let load = "buffer_load_dwordx2 v[0:1], v2, s[0:3], 0 offen";
    assert_global("gfx900", "s0=0x1000 s2=8 v2=4 v1=9", load, "v0=0x87868584 v1=0");
    assert_global("gfx1030", "s0=0x1000 s2=8 s3=0x30000000 v2=4 v1=9", load, "v0=0x87868584 v1=0");
    assert_global("gfx1030", "s0=0x1000 s2=8 s3=0x20000000 v2=4", load, "v1=0x8b8a8988");
    let indexed = "buffer_load_ubyte v0, v100, s[0:3], 0 idxen offset:1";
    let wave = assert_global("gfx900", "s0=0x1000 s1=0x100000 s2=2", indexed, "");
    assert_eq!(wave.lanes(Vgpr(0))[..3], [0x81, 0x91, 0]);
    assert_global(
        "tahiti",
        "v2=0x1000",
        "buffer_load_ubyte v0, v[2:3], s[0:3], 2 addr64",
        "v0=0x82",
    );
}

#[test]
fn a_swizzled_buffer_interleaves_the_lanes() {
    let start = "s0=0x1000 s1=0x80000000 s2=-1 s3=0x800000 exec_lo=0xff exec_hi=0";
    let wave =
        assert_global("gfx900", start, "buffer_store_dword v100, off, s[0:3], 0 offset:4", "");
    let mut bytes = [0; 8];
    wave.memory[Segment::Global].read(0x1000 + 32 + 8, &mut bytes).unwrap();
    assert_eq!(bytes, [2, 0, 0, 0, 3, 0, 0, 0]);
}
