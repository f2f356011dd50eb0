/**
 * CTEs that delete the rows that depend on the sagas in the CTE `removed`, and queue their logs for deletion. `removed`
 * must have one column, the saga's internal id.
 */
export const REMOVE_DEPENDENT_ROWS_CTES = `removed_labels AS (
    DELETE FROM kiwi_saga_labels WHERE saga = ANY (ARRAY(TABLE removed))
  ), removed_reruns AS (
    DELETE FROM kiwi_saga_reruns WHERE saga = ANY (ARRAY(TABLE removed))
  ), removed_schedules AS (
    DELETE FROM kiwi_scheduled_erasures WHERE saga = ANY (ARRAY(TABLE removed))
  ), queued_logs AS (
    INSERT INTO kiwi_expired_logs TABLE removed
  )`;
