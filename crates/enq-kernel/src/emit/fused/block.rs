//! The block of bytes in which a fused kernel is given what it needs of its members' arguments.

use std::cmp::Reverse;
use std::fmt::Write;

use enq_core::fusion::{Input, InputSource};

/// Every GPU takes 4,096 bytes of parameters, and the header needs some of them.
const MOST_BYTES: usize = 4000;
/// A long chain has many integers, of which few go into an index.
const MOST_INDEX_PARTS: usize = 8;

#[derive(Default)]
pub(super) struct Block {
    fields: Vec<Field>,
}

struct Field {
    member: usize,
    source: InputSource,
    /// Its type in C++.
    ty: String,
    bytes: usize,
}

impl Field {
    fn name(&self) -> String {
        match self.source {
            InputSource::Raw(raw) => format!("m{}_raw{raw}", self.member),
            InputSource::CommandOffset => format!("m{}_command", self.member),
            InputSource::KernelNumber => format!("m{}_kernel", self.member),
        }
    }
}

impl Block {
    /// The expression for an input of the C++ type `ty`. The first use adds it to the block.
    pub(super) fn input(
        &mut self,
        member: usize,
        source: InputSource,
        ty: &str,
        bytes: usize,
    ) -> String {
        let field = Field { member, source, ty: ty.into(), bytes };
        let value = format!("step.in.{}", field.name());
        if !self.fields.iter().any(|known| (known.member, known.source) == (member, source)) {
            self.fields.push(field);
        }
        value
    }

    /// Its addresses, and the first integers, which may go into indices, as further operands of an exclusive or.
    pub(super) fn address_parts(&self) -> String {
        let addresses = self.fields.iter().filter(|field| field.ty.ends_with('*'));
        let is_integer = |field: &&Field| {
            matches!(field.source, InputSource::Raw(_))
                && ["u32", "i32", "u64", "i64"].contains(&&*field.ty)
        };
        let parts = addresses.chain(self.fields.iter().filter(is_integer).take(MOST_INDEX_PARTS));
        parts.map(|field| format!(" ^ (u64)step.in.{}", field.name())).collect()
    }

    /// The definition of `enq_inputs`, what it is made of, and its size.
    pub(super) fn finish(mut self) -> Result<(String, Vec<Input>, usize), String> {
        // A type's alignment divides its size, so this order needs no padding.
        self.fields.sort_by_key(|field| Reverse(field.bytes.trailing_zeros()));
        let (mut text, mut inputs, mut end) = (String::new(), Vec::new(), 0);
        for field @ &Field { member, source, bytes, .. } in &self.fields {
            let _ = writeln!(text, "  {} {};", field.ty, field.name());
            let (member, offset) = (member as u16, end as u32);
            inputs.push(Input { member, source, offset, bytes: bytes as u32 });
            end += bytes;
        }
        let bytes = end.next_multiple_of(16);
        if bytes > MOST_BYTES {
            return Err(format!("its arguments have {end} bytes, and the limit is {MOST_BYTES}"));
        }
        let text = format!(
            "struct alignas(16) enq_inputs {{\n{text}}};\n\
             static_assert(sizeof(enq_inputs) == {bytes} && alignof(enq_inputs) == 16, \
             \"a scalar of a fused kernel is aligned to at most 16 bytes\");\n"
        );
        Ok((text, inputs, bytes))
    }
}
