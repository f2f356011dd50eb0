export { MAX_OUTPUT_ROWS } from '#connector';
/**
 * The maximum size of the text that one step may read or save. It is well below the maximum length of a JavaScript
 * string.
 */
export const MAX_STEP_BYTES = 200 * 1024 * 1024;
export const STEP_TOO_LARGE_MESSAGE = `The step's rows take more than ${MAX_STEP_BYTES / 1024 / 1024} MiB, the limit for one step.`;
