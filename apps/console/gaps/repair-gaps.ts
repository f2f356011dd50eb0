import { type Gap, type OpenGap, type Repair, type SagaResult, stringifyJson } from '#client';
import { formatCountWithNoun } from '#client/formatting';
import { getSagaApi } from '../shell/session.ts';
import { hasErrorCode } from '../ui/errors.ts';
import { formatLabel } from '../ui/format.ts';
import { showToast } from '../ui/toasts.tsx';

const RESULT_TIMEOUT_SECONDS = 2;
const FORCE_TIMEOUT_SECONDS = 10;
const GAP_CHANGED_MESSAGE = 'Nothing was forced, because the gap has changed since it was shown. Go back to see it.';

/** Applies `repair` to each of `gaps`. A rejected repair does not stop the others. */
export async function repairGaps(gaps: readonly OpenGap[], repair: Repair): Promise<void> {
  if (gaps.length === 1) {
    const { stepId } = gaps[0]!;
    const saga = await repairGap(gaps[0]!, repair, RESULT_TIMEOUT_SECONDS);
    const currentGap = findOpenGap(saga, stepId);
    if (currentGap) return showToast(`The step ${stepId} still has a gap. ${currentGap.message}`, 'warn');
    return showToast(`Done. The saga’s status is now: ${formatLabel(saga.status).toLowerCase()}.`);
  }
  const errorMessages: string[] = [];
  for (const gap of gaps) {
    await repairGap(gap, repair, 0).catch(({ message }: Error) =>
      errorMessages.push(`${gap.sagaId}, ${gap.stepId}: ${message}`),
    );
  }
  if (errorMessages.length > 0)
    throw new Error(`${errorMessages.length} of ${gaps.length} were rejected. ${errorMessages.join(' ')}`);
  showToast(
    `The repair of ${formatCountWithNoun(gaps.length, 'gap')} is in progress. Gaps that it does not close will reappear.`,
  );
}

/** A `force` overwrites only the values that `gap` shows. A conflict that remains is reported as an error. */
async function repairGap(gap: OpenGap, repair: Repair, timeoutSeconds: number): Promise<SagaResult> {
  if (repair.action !== 'force') return sendRepair(gap, repair, timeoutSeconds);
  const body = { ...repair, expectedDetails: gap.details };
  const saga = await sendRepair(gap, body, FORCE_TIMEOUT_SECONDS).catch((error: unknown) => {
    throw hasErrorCode(error, 'PRECONDITION_FAILED') ? new Error(GAP_CHANGED_MESSAGE) : error;
  });
  const currentGap = findOpenGap(saga, gap.stepId);
  if (currentGap?.reason !== 'conflict') return saga;
  throw new Error(describeRemainingConflict(gap, currentGap));
}

/** A gap shows one conflict at a time, and its `message` names the cause. */
function describeRemainingConflict(shownGap: Gap, currentGap: Gap): string {
  if (currentGap.message !== shownGap.message)
    return `Nothing was forced, because the undo found another conflict. ${currentGap.message} Go back to see it.`;
  return formatConflict(currentGap) === formatConflict(shownGap)
    ? `Nothing was forced. ${currentGap.message}`
    : 'Nothing was forced, because the rows have changed since they were shown. Go back to see them.';
}

/** The SDK's `repairGap` is not used, because it waits for the saga, which may run for days. */
function sendRepair({ sagaId, stepId, team }: OpenGap, body: Repair, timeoutSeconds: number): Promise<SagaResult> {
  const headers = { prefer: timeoutSeconds > 0 ? `wait=${timeoutSeconds}` : 'respond-async' };
  return getSagaApi(team).request('POST /api/sagas/{sagaId}/gaps/{stepId}', { path: [sagaId, stepId], body, headers });
}

function findOpenGap({ gaps }: SagaResult, stepId: string): Gap | undefined {
  return gaps.find((gap) => gap.stepId === stepId && !gap.accepted);
}

function formatConflict({ details: { rowCount, rows, otherTables } }: Gap): string {
  return stringifyJson({ rowCount, rows, otherTables });
}
