//! Lists the machine's OpenCL devices.

use std::fmt;

use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

/// What sort of processor a device is, in order of preference.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// Any other accelerator.
    Accelerator,
    /// The host's own processor, through a runtime such as PoCL.
    Cpu,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gpu => "GPU",
            Self::Accelerator => "accelerator",
            Self::Cpu => "CPU",
        })
    }
}

/// A device's name, limits and capabilities, as its driver reports them.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The device's name.
    pub name: String,
    /// What sort of processor it is.
    pub kind: DeviceKind,
    /// The name of the OpenCL platform that provides it.
    pub platform: String,
    /// The driver's version.
    pub driver: String,
    /// Its memory, in bytes.
    pub memory: usize,
    /// Its number of compute units.
    pub compute_units: usize,
    /// Whether it computes with 64-bit floats.
    pub doubles: bool,
    /// Whether it has 64-bit atomic operations.
    pub long_atomics: bool,
    /// Whether it shares the host's memory, and so reports much of that as its own.
    pub(crate) is_integrated: bool,
    /// The major number of its compute capability, or 0 if it is not NVIDIA's.
    pub(crate) nvidia_generation: u32,
    pub(crate) largest_allocation: usize,
    pub(crate) local_memory: usize,
    pub(crate) argument_bytes: usize,
    /// The work-items in every group that this crate launches: a power of two.
    pub(crate) group_size: usize,
}

/// The oldest OpenCL C that the kernels compile in.
const OLDEST_LANGUAGE: (u32, u32) = (1, 2);

/// The drivers' platforms. None if the loader, through which those are found, is not installed.
pub(super) fn platforms() -> Option<Vec<Platform>> {
    match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => None,
        platforms => Some(platforms.unwrap_or_default()),
    }
}

/// The usable devices in the drivers' order, or why there are none. `skipped` gets the reason for each other.
pub(super) fn discover(
    platforms: Option<Vec<Platform>>,
    skipped: &mut Vec<String>,
) -> Result<Vec<(Device, DeviceInfo)>, String> {
    let platforms = platforms.ok_or("the OpenCL loader is not installed")?;
    let mut found = Vec::new();
    // One broken driver must not hide another's devices.
    for platform in platforms {
        for id in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            let device = Device::new(id);
            let described = obstacle(&device).and_then(|obstacle| match obstacle {
                None => describe(&platform, &device).map(Ok),
                Some(obstacle) => Ok(Err(obstacle)),
            });
            match described.unwrap_or_else(|error| Err(format!("cannot be queried ({error})"))) {
                Ok(info) => found.push((device, info)),
                Err(why) => {
                    let name = device.name().unwrap_or_else(|_| "a device".to_owned());
                    tracing::warn!("{}", skipped.push_mut(format!("{} {why}", name.trim())));
                }
            }
        }
    }
    match (&found[..], &skipped[..]) {
        ([], []) => Err("no OpenCL driver reports a device".to_owned()),
        ([], _) => Err(skipped.join(", and ")),
        _ => Ok(found),
    }
}

/// Why it cannot be used, if it cannot.
fn obstacle(device: &Device) -> Result<Option<String>, ClError> {
    let needs = [
        (device.available()?, "is not available"),
        (device.compiler_available()?, "has no compiler"),
        (device.endian_little()?, "is big-endian"),
    ];
    let unmet = needs.into_iter().find_map(|(is_met, why)| (!is_met).then(|| why.to_owned()));
    Ok(unmet.or(too_old(&device.opencl_c_version()?)))
}

/// The version is `OpenCL C 1.2`, and then whatever the vendor likes.
fn too_old(language: &str) -> Option<String> {
    let (major, minor) = language.split_whitespace().nth(2)?.split_once('.')?;
    let (version, (needed_major, needed_minor)) =
        ((major.parse().ok()?, minor.parse().ok()?), OLDEST_LANGUAGE);
    (version < OLDEST_LANGUAGE).then(|| {
        format!("has OpenCL C {major}.{minor}, and {needed_major}.{needed_minor} is needed")
    })
}

fn describe(platform: &Platform, device: &Device) -> Result<DeviceInfo, ClError> {
    let kind = match device.dev_type()? {
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        _ => DeviceKind::Accelerator,
    };
    let extensions = device.extensions()?;
    let has = |name| extensions.split_whitespace().any(|found| found == name);
    let bytes = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
    let group_size = device.max_work_group_size()?;
    Ok(DeviceInfo {
        name: device.name()?.trim().to_owned(),
        kind,
        platform: platform.name()?,
        driver: device.driver_version()?,
        memory: bytes(device.global_mem_size()?),
        compute_units: device.max_compute_units()?.max(1) as usize,
        doubles: has("cl_khr_fp64"),
        long_atomics: has("cl_khr_int64_base_atomics"),
        is_integrated: device.host_unified_memory().unwrap_or(false),
        nvidia_generation: has("cl_nv_device_attribute_query")
            .then(|| device.compute_capability_major_nv())
            .transpose()?
            .unwrap_or(0),
        largest_allocation: bytes(device.max_mem_alloc_size()?),
        local_memory: bytes(device.local_mem_size()?),
        argument_bytes: device.max_parameter_size()?,
        group_size: 1 << group_size.clamp(1, crate::tuning::GROUP_SIZE).ilog2(),
    })
}

/// The position of the device to use when none is named: a GPU first, one with its own memory before
/// one that shares the host's, and then the most memory.
pub(super) fn preferred<'a>(devices: impl Iterator<Item = &'a DeviceInfo>) -> Option<usize> {
    devices
        .enumerate()
        .min_by_key(|(_, info)| (info.kind, info.is_integrated, std::cmp::Reverse(info.memory)))
        .map(|(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_preferred_to_a_larger_cpu_listed_before_it() {
        let real = crate::Device::best().unwrap();
        let device =
            |kind, memory| DeviceInfo { kind, memory, is_integrated: false, ..real.info().clone() };
        let devices =
            [device(DeviceKind::Cpu, 128), device(DeviceKind::Gpu, 2), device(DeviceKind::Gpu, 80)];
        assert_eq!(preferred(devices.iter()), Some(2));
        assert_eq!(preferred(devices[..2].iter()), Some(1));
        assert_eq!(preferred(devices[..1].iter()), Some(0));
        let integrated = DeviceInfo { is_integrated: true, ..device(DeviceKind::Gpu, 64) };
        assert_eq!(preferred([&devices[0], &integrated, &devices[1]].into_iter()), Some(2));
        assert_eq!(preferred([&devices[0], &integrated].into_iter()), Some(1));
    }

    #[test]
    fn a_language_before_1_2_is_too_old() {
        assert_eq!(
            too_old("OpenCL C 1.1 Mesa").as_deref(),
            Some("has OpenCL C 1.1, and 1.2 is needed")
        );
        assert_eq!(["OpenCL C 1.2 ", "OpenCL C 3.0", ""].map(too_old), [None, None, None]);
    }
}
