//! The embedded IR module. Its text passes through; only what passes need is read from it.

mod constant;
mod layout;
mod scan;

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

pub use constant::{InitialPointer, InitialValue};
pub use layout::{ParameterLayout, Parameters};
pub(crate) use scan::pointer_space;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallingConv {
    /// C, and the conventions that the GPU treats like it.
    #[default]
    C,
    Kernel,
    Gfx,
    GfxWholeWave,
    Vertex,
    Hull,
    Local,
    Export,
    Geometry,
    Pixel,
    Compute,
    Chain,
    ChainPreserve,
}

impl CallingConv {
    fn from_keyword(word: &str) -> Option<Self> {
        Some(match word {
            "amdgpu_kernel" | "spir_kernel" => Self::Kernel,
            "amdgpu_gfx" => Self::Gfx,
            "amdgpu_gfx_whole_wave" => Self::GfxWholeWave,
            "amdgpu_vs" => Self::Vertex,
            "amdgpu_hs" => Self::Hull,
            "amdgpu_ls" => Self::Local,
            "amdgpu_es" => Self::Export,
            "amdgpu_gs" => Self::Geometry,
            "amdgpu_ps" => Self::Pixel,
            "amdgpu_cs" => Self::Compute,
            "amdgpu_cs_chain" => Self::Chain,
            "amdgpu_cs_chain_preserve" => Self::ChainPreserve,
            _ => return None,
        })
    }

    pub fn is_shader(self) -> bool {
        !matches!(self, Self::C | Self::Kernel | Self::Gfx | Self::GfxWholeWave)
    }

    /// Whether hardware starts it.
    pub fn is_entry(self) -> bool {
        self == Self::Kernel
            || self.is_shader() && !matches!(self, Self::Chain | Self::ChainPreserve)
    }
}

/// The keywords before a function's or a variable's name: linkage, visibility and the like.
#[derive(Clone, Debug, Default)]
pub struct Keywords(Vec<String>);

impl Keywords {
    pub fn has(&self, keyword: &str) -> bool {
        self.0.iter().any(|word| word == keyword)
    }

    /// Whether other modules cannot see the symbol.
    pub fn is_local(&self) -> bool {
        self.has("internal") || self.has("private")
    }
}

/// A function that the module lacks has the default: C convention, no attributes.
#[derive(Debug, Default)]
pub struct IrFunction {
    pub calling_conv: CallingConv,
    pub keywords: Keywords,
    pub is_definition: bool,
    /// Its place among the module's functions, which is the order of emission.
    pub position: usize,
    /// `optnone` has an empty value; `"amdgpu-num-vgpr"="24"` is without its quotes.
    pub attributes: Vec<(String, String)>,
    /// The text of each parameter, such as `ptr addrspace(1) noalias %out`.
    pub parameters: Vec<String>,
    /// The lines between its braces.
    pub body: String,
    pointer_spaces: OnceLock<FxHashMap<String, u32>>,
}

impl IrFunction {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn has_attribute(&self, name: &str) -> bool {
        self.attribute(name).is_some()
    }

    /// The numbers in an attribute such as `"amdgpu-flat-work-group-size"="1,256"`.
    pub fn numbers(&self, name: &str) -> impl Iterator<Item = u32> {
        self.attribute(name)
            .into_iter()
            .flat_map(|value| value.split(','))
            .map_while(|n| n.trim().parse().ok())
    }

    /// The address space of the pointer `%name`.
    pub fn pointer_space(&self, name: &str) -> Option<u32> {
        self.pointer_spaces.get_or_init(|| scan::pointer_spaces(self)).get(name).copied()
    }
}

#[derive(Clone, Debug, Default)]
pub struct IrGlobal {
    pub name: String,
    pub keywords: Keywords,
    pub address_space: u32,
    /// In bytes. 0 if its type is not understood.
    pub size: u64,
    pub alignment: u64,
    /// The text from its type on, which holds its initial value.
    pub definition: String,
}

#[derive(Debug, Default)]
pub struct IrModule {
    /// Without the YAML indentation. Empty if the file has no module.
    pub text: String,
    pub triple: Option<String>,
    pub globals: Vec<IrGlobal>,
    /// The names in `syncscope("…")` anywhere in the file, in order of first mention.
    pub sync_scopes: Vec<String>,
    global_index: FxHashMap<String, usize>,
    functions: FxHashMap<String, Arc<IrFunction>>,
}

impl IrModule {
    pub fn new(text: String) -> Self {
        scan::module(text)
    }

    pub(crate) fn with_scopes_of(self, file: &str) -> Self {
        Self { sync_scopes: scan::sync_scopes(file), ..self }
    }

    pub fn is_present(&self) -> bool {
        !self.text.is_empty()
    }

    pub fn function(&self, name: &str) -> Option<&Arc<IrFunction>> {
        self.functions.get(name)
    }

    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.keys().map(String::as_str)
    }

    pub fn global(&self, name: &str) -> Option<&IrGlobal> {
        self.global_index.get(name).map(|&index| &self.globals[index])
    }
}
