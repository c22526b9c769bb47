//! A launch as people type it in the Wave view, and as a launch file.

use wavemir_isa::{PhysReg, reg};
use wavemir_mir::Function;
use wavemir_mir::ir::{IrType, Parameter};
use wavemir_sim::{Argument, Bits, Launch, NumberType, RegisterValue, is_input};

use crate::options::{Error, WaveInputs};
use crate::report::LaunchFile;

/// Stands for a kernel that takes no arguments, as an empty text has them made up.
const NO_ARGUMENTS: &str = "none";
/// Stands for every input that no line names.
const OTHERS: &str = "others";

/// The inputs that a launch file gives. Its `max_steps` is not one of them.
pub fn read_launch(text: &str) -> Result<LaunchFile, Error> {
    let launch = Launch::from_json(text).map_err(Error::new)?;
    if u32::try_from(launch.seed).is_err() {
        return Err(Error::new("the seed must fit 32 bits"));
    }
    Ok(LaunchFile {
        inputs: WaveInputs::of(&launch),
        function: launch.function.unwrap_or_default(),
    })
}

/// A launch file that runs a function on these inputs.
pub fn write_launch(function: &str, inputs: &WaveInputs) -> Result<String, Error> {
    let mut launch = inputs.launch().map_err(Error::new)?;
    launch.function = Some(function.to_owned()).filter(|name| !name.is_empty());
    Ok(serde_json::to_string(&launch).expect("plain data") + "\n")
}

impl WaveInputs {
    pub(super) fn of(launch: &Launch) -> Self {
        let register = |(name, value): (&String, &RegisterValue)| {
            let values = value.values().iter().map(|bits| bits.0.cast_signed().to_string());
            format!("{name} = {}", joined(values, ", "))
        };
        let axes = |sizes: [u32; 3]| {
            let last = sizes.iter().rposition(|&size| size != 1).unwrap_or(0);
            joined(sizes[..=last].iter().map(u32::to_string), ", ")
        };
        let others = joined(launch.values.iter().map(|value| format!("{value:#x}")), ", ");
        let others = (!others.is_empty()).then(|| format!("{OTHERS} = {others}"));
        let text_if = |is_given: bool, text: String| if is_given { text } else { String::new() };
        Self {
            seed: launch.seed as u32,
            exec: launch.exec.map_or(String::new(), |exec| format!("{:#x}", exec.0)),
            values: joined(launch.registers.iter().map(register).chain(others), "\n"),
            args: match launch.args.as_deref() {
                None => String::new(),
                Some([]) => NO_ARGUMENTS.to_owned(),
                Some(args) => joined(args.iter().map(argument_line), "\n"),
            },
            workgroups: text_if(launch.workgroups != [1; 3], axes(launch.workgroups)),
            workgroup_size: launch.workgroup_size.map_or(String::new(), axes),
            dynamic_lds: text_if(
                launch.dynamic_lds_bytes > 0,
                launch.dynamic_lds_bytes.to_string(),
            ),
        }
    }

    pub(super) fn launch(&self) -> Result<Launch, String> {
        let mut launch = Launch::default();
        launch.seed = self.seed.into();
        launch.exec = field("EXEC", &self.exec, integer)?;
        launch.workgroups = field("work-groups", &self.workgroups, axes)?.unwrap_or([1; 3]);
        launch.workgroup_size = field("group size", &self.workgroup_size, axes)?;
        launch.dynamic_lds_bytes = field("dynamic LDS", &self.dynamic_lds, count)?.unwrap_or(0);
        launch.args = field("arguments", &self.args, arguments)?;
        for line in lines(&self.values) {
            let (name, list) = line
                .split_once('=')
                .ok_or_else(|| format!("write `{line}` like `$vgpr0 = 1, 2, 3`"))?;
            if name.trim() == OTHERS {
                launch.values = words(list).map(count).collect::<Result<_, _>>()?;
                continue;
            }
            let value = match words(list).map(number).collect::<Result<Vec<_>, _>>()? {
                numbers if numbers.is_empty() => continue,
                numbers if numbers.len() == 1 => RegisterValue::Uniform(numbers[0]),
                numbers => RegisterValue::Lanes(numbers),
            };
            launch.registers.insert(format!("${}", name.trim().trim_start_matches('$')), value);
        }
        launch.validate().map(|()| launch)
    }
}

fn joined(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}

/// `None` if it is empty.
fn field<T>(
    name: &str,
    text: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    let given = Some(text.trim()).filter(|text| !text.is_empty());
    given.map(parse).transpose().map_err(|why| format!("{name}: {why}"))
}

/// Without blank lines and `#` comments.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let code = text.lines().filter_map(|line| line.split('#').next());
    code.map(str::trim).filter(|line| !line.is_empty())
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split(|it: char| it == ',' || it.is_whitespace()).filter(|word| !word.is_empty())
}

