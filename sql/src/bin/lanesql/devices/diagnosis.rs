//! Works out why there is no GPU, and what to install.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
enum Vendor {
    Nvidia,
    Amd,
    Intel,
}

/// What can be seen of a machine without OpenCL.
#[derive(Default)]
pub struct Machine {
    cards: Vec<Vendor>,
    has_nvidia_kernel_driver: bool,
    /// The files that tell the loader of a driver, each with the library that it names.
    drivers: Vec<(PathBuf, String)>,
}

const LOADER: &str = "Install the OpenCL loader: ocl-icd-libopencl1 on Debian and Ubuntu, ocl-icd on Fedora and Arch.";

fn files_in(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn text_of(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default().trim().to_owned()
}

impl Machine {
    pub fn here() -> Self {
        let is_display = |device: &PathBuf| text_of(device.join("class")).starts_with("0x03");
        let vendor = |device: PathBuf| match text_of(device.join("vendor")).as_str() {
            "0x10de" => Some(Vendor::Nvidia),
            "0x1002" => Some(Vendor::Amd),
            "0x8086" => Some(Vendor::Intel),
            _ => None,
        };
        let folder = std::env::var_os("OCL_ICD_VENDORS").unwrap_or("/etc/OpenCL/vendors".into());
        Self {
            cards: files_in("/sys/bus/pci/devices").filter(is_display).filter_map(vendor).collect(),
            has_nvidia_kernel_driver: Path::new("/dev/nvidiactl").exists(),
            drivers: files_in(folder).map(|file| (file.clone(), text_of(file))).collect(),
        }
    }

    /// The steps to take.
    pub fn advice(&self, has_loader: bool) -> Vec<String> {
        let mut steps = Vec::from_iter((!has_loader).then(|| LOADER.to_owned()));
        for (file, library) in &self.drivers {
            if Path::new(library).is_absolute() && !Path::new(library).exists() {
                steps.push(format!(
                    "{} names {library}, which is missing: install that driver again.",
                    file.display()
                ));
            }
        }
        let vendors = [Vendor::Nvidia, Vendor::Amd, Vendor::Intel];
        let has_card = |vendor: &Vendor| {
            self.cards.contains(vendor)
                || *vendor == Vendor::Nvidia && self.has_nvidia_kernel_driver
        };
        if !vendors.iter().any(has_card) {
            steps.push(
                "No graphics card was found. If there is one, install your card's OpenCL driver:"
                    .to_owned(),
            );
            steps.extend(
                vendors.map(|vendor| format!("  {}: {}.", vendor.name(), vendor.packages())),
            );
        }
        let is_listed =
            |vendor: Vendor| self.drivers.iter().any(|(_, library)| vendor.makes(library));
        for vendor in vendors.into_iter().filter(has_card) {
            let step = match (vendor, is_listed(vendor), self.has_nvidia_kernel_driver) {
                (_, true, _) if !has_loader => continue,
                (Vendor::Nvidia, false, true) => format!(
                    "you need to install your card's OpenCL driver: {}. In a container, run: mkdir -p /etc/OpenCL/vendors \
                     && echo libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd",
                    vendor.packages()
                ),
                (_, false, _) => format!("you need to install your card's OpenCL driver: {}.", vendor.packages()),
                (Vendor::Nvidia, true, _) => "its driver does not answer. See what nvidia-smi says, and restart after an update.".to_owned(),
                (_, true, _) => "its driver does not answer. Check that you are in the groups render and video.".to_owned(),
            };
            steps.push(format!("There is an {} card, but {step}", vendor.name()));
        }
        steps
    }
}

impl Vendor {
    fn name(self) -> &'static str {
        match self {
            Self::Nvidia => "NVIDIA",
            Self::Amd => "AMD",
            Self::Intel => "Intel",
        }
    }

    fn packages(self) -> &'static str {
        match self {
            Self::Nvidia => "NVIDIA's own driver (on Debian, nvidia-driver and nvidia-opencl-icd)",
            Self::Amd => "rocm-opencl-runtime, or mesa-opencl-icd with RUSTICL_ENABLE=radeonsi",
            Self::Intel => "intel-opencl-icd (on Fedora and Arch, intel-compute-runtime)",
        }
    }

    fn makes(self, library: &str) -> bool {
        library.contains(match self {
            Self::Nvidia => "nvidia",
            Self::Amd => "amdocl",
            Self::Intel => "igdrcl",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{LOADER, Machine, Vendor};

    fn machine(card: Vendor, library: Option<&str>) -> Machine {
        let drivers = Vec::from_iter(library.map(|library| ("a.icd".into(), library.to_owned())));
        Machine { cards: vec![card], drivers, has_nvidia_kernel_driver: card == Vendor::Nvidia }
    }

    #[test]
    fn it_names_what_is_missing() {
        assert_eq!(machine(Vendor::Amd, Some("libamdocl64.so")).advice(false), [LOADER]);
        for (machine, step) in [
            (machine(Vendor::Intel, Some("libpocl.so")), "intel-opencl-icd"),
            (machine(Vendor::Nvidia, None), "/etc/OpenCL/vendors/nvidia.icd"),
            (machine(Vendor::Nvidia, Some("libnvidia-opencl.so.1")), "nvidia-smi"),
            (machine(Vendor::Amd, Some("/gone/libamdocl64.so")), "a.icd names /gone/"),
            (Machine::default(), "No graphics card was found"),
        ] {
            let advice = machine.advice(true);
            assert!(advice[0].contains(step), "{advice:?}");
        }
    }
}
