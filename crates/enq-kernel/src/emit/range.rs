//! C++ for the forms of a plain range in which a thread may have several work-items.

use super::elements::{Axes, LINE, WorkItem, elements, pack_alignment, store_pack};
use super::param::Param;
use super::{Emitter, RANGE_GROUP};

/// A thread stores a pack of up to this many bytes itself. Larger ones go through local memory.
pub(crate) const LARGEST_DIRECT_PACK: usize = 24;
/// The bytes of each pack that are in local memory at once.
const STAGED_BYTES: usize = 128;

/// How a large pack is stored: as units of this many bytes, this many at a time.
fn staging(param: &Param, lanes: usize) -> Option<(usize, usize)> {
    let bytes = param.ty.element().size() * lanes;
    let unit = pack_alignment(bytes);
    (param.writes() && bytes > LARGEST_DIRECT_PACK && unit >= 4)
        .then(|| (unit, bytes.min(STAGED_BYTES) / unit))
}

impl Emitter<'_> {
    /// [`Form::Wide`](super::Form::Wide).
    pub(super) fn wide(&mut self, params: &[Param], lanes: usize) {
        self.line(format!("const u64 first = ((u64)blockIdx.x * {RANGE_GROUP} + threadIdx.x) * {lanes}, end = size.e[0];"));
        self.line("u64 x = first;");
        let (axes, item) =
            (Axes { dense: true, may_move: false }, WorkItem::at("", ["x", "0", "0"], LINE));
        self.neighbours(params, axes, item, lanes, "++x;");
    }

    /// [`Form::WideRows`](super::Form::WideRows). The threads are numbered as if each row were padded to
    /// whole packs, unless the rows continue each other.
    pub(super) fn wide_rows(&mut self, params: &[Param], lanes: usize) {
        self.line("const bool is_flat = enq_range_is_flat(size);");
        self.line("const u32 width = size.e[0], height = size.e[1], depth = size.e[2];");
        self.line(format!(
            "const u32 pitch = is_flat ? width : (width + {lanes} - 1) / {lanes} * {lanes};"
        ));
        self.line(format!("const u32 index = (blockIdx.x * {RANGE_GROUP} + threadIdx.x) * {lanes}, row = index / pitch;"));
        self.line(
            "u32 x = index - row * pitch, z = depth == 1 ? 0 : row / height, y = row - z * height;",
        );
        self.line("const u32 first = is_flat ? index : x, end = is_flat ? width * height * depth : row < height * depth ? width : 0;");
        let advance = "if (++x == width) { x = 0; if (++y == height) y = 0, ++z; }";
        let (axes, item) =
            (Axes { dense: true, may_move: true }, WorkItem::at("", ["x", "y", "z"], None));
        self.neighbours(params, axes, item, lanes, advance);
    }

    /// Runs `lanes` work-items from `item` on, which is number `first` of `end` whose elements are
    /// neighbours. `advance` moves to the next.
    fn neighbours(
        &mut self,
        params: &[Param],
        axes: Axes,
        item: WorkItem,
        lanes: usize,
        advance: &str,
    ) {
        let staged = elements(params).filter_map(|param| staging(param, lanes));
        if let Some(row) = staged.map(|(unit, piece)| unit * (piece | 1)).max() {
            // A sub-group keeps to its own part, as the others may be storing another argument.
            self.line(format!("__shared__ enq_vector<u32, 4> stage[{RANGE_GROUP} * {row} / 16];"));
            self.line(format!("u8* const rows = (u8*)stage + (threadIdx.x - enq_lane()) * {row};"));
            self.line(format!("const bool is_whole = first >= enq_lane() * {lanes} && first + (ENQ_LANES - enq_lane()) * {lanes} <= end;"));
        }
        self.line(format!("if (first + {lanes} <= end) {{"));
        self.load_packs(params, axes, &item, lanes);
        self.run_packs(params, axes, &item, lanes, advance);
        for param @ Param { index: i, .. } in elements(params).filter(|param| param.writes()) {
            let staged = staging(param, lanes).map_or_else(String::new, |(_, piece)| {
                format!("if (is_whole) enq_staged_store<{piece}>(at{i}, pack{i}, rows); else ")
            });
            self.line(staged + &store_pack(param, lanes, ""));
        }
        if lanes > 1 {
            self.line("} else _Pragma(\"unroll 1\") for (auto next = first; next < end; ++next) {");
            self.run_items(params, axes, &[item], "");
            self.line(advance);
        }
        self.line("}");
    }

    /// [`Form::General`](super::Form::General). A thread's `overlapped` work-items lie a work-group apart,
    /// on the first axis that the grid does not cover.
    ///
    /// One loop moves the whole grid over the range. With a loop for each axis, the compiler would keep
    /// every partial offset in a register.
    pub(super) fn general(&mut self, params: &[Param], axes: Axes, overlapped: usize) {
        let names = ["x", "y", "z"];
        for (axis, name) in names.into_iter().enumerate() {
            let earlier: String =
                names[..axis].iter().map(|name| format!("!gap_{name} && ")).collect();
            let gap = format!(
                "{earlier}(u64)gridDim.{name} * blockDim.{name} < size.e[{axis}] ? blockDim.{name} : 0"
            );
            self.line(format!(
                "const u32 gap_{name} = {};",
                if overlapped > 1 { &gap } else { "0" }
            ));
            self.line(format!(
                "const u32 span_{name} = blockDim.{name} + {} * gap_{name};",
                overlapped - 1
            ));
        }
        self.line("#pragma unroll 1");
        self.line("for (u64 origin_x = 0, origin_y = 0, origin_z = 0; origin_z < size.e[2];) {");
        for name in names {
            self.line(format!("const u64 {name} = origin_{name} + (u64)blockIdx.{name} * span_{name} + threadIdx.{name};"));
        }
        self.line("if (x < size.e[0] && y < size.e[1] && z < size.e[2]) {");
        let mut items = vec![WorkItem::at("", names, None)];
        self.places(params, axes, &items[0]);
        if overlapped > 1 {
            self.line("const u32 gap = gap_x | gap_y | gap_z;");
            self.line("const u64 rest = gap_x ? size.e[0] - x : gap_y ? size.e[1] - y : gap_z ? size.e[2] - z : 0;");
            self.places(params, axes, &WorkItem::at("_gap", ["gap_x", "gap_y", "gap_z"], None));
        }
        for number in 1..overlapped {
            for Param { index: i, .. } in elements(params) {
                self.line(format!(
                    "const i64 place{i}_{number} = place{i} + {number} * place{i}_gap;"
                ));
            }
            items.push(WorkItem {
                tag: format!("_{number}"),
                at: names.map(|name| format!("{name} + {number} * gap_{name}")),
                sizes: None,
                guard: Some(format!("{number} * gap < rest")),
            });
        }
        self.run_placed(params, axes, &items, "");
        self.line("}");
        self.line("if ((origin_x += (u64)gridDim.x * span_x) < size.e[0]) continue;");
        self.line("origin_x = 0;");
        self.line("if ((origin_y += (u64)gridDim.y * span_y) < size.e[1]) continue;");
        self.line("origin_y = 0, origin_z += (u64)gridDim.z * span_z;");
        self.line("}");
    }
}
