-- Rows become visits, and visits fall into slices. The same query serves one patient and a whole cohort.
--
-- rows: position (from 0, in order of patient, day and place in the file), patient, day (since time zero),
--       and for each column with blanks a measured_N, which is the row's position where the cell is filled.
-- $width: the days in a slice.  $work_up: the days for which slice 1 runs on after time zero.
--
-- The answer has one row a visit, in which measured_N points at the row that holds the value now in force.
-- The rows come sorted, so no window partitions or orders them: DuckDB then streams them in the order given.
WITH placed AS (
    SELECT
        *,
        CASE  -- the hundred-thousandths of a day absorb the rounding of other units
            WHEN day < -365.25 / 12 + 1e-5 THEN 0
            WHEN day < $work_up + 1e-5 THEN 1
            ELSE least(ceil((day - 1e-5) / $width) + 1, 1e9)
        END::INTEGER AS slice,
        lag(patient) OVER () IS DISTINCT FROM patient AS opens_history,
        lead(patient) OVER () IS DISTINCT FROM patient AS closes_history
    FROM rows
)
SELECT
    slice,
    closes_history OR lead(slice) OVER () <> slice AS newest,
    nullif(  -- a blank on a patient's first row becomes -1, so that nothing is carried over from the patient before
        last_value(coalesce(COLUMNS('^(position|measured_.*)$'), if(opens_history, -1, NULL)) IGNORE NULLS)
            OVER (ROWS UNBOUNDED PRECEDING),
        -1
    )::UINTEGER AS '\1'
FROM placed
QUALIFY closes_history OR lead(day) OVER () <> day  -- the last row of a day speaks for the visit
