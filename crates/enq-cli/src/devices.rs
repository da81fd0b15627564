//! `enq devices`

use std::fmt::{self, Display};
use std::process::ExitCode;

use anyhow::Result;
use enq::{BackendInfo, DeviceInfo, Error, ExecutionScope};
use enq_programs::Table;
use serde::Serialize;

use crate::precision::Overrides;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print one JSON object instead of a table
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let overrides = Overrides::from_env();
    let mut report = Report { devices: vec![], libraries: vec![], unavailable: vec![], overrides };
    enq::backends().iter().for_each(|backend| report.add(backend));
    enq_programs::print_report(&report, args.json)?;
    Ok(ExitCode::SUCCESS)
}

#[derive(Serialize)]
struct Report {
    devices: Vec<Device>,
    libraries: Vec<Library>,
    unavailable: Vec<Unavailable>,
    overrides: Overrides,
}

#[derive(Serialize)]
struct Device {
    id: String,
    name: String,
    architecture: String,
    memory_bytes: usize,
    compute_units: u32,
    native_commands: bool,
    graphs: bool,
    priorities: bool,
    tensor_cores: bool,
    path: String,
    /// The forward progress of each actor within each coordination scope. It is empty for a device
    /// that runs no kernels.
    progress: Vec<Progress>,
    root_barrier: bool,
}

#[derive(Serialize)]
struct Progress {
    actor: String,
    within: String,
    /// The strongest guarantee that a launch can ask for.
    guarantee: String,
}

#[derive(Serialize)]
struct Library {
    backend: &'static str,
    name: &'static str,
    found: bool,
    file: Option<&'static str>,
    reason: Option<String>,
}

#[derive(Serialize)]
struct Unavailable {
    backend: &'static str,
    reason: String,
}

impl Report {
    fn add(&mut self, backend: &BackendInfo) {
        let name = backend.id().name();
        let mut unavailable = |reason| self.unavailable.push(Unavailable { backend: name, reason });
        match backend.devices() {
            Err(error) => unavailable(error.to_string()),
            Ok(ids) => {
                for id in ids {
                    match enq::device(&id.to_string()) {
                        Ok(device) => self.devices.push(device.info().into()),
                        Err(error) => unavailable(format!("{id} does not open: {error}")),
                    }
                }
            }
        }
        self.libraries.extend(backend.libraries().into_iter().map(|library| Library {
            backend: name,
            name: library.name,
            found: library.file.is_ok(),
            reason: library.file.as_ref().err().map(Error::to_string),
            file: library.file.ok(),
        }));
    }
}

impl From<&DeviceInfo> for Device {
    fn from(info: &DeviceInfo) -> Self {
        Self {
            id: info.id.to_string(),
            name: info.name.clone(),
            architecture: info.architecture.clone(),
            memory_bytes: info.memory_bytes,
            compute_units: info.compute_units,
            native_commands: info.native_commands,
            graphs: info.graphs,
            priorities: info.priorities,
            tensor_cores: info.tensor_cores,
            path: info.default_path.to_string(),
            progress: progress(info),
            root_barrier: info.progress.root_barrier,
        }
    }
}

fn progress(info: &DeviceInfo) -> Vec<Progress> {
    let pairs = ExecutionScope::ALL
        .into_iter()
        .flat_map(|actor| ExecutionScope::ALL.map(|within| (actor, within)));
    let given = pairs.filter(|_| info.launch_limits.is_some()).filter_map(|(actor, within)| {
        let guarantee = info.progress.strongest(actor, within)?.to_string();
        Some(Progress { actor: actor.to_string(), within: within.to_string(), guarantee })
    });
    given.collect()
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(&[3, 4]);
        table.row(&[&"device", &"name", &"target", &"memory", &"units", &"path", &"capabilities"]);
        for device in &self.devices {
            let all = [
                (device.native_commands, "native commands"),
                (device.graphs, "graphs"),
                (device.priorities, "priorities"),
                (device.root_barrier, "root barrier"),
                (device.tensor_cores, "tensor cores"),
            ];
            let has: Vec<_> = all.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect();
            table.row(&[
                &device.id,
                &device.name,
                &device.architecture,
                &enq_programs::bytes(device.memory_bytes as u128),
                &device.compute_units,
                &device.path,
                &has.join(", "),
            ]);
        }
        write!(f, "{table}")?;

        let mut table = Table::default();
        table.row(&[&"device", &"each", &"within its", &"progress"]);
        for device in &self.devices {
            for Progress { actor, within, guarantee } in &device.progress {
                table.row(&[&device.id, actor, within, guarantee]);
            }
        }
        write!(f, "\n\n{table}")?;

        if !self.libraries.is_empty() {
            let mut table = Table::default();
            table.row(&[&"library", &"file"]);
            for library in &self.libraries {
                let file = library.file.or(library.reason.as_deref());
                table.row(&[&library.name, &file.unwrap_or_default()]);
            }
            write!(f, "\n\n{table}")?;
        }

        if !self.unavailable.is_empty() {
            let mut table = Table::default();
            table.row(&[&"unavailable", &"reason"]);
            for Unavailable { backend, reason } in &self.unavailable {
                table.row(&[backend, reason]);
            }
            write!(f, "\n\n{table}")?;
        }
        self.overrides.note().map_or(Ok(()), |note| write!(f, "\n\n{note}"))
    }
}
