//! WMMA on GFX11.

use wavediff_sim::{Register, Wave};

use crate::{program, wave};

/// Of an integer below 2048.
fn half(value: usize) -> u32 {
    if value == 0 { 0 } else { ((value as f32).to_bits() >> 13) - (112 << 10) }
}

/// `element` gets the lane within its 16, and the index that the sum runs over.
fn set_factor(wave: &mut Wave, first: u8, element: fn(usize, usize) -> usize) {
    for (register, k) in (first..first + 8).zip((0..).step_by(2)) {
        let pair = |lane| half(element(lane % 16, k)) | half(element(lane % 16, k + 1)) << 16;
        wave.set_lanes(Register::Vgpr(register), pair);
    }
}

#[test]
fn a_product_has_the_layout_of_the_manual_in_both_wave_sizes() {
    for (target, lanes) in [("gfx1100", 32), ("gfx1100:+wavefrontsize64", 64)] {
        let mut wave = wave(target, "v0=0.5");
        set_factor(&mut wave, 16, |row, k| 3 * row + k);
        set_factor(&mut wave, 24, |column, k| column * k % 7);
        let last = 256 / lanes - 1;
        let text = format!("v_wmma_f32_16x16x16_f16 v[0:{last}], v[16:23], v[24:31], v[0:{last}]");
        program(target, &text).run(&mut wave, 1).unwrap();
        for index in 0..256 {
            let sum: usize = (0..16).map(|k| (index / 16 * 3 + k) * (index % 16 * k % 7)).sum();
            let expected = sum as f32 + if index < lanes { 0.5 } else { 0.0 };
            let actual = wave.lanes(Register::Vgpr((index / lanes) as u8))[index % lanes];
            assert_eq!(f32::from_bits(actual), expected, "{target}, element {index}");
        }
    }
}

#[test]
fn a_sum_that_could_round_is_unsupported() {
    let mut wave = wave("gfx1100", "v0=0.1 v16=0x3c00 v24=0x3c00");
    let text = "v_wmma_f32_16x16x16_f16 v[0:7], v[16:23], v[24:31], v[0:7]";
    let error = program("gfx1100", text).run(&mut wave, 1).unwrap_err().to_string();
    assert!(error.contains("could round"), "{error}");
}
