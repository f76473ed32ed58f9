//! The calling conventions, and the runtime that each is compiled for.

use wavediff_ir::{Denormals, Function, Scalar};
use wavediff_isa::Isa;
use wavediff_isa::code_object::Os;
use wavediff_sim::Mode;
use wavediff_sim::launch::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// The default, `fastcc` and `coldcc`.
    Callable,
    /// `amdgpu_gfx`.
    Graphics,
    Shader(Stage),
    Kernel,
    /// Such as the chain and whole-wave conventions, which we compile and do not run.
    Other,
}

impl Convention {
    pub fn of(function: &Function) -> Convention {
        Convention::named(&function.convention)
    }

    pub fn named(keyword: &str) -> Convention {
        match keyword {
            "" | "ccc" | "fastcc" | "coldcc" => Convention::Callable,
            "amdgpu_gfx" => Convention::Graphics,
            "amdgpu_kernel" | "spir_kernel" => Convention::Kernel,
            "amdgpu_ls" => Convention::Shader(Stage::Ls),
            "amdgpu_hs" => Convention::Shader(Stage::Hs),
            "amdgpu_es" => Convention::Shader(Stage::Es),
            "amdgpu_gs" => Convention::Shader(Stage::Gs),
            "amdgpu_vs" => Convention::Shader(Stage::Vs),
            "amdgpu_ps" => Convention::Shader(Stage::Ps),
            "amdgpu_cs" => Convention::Shader(Stage::Cs),
            _ => Convention::Other,
        }
    }

    pub fn os(self) -> Os {
        match self {
            Convention::Callable | Convention::Kernel => Os::Hsa,
            Convention::Graphics | Convention::Shader(_) | Convention::Other => Os::Pal,
        }
    }

    pub fn is_shader(self) -> bool {
        matches!(self, Convention::Shader(_))
    }

    /// Whether it has a caller, whose stack it shares.
    pub fn is_called(self) -> bool {
        matches!(self, Convention::Callable | Convention::Graphics)
    }
}

/// The MODE that the function's attributes ask for. Where they leave a choice, denormals are kept.
pub fn expected_mode(function: &Function, isa: &Isa) -> Mode {
    let keeps = |float| if function.denormals(float) == Denormals::Flushed { 0 } else { 3 };
    let clamps = function.attribute("amdgpu-dx10-clamp") != Some("false");
    Mode::new(
        isa,
        keeps(Scalar::Float) << 4 | keeps(Scalar::Double) << 6,
        clamps,
        function.expects_ieee(),
    )
}

/// Whether the function's own `target-features` turn one on or off.
pub fn own_feature(function: &Function, name: &str) -> Option<bool> {
    let mut features = function.attribute("target-features")?.rsplit(',');
    features
        .find(|each| each.trim_start_matches(['+', '-']) == name)
        .map(|each| !each.starts_with('-'))
}