fn count(word: &str) -> Result<u32, String> {
    NumberType::U32.parse(word).map(|bits| bits as u32)
}

fn axes(list: &str) -> Result<[u32; 3], String> {
    let mut sizes = [1; 3];
    for (axis, word) in words(list).enumerate() {
        *sizes.get_mut(axis).ok_or("there are only three axes")? = count(word)?;
    }
    Ok(sizes)
}

/// In decimal, or after `0x` or `0b`.
fn integer(word: &str) -> Result<Bits, String> {
    NumberType::U64.parse(word).map(Bits).map_err(|_| format!("`{word}` is not a 64-bit integer"))
}

/// An integer, or the bits of a single-precision float.
fn number(word: &str) -> Result<Bits, String> {
    if ["0x", "0X", "0b", "0B"].iter().any(|prefix| word.starts_with(prefix))
        || word.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit())
    {
        return integer(word);
    }
    let float = word.parse::<f64>().map_err(|_| format!("`{word}` is not a number"))?;
    if float.is_finite() && (float as f32).is_infinite() {
        return Err(format!("`{word}` does not fit a single-precision float"));
    }
    Ok(Bits((float as f32).to_bits().into()))
}

fn arguments(text: &str) -> Result<Vec<Argument>, String> {
    lines(text).filter(|&line| line != NO_ARGUMENTS).map(argument).collect()
}

fn argument(line: &str) -> Result<Argument, String> {
    let malformed = || format!("write `{line:.40}` like `u32 = 7` or `f32[256] = 1, 2, 3`");
    let (shape, list) = line.split_once('=').ok_or_else(malformed)?;
    let (name, length) = match shape.trim().strip_suffix(']').and_then(|it| it.split_once('[')) {
        Some((name, length)) => (name, Some(length.trim())),
        None => (shape, None),
    };
    let ty = NumberType::named(name.trim())?;
    let values = words(list).map(|word| ty.parse(word)).collect::<Result<Vec<_>, _>>()?;
    match (length, &values[..]) {
        (None, &[bits]) => Ok(Argument::Number { ty, bits }),
        (None, _) => Err(malformed()),
        (Some(""), _) => Argument::buffer(ty, values, None),
        (Some(length), _) => Argument::buffer(ty, values, Some(count(length)?)),
    }
}

fn argument_line(argument: &Argument) -> String {
    match argument {
        Argument::Number { ty, bits } => format!("{} = {}", ty.name, ty.show(*bits)),
        Argument::Buffer { ty, values, count } => {
            let values = values.iter().map(|&bits| ty.show(bits));
            format!("{}[{count}] = {}", ty.name, joined(values, ", "))
        }
    }
}

/// A value for a register that nothing reads would be a misspelling that goes unnoticed.
pub(super) fn check_registers(launch: &Launch, function: &Function) -> Result<(), String> {
    let is_unread = |name: &&String| {
        PhysReg::from_name(&name[1..]).is_some_and(|register| !is_input(function, register))
    };
    match launch.registers.keys().find(is_unread) {
        Some(name) => Err(format!("`{name}` is not live-in, so nothing would read its value")),
        None => Ok(()),
    }
}

/// Arguments to start from, if the IR declares a kernel and a launch can pass all that it takes.
pub(super) fn suggested_arguments(function: &Function) -> Option<String> {
    let line = |parameter: &Parameter| {
        let ty = function.ir_module.types.resolve(&parameter.ty);
        let line = match ty {
            _ if parameter.by_reference.is_some() => return None,
            IrType::Pointer(0 | 1 | 4) => format!("{}[4096] = 1, 2, 3, 4", pointee(function)),
            IrType::Half | IrType::Float | IrType::Double => format!("f{} = 2", ty.bits()?),
            IrType::Integer(bits @ (8 | 16 | 32 | 64)) => format!("u{bits} = 64"),
            IrType::Vector(..) => format!("u{} = 0", ty.bits().filter(|it| [32, 64].contains(it))?),
            _ => return None,
        };
        Some(
            parameter
                .name
                .as_ref()
                .map_or(line.clone(), |name| format!("{line}  # {}", name.escape_debug())),
        )
    };
    let parameters = function.ir.parameters.iter();
    let declared = parameters.filter(|it| !it.attributes.has("amdgpu-hidden-argument"));
    let lines: Vec<String> = declared.map(line).collect::<Option<_>>()?;
    (function.ir.calling_conv.is_entry() && !function.ir.calling_conv.is_shader())
        .then(|| lines.join("\n"))
}

/// The IR does not say what a pointer points to. A kernel that does float arithmetic likely loads floats.
fn pointee(function: &Function) -> &'static str {
    if function.all_insts().any(|inst| function[inst].reads(reg::MODE)) { "f32" } else { "u32" }
}
