//! The intrinsics of NVPTX, by NVPTXUsage and the PTX manual.

use super::Meaning::{Address, Atomic, Barrier, Bits, Floats, Item, Launch, Memory, Nothing};
use super::Row;
use super::Shape::Monotonic;
use super::amdgcn::update;
use crate::evaluate::compute::math_if_fitting;
use crate::evaluate::float::Accuracy::Rounded;
use crate::evaluate::{access, pointer};
use crate::{Math, Scalar, Update};

pub(super) const ROWS: &[Row] = &[
    ("read.ptx.sreg.tid.x", Launch(|_, item| Some(item.id[0].into()))),
    ("read.ptx.sreg.tid.y", Launch(|_, item| Some(item.id[1].into()))),
    ("read.ptx.sreg.tid.z", Launch(|_, item| Some(item.id[2].into()))),
    ("read.ptx.sreg.ntid.x", Launch(|launch, _| Some(launch.workgroup_size[0].into()))),
    ("read.ptx.sreg.ntid.y", Launch(|launch, _| Some(launch.workgroup_size[1].into()))),
    ("read.ptx.sreg.ntid.z", Launch(|launch, _| Some(launch.workgroup_size[2].into()))),
    ("read.ptx.sreg.ctaid.x", Launch(|launch, _| Some(launch.workgroup_id[0].into()))),
    ("read.ptx.sreg.ctaid.y", Launch(|launch, _| Some(launch.workgroup_id[1].into()))),
    ("read.ptx.sreg.ctaid.z", Launch(|launch, _| Some(launch.workgroup_id[2].into()))),
    ("read.ptx.sreg.nctaid.x", Launch(|launch, _| Some(launch.workgroup_count[0].into()))),
    ("read.ptx.sreg.nctaid.y", Launch(|launch, _| Some(launch.workgroup_count[1].into()))),
    ("read.ptx.sreg.nctaid.z", Launch(|launch, _| Some(launch.workgroup_count[2].into()))),
    ("read.ptx.sreg.warpsize", Launch(|launch, _| Some(launch.wave_size.into()))),
    ("read.ptx.sreg.laneid", Launch(|_, item| Some(item.lane.into()))),
    ("barrier0 barrier.cta.sync.aligned.all", Barrier),
    ("membar.cta membar.gl membar.sys", Nothing),
    (
        "ptr.global.to.gen ptr.shared.to.gen ptr.constant.to.gen ptr.local.to.gen",
        Address(pointer::cast),
    ),
    (
        "ptr.gen.to.global ptr.gen.to.shared ptr.gen.to.constant ptr.gen.to.local",
        Address(pointer::cast),
    ),
    (
        "ldg.global.i ldg.global.f ldg.global.p ldu.global.i ldu.global.f ldu.global.p",
        Memory(access::load_invariant),
    ),
    ("atomic.load.add", Atomic(|machine, call| update(Update::Math(Math::FAdd), machine, call))),
    ("atomic.load.inc.32", Atomic(|machine, call| update(Update::IncrementWrap, machine, call))),
    ("atomic.load.dec.32", Atomic(|machine, call| update(Update::DecrementWrap, machine, call))),
    ("mulhi.ui", Bits(|a| a[0].wrapping_mul(a[1]) >> 32)),
    ("mulhi.i", Bits(|a| ((i64::from(a[0] as i32) * i64::from(a[1] as i32)) >> 32) as u64)),
    ("rotate.b32", Bits(|a| (a[0] as u32).rotate_left(a[1] as u32).into())),
    ("rotate.b64", Bits(|a| a[0].rotate_left(a[1] as u32))),
    ("rotate.right.b64", Bits(|a| a[0].rotate_right(a[1] as u32))),
    ("swap.lo.hi.b64", Bits(|a| a[0].rotate_left(32))),
    ("fshl.clamp", Bits(|a| (a[0] << 32 | a[1]) << a[2].min(32) >> 32)),
    ("fshr.clamp", Bits(|a| (a[0] << 32 | a[1]) >> a[2].min(32))),
    ("sqrt.rn.f sqrt.rn.d", Floats(Monotonic(Rounded), |[a, ..]| a.sqrt())),
    ("add.rn.f add.rn.d", Floats(Monotonic(Rounded), |[a, b, _]| a + b)),
    ("mul.rn.f mul.rn.d", Floats(Monotonic(Rounded), |[a, b, _]| a * b)),
    ("div.rn.f div.rn.d", Floats(Monotonic(Rounded), |[a, b, _]| a / b)),
    ("rcp.rn.f rcp.rn.d", Floats(Monotonic(Rounded), |[a, ..]| 1.0 / a)),
    ("mul24.ui", Bits(|a| (a[0] & 0xff_ffff) * (a[1] & 0xff_ffff))),
    ("mulhi.ull", Bits(|a| ((u128::from(a[0]) * u128::from(a[1])) >> 64) as u64)),
    ("mulhi.ll", Bits(|a| ((i128::from(a[0] as i64) * i128::from(a[1] as i64)) >> 64) as u64)),
    (
        "prmt",
        Bits(|a| {
            (0..4).map(|at| selected_byte(a[1] << 32 | a[0], a[2] >> (4 * at)) << (8 * at)).sum()
        }),
    ),
    ("bmsk.wrap", Bits(|a| low_bits(a[1] % 32) << (a[0] % 32))),
    ("bmsk.clamp", Bits(|a| low_bits(a[1].min(32)) << a[0].min(32))),
    ("zext.wrap", Bits(|a| a[0] & low_bits(a[1] % 32))),
    ("zext.clamp", Bits(|a| a[0] & low_bits(a[1].min(32)))),
    ("sext.wrap", Bits(|a| sign_extended(a[0], a[1] % 32))),
    ("sext.clamp", Bits(|a| sign_extended(a[0], a[1].min(32)))),
    ("fmin.f fmin.d fmin", Item(|call, out| math_if_fitting(Math::MinNum, call, out))),
    ("fmax.f fmax.d fmax", Item(|call, out| math_if_fitting(Math::MaxNum, call, out))),
    ("fmin.nan.f fmin.nan", Item(|call, out| math_if_fitting(Math::Minimum, call, out))),
    ("fmax.nan.f fmax.nan", Item(|call, out| math_if_fitting(Math::Maximum, call, out))),
    ("fma.rn.f fma.rn.d fma.rn", Item(|call, out| math_if_fitting(Math::Fma, call, out))),
    ("exit", Item(|_, _| Err(crate::Undefined::Killed))),
];

fn low_bits(count: u64) -> u64 {
    (1 << count) - 1
}

fn sign_extended(bits: u64, width: u64) -> u64 {
    if width == 0 { 0 } else { Scalar::Int(width as u32).signed(bits) as u64 }
}

/// The selector's fourth bit asks for the byte's sign.
fn selected_byte(bytes: u64, selector: u64) -> u64 {
    let byte = bytes >> (8 * (selector & 7)) & 0xff;
    if selector & 8 == 0 { byte } else { (byte >> 7) * 0xff }
}
