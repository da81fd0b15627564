//! Where NVIDIA's libraries are installed, and what their files are called.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use enq_gpu::{Candidate, Host, names_in};

use super::Major::{self, Thirteen, Twelve};

/// A library of NVIDIA's that enq opens, or that one of those needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Component {
    Nvrtc,
    NvrtcBuiltins,
    Blas,
    BlasLt,
    Solver,
    Sparse,
    Fft,
    JitLink,
    Dnn,
    /// The sub-libraries that cuDNN loads. On Linux it finds them itself.
    DnnParts,
    Nvtx,
}

impl Component {
    /// The names of its files. A `*` stands for any text. A name without a version is never tried:
    /// it is a link to one of these, or to a release that enq cannot use.
    fn names(self, major: Major, is_windows: bool) -> Vec<String> {
        // The numbers of cuSOLVER and cuFFT are one behind CUDA's.
        let (cuda, behind) = (major.number(), major.number() - 1);
        let (linux, windows) = match self {
            Self::Nvrtc => (format!("libnvrtc.so.{cuda}"), format!("nvrtc64_{cuda}0_0.dll")),
            Self::NvrtcBuiltins => {
                (format!("libnvrtc-builtins.so.{cuda}.*"), format!("nvrtc-builtins64_{cuda}*.dll"))
            }
            Self::Blas => (format!("libcublas.so.{cuda}"), format!("cublas64_{cuda}.dll")),
            Self::BlasLt => (format!("libcublasLt.so.{cuda}"), format!("cublasLt64_{cuda}.dll")),
            Self::Solver => {
                (format!("libcusolver.so.{behind}"), format!("cusolver64_{behind}.dll"))
            }
            Self::Sparse => ("libcusparse.so.12".into(), "cusparse64_12.dll".into()),
            Self::Fft => (format!("libcufft.so.{behind}"), format!("cufft64_{behind}.dll")),
            Self::JitLink => {
                (format!("libnvJitLink.so.{cuda}"), format!("nvJitLink_{cuda}0_0.dll"))
            }
            Self::Dnn => ("libcudnn.so.9".into(), "cudnn64_9.dll".into()),
            Self::DnnParts => (String::new(), "cudnn_*64_9.dll".into()),
            Self::Nvtx => {
                ("libnvtx3interop.so.1 libnvToolsExt.so.1".into(), "nvToolsExt64_1.dll".into())
            }
        };
        if is_windows { windows } else { linux }.split_whitespace().map(Into::into).collect()
    }

    /// The libraries that this one asks the loader for by name. Each comes after its own
    /// dependencies.
    fn needs(self) -> &'static [Self] {
        match self {
            Self::Nvrtc => &[Self::NvrtcBuiltins],
            Self::Blas => &[Self::BlasLt],
            Self::Solver => &[Self::JitLink, Self::Sparse, Self::BlasLt, Self::Blas],
            Self::Sparse | Self::Fft => &[Self::JitLink],
            Self::Dnn => &[Self::DnnParts],
            _ => &[],
        }
    }

    /// The name of its wheel after `nvidia-`, which for CUDA 12 is also that of the wheel's folder.
    fn package(self) -> &'static str {
        match self {
            Self::Nvrtc | Self::NvrtcBuiltins => "cuda_nvrtc",
            Self::Blas | Self::BlasLt => "cublas",
            Self::Solver => "cusolver",
            Self::Sparse => "cusparse",
            Self::Fft => "cufft",
            Self::JitLink => "nvjitlink",
            Self::Dnn | Self::DnnParts => "cudnn",
            Self::Nvtx => "nvtx",
        }
    }

    fn is_cudnn(self) -> bool {
        matches!(self, Self::Dnn | Self::DnnParts)
    }

    /// The name under which pip installs it.
    pub(super) fn wheel(self, major: Major) -> String {
        let name = format!("nvidia-{}", self.package().replace('_', "-"));
        match major == Twelve || self.is_cudnn() {
            true => format!("{name}-cu{}", major.number()),
            false => name,
        }
    }
}

/// A location where libraries are installed together.
#[derive(Debug)]
enum Location {
    /// Folders that may each hold any library: a toolkit's, or one on the loader's path.
    Folders(Vec<PathBuf>),
    /// The `site-packages` of a Python environment.
    Wheels(PathBuf),
    /// Wherever the loader finds a bare name.
    Loader,
}

/// Every place to look in, the preferred one first.
#[derive(Debug)]
pub(super) struct SearchPath {
    locations: Vec<Location>,
    is_windows: bool,
}

