import { KiwiFabricError, type Saga, stringifyJson } from '#client';
import { navigate, buildUrl } from '../shell/router.ts';
import { api } from '../shell/session.ts';

/** The saga id of each request whose last submission failed but may have reached the server, by the request's JSON. */
const idsInDoubt = new Map<string, string | undefined>();

/** Starts a saga and opens its page. A retry after a failure reuses the id, so that the saga cannot run twice. */
export async function startSaga(saga: Saga): Promise<void> {
  const request = stringifyJson(saga);
  try {
    const { sagaId } = await api.startSaga({ sagaId: idsInDoubt.get(request), ...saga });
    idsInDoubt.delete(request);
    navigate(buildUrl('sagas', sagaId));
  } catch (error) {
    if (error instanceof KiwiFabricError) idsInDoubt.set(request, error.sagaId);
    throw error;
  }
}
