//! Lines of tensors as `f32`, whatever their elements. This is all that depends on the type.

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::lines::Line;
use crate::bnorm::element::Kind;

/// An output of this size would not stay in the caches, so it is written past them. That saves
/// reading it first.
const STREAMED_BYTES: usize = 32 << 20;

#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub(super) kind: Kind,
    pub(super) bytes: &'a [u8],
}

impl<'a> Input<'a> {
    #[inline(always)]
    pub(super) fn read<'r>(self, line: &Line, room: &'r mut [f32]) -> &'r [f32]
    where
        'a: 'r,
    {
        let size = self.kind.size();
        Self { bytes: &self.bytes[line.range.start * size..line.range.end * size], ..self }
            .all(room)
    }

    pub(super) fn element(self, index: usize) -> f32 {
        let size = self.kind.size();
        Self { bytes: &self.bytes[index * size..][..size], ..self }.all(&mut [0.0])[0]
    }

    #[inline(always)]
    fn all<'r>(self, room: &'r mut [f32]) -> &'r [f32]
    where
        'a: 'r,
    {
        let wide = &mut room[..self.bytes.len() / self.kind.size()];
        match self.kind {
            Kind::F32 => return cast_slice(self.bytes),
            Kind::F16 => cast_slice::<_, f16>(self.bytes).convert_to_f32_slice(wide),
            Kind::Bf16 => convert(cast_slice(self.bytes), wide, bf16::to_f32),
            Kind::I8 => convert::<i8, _>(cast_slice(self.bytes), wide, f32::from),
        }
        wide
    }
}

/// A tensor that all tasks write, each its own lines.
pub(super) struct Output<'a> {
    kind: Kind,
    ptr: *mut u8,
    len: usize,
    streamed: bool,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: it stands for `&mut [u8]`, and whoever takes a line promises that no other thread does.
unsafe impl Sync for Output<'_> {}

impl<'a> Output<'a> {
    pub(super) fn new(kind: Kind, bytes: &'a mut [u8], in_place: bool) -> Self {
        let (ptr, len) = (bytes.as_mut_ptr(), bytes.len());
        Self { kind, ptr, len, streamed: !in_place && len >= STREAMED_BYTES, borrow: PhantomData }
    }

    /// # Safety
    /// - Nothing else uses the line while the result lives.
    #[inline(always)]
    pub(super) unsafe fn line(&self, line: &Line) -> OutputLine<'_> {
        let (start, len) =
            (line.range.start * self.kind.size(), line.range.len() * self.kind.size());
        assert!(start + len <= self.len, "a line lies outside its tensor");
        // SAFETY: it is within the borrowed bytes, and the caller's promise.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.ptr.add(start), len) };
        OutputLine { kind: self.kind, bytes, streamed: self.streamed }
    }

    /// Each task calls it after its last write, before anything can read that.
    pub(super) fn flush(&self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has SSE.
        unsafe {
            std::arch::x86_64::_mm_sfence();
        }
    }
}

pub(super) struct OutputLine<'a> {
    kind: Kind,
    pub(super) bytes: &'a mut [u8],
    streamed: bool,
}

impl OutputLine<'_> {
    /// The line of `input`; in place, this one's own elements.
    #[inline(always)]
    pub(super) fn input<'r>(
        &'r self,
        input: Option<Input<'r>>,
        line: &Line,
        room: &'r mut [f32],
    ) -> &'r [f32] {
        match input {
            Some(input) => input.read(line, room),
            None => Input { kind: self.kind, bytes: self.bytes }.all(room),
        }
    }

    #[inline(always)]
    pub(super) fn write(self, values: &[f32]) {
        match self.kind {
            Kind::F32 if self.streamed => stream(values, cast_slice_mut(self.bytes)),
            Kind::F32 => self.bytes.copy_from_slice(cast_slice(values)),
            Kind::F16 => cast_slice_mut::<_, f16>(self.bytes).convert_from_f32_slice(values),
            Kind::Bf16 => convert(values, cast_slice_mut(self.bytes), bf16::from_f32),
            Kind::I8 => convert(values, cast_slice_mut(self.bytes), |v| v.round_ties_even() as i8),
        }
    }
}

#[inline(always)]
pub(super) fn convert<A: Copy, B>(from: &[A], to: &mut [B], each: impl Fn(A) -> B) {
    for (to, &from) in to.iter_mut().zip(from) {
        *to = each(from);
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn stream(from: &[f32], to: &mut [f32]) {
    use std::arch::x86_64::{__m128, _mm_stream_ps};

    let (head, middle, tail) = bytemuck::pod_align_to_mut::<_, __m128>(to);
    head.copy_from_slice(&from[..head.len()]);
    tail.copy_from_slice(&from[from.len() - tail.len()..]);
    for (to, from) in middle.iter_mut().zip(from[head.len()..].as_chunks::<4>().0) {
        // SAFETY: `to` is aligned, and is not touched again before `Output::flush`.
        unsafe { _mm_stream_ps(std::ptr::from_mut(to).cast(), bytemuck::cast(*from)) };
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn stream(from: &[f32], to: &mut [f32]) {
    to.copy_from_slice(from);
}
