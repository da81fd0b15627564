//! From a name, or from the environment, to a device.

use crate::{BackendId, BackendInfo, Device, Error, Result, backends};

const VARIABLE: &str = "ENQ_DEVICE";

/// Opens the [device] that `ENQ_DEVICE` names. If that is unset or empty, opens the first GPU, or
/// the CPU where there is none, and never the emulated `level-zero`.
///
/// # Errors
/// A named device that is missing is an error, and so is a GPU that is there but does not open.
/// Neither falls back to another device.
pub fn default_device() -> Result<Device> {
    let name = std::env::var_os(VARIABLE).unwrap_or_default();
    let name = name.to_string_lossy();
    if !name.trim().is_empty() {
        return open(&name, VARIABLE);
    }
    let mut reasons = Vec::new();
    for backend in backends().iter().filter(|backend| backend.id() != BackendId::LEVEL_ZERO) {
        match backend.devices() {
            Ok(_) => return backend.open(0),
            Err(reason) => reasons.push(format!("\n- {reason}")),
        }
    }
    Err(Error::no_device("at all", format!("no backend is available{}", reasons.concat())))
}

/// Opens the device called `name`, such as `cpu` or `cuda:1`; `cuda` is `cuda:0`. Every call gives
/// the same device while it is open.
///
/// # Errors
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if no device could have that name.
/// Any other error says why this one is missing.
pub fn device(name: &str) -> Result<Device> {
    open(name, "device")
}

/// `origin` says where `name` came from.
fn open(name: &str, origin: &str) -> Result<Device> {
    let Some((backend, ordinal)) = parse(name) else {
        let form = |backend: &BackendInfo| {
            format!("{}{}", backend.id(), if backend.numbered { "[:N]" } else { "" })
        };
        let forms = backends().iter().map(form).collect::<Vec<_>>().join(", ");
        let problem = format!("{name:?} is none of {forms}");
        return Err(Error::invalid_argument("opening a device", origin, problem));
    };
    backend.open(ordinal)
}

fn parse(name: &str) -> Option<(&'static BackendInfo, u32)> {
    let (name, ordinal) = name.trim().split_once(':').unwrap_or((name.trim(), "0"));
    let backend = backends().iter().find(|known| known.id().name().eq_ignore_ascii_case(name))?;
    let ordinal = ordinal.parse().ok()?;
    (backend.numbered || ordinal == 0).then_some((backend, ordinal))
}
