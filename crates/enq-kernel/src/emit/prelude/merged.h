// `LaunchTable`, in enq-core, describes these two.
struct alignas(16) enq_merged_row {
  u32 x, y, z, command_offset;
  u8 parameters[ENQ_MERGED_ROW_BYTES - 16];
};

struct enq_merged_table {
  u32 units, groups_each, first_groups[ENQ_MERGED_CAPACITY];
  enq_merged_row rows[ENQ_MERGED_CAPACITY];
};

// A raw parameter in a row. It becomes whatever type the unit's function takes.
template <u32 OFFSET, u32 BYTES> struct enq_merged_parameter {
  const enq_merged_row& row;
  template <class T> __device__ __forceinline__ operator T() const {
    static_assert(sizeof(T) <= BYTES && OFFSET % alignof(T) == 0, "a parameter does not fit its place in the row");
    return *(const T*)((const u8*)&row + OFFSET);
  }
};

// Finds the row of this work-group's unit, and makes `launch` and the grid that unit's.
ENQ_FN const enq_merged_row& enq_merged_enter(const enq_merged_table& table, enq_launch& launch) {
  u32 group = enq_merged_group(), unit = 0;
  if (table.groups_each) {
    unit = group / table.groups_each;
    group -= unit * table.groups_each;
  } else {
    for (u32 rest = table.units; rest > 1; rest -= rest / 2) {
      if (table.first_groups[unit + rest / 2] <= group) unit += rest / 2;
    }
    group -= table.first_groups[unit];
  }
  const enq_merged_row& row = table.rows[unit];
  enq_merged_axes id = {group, 0, 0};
  if (group >= row.x) id = {group % row.x, group / row.x % row.y, group / row.x / row.y};
  // Every thread stores the same values and reads them after its own store, so no barrier is needed.
  enq_merged_id.x = id.x, enq_merged_id.y = id.y, enq_merged_id.z = id.z;
  enq_merged_grid.x = row.x, enq_merged_grid.y = row.y, enq_merged_grid.z = row.z;
  launch = enq_renumbered(launch, row.command_offset, launch.kernel);
  // If the launch is the first of its branch, only the first unit stores its number for the later launches.
  if (unit != 0 && enq_form(launch) == 1) launch.command ^= 1ull << 62;
  return row;
}
