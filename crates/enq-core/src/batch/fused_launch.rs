//! The launch of a fused kernel, whose block of parameters is gathered from those of its members.

use std::sync::Arc;

use super::describe::{RawParameter, Structure};
use super::keys::{GRID_WORDS, Segment};
use crate::args::ArgBits;
use crate::device::{Compilation, CompiledKernel};
use crate::fusion::{Input, InputSource, KernelFacts};
use crate::scheduler::{Addresses, HeldCommand, KernelOrigin, Launch, LaunchDesc, Replay};
use crate::{Error, Result};

pub(super) struct FusedLaunch {
    config: LaunchDesc,
    /// It has succeeded, and keeps the kernel loaded.
    compilation: Arc<Compilation>,
    /// The index of the earliest member's command.
    earliest: usize,
    block: Vec<u128>,
    /// The parts of the block that come from raw parameters. The rest never changes.
    pieces: Vec<Piece>,
    /// The first of a segment's words with the range that decides the grid, and that range.
    range_word: usize,
    range: [usize; 3],
}

/// Bytes that are copied from a segment's words into the block.
struct Piece {
    from: usize,
    to: usize,
    bytes: usize,
}

impl FusedLaunch {
    /// The launch of a compiled kernel whose members are the commands with the indices `members`.
    pub(super) fn new(
        compilation: &Arc<Compilation>,
        members: &[u32],
        structure: &Structure,
        segment: Segment<'_>,
        commands: &[HeldCommand],
    ) -> Result<Self> {
        let misfit = || Error::panicked("a fused kernel does not fit its commands");
        let CompiledKernel { function, interface, .. } =
            compilation.outcome().and_then(Result::ok).ok_or_else(misfit)?;
        let code = interface.fused.as_ref().ok_or_else(misfit)?;
        let command = |member: u16| members.get(usize::from(member)).map(|&index| index as usize);
        let earliest = members.iter().min().map_or(0, |&index| index as usize);
        let (mut block, mut pieces) = (vec![0_u128; code.input_bytes.div_ceil(16)], Vec::new());
        for &Input { member, source, offset, bytes } in &code.inputs {
            let (index, to) = (command(member).ok_or_else(misfit)?, offset as usize);
            let part = bytemuck::cast_slice_mut::<_, u8>(&mut block);
            let part = part.get_mut(to..to + bytes as usize).ok_or_else(misfit)?;
            let constant = match source {
                InputSource::Raw(number) => {
                    let raw =
                        structure.signature(index).and_then(|own| own.raw.get(number as usize));
                    let RawParameter { word, .. } =
                        raw.filter(|raw| raw.bytes >= bytes).ok_or_else(misfit)?;
                    let from = 8 * (segment.launch_words(index).start + word);
                    pieces.push(Piece { from, to, bytes: part.len() });
                    continue;
                }
                InputSource::CommandOffset => (index - earliest) as u32,
                InputSource::KernelNumber => kernel_number(&commands[index]),
            };
            *part.first_chunk_mut().ok_or_else(misfit)? = constant.to_le_bytes();
        }

        let facts = |&index: &u32| structure.signature(index as usize)?.kernel.as_deref();
        let reports = members.iter().filter_map(facts).any(KernelFacts::needs_command_number);
        let range_word = segment.launch_words(command(code.leader).ok_or_else(misfit)?).start;
        let range_word = range_word + GRID_WORDS;
        let range = range_at(segment.words(), range_word);
        let config = LaunchDesc {
            function: *function,
            origin: KernelOrigin::Generated(reports.then_some(0)),
            dims: (code.grid)(range),
            resident: false,
            scratch_kib: code.scratch_bytes.div_ceil(1024).try_into().map_err(|_| misfit())?,
        };
        let compilation = compilation.clone();
        let mut launch = Self { config, compilation, earliest, block, pieces, range_word, range };
        launch.update(segment.words());
        Ok(launch)
    }

    pub(super) fn earliest(&self) -> usize {
        self.earliest
    }

    pub(super) fn block(&self) -> &[u8] {
        bytemuck::cast_slice(&self.block)
    }

    /// Takes its grid and its block from a segment's `words`. Returns whether they have changed.
    pub(super) fn update(&mut self, words: &[u64]) -> bool {
        let range = range_at(words, self.range_word);
        let mut has_changed = std::mem::replace(&mut self.range, range) != range;
        if let Some(Ok(kernel)) = self.compilation.outcome().filter(|_| has_changed)
            && let Some(code) = &kernel.interface.fused
        {
            self.config.dims = (code.grid)(range);
        }
        let words = bytemuck::cast_slice::<_, u8>(words);
        let block = bytemuck::cast_slice_mut::<_, u8>(&mut self.block);
        for &Piece { from, to, bytes } in &self.pieces {
            let (from, to) = (&words[from..], &mut block[to..]);
            // Most pieces are a scalar or an address, and a constant length saves them two calls.
            has_changed |= match bytes {
                4 => replace(&mut to[..4], &from[..4]),
                8 => replace(&mut to[..8], &from[..8]),
                _ => replace(&mut to[..bytes], &from[..bytes]),
            };
        }
        has_changed
    }
}

/// Copies `new` to `old`, and returns whether they differed.
#[inline(always)]
fn replace(old: &mut [u8], new: &[u8]) -> bool {
    let differs = old != new;
    old.copy_from_slice(new);
    differs
}

fn range_at(words: &[u64], first: usize) -> [usize; 3] {
    [0, 1, 2].map(|axis| words[first + axis] as usize)
}

fn kernel_number(held: &HeldCommand) -> u32 {
    match held.work.replay() {
        Replay::Kernel(launch) => match launch.config().origin {
            KernelOrigin::Generated(number) => number.unwrap_or(0),
            KernelOrigin::Foreign(_) => 0,
        },
        _ => 0,
    }
}

impl Launch for FusedLaunch {
    fn config(&self) -> &LaunchDesc {
        &self.config
    }

    fn describe_params(&self, words: &mut ArgBits) {
        words.0.extend(bytemuck::cast_slice::<_, u64>(&self.block));
    }

    fn param_count(&self) -> usize {
        1
    }

    fn write_addresses(&self, addresses: &mut Addresses) {
        addresses[0].write(self.block.as_ptr().cast());
    }
}