impl SearchPath {
    /// The locations of `host`. Those that the user has named or activated come before the
    /// system's.
    pub(super) fn of(host: &Host) -> Self {
        let is_windows = host.is_windows;
        let conda = host.folder("CONDA_PREFIX");
        let environments = [host.folder("VIRTUAL_ENV"), conda.clone()].into_iter().flatten();
        let wheels = environments.flat_map(|root| site_packages(&root, is_windows));
        let conda = conda.map(|root| if is_windows { root.join("Library") } else { root });
        let toolkits = [conda, host.folder("CUDA_HOME"), host.folder("CUDA_PATH")];
        let usual = ["/usr/local/cuda", "/usr/local/cuda-13", "/usr/local/cuda-12", "/opt/cuda"];
        let usual = usual.into_iter().filter(|_| !is_windows).map(PathBuf::from);

        let mut locations: Vec<_> = host
            .loader_folders()
            .into_iter()
            .map(|folder| Location::Folders(vec![folder]))
            .collect();
        locations.extend(wheels.map(Location::Wheels));
        locations.extend(toolkits.into_iter().flatten().map(|root| toolkit(&root, is_windows)));
        locations.push(Location::Loader);
        locations.extend(usual.map(|root| toolkit(&root, is_windows)));
        Self { locations, is_windows }
    }

    /// A sort key for `major`, lowest best. The version that is installed in the earliest location
    /// wins, and then the one with more libraries there.
    pub(super) fn rank(&self, major: Major) -> impl Ord + use<> {
        let counts = self.locations.iter().map(|location| {
            let parts = [Component::Nvrtc, Component::Blas, Component::Solver].into_iter();
            parts.filter(|&component| !self.files(location, component, major).is_empty()).count()
        });
        let first = counts.enumerate().find(|&(_, count)| count > 0);
        first.map_or((usize::MAX, Reverse(0)), |(index, count)| (index, Reverse(count)))
    }

    /// Each file of `component` for `major`, with its dependencies from the same location.
    pub(super) fn candidates(&self, component: Component, major: Major) -> Vec<Candidate> {
        let of_location = |location: &Location| {
            let needs =
                component.needs().iter().flat_map(|&need| self.files(location, need, major));
            let needs: Vec<_> = needs.collect();
            let files = match location {
                Location::Loader => component.names(major, self.is_windows),
                _ => self.files(location, component, major),
            };
            files.into_iter().map(move |file| Candidate { file, needs: needs.clone() })
        };
        self.locations.iter().flat_map(of_location).collect()
    }

    /// The files of `component` that exist in `location`.
    fn files(&self, location: &Location, component: Component, major: Major) -> Vec<String> {
        let folders = match location {
            Location::Folders(folders) => folders.clone(),
            Location::Wheels(site) => {
                self.wheel_folder(site, component, major).into_iter().collect()
            }
            Location::Loader => Vec::new(),
        };
        let names = component.names(major, self.is_windows);
        let files =
            folders.iter().flat_map(|folder| names.iter().flat_map(|name| find(folder, name)));
        files.map(|file| file.to_string_lossy().into_owned()).collect()
    }

    /// The folder of the wheel that has `component`. CUDA 12's wheels have a folder each, and CUDA 13's
    /// share one. cuDNN's wheels use the same folder for both versions, so only pip's record tells
    /// them apart.
    fn wheel_folder(&self, site: &Path, component: Component, major: Major) -> Option<PathBuf> {
        let has_cudnn = |major: Major| {
            !find(site, &format!("nvidia_cudnn_cu{}-*.dist-info", major.number())).is_empty()
        };
        let other = if major == Twelve { Thirteen } else { Twelve };
        if component.is_cudnn() && has_cudnn(other) && !has_cudnn(major) {
            return None;
        }
        let (nvidia, is_shared) = (site.join("nvidia"), major == Thirteen && !component.is_cudnn());
        Some(match (is_shared, self.is_windows) {
            (true, true) => nvidia.join("cu13").join("bin").join("x86_64"),
            (true, false) => nvidia.join("cu13").join("lib"),
            (false, true) => nvidia.join(component.package()).join("bin"),
            (false, false) => nvidia.join(component.package()).join("lib"),
        })
    }
}

/// The folders of libraries in a toolkit, as NVIDIA, conda and the distributions lay one out.
fn toolkit(root: &Path, is_windows: bool) -> Location {
    Location::Folders(match is_windows {
        true => vec![root.join("bin").join("x64"), root.join("bin")],
        false => vec![root.join("lib64"), root.join("lib")],
    })
}

/// The folders into which pip installs, in a virtual or a conda environment.
fn site_packages(root: &Path, is_windows: bool) -> Vec<PathBuf> {
    let parents = match is_windows {
        true => vec![root.join("Lib")],
        false => ["lib", "lib64"].iter().flat_map(|lib| find(&root.join(lib), "python*")).collect(),
    };
    parents.into_iter().map(|parent| parent.join("site-packages")).collect()
}

/// What `folder` has under the name `pattern`, in which one `*` may stand for any text.
fn find(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let Some((start, end)) = pattern.split_once('*') else {
        return Some(folder.join(pattern)).filter(|file| file.exists()).into_iter().collect();
    };
    let fits = |name: &String| name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end));
    names_in(folder).into_iter().filter(fits).map(|name| folder.join(name)).collect()
}
