//! C++ for one launch that does the work of several launches of a kernel.
//!
//! It is made from the kernel's finished source, so it serves every form of entry point alike.

use enq_core::fusion::LaunchTable;

/// How every entry point's declaration starts.
const ENTRY: &str = "extern \"C\" __global__ void ";

/// The source of a kernel with the same name and bounds as that of `source`, which takes the header
/// and `table`. Each work-group calls the old entry point with the parameters of its own row.
pub(crate) fn merge(source: &str, table: &LaunchTable) -> Result<String, String> {
    let no_entry = || "its source has no entry point".to_string();
    let (definitions, entry) = source.rsplit_once(ENTRY).ok_or_else(no_entry)?;
    let (bounds_and_name, rest) = entry.split_once("(enq_launch launch").ok_or_else(no_entry)?;
    let parameter = |(offset, bytes): &(usize, usize)| {
        format!(", enq_merged_parameter<{offset}, {}>{{row}}", bytes.max(&1))
    };
    let parameters: String = table.parameters.iter().map(parameter).collect();
    let (row_bytes, capacity, bytes) = (table.row_bytes, table.capacity, table.bytes());
    let (start, end) = (include_str!("prelude/merged_start.h"), include_str!("prelude/merged.h"));
    Ok(format!(
        "{start}
{definitions}ENQ_FN void enq_merged_unit(enq_launch launch{rest}
#define ENQ_MERGED_ROW_BYTES {row_bytes}
#define ENQ_MERGED_CAPACITY {capacity}
{end}
static_assert(sizeof(enq_merged_table) == {bytes}, \"the host lays the table out differently\");

{ENTRY}{bounds_and_name}(enq_launch launch, const ENQ_MERGED_IN_PLACE enq_merged_table table) {{
  const enq_merged_row& row = enq_merged_enter(table, launch);
  enq_merged_unit(launch{parameters});
}}
"
    ))
}
