//! The MessagePack notes of HSA, from code object version 3 on, and of PAL. Keys that nothing here
//! needs are passed over.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    pub kernels: Vec<KernelMetadata>,
    #[serde(rename = "amdpal.pipelines")]
    pub pipelines: Vec<Pipeline>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct KernelMetadata {
    /// The name of the descriptor, which is the kernel's with `.kd` after it.
    #[serde(rename = ".symbol")]
    pub symbol: String,
    #[serde(rename = ".args")]
    pub arguments: Vec<Argument>,
    #[serde(rename = ".kernarg_segment_size")]
    pub kernarg_size: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_workgroup_size: Option<u32>,
    #[serde(rename = ".reqd_workgroup_size")]
    pub required_workgroup_size: Option<[u32; 3]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Argument {
    #[serde(rename = ".name")]
    pub name: String,
    #[serde(rename = ".offset")]
    pub offset: u32,
    #[serde(rename = ".size")]
    pub size: u32,
    /// Such as `by_value`, `global_buffer` or `hidden_group_size_x`.
    #[serde(rename = ".value_kind")]
    pub value_kind: String,
}

impl Argument {
    /// Whether the runtime passes it, and not the caller.
    pub fn is_hidden(&self) -> bool {
        self.value_kind.starts_with("hidden_")
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pipeline {
    /// By names such as `.cs` and `.ps`.
    #[serde(rename = ".hardware_stages")]
    pub hardware_stages: BTreeMap<String, HardwareStage>,
    /// Up to version 2 of the metadata: the hardware's registers by their numbers.
    #[serde(rename = ".registers")]
    pub registers: BTreeMap<u32, u32>,
    #[serde(rename = ".compute_registers")]
    pub compute_registers: Option<ComputeRegisters>,
    /// The functions that are called, by name.
    #[serde(rename = ".shader_functions")]
    pub shader_functions: BTreeMap<String, ShaderFunction>,
}

/// The optional fields come with version 3 of the metadata, in place of the registers.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct HardwareStage {
    #[serde(rename = ".scratch_memory_size")]
    pub scratch_size: u32,
    #[serde(rename = ".vgpr_count")]
    pub vgpr_count: u32,
    #[serde(rename = ".sgpr_count")]
    pub sgpr_count: u32,
    #[serde(rename = ".lds_size")]
    pub lds_size: Option<u32>,
    #[serde(rename = ".wavefront_size")]
    pub wavefront_size: Option<u32>,
    #[serde(rename = ".float_mode")]
    pub float_mode: Option<u32>,
    #[serde(rename = ".ieee_mode")]
    pub ieee_mode: Option<bool>,
    #[serde(rename = ".scratch_en")]
    pub has_scratch: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ComputeRegisters {
    #[serde(rename = ".tgid_x_en")]
    pub has_workgroup_id_x: bool,
    #[serde(rename = ".tgid_y_en")]
    pub has_workgroup_id_y: bool,
    #[serde(rename = ".tgid_z_en")]
    pub has_workgroup_id_z: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ShaderFunction {
    #[serde(rename = ".stack_frame_size_in_bytes")]
    pub stack_size: u32,
    #[serde(rename = ".vgpr_count")]
    pub vgpr_count: Option<u32>,
    #[serde(rename = ".sgpr_count")]
    pub sgpr_count: Option<u32>,
}
