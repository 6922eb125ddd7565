-- Rows become visits, and visits fall into slices. The same query serves one patient and a whole cohort.
--
-- rows: position (from 0, in order of patient, day and place in the file), patient, day (since time zero),
--       and for each column with blanks a measured_N, which is the row's position where the cell is filled.
-- $width: the days in a slice.  $work_up: the days for which slice 1 runs on after time zero.
--
-- The answer has one row a visit, in which measured_N points at the row that holds the value now in force.
WITH placed AS (
    SELECT
        *,
        CASE  -- the hundred-thousandths of a day absorb the rounding of other units
            WHEN day < -365.25 / 12 + 1e-5 THEN 0
            WHEN day < $work_up + 1e-5 THEN 1
            ELSE least(ceil((day - 1e-5) / $width) + 1, 1e9)
        END::INTEGER AS slice
    FROM rows
)
SELECT
    slice,
    lead(slice) OVER history IS DISTINCT FROM slice AS newest,
    max(COLUMNS('^(position|measured_.*)$')) OVER history
FROM placed
WINDOW history AS (PARTITION BY patient ORDER BY position ROWS UNBOUNDED PRECEDING)
QUALIFY lead(day) OVER history IS DISTINCT FROM day  -- the last row of a day speaks for the visit
ORDER BY position
